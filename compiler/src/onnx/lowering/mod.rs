//! What an operator's lowering is written with.
//!
//! A lowering takes a [`Cx`] and gives [`Val`]s. It must not panic on any node, so:
//!
//! - pointwise arithmetic cannot fail: its first fault is kept and reported when the node is done;
//! - whatever else can fail returns a [`Result`], to which the importer adds the node's name;
//! - axes come from [`Val::axis`], and extents from [`Val::dim`] or [`Val::shaped`], not by indexing;
//! - the extents of a value multiply to at most 2^38, and an unsigned attribute is at most 2^24, so
//!   their sums and products fit. Signed attributes and constant inputs can be anything.

mod arithmetic;
mod attributes;
mod value;

pub use super::node::{Fault, Result};
pub(super) use super::node::{ensure, invalid, unsupported};
pub use arithmetic::Operand;
pub use value::Val;

use super::node::Node;
use crate::eval::{Scalar, array_of};
use crate::ir::{Builder, Op, packed_shape};
use mxray_format::{Array, DType, Shape, Value};
use std::cell::{OnceCell, RefCell};

/// The node being lowered, and the program that it is lowered into.
pub struct Cx {
    builder: RefCell<Builder>,
    node: Node,
    inputs: Vec<Option<Value>>,
    /// The first fault of pointwise arithmetic.
    deferred: OnceCell<Fault>,
}

impl Cx {
    pub fn new() -> Self {
        let builder = RefCell::new(Builder::new());
        Self { builder, node: Node::default(), inputs: Vec::new(), deferred: OnceCell::new() }
    }

    pub fn builder(&mut self) -> &mut Builder {
        self.builder.get_mut()
    }

    pub fn into_builder(self) -> Builder {
        self.builder.into_inner()
    }

    /// Runs a lowering on a node.
    pub fn lower(
        &mut self,
        node: Node,
        inputs: Vec<Option<Value>>,
        lowering: impl FnOnce(&Self) -> Result<Vec<Val<'_>>>,
    ) -> Result<Vec<Value>> {
        (self.node, self.inputs) = (node, inputs);
        let results = lowering(self).map(|results| results.iter().map(|result| result.value).collect());
        self.deferred.take().map_or(results, Err)
    }

    pub fn opset(&self) -> i64 {
        self.node.opset
    }

    pub fn optional(&self, position: usize) -> Option<Val<'_>> {
        Some(self.val((*self.inputs.get(position)?)?))
    }

    pub fn input(&self, position: usize) -> Result<Val<'_>> {
        self.optional(position).ok_or_else(|| invalid!("input {position} is missing"))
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
        self.node.outputs.iter().rposition(|&named| named).map_or(0, |last| last + 1)
    }

    /// How many outputs the node lists, named or not.
    pub fn listed_outputs(&self) -> usize {
        self.node.outputs.len()
    }

    pub fn val(&self, value: Value) -> Val<'_> {
        Val { cx: self, value }
    }

    /// Inserts any pure primitive.
    pub fn op(&self, op: Op, operands: &[Val]) -> Result<Val<'_>> {
        let operands: Vec<_> = operands.iter().map(|operand| operand.value).collect();
        Ok(self.val(self.builder.borrow_mut().op(op, &operands)?))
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
    pub fn full(&self, dtype: DType, dims: &[u64], element: impl Into<Scalar>) -> Result<Val<'_>> {
        let mut shape = Shape::new(dtype, dims);
        if shape.elements() > 1 {
            shape.strides = vec![0; dims.len()];
        }
        let stored = (shape.elements() > 0).then(|| element.into());
        self.constant(Array { shape, ..array_of(dtype, [], stored) })
    }

    /// The `i64` vector 0, 1, … `len` − 1.
    pub fn iota(&self, len: u64) -> Result<Val<'_>> {
        self.op(Op::Iota { len }, &[])
    }

    /// The same on one axis of a tensor of this rank, ready to broadcast.
    pub fn iota_on(&self, len: u64, axis: usize, rank: usize) -> Result<Val<'_>> {
        self.iota(len)?.on_axis(axis, rank)
    }

    pub fn concat<'a>(&'a self, parts: &[Val<'a>], axis: usize) -> Result<Val<'a>> {
        if let [only] = parts { Ok(*only) } else { self.op(Op::Concat { axis }, parts) }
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
        let bounds = [trips.value, self.full(DType::Bool, &[], 1)?.value];
        let parameter = |shape| Ok(self.val(self.builder.borrow_mut().parameter(shape, None)?));
        self.builder.borrow_mut().begin_submodule("step");
        let iteration = parameter(Shape::new(DType::I64, []))?;
        let going = parameter(Shape::new(DType::Bool, []))?;
        let state: Vec<_> = carried.iter().map(|value| parameter(value.shape())).collect::<Result<_>>()?;
        let returns: Vec<_> = [going].into_iter().chain(step(iteration, &state)?).map(|v| v.value).collect();
        let carried: Vec<_> = carried.iter().map(|initial| initial.value).collect();
        let mut builder = self.builder.borrow_mut();
        let body = builder.end_submodule(&returns)?;
        Ok(builder.repeat(bounds, &carried, body, length)?.into_iter().map(|value| self.val(value)).collect())
    }

    fn shape(&self, value: Value) -> Shape {
        packed_shape(self.builder.borrow().shape(value))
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
