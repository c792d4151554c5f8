//! Slicing and joining.

use super::constant::diagonals;
use super::{LATEST, Row, multi, row};
use crate::eval::{self, Scalar};
use crate::onnx::lower::{Cx, Result, Val, ensure, invalid};

pub const ROWS: &[Row] = &[
    row("Slice", 1..=LATEST, slice),
    multi("Split", 2..=LATEST, split),
    row("Concat", 4..=LATEST, |cx| concat(&cx.all_inputs()?, cx.attr("axis")?)),
    row("Gather", 1..=LATEST, gather),
    row("Trilu", 14..=LATEST, trilu),
];

fn slice(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let bounds =
        |name, position| cx.moved_ints(name, 10, position)?.ok_or_else(|| invalid!("`{name}` is missing"));
    let (begins, ends) = (bounds("starts", 1)?, bounds("ends", 2)?);
    let count = begins.len();
    let axes = x.axes(&cx.moved_ints("axes", 10, 3)?.unwrap_or_else(|| (0..count as i64).collect()))?;
    let strides = cx.moved_ints("steps", 10, 4)?.unwrap_or_else(|| vec![1; count]);
    ensure!(
        [ends.len(), axes.len(), strides.len()] == [count; 3],
        "starts, ends, axes and steps differ in length"
    );
    ensure!(!strides.contains(&0), "a step is zero");
    let (mut starts, mut steps, mut dims) = (vec![0; x.rank()], vec![1; x.rank()], x.dims());
    for (at, &axis) in axes.iter().enumerate() {
        (starts[axis], steps[axis], dims[axis]) = span(dims[axis] as i64, begins[at], ends[at], strides[at]);
    }
    x.slice(starts, steps, dims)
}

/// The first element, step and length of a slice whose bounds may count from the end or lie outside.
fn span(extent: i64, begin: i64, end: i64, step: i64) -> (u64, i64, u64) {
    let [begin, end] = [begin, end].map(|bound| if bound < 0 { bound + extent } else { bound });
    let (first, distance) = if step > 0 {
        let first = begin.clamp(0, extent);
        (first, end.clamp(0, extent) - first)
    } else {
        let first = begin.max(0).min(extent - 1);
        (first, first - end.clamp(-1, extent - 1))
    };
    match (distance.max(0) as u64).div_ceil(step.unsigned_abs()) {
        0 => (0, 1, 0),
        1 => (first as u64, 1, 1),
        len => (first as u64, step, len),
    }
}

fn split(cx: &Cx) -> Result<Vec<Val<'_>>> {
    let x = cx.input(0)?;
    let axis = x.axis(cx.attr_or("axis", 0)?)?;
    let (extent, count) = (x.dim(axis)?, cx.listed_outputs().max(1) as u64);
    ensure!(
        cx.attr_or("num_outputs", count)? == count,
        "`num_outputs` is not {count}, the number of outputs"
    );
    let lengths = match cx.moved_ints("split", 13, 1)? {
        Some(lengths) if !lengths.is_empty() => lengths,
        _ => {
            ensure!(
                cx.opset() >= 18 || extent % count == 0,
                "{extent} cannot be split into {count} equal parts"
            );
            let each = extent.div_ceil(count);
            (0..count).map(|part| each.min(extent.saturating_sub(part * each)) as i64).collect()
        }
    };
    ensure!(lengths.len() as u64 == count, "there are {} lengths for {count} outputs", lengths.len());
    parts(x, axis, &lengths)
}

/// Consecutive slices that cover an axis.
pub fn parts<'a>(x: Val<'a>, axis: usize, lengths: &[i64]) -> Result<Vec<Val<'a>>> {
    let total = lengths.iter().try_fold(0u64, |total, &len| total.checked_add(len.try_into().ok()?));
    ensure!(total == Some(x.dim(axis)?), "parts of {lengths:?} do not cover axis {axis} of {}", x.shape());
    let mut end = 0;
    let part = |&len: &i64| {
        end += len as u64;
        x.narrow(axis, end - len as u64, len as u64)
    };
    lengths.iter().map(part).collect()
}

/// Parts that add nothing are left out: exporters give an empty cache any shape.
pub fn concat<'a>(parts: &[Val<'a>], axis: i64) -> Result<Val<'a>> {
    let widest =
        parts.iter().max_by_key(|part| part.rank()).ok_or_else(|| invalid!("there is nothing to join"))?;
    let axis = widest.axis(axis)?;
    let adds = |part: &Val| part.dim(axis).map_or(part.elements() > 0, |extent| extent > 0);
    let filled: Vec<_> = parts.iter().copied().filter(adds).collect();
    if filled.is_empty() { Ok(*widest) } else { widest.cx.concat(&filled, axis) }
}

/// The most constant indices that are checked. Kernels clamp the others.
const MAX_CHECKED_INDICES: u64 = 64;

fn gather(cx: &Cx) -> Result<Val<'_>> {
    let [data, indices] = cx.inputs()?;
    let axis = data.axis(cx.attr_or("axis", 0)?)?;
    let extent = data.dim(axis)? as i64;
    let known = (indices.elements() <= MAX_CHECKED_INDICES).then(|| indices.known()).flatten();
    for index in known.iter().flat_map(eval::elements).map(Scalar::as_i64) {
        ensure!(
            (-extent..extent).contains(&index),
            "index {index} is outside axis {axis} of {}",
            data.shape()
        );
    }
    data.gather(axis, indices)
}

fn trilu(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let diagonal = diagonals(cx, x.dim(x.axis(-2)?)?, x.dim(x.axis(-1)?)?)?;
    let limit = cx.optional(1).map_or_else(|| Ok(diagonal.scalar(0)), |limit| limit.reshape([]))?;
    Ok(x.when(if cx.attr_or("upper", true)? { diagonal.ge(limit) } else { diagonal.le(limit) }, 0))
}
