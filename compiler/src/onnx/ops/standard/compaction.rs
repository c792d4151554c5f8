//! Operators that keep the elements which the data picks. Kernels count those, and only the count is read back.

use super::cumulative::running_sum;
use super::ordering::{doublings, ordered_keys, sort, sort_with};
use super::{LATEST, Row, multi, row};
use crate::eval;
use crate::ir::{DType, Extent, Reduction, dims, volume};
use crate::onnx::lower::{Cx, Result, Val};

pub const ROWS: &[Row] = &[
    row("Compress", 9..=LATEST, compress),
    row("NonZero", 9..=LATEST, non_zero),
    multi("Unique", 11..=LATEST, unique),
];

/// The places in a `bool` vector that are true, in order.
pub fn true_places(flags: Val<'_>) -> Result<Val<'_>> {
    let (cx, len) = (flags.cx, flags.dim(0)?);
    // Before Range existed, PyTorch spelled `arange` as NonZero of ones.
    if let Some(flags) = flags.known() {
        let set = (0u64..).zip(eval::elements(&flags)).filter(|(_, flag)| flag.as_i64() != 0);
        let places: Vec<_> = set.map(|(place, _)| place).collect();
        return cx.array(DType::I64, [places.len() as u64], places);
    } else if len == 0 {
        return cx.iota(0);
    }
    let totals = running_sum(flags.cast(DType::I64))?;
    let count = totals.pad_last(1, 0, 0)?.narrow(0, len, 1)?.measured("count", len)?;
    // Each is found by bisection: it comes after all totals that do not exceed its number.
    let numbers = cx.iota(count)?;
    (0..doublings(len)).rev().try_fold(cx.full(DType::I64, &[count], 0)?, |found, bit| {
        let probe = found + ((1u64 << bit) - 1);
        Ok((probe + 1).when(totals.gather(0, probe)?.le(numbers), found))
    })
}

/// For each axis, the coordinate of each of these places in a tensor.
pub fn coordinates<'a>(places: Val<'a>, dims: &[Extent]) -> Vec<Val<'a>> {
    (0..dims.len()).map(|axis| places / volume(&dims[axis + 1..]) % dims[axis]).collect()
}

fn non_zero(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let places = true_places(x.cast(DType::Bool).reshape([x.elements()])?)?;
    if x.rank() == 0 {
        return cx.full(DType::I64, &dims![0, places.dim(0)?], 0);
    }
    cx.concat(&coordinates(places.unsqueeze(0)?, &x.dims()), 0)
}

/// The input and the node's axis or, without one, all its elements in a row.
fn along_axis(cx: &Cx) -> Result<(Val<'_>, usize)> {
    let x = cx.input(0)?;
    cx.maybe("axis")?.map_or_else(|| Ok((x.reshape([x.elements()])?, 0)), |axis| Ok((x, x.axis(axis)?)))
}

fn compress(cx: &Cx) -> Result<Val<'_>> {
    let ((x, axis), condition) = (along_axis(cx)?, cx.input(1)?);
    let len = condition.elements();
    x.gather(
        axis,
        true_places(condition.cast(DType::Bool).reshape([len])?.narrow(0, 0, len.min(x.dim(axis)?))?)?,
    )
}

/// Sorts the slices along the axis, and keeps the first of each run of equal ones.
fn unique(cx: &Cx) -> Result<Vec<Val<'_>>> {
    let (x, axis) = along_axis(cx)?;
    let (rows, len) = (ordered_keys(x).move_axis(axis, 0)?.flatten(1)?, x.dim(axis)?);
    let places = cx.iota(len)?;
    let order = sort_with(&[places], 0, |a, b| {
        let [is_less, is_equal] = compare_rows(rows, a[0], b[0])?;
        Ok(is_less | (is_equal & a[0].lt(b[0])))
    })?[0];
    let is_first = !compare_rows(rows, order, order.gather(0, places - 1)?)?[1] | places.eq(0);
    let starts = true_places(is_first)?;
    let ends = starts.pad_last(0, 1, len)?.narrow(0, 1, starts.dim(0)?)?;
    let (mut firsts, mut counts) = (order.gather(0, starts)?, ends - starts);
    let mut inverse = (running_sum(is_first.cast(DType::I64))? - 1).gather(0, sort(order, 0)?[1])?;
    if !cx.attr_or("sorted", true)? {
        let [by_appearance, moves] = sort(firsts, 0)?;
        (firsts, counts, inverse) =
            (by_appearance, counts.gather(0, moves)?, sort(moves, 0)?[1].gather(0, inverse)?);
    }
    Ok(vec![x.gather(axis, firsts)?, firsts, inverse, counts])
}

/// Whether each of the rows `a` comes before that of `b` as in a dictionary, and whether it is equal to it.
fn compare_rows<'a>(rows: Val<'a>, a: Val<'a>, b: Val<'a>) -> Result<[Val<'a>; 2]> {
    let (a, b, width) = (rows.gather(0, a)?, rows.gather(0, b)?, rows.dim(1)?);
    let columns = rows.cx.iota(width)?;
    let first = |holds: Val<'a>| columns.when(holds, i64::MAX).reduce(Reduction::Min, &[1])?.squeeze(&[1]);
    let (less, greater) = (first(a.lt(b))?, first(a.gt(b))?);
    Ok([less.lt(greater), less.eq(greater)])
}
