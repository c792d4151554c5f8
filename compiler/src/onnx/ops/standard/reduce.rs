//! Reductions.

use super::{LATEST, Row, row};
use crate::ir::{DType, Reduction};
use crate::onnx::lower::{Cx, Result, Val, demand, unsupported};

pub const ROWS: &[Row] = &[
    row("ReduceSum", 1..=LATEST, |cx| reduce_with_axes_input_since(13, cx, Val::sum)),
    row("ReduceProd", 1..=LATEST, |cx| reduce(cx, |x, axes| x.reduce(Reduction::Product, axes))),
    row("ReduceMin", 1..=LATEST, |cx| reduce(cx, |x, axes| x.reduce(Reduction::Min, axes))),
    row("ReduceMax", 1..=LATEST, |cx| reduce(cx, |x, axes| x.reduce(Reduction::Max, axes))),
    row("ReduceMean", 1..=LATEST, |cx| reduce(cx, mean)),
    row("ReduceSumSquare", 1..=LATEST, |cx| reduce(cx, |x, axes| x.wide().square().sum(axes))),
    row("ReduceL1", 1..=LATEST, |cx| reduce(cx, |x, axes| x.abs().sum(axes))),
    row("ReduceL2", 1..=LATEST, |cx| reduce(cx, |x, axes| Ok(x.real().square().sum(axes)?.sqrt()))),
    row("ReduceLogSum", 1..=LATEST, |cx| reduce(cx, |x, axes| Ok(x.real().sum(axes)?.log()))),
    row("ReduceLogSumExp", 1..=LATEST, |cx| reduce(cx, |x, axes| x.real().log_sum_exp(axes))),
    row("ArgMax", 1..=LATEST, |cx| arg(cx, Reduction::Max)),
    row("ArgMin", 1..=LATEST, |cx| arg(cx, Reduction::Min)),
];

type Formula<'a> = fn(Val<'a>, &[usize]) -> Result<Val<'a>>;

fn reduce<'a>(cx: &'a Cx, formula: Formula<'a>) -> Result<Val<'a>> {
    reduce_with_axes_input_since(18, cx, formula)
}

fn reduce_with_axes_input_since<'a>(opset: i64, cx: &'a Cx, formula: Formula<'a>) -> Result<Val<'a>> {
    let x = cx.input(0)?;
    let mut axes = x.axis_set(&cx.moved_ints("axes", opset, 1)?.unwrap_or_default())?;
    if axes.is_empty() && !cx.attr_or("noop_with_empty_axes", false)? {
        axes.extend(0..x.rank());
    }
    Ok(keep_or_drop(formula(x, &axes)?, &axes)?.cast(x.dtype()))
}

fn keep_or_drop<'a>(reduced: Val<'a>, axes: &[usize]) -> Result<Val<'a>> {
    if reduced.cx.attr_or("keepdims", true)? { Ok(reduced) } else { reduced.squeeze(axes) }
}

/// The most integers whose mean [`integer_mean`] takes.
const MAX_MEAN_COUNT: u64 = 1 << 30;

fn mean<'a>(x: Val<'a>, axes: &[usize]) -> Result<Val<'a>> {
    if x.dtype().is_float() {
        return x.wide().mean(axes);
    }
    let count = x.combined(axes)?;
    if count.least() > MAX_MEAN_COUNT as i64 {
        return Err(unsupported!("the mean of more than 2^30 integers is not supported"));
    }
    demand!(x.cx, count.at_most(MAX_MEAN_COUNT), "the mean of more than 2^30 integers is not supported");
    let [floor, rest] = integer_mean([x], x.cx.extent(DType::I64, count)?, |[part]| part.sum(axes))?;
    Ok((floor + 1).when(floor.lt(0) & rest.ne(0), floor))
}

/// The floor of the mean of the `count` integers that `sum` adds up, and what the division leaves.
/// Their upper and lower 32 bits are summed apart, so that no sum overflows.
pub fn integer_mean<'a, const N: usize>(
    terms: [Val<'a>; N],
    count: Val<'a>,
    sum: impl Fn([Val<'a>; N]) -> Result<Val<'a>>,
) -> Result<[Val<'a>; 2]> {
    let divide = |total: Val<'a>| {
        let is_rounded_up = (total % count).lt(0).cast(DType::I64);
        let floor = total / count - is_rounded_up;
        [floor, total - floor * count]
    };
    let dtype = terms[0].dtype();
    if dtype.size() < 8 {
        return Ok(divide(sum(terms.map(|term| term.cast(DType::I64)))?));
    }
    let [upper, carried] = divide(sum(terms.map(|term| (term >> 32).cast(DType::I64)))?);
    let [lower, rest] =
        divide((carried << 32) + sum(terms.map(|term| (term & 0xffff_ffff_u64).cast(DType::I64)))?);
    Ok([((upper << 32) + lower).cast(dtype), rest])
}

fn arg(cx: &Cx, kind: Reduction) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let axis = x.axis(cx.attr_or("axis", 0)?)?;
    demand!(cx, x.dim(axis)?.at_least(1), "axis {axis} of {} is empty", x.shape());
    keep_or_drop(arg_extreme(x, kind, axis, cx.attr_or("select_last_index", false)?)?, &[axis])
}

/// The first or last position of the least or greatest element; a NaN is both. The axis stays.
pub fn arg_extreme(x: Val<'_>, kind: Reduction, axis: usize, last: bool) -> Result<Val<'_>> {
    let equal = x.eq(x.reduce(kind, &[axis])?);
    let hit = if x.dtype().is_float() { equal | x.ne(x) } else { equal };
    let positions = x.cx.iota_on(x.dim(axis)?, axis, x.rank())?;
    match last {
        true => positions.when(hit, 0).reduce(Reduction::Max, &[axis]),
        false => positions.when(hit, x.dim(axis)?).reduce(Reduction::Min, &[axis]),
    }
}
