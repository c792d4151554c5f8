//! Which value each tensor of the source graph has become.

use super::Importer;
use crate::ir::{Builder, IrError, Named, Op, Submodule, packed_shape};
use crate::onnx::node::{Fault, Result, ensure};
use mxray_format::{EntityId, Shape, TensorId, Value};

/// What a tensor of the source graph is lowered to. A sequence exists only while compiling.
#[derive(Clone)]
pub enum Item<T> {
    Tensor(T),
    Sequence(Vec<T>),
}

impl<T> Item<T> {
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Item<U> {
        match self {
            Self::Tensor(value) => Item::Tensor(convert(value)),
            Self::Sequence(values) => Item::Sequence(values.into_iter().map(convert).collect()),
        }
    }

    pub fn into_parts(self) -> Vec<T> {
        match self {
            Self::Tensor(value) => vec![value],
            Self::Sequence(values) => values,
        }
    }
}

#[derive(Default)]
pub struct Bindings {
    /// For each tensor. It is `None` if its node failed, or it is an initializer that is not yet used.
    items: Vec<Option<Item<Value>>>,
    pub shapes: Vec<Option<Shape>>,
    /// The initializers that have a constant in one of the open modules.
    inserted: Vec<TensorId>,
}

impl Bindings {
    pub fn new(tensors: usize) -> Self {
        Self { items: vec![None; tensors], shapes: vec![None; tensors], inserted: Vec::new() }
    }

    pub fn forget(&mut self, tensor: TensorId) {
        self.items[tensor.index()] = None;
    }
}

impl Importer {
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
        for ((named, _), value) in results.iter().zip(values) {
            self.alias(named.tensor, Item::Tensor(value));
        }
        let (listed, made) = (tensors.len(), made?.len());
        ensure!(tensors.iter().skip(made).all(Option::is_none), "it lists {listed} outputs, but has {made}");
        Ok(())
    }

    /// Lets a tensor stand for an item, without giving that its name.
    pub fn alias(&self, tensor: TensorId, item: Item<Value>) {
        let mut bindings = self.bindings.borrow_mut();
        if let Item::Tensor(value) = item {
            bindings.shapes[tensor.index()] = Some(packed_shape(self.builder.borrow().shape(value)));
        }
        bindings.items[tensor.index()] = Some(item);
    }

    /// Makes a submodule of what `body` inserts and returns.
    pub fn submodule(&self, name: &str, body: impl FnOnce() -> Result<Vec<Value>>) -> Result<Submodule> {
        let outside = self.bindings.borrow().inserted.len();
        self.builder.borrow_mut().begin_submodule(name);
        let returns = body();
        let mut bindings = self.bindings.borrow_mut();
        for initializer in bindings.inserted.split_off(outside) {
            bindings.forget(initializer);
        }
        let submodule = self.builder.borrow_mut().end_submodule(returns.as_deref().unwrap_or_default())?;
        returns.and(Ok(submodule))
    }

    /// An initializer's constant is inserted at its first use, so that it is listed near it.
    pub(super) fn item(&self, tensor: TensorId) -> Result<Item<Value>> {
        if let Some(item) = &self.bindings.borrow().items[tensor.index()] {
            return Ok(item.clone());
        }
        let stored = self.source.initializers.get(&tensor).ok_or(Fault::Upstream)?;
        let array = self.inputs.replaced.get(&tensor).cloned().map_or_else(|| stored.clone(), Ok)?;
        self.bindings.borrow_mut().inserted.push(tensor);
        self.define(tensor, |builder| builder.op(Op::Constant(array), &[])).map(Item::Tensor)
    }

    /// Inserts the one instruction of an input or an initializer.
    pub(super) fn define(
        &self,
        tensor: TensorId,
        insert: impl FnOnce(&mut Builder) -> std::result::Result<Value, IrError>,
    ) -> Result<Value> {
        let (entity, mut value) =
            (self.source.tensors[tensor.index()].producer.unwrap_or_default(), Value::default());
        self.bind(entity, &[Some(tensor)], || {
            value = insert(&mut self.builder.borrow_mut())?;
            Ok(vec![Item::Tensor(value)])
        })?;
        Ok(value)
    }
}
