//! The program under construction, and which value each tensor of the source graph has become.

use crate::Error;
use crate::eval::{self, Contents};
use crate::ir::{Builder, Graph, IrError, Named, Op, Shape, Stage, Submodule, Value, Variables};
use crate::onnx::fault::{Fault, Result, ensure};
use crate::onnx::read::{Input, Inputs, Parts, Source};
use mxray_format::model::{EntityId, Facts, TensorId, TensorType, Variable};
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// What a tensor of the source graph is lowered to. A sequence exists only while compiling.
#[derive(Clone)]
pub enum Item<T> {
    Tensor(T),
    Sequence(Vec<T>),
    /// An optional that is empty. One that is not is what it holds.
    Nothing,
}

impl<T> Item<T> {
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Item<U> {
        match self {
            Self::Tensor(value) => Item::Tensor(convert(value)),
            Self::Sequence(values) => Item::Sequence(values.into_iter().map(convert).collect()),
            Self::Nothing => Item::Nothing,
        }
    }

    pub fn into_parts(self) -> Vec<T> {
        match self {
            Self::Tensor(value) => vec![value],
            Self::Sequence(values) => values,
            Self::Nothing => Vec::new(),
        }
    }
}

#[derive(Default)]
struct Bindings {
    /// For each tensor. It is `None` if its node failed, or it is an initializer that is not yet used.
    items: Vec<Option<Item<Value>>>,
    shapes: Vec<Option<Shape>>,
    /// The initializers that have a constant in one of the open modules.
    inserted: Vec<TensorId>,
}

pub struct Importer {
    pub source: Rc<Source>,
    pub inputs: Rc<Inputs>,
    pub builder: RefCell<Builder>,
    pub contents: RefCell<Contents>,
    /// Whether a node around the one being lowered is being tried with no shape that depends on data.
    pub is_strict: Cell<bool>,
    /// The number of each random node's latest copy.
    pub draws: RefCell<FxHashMap<EntityId, u64>>,
    bindings: RefCell<Bindings>,
}

impl Importer {
    pub fn new(source: &Rc<Source>, inputs: &Rc<Inputs>) -> Self {
        let count = source.tensors.len();
        let bindings = Bindings { items: vec![None; count], shapes: vec![None; count], inserted: Vec::new() };
        let builder = Builder::new(eval::evaluate, inputs.variables().clone())
            .with_unneeded(source.unneeded_nodes())
            .into();
        let (contents, is_strict, draws) = Default::default();
        Self {
            source: source.clone(),
            inputs: inputs.clone(),
            builder,
            contents,
            is_strict,
            draws,
            bindings: bindings.into(),
        }
    }

    pub fn forget(&self, tensor: TensorId) {
        self.bindings.borrow_mut().items[tensor.index()] = None;
    }

    /// Binds tensors to what `make` gives. Whatever that inserts stands for the entity.
    pub fn bind(
        &self,
        entity: EntityId,
        tensors: &[Option<TensorId>],
        make: impl FnOnce() -> Result<Vec<Item<Value>>>,
    ) -> Result<()> {
        self.builder.borrow_mut().begin(&self.source.call_path(entity));
        let made = make();
        let mut results = Vec::new();
        for (&tensor, item) in tensors.iter().zip(made.as_deref().unwrap_or_default()) {
            let Some(tensor) = tensor else { continue };
            match item {
                Item::Tensor(value) => {
                    results.push((Named { tensor, name: self.source.name(tensor) }, *value))
                }
                sequence => self.alias(tensor, sequence.clone()),
            }
        }
        let values = self.builder.borrow_mut().end(&results)?;
        for ((named, _), &value) in results.iter().zip(&values) {
            self.alias(named.tensor, Item::Tensor(value));
        }
        if let Some(&result) = values.first() {
            self.note_extents(entity, result);
        }
        let (listed, made) = (tensors.len(), made?.len());
        ensure!(tensors.iter().skip(made).all(Option::is_none), "it lists {listed} outputs, but has {made}");
        Ok(())
    }

    fn note_extents(&self, node: EntityId, result: Value) {
        let mut builder = self.builder.borrow_mut();
        if builder.stage(result) == Stage::Free
            && let Some(terms) = self.contents.borrow_mut().of(builder.graph(), result)
            && let Some(extents) = terms.into_iter().map(|term| term.extent()).collect::<Option<Vec<_>>>()
            && extents.iter().any(|extent| extent.is_free())
        {
            builder.mark_worked_out(node, extents);
        }
    }

    /// Lets a tensor stand for an item, without giving that its name.
    pub fn alias(&self, tensor: TensorId, item: Item<Value>) {
        let mut bindings = self.bindings.borrow_mut();
        if let Item::Tensor(value) = item {
            bindings.shapes[tensor.index()] = Some(self.builder.borrow().shape(value).packed());
        }
        bindings.items[tensor.index()] = Some(item);
    }

    /// Makes a submodule of what `body` inserts and returns.
    pub fn submodule(&self, name: &str, body: impl FnOnce() -> Result<Vec<Value>>) -> Result<Submodule> {
        let outside = self.bindings.borrow().inserted.len();
        self.builder.borrow_mut().begin_submodule(name);
        let returns = body();
        let inside = self.bindings.borrow_mut().inserted.split_off(outside);
        inside.into_iter().for_each(|initializer| self.forget(initializer));
        let submodule = self.builder.borrow_mut().end_submodule(returns.as_deref().unwrap_or_default())?;
        returns.and(Ok(submodule))
    }

    /// An initializer's constant is inserted at its first use, so that it is listed near it.
    pub fn item(&self, tensor: TensorId) -> Result<Item<Value>> {
        if let Some(item) = &self.bindings.borrow().items[tensor.index()] {
            return Ok(item.clone());
        }
        let stored = self.source.initializers.get(&tensor).ok_or(Fault::Upstream)?;
        let array = self.inputs.replaced.get(&tensor).cloned().map_or_else(|| stored.clone(), Ok)?;
        self.bindings.borrow_mut().inserted.push(tensor);
        self.define(tensor, |builder| builder.op(Op::Constant(array), &[])).map(Item::Tensor)
    }

    /// The value that a tensor has become, if any so far.
    pub fn value(&self, tensor: TensorId) -> Option<Value> {
        if let Some(Item::Tensor(value)) = self.bindings.borrow().items[tensor.index()] {
            Some(value)
        } else {
            None
        }
    }

    /// Inserts the one instruction of an input or an initializer.
    fn define(
        &self,
        tensor: TensorId,
        insert: impl FnOnce(&mut Builder) -> std::result::Result<Value, IrError>,
    ) -> Result<Value> {
        let (entity, mut value) = (self.maker(tensor), Value::default());
        self.bind(entity, &[Some(tensor)], || {
            value = insert(&mut self.builder.borrow_mut())?;
            Ok(vec![Item::Tensor(value)])
        })?;
        Ok(value)
    }

    /// Inserts an input's tensors, and gives each with its name.
    pub fn input(&self, tensor: TensorId, parts: &Parts<(String, Input)>) -> Result<Vec<(String, Value)>> {
        let insert = |builder: &mut Builder, input: &Input| match input {
            Input::Constant(array) => builder.op(Op::Constant(array.clone()), &[]),
            Input::Parameter(shape, offer) => builder.parameter(shape.clone(), offer.clone()),
        };
        let mut named = Vec::new();
        match parts {
            Parts::Tensor((name, input)) => {
                named.push((name.clone(), self.define(tensor, |builder| insert(builder, input))?))
            }
            Parts::Sequence(parts) => self.bind(self.maker(tensor), &[Some(tensor)], || {
                let builder = &mut self.builder.borrow_mut();
                for (name, input) in parts {
                    let value = insert(builder, input)?;
                    builder.name(value, name);
                    named.push((name.clone(), value));
                }
                Ok(vec![Item::Sequence(named.iter().map(|part| part.1).collect())])
            })?,
            Parts::Nothing => self.alias(tensor, Item::Nothing),
            Parts::Unsupported(fault) => return Err(fault.clone()),
        }
        Ok(named)
    }

    /// The entity that defines a tensor.
    pub fn maker(&self, tensor: TensorId) -> EntityId {
        self.source.tensors[tensor.index()].producer.unwrap_or_default()
    }

    /// An output's tensors, each with its name.
    pub fn output(&self, tensor: TensorId) -> Result<Vec<(String, Value)>> {
        let name = self.source.name(tensor);
        Ok(match self.item(tensor)? {
            Item::Tensor(value) => vec![(name.into(), value)],
            item => (0..).map(|at| format!("{name}.{at}")).zip(item.into_parts()).collect(),
        })
    }

    pub fn facts(&self, inputs: Vec<(String, Value)>, outputs: Vec<(String, Value)>) -> Facts {
        let (source, builder) = (&self.source, self.builder.borrow());
        let sizes = builder.graph().sizes();
        let describe = |(name, value)| (name, builder.shape(value).packed().stored(&sizes));
        let (free, bound): (Vec<_>, Vec<_>) =
            inputs.into_iter().partition(|(_, value)| builder.is_parameter(*value));
        let replaced = source.defaults.iter().filter(|tensor| self.inputs.replaced.contains_key(tensor));
        let constants =
            bound.into_iter().map(|(name, _)| name).chain(replaced.map(|&tensor| source.name(tensor).into()));
        let mut facts = source.facts.clone();
        facts.inputs = free.into_iter().map(describe).collect();
        facts.outputs = outputs.into_iter().map(describe).collect();
        facts.options =
            self.inputs.options.iter().cloned().chain(constants.map(|name| ("const".into(), name))).collect();
        facts
    }

    /// Ends the program with the values of the graph's outputs.
    pub fn finish(&self, returned: &[(EntityId, Value)]) -> crate::Result<Graph> {
        let builder = self.builder.replace(Builder::new(eval::evaluate, Variables::default()));
        builder.finish(returned).map_err(|error| Error::Internal(error.to_string()))
    }

    /// The shape that each tensor got.
    pub fn take_shapes(&self) -> Vec<Option<TensorType>> {
        let sizes = self.builder.borrow().graph().sizes();
        self.bindings.take().shapes.into_iter().map(|shape| Some(shape?.stored(&sizes))).collect()
    }

    pub fn variables(&self) -> Vec<Variable> {
        self.builder.borrow().graph().variables().list().into()
    }
}
