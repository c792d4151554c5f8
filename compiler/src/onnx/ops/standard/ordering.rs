//! Sorting and searching, as loops of gathers, and TopK.

use super::gather::take_along;
use super::{LATEST, Row, multi};
use crate::eval::integer_range;
use crate::ir::{DType, Extent, MAX_LENGTH, Reduction};
use crate::onnx::lower::{Cx, Result, Val, demand};

pub const ROWS: &[Row] = &[
    multi("TopK", 1..=9, |cx| top_k(cx, |_| Ok(cx.attr::<u64>("k")?.into()))),
    multi("TopK", 10..=LATEST, |cx| top_k(cx, |len| cx.input(1)?.length_up_to("k", len))),
];

/// Up to this `k`, one pass for each result is less work than sorting.
const MAX_SELECTED: u64 = 32;

/// Ties go to the lower index, and NaN counts as the largest number.
fn top_k(cx: &Cx, k: impl FnOnce(Extent) -> Result<Extent>) -> Result<Vec<Val<'_>>> {
    let x = cx.input(0)?;
    let axis = x.axis(cx.attr_or("axis", -1)?)?;
    let indices = top_indices(x, axis, k(x.dim(axis)?)?, cx.attr_or("largest", true)?)?;
    Ok(vec![take_along(x, axis, indices)?, indices])
}

pub fn top_indices(x: Val<'_>, axis: usize, k: Extent, largest: bool) -> Result<Val<'_>> {
    demand!(x.cx, k.at_most(x.dim(axis)?), "k is {k}, more than axis {axis} of {} holds", x.shape());
    let keys = if largest { !ordered_keys(x) } else { ordered_keys(x) };
    Ok(match k.most() {
        1 if k == 1 => least(keys, axis, None)?[1],
        1..=MAX_SELECTED => select(keys, axis, k)?,
        _ => sort(keys, axis)?[1].narrow(axis, 0, k)?,
    })
}

/// Integers that are ordered as `x` is.
pub fn ordered_keys(x: Val<'_>) -> Val<'_> {
    if !x.dtype().is_float() {
        return x;
    }
    let integer = if x.dtype() == DType::F64 { DType::I64 } else { DType::I32 };
    let x = x.wide();
    let magnitude = x.abs().bitcast(integer);
    (-magnitude).when(x.lt(0), magnitude).when(x.eq(x), integer_range(integer).1)
}

/// Whether the first key and index come before the second.
fn precedes<'a>([key, index]: [Val<'a>; 2], [other_key, other_index]: [Val<'a>; 2]) -> Val<'a> {
    key.lt(other_key) | (key.eq(other_key) & index.lt(other_index))
}

/// The least key on an axis and its index, among those that come `after` a key and an index.
fn least<'a>(keys: Val<'a>, axis: usize, after: Option<[Val<'a>; 2]>) -> Result<[Val<'a>; 2]> {
    let len = keys.dim(axis)?;
    let mut places = keys.cx.iota_on(len, axis, keys.rank())?;
    let mut keys = keys;
    if let Some(previous) = after {
        let is_left = precedes(previous, [keys, places]);
        (keys, places) = (keys.when(is_left, integer_range(keys.dtype()).1), places.when(is_left, len));
    }
    let key = keys.reduce(Reduction::Min, &[axis])?;
    Ok([key, places.when(keys.eq(key), len).reduce(Reduction::Min, &[axis])?])
}

/// The indices of the `k` least keys, in order.
fn select(keys: Val<'_>, axis: usize, k: Extent) -> Result<Val<'_>> {
    let (cx, mut dims) = (keys.cx, keys.dims());
    dims[axis] = Extent::ONE;
    let start =
        [cx.full(keys.dtype(), &dims, integer_range(keys.dtype()).0)?, cx.full(DType::I64, &dims, -1)?];
    let results = cx.repeat(k, &start, |_, previous| {
        let [key, index] = least(keys, axis, Some([previous[0], previous[1]]))?;
        Ok(vec![key, index, index.squeeze(&[axis])?])
    })?;
    results[2].move_axis(0, axis)
}

/// Integer keys in ascending order on an axis, and the index that each had. Equal keys keep their order.
pub fn sort(keys: Val<'_>, axis: usize) -> Result<[Val<'_>; 2]> {
    let order = keys.cx.iota_on(keys.dim(axis)?, axis, keys.rank())?.broadcast(keys.dims())?;
    let sorted = sort_with(&[keys, order], axis, |a, b| Ok(precedes([a[0], a[1]], [b[0], b[1]])))?;
    Ok([sorted[0], sorted[1]])
}

/// Sorts tensors of one shape together along an axis. `precedes` must tell any two places apart.
///
/// This is the bitonic network whose comparators all point one way, which sorts any length: those
/// that reach past the end are left out.
pub fn sort_with<'a>(
    tensors: &[Val<'a>],
    axis: usize,
    precedes: impl FnOnce(&[Val<'a>], &[Val<'a>]) -> Result<Val<'a>>,
) -> Result<Vec<Val<'a>>> {
    let (cx, len, rank) = (tensors[0].cx, tensors[0].dim(axis)?, tensors[0].rank());
    // A merge compares each element with its mirror image, then at distances that halve.
    let merge = |level: u32| [(2u64 << level) - 1].into_iter().chain((0..level).rev().map(|bit| 1 << bit));
    let masks: Vec<_> = (0..doublings(len.max(2))).flat_map(merge).collect();
    let (masks, levels) =
        (cx.array(DType::I64, [masks.len() as u64], masks)?, doublings_in_a_run(cx, len.max(2))?);
    cx.repeat_for(levels * (levels + 1) / 2, Extent::ZERO, tensors, |step, own| {
        let places = cx.iota(len)?;
        let partners = places ^ masks.gather(0, step)?;
        let partners = partners.when(partners.lt(len), places);
        let other: Vec<_> = own.iter().map(|tensor| tensor.gather(axis, partners)).collect::<Result<_>>()?;
        let swaps = precedes(&other, own)?.eq(places.lt(partners).on_axis(axis, rank)?);
        Ok(other.iter().zip(own).map(|(other, &own)| other.when(swaps, own)).collect())
    })
}

/// How often 1 must be doubled to reach the greatest that a length can be.
pub fn doublings(len: Extent) -> u32 {
    len.most().min(MAX_LENGTH).next_power_of_two().ilog2()
}

/// The same for what it is in each run, as a scalar.
pub fn doublings_in_a_run(cx: &Cx, len: Extent) -> Result<Val<'_>> {
    if !len.is_free() {
        return cx.full(DType::I64, &[], u64::from(doublings(len)));
    }
    let bits = cx.iota(u64::from(doublings(len)))?;
    (bits.scalar(len - 1) >> bits).gt(0).cast(DType::I64).sum(&[0])?.scalar_shaped()
}

/// By bisection, the last place on an axis of `sorted` that holds at most each `sought`, or else 0.
pub fn last_not_above<'a>(sorted: Val<'a>, axis: usize, sought: Val<'a>) -> Result<Val<'a>> {
    let (cx, len) = (sorted.cx, sorted.dim(axis)?);
    let mut lines = sorted.dims();
    lines[axis] = Extent::ONE;
    let start = cx.full(DType::I64, &cx.broadcast_dims(&lines, &sought.dims())?, 0)?;
    let steps = doublings_in_a_run(cx, len)?;
    let half = steps.scalar(1) << (steps - 1);
    let results = cx.repeat_for(steps, Extent::ZERO, &[start], |step, found| {
        let probe = (found[0] + (half >> step)).min(len.saturating_sub(1));
        Ok(vec![probe.when(take_along(sorted, axis, probe)?.le(sought), found[0])])
    })?;
    Ok(results[0])
}
