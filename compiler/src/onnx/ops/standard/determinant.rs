//! Det, by Gaussian elimination with partial pivoting.

use super::gather::take_along;
use super::reduce::arg_extreme;
use super::{LATEST, Row, row};
use crate::ir::{Reduction, dims, volume};
use crate::onnx::lower::{Cx, Result, Val, demand};

pub const ROWS: &[Row] = &[row("Det", 11..=LATEST, determinant)];

fn determinant(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let dims = x.at_least(2)?;
    let (batch, size) = (&dims[..dims.len() - 2], dims[dims.len() - 1]);
    demand!(cx, dims[batch.len()].equals(size), "{} does not hold square matrices", x.shape());
    if x.elements() == 0 {
        return cx.full(x.dtype(), batch, 1);
    }
    let count = volume(batch);
    let matrices = x.wide().reshape([count, size, size])?;
    let start = [matrices, cx.full(matrices.dtype(), &dims![count, 1, 1], 1)?];
    let results = cx.repeat(size, &start, |step, carried| {
        let (rows, at) = (cx.iota_on(size, 1, 3)?, step.reshape([1])?);
        let magnitudes = carried[0].gather(2, at)?.abs().when(rows.ge(step), -1);
        let chosen = arg_extreme(magnitudes, Reduction::Max, 1, false)?;
        let order = chosen.when(rows.eq(step), step.when(rows.eq(chosen), rows));
        let swapped = take_along(carried[0], 1, order)?;
        let (row, column) = (swapped.gather(1, at)?, swapped.gather(2, at)?);
        let pivot = row.gather(2, at)?;
        // The rows that are done change too, but nothing reads them again.
        let eliminated = swapped - (column / pivot).when(pivot.ne(0), 0) * row;
        Ok(vec![eliminated, carried[1] * pivot.when(chosen.eq(step), -pivot)])
    })?;
    Ok(results[1].reshape(batch)?.cast(x.dtype()))
}
