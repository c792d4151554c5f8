//! Slicing and joining.

use super::constant::diagonals;
use super::gather::from_start;
use super::{LATEST, Row, multi, row};
use crate::eval::{self, Scalar};
use crate::ir::{DType, Extent, MAX_LENGTH};
use crate::onnx::lower::{Cx, Result, Val, demand, ensure, invalid};

pub const ROWS: &[Row] = &[
    row("Slice", 1..=LATEST, slice),
    multi("Split", 2..=LATEST, split),
    row("Concat", 4..=LATEST, |cx| concat(&cx.all_inputs()?, cx.attr("axis")?)),
    row("Gather", 1..=LATEST, gather),
    row("Trilu", 14..=LATEST, trilu),
];

fn slice(cx: &Cx) -> Result<Val<'_>> {
    let mut x = cx.input(0)?;
    let bounds = |name, position| {
        cx.moved_formulas(name, 10, position)?.ok_or_else(|| invalid!("`{name}` is missing"))
    };
    let (begins, ends) = (bounds("starts", 1)?, bounds("ends", 2)?);
    let count = begins.len();
    let axes = x.axes(&cx.moved_ints("axes", 10, 3)?.unwrap_or_else(|| (0..count as i64).collect()))?;
    let strides = cx.moved_formulas("steps", 10, 4)?.unwrap_or_else(|| vec![Some(Extent::ONE); count]);
    ensure!(
        [ends.len(), axes.len(), strides.len()] == [count; 3],
        "starts, ends, axes and steps differ in length"
    );
    ensure!(!strides.contains(&Some(Extent::ZERO)), "a step is zero");
    let (mut starts, mut steps, mut dims) = (vec![Extent::ZERO; x.rank()], vec![1; x.rank()], x.dims());
    for (at, &axis) in axes.iter().enumerate() {
        if let (Some(begin), Some(end), Some(step)) =
            (begins[at], ends[at], strides[at].and_then(Extent::number))
        {
            (starts[axis], steps[axis], dims[axis]) = span(dims[axis], begin, end, step);
        } else {
            let given = |position| {
                cx.optional(position).map_or_else(|| cx.full(DType::I64, &[], 1), |list| list.element(at))
            };
            x = by_data(x, axis, [given(1)?, given(2)?, given(4)?].map(|bound| bound.cast(DType::I64)))?;
            dims[axis] = x.dim(axis)?;
        }
    }
    x.slice(starts, steps, dims)
}

/// The first element, step and length of a slice whose bounds may count from the end or lie outside.
fn span(extent: Extent, begin: Extent, end: Extent, step: i64) -> (Extent, i64, Extent) {
    const FAR: i64 = MAX_LENGTH as i64;
    let [begin, end] = [begin, end].map(|bound| match bound.number() {
        Some(FAR..) => extent,
        Some(number) if number < -FAR => (-1).into(),
        _ => bound + extent * (-bound).max(0).min(1),
    });
    let (first, distance) = if step > 0 {
        (begin.max(0), end.min(extent).min(end - begin).min(extent - begin))
    } else {
        let first = begin.max(0).min(extent - 1);
        (first, first - end.max(-1))
    };
    let step = step.clamp(-FAR, FAR);
    match distance.max(0).div_ceil(step.abs()) {
        Extent::ZERO => (Extent::ZERO, 1, Extent::ZERO),
        len => (first, if len.is_at_most(1) { 1 } else { step }, len),
    }
}

/// Slices one axis by bounds that kernels compute.
fn by_data<'a>(x: Val<'a>, axis: usize, [begin, end, step]: [Val<'a>; 3]) -> Result<Val<'a>> {
    let (extent, is_forward) = (x.dim(axis)?, step.gt(0));
    let (begin, end) = (from_start(begin, extent).max(0), from_start(end, extent));
    let first = begin.when(is_forward, begin.min(extent - 1));
    let distance = (end.clamp(0, extent) - first).when(is_forward, first - end.clamp(-1, extent));
    // No run accepts a length of −1, which it is for a step of zero.
    let len = ((distance - 1) / step.abs() + 1).when(distance.gt(0), 0).unless(step.eq(0), -1);
    x.gather(axis, first + x.cx.iota(len.length_up_to(&format!("length{axis}"), extent)?)? * step)
}

fn split(cx: &Cx) -> Result<Vec<Val<'_>>> {
    let x = cx.input(0)?;
    let axis = x.axis(cx.attr_or("axis", 0)?)?;
    let (extent, count) = (x.dim(axis)?, cx.listed_outputs().max(1) as u64);
    ensure!(
        cx.attr_or("num_outputs", count)? == count,
        "`num_outputs` is not {count}, the number of outputs"
    );
    let given = match cx.optional(1).filter(|_| cx.opset() >= 13) {
        Some(lengths) => lengths.lengths_up_to("length", extent)?,
        None if cx.opset() >= 13 => Vec::new(),
        None => cx.attr_or::<Vec<i64>>("split", Vec::new())?.into_iter().map(Extent::from).collect(),
    };
    let lengths = if !given.is_empty() {
        given
    } else if cx.opset() < 18 {
        demand!(cx, (extent % count).equals(0), "{extent} cannot be split into {count} equal parts");
        vec![extent / count; count as usize]
    } else {
        let each = extent.div_ceil(count);
        (0..count).map(|part| each.min(extent.saturating_sub(each * part))).collect()
    };
    ensure!(lengths.len() as u64 == count, "there are {} lengths for {count} outputs", lengths.len());
    parts(x, axis, &lengths)
}

/// Consecutive slices that cover an axis.
pub fn parts<'a>(x: Val<'a>, axis: usize, lengths: &[Extent]) -> Result<Vec<Val<'a>>> {
    let misfit = || format!("parts of {lengths:?} do not cover axis {axis} of {}", x.shape());
    ensure!(lengths.iter().all(|len| len.greatest() >= 0), "{}", misfit());
    x.cx.same(&[lengths.iter().sum()], &[x.dim(axis)?], misfit)?;
    let starts = lengths.iter().scan(Extent::ZERO, |end, &len| Some(std::mem::replace(end, *end + len)));
    starts.zip(lengths).map(|(start, len)| x.narrow(axis, start, len)).collect()
}

/// Parts that add nothing are left out: exporters give an empty cache any shape.
pub fn concat<'a>(parts: &[Val<'a>], axis: i64) -> Result<Val<'a>> {
    let widest =
        parts.iter().max_by_key(|part| part.rank()).ok_or_else(|| invalid!("there is nothing to join"))?;
    let axis = widest.axis(axis)?;
    let adds = |part: &Val| part.dim(axis).map_or(part.elements() != 0, |extent| extent != 0);
    let filled: Vec<_> = parts.iter().copied().filter(adds).collect();
    if filled.is_empty() { Ok(*widest) } else { widest.cx.concat(&filled, axis) }
}

/// The most constant indices that are checked. Kernels clamp the others.
const MAX_CHECKED_INDICES: u64 = 64;

fn gather(cx: &Cx) -> Result<Val<'_>> {
    let [data, indices] = cx.inputs()?;
    let axis = data.axis(cx.attr_or("axis", 0)?)?;
    let extent = data.dim(axis)?;
    let known = indices.elements().is_at_most(MAX_CHECKED_INDICES).then(|| indices.known()).flatten();
    for index in known.iter().flat_map(eval::elements).map(Scalar::as_i64) {
        let needed = Extent::from(if index < 0 { !index } else { index }) + 1;
        demand!(cx, needed.at_most(extent), "index {index} is outside axis {axis} of {}", data.shape());
    }
    data.gather(axis, indices)
}

fn trilu(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let diagonal = diagonals(cx, x.dim(x.axis(-2)?)?, x.dim(x.axis(-1)?)?)?;
    let limit = cx.optional(1).map_or_else(|| Ok(diagonal.scalar(0)), |limit| limit.scalar_shaped())?;
    Ok(x.when(if cx.attr_or("upper", true)? { diagonal.ge(limit) } else { diagonal.le(limit) }, 0))
}
