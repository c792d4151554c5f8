//! Subgraphs and loops.

use super::{Cx, Fault, Item, Result, Val, ensure, invalid};
use crate::ir::{DType, Extent, IrError, Shape, Submodule, Value};
use crate::onnx::lower::importer;
use crate::onnx::read::AttributeValue;
use mxray_format::model::{EntityId, TensorId};

/// The ways to lower a node with subgraphs, in the order in which they are tried.
#[derive(Clone, PartialEq)]
pub enum Attempt {
    /// As submodules, with the same shapes in each branch and iteration and none that depends on data.
    Fixed,
    /// Decided while compiling, likewise: one branch is inlined, or the loop is unrolled.
    Inlined,
    /// As submodules whose shapes may vary. These lengths of carried values do: a value's position, and an axis.
    Free(Vec<[usize; 2]>),
    /// Decided while compiling, for what no submodule can hold, such as results of different ranks.
    Forced,
}

impl Attempt {
    pub fn inlines(&self) -> bool {
        matches!(self, Self::Inlined | Self::Forced)
    }
}

/// The node that keeps a branch from being valid, and what is wrong with it.
#[derive(Clone)]
pub struct Broken {
    pub node: EntityId,
    pub message: String,
}

pub type Branch = std::result::Result<Submodule, Broken>;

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

    pub fn attempt(&self) -> &Attempt {
        &self.attempt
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
        self.control_results(self.builder().conditional(
            condition.value,
            branches,
            &self.variable_name("length"),
        ))
    }

    /// Runs a submodule that takes `(iteration, condition, carried…)` and returns
    /// `(condition, carried…, slices…)`, up to `trips` times. The slices of `length` runs are stacked. The loop
    /// `sets` the variables among that and the lengths of its carried values.
    pub fn run_loop(
        &self,
        [trips, condition]: [Val; 2],
        carried: &[Val],
        body: Submodule,
        length: Extent,
        sets: Vec<Extent>,
    ) -> Result<Vec<Val<'_>>> {
        let (bounds, name) = ([trips.value, condition.value], self.variable_name("length"));
        self.control_results(self.builder().repeat(bounds, &values(carried), body, length, (sets, &name)))
    }

    /// Runs `step(iteration, carried)` `trips` times at run time. It gives the next carried values and
    /// then any slices. The results are the last carried values, then each slice stacked.
    pub fn repeat<'a>(
        &'a self,
        trips: impl Into<Extent>,
        carried: &[Val<'a>],
        step: impl FnOnce(Val<'a>, &[Val<'a>]) -> Result<Vec<Val<'a>>>,
    ) -> Result<Vec<Val<'a>>> {
        let trips = trips.into();
        self.repeat_for(self.extent(DType::I64, trips)?, trips, carried, step)
    }

    /// The same for a number of trips that is only known at run time, with room for `length` slices.
    pub fn repeat_for<'a>(
        &'a self,
        trips: Val<'a>,
        length: Extent,
        carried: &[Val<'a>],
        step: impl FnOnce(Val<'a>, &[Val<'a>]) -> Result<Vec<Val<'a>>>,
    ) -> Result<Vec<Val<'a>>> {
        let bounds = [trips, self.full(DType::Bool, &[], 1)?];
        let body = self.loop_body(carried, |iteration, going, state| {
            Ok([vec![going], step(iteration, state)?].concat())
        })?;
        self.run_loop(bounds, carried, body, length, Vec::new())
    }

    /// The same until `step`, before the rest, gives a `bool` that is false. The stacks are then as long as the loop
    /// ran, which is `what` and at most `bound`.
    pub fn repeat_while<'a>(
        &'a self,
        trips: Val<'a>,
        (what, bound): (&str, Extent),
        carried: &[Val<'a>],
        step: impl FnOnce(&[Val<'a>]) -> Result<Vec<Val<'a>>>,
    ) -> Result<Vec<Val<'a>>> {
        let (bounds, length) = ([trips, self.full(DType::Bool, &[], 1)?], self.variable(what, bound.most()));
        self.run_loop(
            bounds,
            carried,
            self.loop_body(carried, |_, _, state| step(state))?,
            length,
            vec![length],
        )
    }

    /// The submodule of a loop whose carried values keep their shapes.
    fn loop_body<'a>(
        &'a self,
        carried: &[Val<'a>],
        step: impl FnOnce(Val<'a>, Val<'a>, &[Val<'a>]) -> Result<Vec<Val<'a>>>,
    ) -> Result<Submodule> {
        self.submodule("step", || {
            let iteration = self.parameter(Shape::new(DType::I64, []))?;
            let going = self.parameter(Shape::new(DType::Bool, []))?;
            let state: Vec<_> =
                carried.iter().map(|value| self.parameter(value.shape())).collect::<Result<_>>()?;
            let mut returns = step(iteration, going, &state)?;
            for (next, first) in returns.iter_mut().skip(1).zip(carried) {
                if next.shape().is_free() || first.shape().is_free() {
                    *next = next.fitting(&first.dims(), "a state")?;
                }
            }
            Ok(returns)
        })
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
        let tensor = |item: Item<'a>| {
            item.tensor()
                .map_err(|_| Fault::Varies("a subgraph gives a sequence or an empty optional".into()))
        };
        self.lower()?.into_iter().map(tensor).collect()
    }

    /// The graph as a submodule that takes nothing.
    pub fn branch(self) -> Result<Submodule> {
        self.submodule(|| self.call(0, || Ok(Vec::new())))
    }

    /// The same or, if it is not valid for the shapes that it gets, why not.
    pub fn try_branch(self) -> Result<Branch> {
        self.cx.graphs.try_branch(self.index, &|| self.branch())
    }

    /// What takes the place of a broken branch: it fails when it is taken, and has results like the other branch's.
    pub fn failing(self, Broken { node, message }: Broken, other: &Submodule) -> Result<Submodule> {
        let cx = self.cx;
        let outside = |&dim: &Extent| if cx.builder().is_inside(other, dim) { Extent::ZERO } else { dim };
        let result = |shape: &Shape| cx.full(shape.dtype, &Vec::from_iter(shape.dims.iter().map(outside)), 0);
        self.submodule(|| {
            cx.builder().fail(node, message);
            other.returns.iter().map(result).collect()
        })
    }

    /// Makes a broken branch a failure of the model.
    pub fn blame(self, broken: Broken) -> Fault {
        self.cx.graphs.blame(broken);
        Fault::Upstream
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
