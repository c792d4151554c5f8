//! Lowers the source graph node by node, and goes on past those that fail, so as to report them all.

mod bindings;
mod nodes;

pub use bindings::Item;

use super::failures::Failures;
use super::inputs::{Input, Inputs};
use super::node::{Fault, unsupported};
use super::source::Source;
use crate::ir::{Builder, Graph, Op, packed_shape};
use crate::{Error, Result};
use bindings::Bindings;
use mxray_format::{EntityId, Meta, Shape, TensorId, Value};
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub struct Lowered {
    /// `None` if a node failed, unless it could be kept as an opaque instruction and that was allowed.
    pub graph: Option<Graph>,
    /// For each tensor.
    pub shapes: Vec<Option<Shape>>,
    pub meta: Meta,
    pub failures: Failures,
}

/// Shared with each node's [`Cx`](super::lowering::Cx), which lowers subgraphs through it.
pub struct Importer {
    pub source: Rc<Source>,
    pub builder: RefCell<Builder>,
    inputs: Rc<Inputs>,
    bindings: RefCell<Bindings>,
    lessons: RefCell<Lessons>,
    failures: RefCell<Failures>,
    /// Nodes and inlined graphs so far.
    work: Cell<usize>,
}

/// What was learnt by trying nodes and failing. That leaves stray instructions behind, so the model
/// is then lowered once more, without the attempts.
#[derive(Default)]
struct Lessons {
    /// The nodes whose subgraphs cannot be submodules, and why.
    inlined: FxHashMap<EntityId, String>,
    abandoned: FxHashMap<EntityId, Fault>,
}

impl Lessons {
    fn count(&self) -> usize {
        self.inlined.len() + self.abandoned.len()
    }
}

pub fn lower(source: &Rc<Source>, inputs: &Rc<Inputs>, allow_unsupported: bool) -> Result<Lowered> {
    let mut lessons = Lessons::default();
    loop {
        let known = lessons.count();
        let importer = Rc::new(Importer {
            source: source.clone(),
            builder: Builder::new().into(),
            inputs: inputs.clone(),
            bindings: Bindings::new(source.tensors.len()).into(),
            lessons: lessons.into(),
            failures: RefCell::default(),
            work: Cell::new(0),
        });
        let lowered = importer.lower_model(allow_unsupported)?;
        lessons = importer.lessons.take();
        lessons.abandoned.extend(lowered.failures.since(0).iter().cloned());
        if lowered.graph.is_none() || lessons.count() == known {
            return Ok(lowered);
        }
    }
}

impl Importer {
    fn lower_model(self: &Rc<Self>, allow_unsupported: bool) -> Result<Lowered> {
        let main = self.source.main();
        let inputs = self.inputs.bound.iter().map(|(tensor, input)| self.input(*tensor, input));
        let inputs: Vec<_> = inputs.collect::<Result<_>>()?;
        main.nodes.iter().for_each(|&node| self.lower_node(node));
        let outputs = main.outputs.iter().map(|&tensor| self.output(tensor));
        let outputs: Option<Vec<_>> = outputs.collect::<Result<_>>()?;
        let failures = self.failures.take();
        let may_finish =
            failures.count() == 0 || allow_unsupported && failures.damage(&self.source).is_none();
        let (mut meta, mut graph) = (Meta::default(), None);
        if let Some(outputs) = outputs.filter(|_| may_finish) {
            meta = self.meta(&inputs, &outputs);
            let returned: Vec<_> = self.source.outputs.iter().copied().zip(outputs).collect();
            let finished = self.builder.replace(Builder::new()).finish(&returned);
            graph = Some(finished.map_err(|error| Error::Internal(error.to_string()))?);
        }
        Ok(Lowered { graph, shapes: self.bindings.take().shapes, meta, failures })
    }

    fn input(&self, tensor: TensorId, input: &Input) -> Result<Value> {
        let value = self.define(tensor, |builder| match input {
            Input::Constant(array) => builder.op(Op::Constant(array.clone()), &[]),
            Input::Parameter(shape, offer) => builder.parameter(shape.clone(), offer.clone()),
        });
        value.map_err(|fault| fault.about(format_args!("input {:?}", self.source.name(tensor))))
    }

    /// `None` if a node that it needs failed.
    fn output(&self, tensor: TensorId) -> Result<Option<Value>> {
        let fault = match self.item(tensor) {
            Ok(Item::Tensor(value)) => return Ok(Some(value)),
            Err(Fault::Upstream) => return Ok(None),
            Ok(Item::Sequence(_)) => unsupported!("it is a sequence, and a program gives only tensors"),
            Err(fault) => fault,
        };
        Err(fault.about(format_args!("output {:?}", self.source.name(tensor))))
    }

    fn meta(&self, inputs: &[Value], outputs: &[Value]) -> Meta {
        let (source, builder) = (&self.source, self.builder.borrow());
        let describe = |(&tensor, &value)| (source.name(tensor).into(), packed_shape(builder.shape(value)));
        let (free, bound): (Vec<_>, Vec<_>) =
            source.main().inputs.iter().zip(inputs).partition(|(_, value)| builder.is_parameter(**value));
        let replaced = source.defaults.iter().filter(|tensor| self.inputs.replaced.contains_key(tensor));
        let constants = bound.into_iter().map(|(tensor, _)| tensor).chain(replaced);
        let constants = constants.map(|&tensor| ("const".into(), source.name(tensor).into()));
        Meta {
            inputs: free.into_iter().map(describe).collect(),
            outputs: source.main().outputs.iter().zip(outputs).map(describe).collect(),
            options: self.inputs.options.iter().cloned().chain(constants).collect(),
            ..source.meta.clone()
        }
    }
}
