//! Subgraphs and loops.

use super::{Cx, Fault, Item, Result, Val, ensure, invalid};
use crate::ir::{DType, IrError, Shape, Submodule, Value};
use crate::onnx::lower::importer;
use crate::onnx::read::AttributeValue;
use mxray_format::model::TensorId;

/// A graph that is an attribute of the node.
#[derive(Clone, Copy)]
pub struct Subgraph<'a> {
    cx: &'a Cx,
    index: usize,
    attribute: &'static str,
}

impl Cx {
    pub fn subgraph(&self, attribute: &'static str) -> Result<Subgraph<'_>> {
        match self.node().attribute(attribute) {
            Some(&AttributeValue::Graph(index)) => Ok(Subgraph { cx: self, index, attribute }),
            _ => Err(invalid!("attribute `{attribute}` must be a graph")),
        }
    }

    /// Whether the node's subgraphs have turned out not to work as submodules.
    pub fn must_inline(&self) -> bool {
        self.inline
    }

    /// Records that the node's own work was done while compiling.
    pub fn mark_evaluated(&self) {
        self.builder().mark_evaluated(self.id);
    }

    /// The next parameter of the submodule that is being made.
    pub fn parameter(&self, shape: Shape) -> Result<Val<'_>> {
        Ok(self.val(self.builder().parameter(shape, None)?))
    }

    /// Runs one of two submodules.
    pub fn conditional(&self, condition: Val, branches: [Submodule; 2]) -> Result<Vec<Val<'_>>> {
        self.control_results(self.builder().conditional(condition.value, branches))
    }

    /// Runs a submodule that takes `(iteration, condition, carried…)` and returns
    /// `(condition, carried…, slices…)`, up to `trips` times. The slices of `length` runs are stacked.
    pub fn run_loop(
        &self,
        [trips, condition]: [Val; 2],
        carried: &[Val],
        body: Submodule,
        length: u64,
    ) -> Result<Vec<Val<'_>>> {
        self.control_results(self.builder().repeat(
            [trips.value, condition.value],
            &values(carried),
            body,
            length,
        ))
    }

    /// Runs `step(iteration, carried)` `trips` times at run time. It gives the next carried values and
    /// then any slices. The results are the last carried values, then each slice stacked.
    pub fn repeat<'a>(
        &'a self,
        trips: u64,
        carried: &[Val<'a>],
        step: impl FnOnce(Val<'a>, &[Val<'a>]) -> Result<Vec<Val<'a>>>,
    ) -> Result<Vec<Val<'a>>> {
        self.repeat_for(self.full(DType::I64, &[], trips)?, trips, carried, step)
    }

    /// The same for a number of trips that is only known at run time, with room for `length` slices.
    pub fn repeat_for<'a>(
        &'a self,
        trips: Val<'a>,
        length: u64,
        carried: &[Val<'a>],
        step: impl FnOnce(Val<'a>, &[Val<'a>]) -> Result<Vec<Val<'a>>>,
    ) -> Result<Vec<Val<'a>>> {
        let bounds = [trips, self.full(DType::Bool, &[], 1)?];
        let body = self.submodule("step", || {
            let iteration = self.parameter(Shape::new(DType::I64, []))?;
            let going = self.parameter(Shape::new(DType::Bool, []))?;
            let state: Vec<_> =
                carried.iter().map(|value| self.parameter(value.shape())).collect::<Result<_>>()?;
            Ok([vec![going], step(iteration, &state)?].concat())
        })?;
        self.run_loop(bounds, carried, body, length)
    }

    /// A submodule, named after the node and its `part`, of what `body` inserts and returns.
    fn submodule<'a>(&'a self, part: &str, body: impl FnOnce() -> Result<Vec<Val<'a>>>) -> Result<Submodule> {
        let name = format!("{}/{part}", self.entity().symbol(self.id));
        self.importer().submodule(&name, || Ok(values(&body()?)))
    }

    /// Shapes that do not match may yet do once the subgraphs are inlined.
    fn control_results(&self, results: std::result::Result<Vec<Value>, IrError>) -> Result<Vec<Val<'_>>> {
        match results {
            Ok(results) => Ok(results.into_iter().map(|value| self.val(value)).collect()),
            Err(IrError::Invalid(reason)) => Err(Fault::Varies(reason)),
            Err(error) => Err(error.into()),
        }
    }
}

impl<'a> Subgraph<'a> {
    pub fn output_count(self) -> usize {
        self.cx.importer().source.graphs[self.index].outputs.len()
    }

    /// Whether the graph declares that an input is a vector, where a scalar would do.
    pub fn declares_vector(self, position: usize) -> bool {
        let source = &self.cx.importer().source;
        let declared =
            source.graphs[self.index].inputs.get(position).and_then(|input| source.declared.get(input));
        declared
            .and_then(|declared| declared.tensor_type.as_ref())
            .is_some_and(|tensor| tensor.dims().len() == 1)
    }

    /// Whether an output is an input, copied at most.
    pub fn passes_through(self, input: usize, output: usize) -> bool {
        let source = &self.cx.importer().source;
        let original = |tensor: &TensorId| {
            let node = &source.entities[source.tensors[tensor.index()].producer?.index()];
            *node.inputs.first().filter(|_| node.op_type == "Identity")?
        };
        let graph = &source.graphs[self.index];
        let mut copies = std::iter::successors(graph.outputs.get(output).copied(), original);
        copies.any(|tensor| graph.inputs.get(input) == Some(&tensor))
    }

    /// Lowers the graph where the node is, on these arguments.
    pub fn inline(self, arguments: Vec<Item<'a>>) -> Result<Vec<Item<'a>>> {
        for (tensor, argument) in self.inputs(arguments.len())?.into_iter().flatten().zip(arguments) {
            self.cx.importer().alias(tensor, argument.map(|argument| argument.value));
        }
        self.lower()
    }

    /// Lowers the graph inside a submodule. What `arguments` makes takes the names of the graph's inputs.
    pub fn call(
        self,
        count: usize,
        arguments: impl FnOnce() -> Result<Vec<Val<'a>>>,
    ) -> Result<Vec<Val<'a>>> {
        let items = || Ok(values(&arguments()?).into_iter().map(importer::Item::Tensor).collect());
        self.cx.importer().bind(self.cx.id, &self.inputs(count)?, items)?;
        let tensor =
            |item: Item<'a>| item.tensor().map_err(|_| Fault::Varies("a subgraph gives a sequence".into()));
        self.lower()?.into_iter().map(tensor).collect()
    }

    /// A submodule, named after this graph, of what `body` inserts and returns.
    pub fn submodule(self, body: impl FnOnce() -> Result<Vec<Val<'a>>>) -> Result<Submodule> {
        self.cx.submodule(self.attribute, body)
    }

    fn inputs(self, given: usize) -> Result<Vec<Option<TensorId>>> {
        let inputs = &self.cx.importer().source.graphs[self.index].inputs;
        ensure!(inputs.len() == given, "`{}` takes {} inputs, not {given}", self.attribute, inputs.len());
        Ok(inputs.iter().copied().map(Some).collect())
    }

    fn lower(self) -> Result<Vec<Item<'a>>> {
        let outputs = self.cx.graphs.clone().lower_graph(self.index)?;
        Ok(outputs.into_iter().map(|item| item.map(|value| self.cx.val(value))).collect())
    }
}

fn values(vals: &[Val]) -> Vec<Value> {
    vals.iter().map(|val| val.value).collect()
}
