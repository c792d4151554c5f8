//! What an operator's lowering is written with.
//!
//! A lowering takes a [`Cx`] and gives [`Val`]s. It must not panic on any node, so:
//!
//! - pointwise arithmetic cannot fail: its first fault is kept and reported when the node is done;
//! - whatever else can fail returns a [`Result`], to which the importer adds the node's name;
//! - axes come from [`Val::axis`], and extents from [`Val::dim`] or [`Val::shaped`], not by indexing;
//! - the extents of a value multiply to at most 2^38, and an unsigned attribute is at most 2^24, and
//!   arithmetic on extents saturates. Signed attributes and constant inputs can be anything.
//!
//! An extent may be free, and 0 in some runs. So `==` on extents is for shortcuts alone, and what must hold of them is
//! said with `demand!`.

mod arithmetic;
mod attributes;
mod lengths;
mod narrow;
mod subgraph;
mod value;

pub use crate::onnx::fault::{Fault, Result};
use crate::onnx::fault::{demand, ensure, invalid};
pub use arithmetic::Operand;
pub use narrow::Rounding;
pub use subgraph::{Attempt, Branch, Broken, Subgraph};

use super::importer::{self, Importer};
use crate::eval::{Scalar, array_of};
use crate::ir::{Array, Builder, DType, Extent, Layout, Op, Shape, Submodule, Value, check_limits};
use crate::onnx::read::Node;
use mxray_format::model::{Entity, EntityId};
use std::cell::{OnceCell, RefMut};
use std::rc::Rc;

/// A tensor, or a sequence of them.
pub type Item<'a> = importer::Item<Val<'a>>;

#[derive(Clone, Copy)]
pub struct Val<'a> {
    pub cx: &'a Cx,
    pub value: Value,
}

/// What lowers the nodes, and so can lower a node's subgraphs.
pub trait Graphs {
    fn importer(&self) -> &Importer;

    /// Lowers a graph whose inputs are bound, and gives its outputs.
    fn lower_graph(self: Rc<Self>, graph: usize) -> Result<Vec<importer::Item<Value>>>;

    /// What `lower` makes of a graph or, if a node in it is not valid, that node. It is then no failure of the model.
    fn try_branch(&self, graph: usize, lower: &dyn Fn() -> Result<Submodule>) -> Result<Branch>;

    /// Makes it one after all.
    fn blame(&self, broken: Broken);
}

/// The node being lowered, and the program that it is lowered into.
pub struct Cx {
    graphs: Rc<dyn Graphs>,
    id: EntityId,
    inputs: Vec<Option<importer::Item<Value>>>,
    attempt: Attempt,
    /// The first fault of pointwise arithmetic.
    deferred: OnceCell<Fault>,
}

impl Cx {
    /// Lowers a node.
    pub fn lower(
        graphs: Rc<dyn Graphs>,
        id: EntityId,
        inputs: Vec<Option<importer::Item<Value>>>,
        attempt: Attempt,
        lowering: impl FnOnce(&Self) -> Result<Vec<Item<'_>>>,
    ) -> Result<Vec<importer::Item<Value>>> {
        let mut cx = Self { graphs, id, inputs, attempt, deferred: OnceCell::new() };
        let values = |items: Vec<Item>| items.into_iter().map(|item| item.map(|val| val.value)).collect();
        let results = lowering(&cx).map(values);
        cx.deferred.take().map_or(results, Err)
    }

    pub fn opset(&self) -> i64 {
        self.node().opset
    }

    /// An input that may be a sequence.
    pub fn item(&self, position: usize) -> Result<Item<'_>> {
        let item = self.inputs.get(position).cloned().flatten();
        Ok(item.ok_or_else(|| invalid!("input {position} is missing"))?.map(|value| self.val(value)))
    }

    pub fn items_from(&self, first: usize) -> Result<Vec<Item<'_>>> {
        (first..self.inputs.len()).map(|position| self.item(position)).collect()
    }

    pub fn sequence(&self, position: usize) -> Result<Vec<Val<'_>>> {
        match self.item(position)? {
            Item::Sequence(list) => Ok(list),
            _ => Err(invalid!("input {position} must be a sequence")),
        }
    }

    pub fn optional(&self, position: usize) -> Option<Val<'_>> {
        self.item(position)
            .ok()
            .filter(|item| !matches!(item, Item::Nothing))?
            .tensor()
            .map_err(|fault| self.deferred.set(fault))
            .ok()
    }

    pub fn input(&self, position: usize) -> Result<Val<'_>> {
        self.item(position)?.tensor()
    }

    /// The first `N` inputs.
    pub fn inputs<const N: usize>(&self) -> Result<[Val<'_>; N]> {
        let mut inputs = [self.input(0)?; N];
        for (position, input) in inputs.iter_mut().enumerate() {
            *input = self.input(position)?;
        }
        Ok(inputs)
    }

    /// The inputs of a variadic operator: at least one.
    pub fn all_inputs(&self) -> Result<Vec<Val<'_>>> {
        (0..self.inputs.len().max(1)).map(|position| self.input(position)).collect()
    }

    /// How many outputs to give: up to the last one that has a name.
    pub fn output_count(&self) -> usize {
        self.entity().outputs.iter().rposition(Option::is_some).map_or(0, |last| last + 1)
    }

    /// How many outputs the node lists, named or not.
    pub fn listed_outputs(&self) -> usize {
        self.entity().outputs.len()
    }

    pub fn val(&self, value: Value) -> Val<'_> {
        Val { cx: self, value }
    }

    /// Inserts any pure primitive.
    pub fn op(&self, op: Op, operands: &[Val]) -> Result<Val<'_>> {
        let operands: Vec<_> = operands.iter().map(|operand| operand.value).collect();
        Ok(self.val(self.builder().op(op, &operands)?))
    }

    pub fn constant(&self, array: Array) -> Result<Val<'_>> {
        self.op(Op::Constant(array), &[])
    }

    /// A constant of these elements, row by row.
    pub fn array<T: Into<Scalar>>(
        &self,
        dtype: DType,
        dims: impl Into<Vec<u64>>,
        elements: impl IntoIterator<Item = T>,
    ) -> Result<Val<'_>> {
        self.constant(array_of(dtype, dims, elements.into_iter().map(T::into)))
    }

    /// A constant that repeats one element, which alone is stored.
    pub fn full(&self, dtype: DType, dims: &[Extent], element: impl Into<Scalar>) -> Result<Val<'_>> {
        let Some(mut shape): Option<Layout> = Shape::new(dtype, dims).fixed() else {
            check_limits(&Shape::new(dtype, dims))?;
            return self.full(dtype, &[], element)?.broadcast(dims);
        };
        if shape.elements() > 1 {
            shape.strides = vec![0; dims.len()];
        }
        let stored = (shape.elements() > 0).then(|| element.into());
        self.constant(Array { shape, ..array_of(dtype, [], stored) })
    }

    /// A `u64` that is new each time the node runs. Nodes with the same `seed` get the same ones.
    pub fn draw(&self, seed: Option<f64>) -> Result<Val<'_>> {
        let stream = seed.map_or(self.id.0.into(), |seed| (1 << 32) + u64::from((seed as f32).to_bits()));
        // Each copy of a node, as in an unrolled loop, needs numbers of its own.
        let copies =
            *self.importer().draws.borrow_mut().entry(self.id).and_modify(|it| *it += 1).or_default();
        Ok(self.val(self.builder().draw(stream + (copies << 33))?))
    }

    /// The `i64` vector 0, 1, … `len` − 1.
    pub fn iota(&self, len: impl Into<Extent>) -> Result<Val<'_>> {
        self.op(Op::Iota { len: len.into() }, &[])
    }

    /// The same on one axis of a tensor of this rank, ready to broadcast.
    pub fn iota_on(&self, len: impl Into<Extent>, axis: usize, rank: usize) -> Result<Val<'_>> {
        self.iota(len)?.on_axis(axis, rank)
    }

    pub fn concat<'a>(&'a self, parts: &[Val<'a>], axis: usize) -> Result<Val<'a>> {
        if let [only] = parts { Ok(*only) } else { self.op(Op::Concat { axis }, parts) }
    }

    fn shape(&self, value: Value) -> Shape {
        self.builder().shape(value).packed()
    }

    fn importer(&self) -> &Importer {
        self.graphs.importer()
    }

    fn builder(&self) -> RefMut<'_, Builder> {
        self.importer().builder.borrow_mut()
    }

    fn node(&self) -> &Node {
        &self.importer().source.nodes[self.id.index()]
    }

    fn entity(&self) -> &Entity {
        &self.importer().source.entities[self.id.index()]
    }
}

impl<'a> Item<'a> {
    pub fn tensor(self) -> Result<Val<'a>> {
        match self {
            Self::Tensor(value) => Ok(value),
            Self::Sequence(_) => Err(invalid!("it has a sequence where a tensor is needed")),
            Self::Nothing => Err(invalid!("it has an empty optional where a tensor is needed")),
        }
    }
}

/// The position that an axis names among `rank`; a negative one counts from the end.
pub fn normalize_axis(axis: i64, rank: usize) -> Result<usize> {
    let position = if axis < 0 { axis + rank as i64 } else { axis };
    ensure!((0..rank as i64).contains(&position), "axis {axis} is out of range for rank {rank}");
    Ok(position as usize)
}

/// The same for distinct axes, in the order given.
pub fn normalize_axes(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut seen = vec![false; rank];
    let distinct = |&axis: &i64| {
        let position = normalize_axis(axis, rank)?;
        ensure!(!std::mem::replace(&mut seen[position], true), "axis {axis} is given twice");
        Ok(position)
    };
    axes.iter().map(distinct).collect()
}
