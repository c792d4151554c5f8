//! Operators that read where a tensor of indices says.
//!
//! ONNX calls an index that is out of range an error. Here it reads some element of the same tensor.

use super::{LATEST, Row, row};
use crate::ir::{DType, Extent, dims, volume};
use crate::onnx::lower::{Cx, Operand, Result, Val, ensure, normalize_axis};

pub const ROWS: &[Row] = &[
    row("GatherElements", 11..=LATEST, gather_elements),
    row("GatherND", 11..=LATEST, gather_nd),
    row("OneHot", 9..=LATEST, one_hot),
    row("ReverseSequence", 10..=LATEST, reverse_sequence),
];

/// Indices as `i64`, the negative ones counted from the end of an axis of this extent.
pub fn from_start<'a>(indices: Val<'a>, extent: impl Operand<'a>) -> Val<'a> {
    let indices = indices.cast(DType::I64);
    (indices + extent).when(indices.lt(0), indices)
}

/// NumPy's `take_along_axis`: the `i64` indices have the rank of `x`, and broadcast on its other axes.
pub fn take_along<'a>(x: Val<'a>, axis: usize, indices: Val<'a>) -> Result<Val<'a>> {
    let (dims, strides) = (x.dims(), x.shape().effective_strides());
    ensure!(
        indices.rank() == dims.len() && axis < dims.len(),
        "the indices {} do not fit {}",
        indices.shape(),
        x.shape()
    );
    let mut flat = times(indices, strides[axis]);
    for other in (0..dims.len()).filter(|&other| other != axis && dims[other] != 1) {
        flat = flat + times(x.cx.iota_on(dims[other], other, dims.len())?, strides[other]);
    }
    x.reshape([x.elements()])?.gather(0, flat)
}

fn times(indices: Val<'_>, stride: Extent) -> Val<'_> {
    if stride == 1 { indices } else { indices * stride }
}

/// The place among these extents, row by row, of each tuple of indices on the last axis, which stays.
pub fn flatten_tuples<'a>(tuples: Val<'a>, extents: &[Extent]) -> Result<Val<'a>> {
    let last = tuples.axis(-1)?;
    let mut flat = None;
    for (position, &extent) in extents.iter().enumerate() {
        let index = from_start(tuples.narrow(last, position, 1)?, extent);
        flat = Some(flat.map_or(index, |outer| times(outer, extent) + index));
    }
    flat.map_or_else(|| tuples.cx.full(DType::I64, &dims![&tuples.dims()[..last], 1], 0), Ok)
}

fn gather_elements(cx: &Cx) -> Result<Val<'_>> {
    let [mut data, indices] = cx.inputs()?;
    let axis = data.axis(cx.attr_or("axis", 0)?)?;
    for other in (0..data.rank()).filter(|&other| other != axis) {
        data = data.narrow(other, 0, indices.dim(other)?)?;
    }
    take_along(data, axis, from_start(indices, data.dim(axis)?))
}

fn gather_nd(cx: &Cx) -> Result<Val<'_>> {
    let [data, indices] = cx.inputs()?;
    let batch_rank: usize = cx.attr_or("batch_dims", 0)?;
    let mut tuples = indices.at_least(batch_rank + 1)?;
    let indexed_rank = batch_rank + cx.fixed(tuples.pop().unwrap_or_default())? as usize;
    let dims = data.at_least(indexed_rank)?;
    let (batch, indexed, rest) =
        (&dims[..batch_rank], &dims[batch_rank..indexed_rank], &dims[indexed_rank..]);
    cx.same(&tuples[..batch_rank], batch, || {
        format!("{} and {} differ in their batch axes", data.shape(), indices.shape())
    })?;
    let (batches, rows) = (volume(batch), volume(indexed));
    let mut flat = flatten_tuples(indices, indexed)?.reshape(&tuples[..])?;
    if batches != 1 {
        let dims = dims![&tuples[..batch_rank], vec![1; tuples.len() - batch_rank]];
        flat = flat + times(cx.iota(batches)?.reshape(dims)?, rows);
    }
    data.reshape([&[batches * rows], rest].concat())?.gather(0, flat)
}

fn one_hot(cx: &Cx) -> Result<Val<'_>> {
    let [indices, depth, values] = cx.inputs()?;
    let rank = indices.rank() + 1;
    let axis = normalize_axis(cx.attr_or("axis", -1)?, rank)?;
    let depth = depth.length("depth")?;
    cx.same(&values.dims(), &[2.into()], || format!("the values must be a pair, not {}", values.shape()))?;
    let is_hot = from_start(indices, depth).unsqueeze(axis)?.eq(cx.iota_on(depth, axis, rank)?);
    Ok(values.narrow(0, 1, 1)?.when(is_hot, values.narrow(0, 0, 1)?))
}

fn reverse_sequence(cx: &Cx) -> Result<Val<'_>> {
    let [x, lengths] = cx.inputs()?;
    let axes = x.axes(&[cx.attr_or("batch_axis", 1)?, cx.attr_or("time_axis", 0)?])?;
    let (batch, time) = (axes[0], axes[1]);
    let lengths = lengths.fitting(&[x.dim(batch)?], "sequence_lens")?.on_axis(batch, x.rank())?;
    let steps = cx.iota_on(x.dim(time)?, time, x.rank())?;
    take_along(x, time, (lengths - 1 - steps).when(steps.lt(lengths), steps))
}
