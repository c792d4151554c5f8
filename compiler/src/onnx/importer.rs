//! Lowers the source graph node by node, and goes on past those that fail, so as to report them all.

use super::failures::{Failures, no_row};
use super::inputs::{Input, Inputs};
use super::lowering::Cx;
use super::node::{self, Fault, ensure, unsupported};
use super::source::Source;
use crate::ir::{Builder, Graph, IrError, Named, Op, Submodule, packed_shape};
use crate::{Error, Result};
use mxray_format::{EntityId, Meta, Shape, TensorId, Value};
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// How many nodes unrolling may add to a model.
const MAX_UNROLLED_NODES: usize = 200_000;

pub struct Lowered {
    /// `None` if a node failed, unless it could be kept as an opaque instruction and that was allowed.
    pub graph: Option<Graph>,
    /// For each tensor.
    pub shapes: Vec<Option<Shape>>,
    pub meta: Meta,
    pub failures: Failures,
}

/// What a tensor of the source graph is lowered to. A sequence exists only while compiling.
#[derive(Clone)]
pub enum Item<T> {
    Tensor(T),
    Sequence(Vec<T>),
}

/// What was learnt by trying a node and failing. That leaves stray instructions behind, so the
/// model is lowered once more with this knowledge.
#[derive(Clone)]
enum Lesson {
    /// The node's subgraphs cannot be submodules, for this reason, so they are inlined.
    Inline(String),
    Opaque(Fault),
}

/// Shared with each node's [`Cx`], which lowers subgraphs through it.
pub struct Importer {
    pub source: Rc<Source>,
    pub builder: RefCell<Builder>,
    inputs: Rc<Inputs>,
    /// For each tensor. It is `None` if its node failed, or it is an initializer that is not yet used.
    items: RefCell<Vec<Option<Item<Value>>>>,
    shapes: RefCell<Vec<Option<Shape>>>,
    /// The initializers that have a constant in one of the open modules.
    emitted: RefCell<Vec<TensorId>>,
    lessons: RefCell<FxHashMap<EntityId, Lesson>>,
    failures: RefCell<Failures>,
    nodes_lowered: Cell<usize>,
}

pub fn lower(source: &Rc<Source>, inputs: &Rc<Inputs>, allow_unsupported: bool) -> Result<Lowered> {
    let mut lessons = FxHashMap::default();
    loop {
        let known = lessons.len();
        let importer = Rc::new(Importer::new(source, inputs, lessons));
        let lowered = importer.lower_model(allow_unsupported)?;
        lessons = importer.lessons.take();
        if lowered.graph.is_none() || lessons.len() == known {
            return Ok(lowered);
        }
    }
}

impl Importer {
    fn new(source: &Rc<Source>, inputs: &Rc<Inputs>, lessons: FxHashMap<EntityId, Lesson>) -> Self {
        Self {
            source: source.clone(),
            builder: Builder::new().into(),
            inputs: inputs.clone(),
            items: vec![None; source.tensors.len()].into(),
            shapes: vec![None; source.tensors.len()].into(),
            emitted: RefCell::default(),
            lessons: lessons.into(),
            failures: RefCell::default(),
            nodes_lowered: Cell::new(0),
        }
    }

    fn lower_model(self: &Rc<Self>, allow_unsupported: bool) -> Result<Lowered> {
        let source = &*self.source;
        let mut parameters = Vec::new();
        for (tensor, input) in &self.inputs.bound {
            let value = self.define(*tensor, |builder| match input {
                Input::Constant(array) => builder.op(Op::Constant(array.clone()), &[]),
                Input::Parameter(shape, offer) => builder.parameter(shape.clone(), offer.clone()),
            });
            parameters.push((
                *tensor,
                value.map_err(|fault| fault.about(format_args!("input {:?}", source.name(*tensor))))?,
            ));
        }
        source.main().nodes.iter().for_each(|&node| self.lower_node(node));
        let outputs: Vec<_> =
            source.main().outputs.iter().map(|&tensor| self.output(tensor)).collect::<Result<_>>()?;
        let (builder, failures) = (self.builder.replace(Builder::new()), self.failures.take());
        let is_whole = failures.count() == 0
            || allow_unsupported && failures.shapeless.is_none() && failures.damage(source).is_none();
        let (mut meta, mut graph) = (source.meta.clone(), None);
        if let Some(outputs) = outputs.into_iter().collect::<Option<Vec<_>>>().filter(|_| is_whole) {
            let describe = |&(tensor, value): &(TensorId, Value)| {
                (source.name(tensor).into(), packed_shape(builder.shape(value)))
            };
            let (free, bound): (Vec<_>, Vec<_>) =
                parameters.into_iter().partition(|input| builder.is_parameter(input.1));
            meta.inputs = free.iter().map(describe).collect();
            meta.outputs = outputs.iter().map(describe).collect();
            let replaced = source.defaults.iter().filter(|tensor| self.inputs.replaced.contains_key(tensor));
            let constants = bound.iter().map(|input| &input.0).chain(replaced);
            meta.options.clone_from(&self.inputs.options);
            meta.options.extend(constants.map(|&tensor| ("const".into(), source.name(tensor).into())));
            let returned: Vec<_> =
                source.outputs.iter().zip(outputs).map(|(&entity, output)| (entity, output.1)).collect();
            graph = Some(builder.finish(&returned).map_err(|error| Error::Internal(error.to_string()))?);
        }
        Ok(Lowered { graph, shapes: self.shapes.take(), meta, failures })
    }

    /// `None` if a node that it needs failed.
    fn output(&self, tensor: TensorId) -> Result<Option<(TensorId, Value)>> {
        let fault = match self.item(tensor) {
            Ok(Item::Tensor(value)) => return Ok(Some((tensor, value))),
            Err(Fault::Upstream) => return Ok(None),
            Ok(Item::Sequence(_)) => unsupported!("it is a sequence, and a program gives only tensors"),
            Err(fault) => fault,
        };
        Err(fault.about(format_args!("output {:?}", self.source.name(tensor))))
    }

    /// Lowers a graph whose inputs are bound, and gives its outputs.
    pub fn lower_graph(self: &Rc<Self>, graph: usize) -> node::Result<Vec<Item<Value>>> {
        let graph = &self.source.graphs[graph];
        graph.nodes.iter().for_each(|&node| self.lower_node(node));
        graph.outputs.iter().map(|&tensor| self.item(tensor)).collect()
    }

    /// Makes a submodule of what `body` inserts and returns.
    pub fn submodule(
        &self,
        name: &str,
        body: impl FnOnce() -> node::Result<Vec<Value>>,
    ) -> node::Result<Submodule> {
        let outside = self.emitted.borrow().len();
        self.builder.borrow_mut().begin_submodule(name);
        let returns = body();
        for tensor in self.emitted.borrow_mut().drain(outside..) {
            self.items.borrow_mut()[tensor.index()] = None;
        }
        let submodule = self.builder.borrow_mut().end_submodule(returns.as_deref().unwrap_or_default())?;
        returns.and(Ok(submodule))
    }

    /// Whether loops have been unrolled as far as they may be.
    pub fn is_exhausted(&self) -> bool {
        self.nodes_lowered.replace(self.nodes_lowered.get() + 1)
            > 2 * self.source.nodes.len() + MAX_UNROLLED_NODES
    }

    fn lower_node(self: &Rc<Self>, id: EntityId) {
        self.nodes_lowered.update(|count| count + 1);
        let before = self.failures.borrow().count();
        let lesson = self.lessons.borrow().get(&id).cloned();
        let result = match lesson {
            Some(Lesson::Opaque(fault)) => Err(fault),
            Some(Lesson::Inline(reason)) => self.try_node(id, true).map_err(|fault| fault.after(&reason)),
            None => {
                let result = self.try_node(id, false);
                if let Some(reason) = self.reason_to_inline(id, result.as_ref().err(), before) {
                    self.failures.borrow_mut().truncate(before);
                    self.lessons.borrow_mut().insert(id, Lesson::Inline(reason));
                    return self.lower_node(id);
                }
                result
            }
        };
        if let Err(fault) = result {
            self.give_up(id, fault);
        }
    }

    /// A node with subgraphs is tried as submodules first, which need every shape to be fixed.
    fn reason_to_inline(&self, id: EntityId, fault: Option<&Fault>, before: usize) -> Option<String> {
        if !self.source.nodes[id.index()].row?.can_inline() {
            return None;
        }
        if let Some(Fault::Varies(reason)) = fault {
            return Some(reason.clone());
        }
        let failures = self.failures.borrow();
        let is_open = |fault: &Fault| matches!(fault, Fault::NotConstant { .. });
        let (inner, _) = failures.since(before).iter().find(|(_, fault)| is_open(fault))?;
        Some(format!("{} inside it needs a value to be constant", self.source.describe(*inner)))
    }

    fn try_node(self: &Rc<Self>, id: EntityId, inline: bool) -> node::Result<()> {
        let (entity, node) = (&self.source.entities[id.index()], &self.source.nodes[id.index()]);
        let inputs = entity.inputs.iter().map(|input| input.map(|tensor| self.item(tensor)).transpose());
        let inputs = inputs.collect::<node::Result<Vec<_>>>();
        if inputs.is_err() || node.row.is_none() && node.body.is_none() {
            self.failures.borrow_mut().add_operators(&self.source, id);
        }
        let inputs = inputs?;
        if let Some(body) = node.body {
            // The body's nodes define the call's outputs, but for one that is an input or is repeated.
            let items = self.lower_graph(body)?;
            ensure!(entity.outputs.len() <= items.len(), "the function has only {} output(s)", items.len());
            let pairs = entity.outputs.iter().zip(&self.source.graphs[body].outputs);
            let rest: Vec<_> =
                pairs.map(|(&output, &inner)| output.filter(|&output| output != inner)).collect();
            return self.bind(id, &rest, || Ok(items));
        }
        let row = node.row.ok_or_else(|| no_row(&self.source, id))?;
        self.bind(id, &entity.outputs, || Cx::lower(self, id, inputs, inline, row))
    }

    /// Records a node's fault, and stands an opaque instruction in for it if its shapes are declared.
    fn give_up(&self, id: EntityId, fault: Fault) {
        let entity = &self.source.entities[id.index()];
        entity.outputs.iter().flatten().for_each(|tensor| self.items.borrow_mut()[tensor.index()] = None);
        if matches!(fault, Fault::Upstream) {
            return;
        }
        self.failures.borrow_mut().add(id, fault.clone());
        if !fault.is_unsupported() {
            return;
        }
        if self.source.nodes[id.index()].row.is_some() {
            self.lessons.borrow_mut().insert(id, Lesson::Opaque(fault));
        }
        if let Err(output) = self.opaque(id) {
            self.failures.borrow_mut().shapeless.get_or_insert((id, self.source.name(output).into()));
        }
    }

    /// Fails with an output whose shape is not known.
    fn opaque(&self, id: EntityId) -> Result<(), TensorId> {
        let entity = &self.source.entities[id.index()];
        let outputs: Vec<_> = entity.outputs.iter().copied().filter(Option::is_some).collect();
        let declared = |&tensor: &TensorId| self.inputs.declared_shape(&self.source, tensor).ok_or(tensor);
        let shapes = outputs.iter().flatten().map(declared).collect::<Result<_, _>>()?;
        // An initializer of a type that we lack is left out.
        let items = entity.inputs.iter().flatten().filter_map(|&tensor| self.item(tensor).ok());
        let operands: Vec<_> = items.flat_map(Item::into_parts).collect();
        let insert = || {
            let results = self.builder.borrow_mut().opaque(&entity.op_type, &operands, shapes)?;
            Ok(results.into_iter().map(Item::Tensor).collect())
        };
        self.bind(id, &outputs, insert)
            .or_else(|_| outputs.iter().flatten().next().map_or(Ok(()), |&tensor| Err(tensor)))
    }

    /// Binds tensors to what `make` gives. Whatever that inserts stands for the entity.
    pub fn bind(
        &self,
        entity: EntityId,
        tensors: &[Option<TensorId>],
        make: impl FnOnce() -> node::Result<Vec<Item<Value>>>,
    ) -> node::Result<()> {
        self.builder.borrow_mut().begin(&self.source.call_path(entity));
        let made = make();
        let mut results = Vec::new();
        for (tensor, item) in tensors.iter().zip(made.as_deref().unwrap_or_default()) {
            match (*tensor, item) {
                (Some(tensor), Item::Tensor(value)) => {
                    results.push((Named { tensor, name: self.source.name(tensor) }, *value))
                }
                (Some(tensor), sequence) => self.alias(tensor, sequence.clone()),
                (None, _) => {}
            }
        }
        let values = self.builder.borrow_mut().end(&results)?;
        results
            .iter()
            .zip(values)
            .for_each(|((named, _), value)| self.alias(named.tensor, Item::Tensor(value)));
        let count = made?.len();
        ensure!(
            tensors.iter().skip(count).all(Option::is_none),
            "it has {} outputs, not {count}",
            tensors.len()
        );
        Ok(())
    }

    /// Lets a tensor stand for an item, without giving that its name.
    pub fn alias(&self, tensor: TensorId, item: Item<Value>) {
        if let Item::Tensor(value) = item {
            self.shapes.borrow_mut()[tensor.index()] = Some(packed_shape(self.builder.borrow().shape(value)));
        }
        self.items.borrow_mut()[tensor.index()] = Some(item);
    }

    /// An initializer's constant is inserted at its first use, so that it is listed near it.
    fn item(&self, tensor: TensorId) -> node::Result<Item<Value>> {
        if let Some(item) = &self.items.borrow()[tensor.index()] {
            return Ok(item.clone());
        }
        let stored = self.source.initializers.get(&tensor).ok_or(Fault::Upstream)?;
        let array =
            self.inputs.replaced.get(&tensor).map_or_else(|| stored.clone(), |given| Ok(given.clone()))?;
        self.emitted.borrow_mut().push(tensor);
        self.define(tensor, |builder| builder.op(Op::Constant(array), &[])).map(Item::Tensor)
    }

    /// Inserts the one instruction of an input or an initializer.
    fn define(
        &self,
        tensor: TensorId,
        insert: impl FnOnce(&mut Builder) -> Result<Value, IrError>,
    ) -> node::Result<Value> {
        let (entity, mut made) = (self.source.tensors[tensor.index()].producer.unwrap_or_default(), None);
        self.bind(entity, &[Some(tensor)], || {
            Ok(vec![Item::Tensor(*made.insert(insert(&mut self.builder.borrow_mut())?))])
        })?;
        made.ok_or(Fault::Upstream)
    }
}

impl<T> Item<T> {
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Item<U> {
        match self {
            Self::Tensor(value) => Item::Tensor(convert(value)),
            Self::Sequence(values) => Item::Sequence(values.into_iter().map(convert).collect()),
        }
    }

    fn into_parts(self) -> Vec<T> {
        match self {
            Self::Tensor(value) => vec![value],
            Self::Sequence(values) => values,
        }
    }
}
