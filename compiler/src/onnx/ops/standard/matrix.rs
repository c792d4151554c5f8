//! Matrix products.

use super::{LATEST, Row, row};
use crate::onnx::lower::{Cx, Result, Val, ensure};

pub const ROWS: &[Row] = &[
    row("MatMul", 1..=LATEST, |cx| matmul(cx.input(0)?, cx.input(1)?, Val::dot)),
    row("Gemm", 7..=LATEST, |cx| Ok(wide_gemm(cx)?.cast(cx.input(0)?.dtype()))),
];

type Dot<'a> = fn(Val<'a>, Val<'a>) -> Result<Val<'a>>;

/// NumPy's `matmul`: a vector counts as one row on the left, and as one column on the right.
pub fn matmul<'a>(a: Val<'a>, b: Val<'a>, dot: Dot<'a>) -> Result<Val<'a>> {
    let (is_row, is_column) = (a.rank() == 1, b.rank() == 1);
    let product = dot(if is_row { a.unsqueeze(0)? } else { a }, if is_column { b.unsqueeze(1)? } else { b })?;
    let added = [is_row.then(|| product.rank() - 2), is_column.then(|| product.rank() - 1)];
    product.squeeze(&added.into_iter().flatten().collect::<Vec<_>>())
}

/// Gemm, before its result is rounded.
pub fn wide_gemm(cx: &Cx) -> Result<Val<'_>> {
    let [a, b] = cx.inputs()?;
    b.shaped::<2>()?;
    ensure!(a.dtype() == b.dtype(), "A is {} but B is {}", a.dtype(), b.dtype());
    let a = if cx.attr_or("transA", false)? && a.rank() > 1 { a.transposed()? } else { a };
    let b = if cx.attr_or("transB", false)? { b.transposed()? } else { b };
    let (alpha, beta) = (cx.attr_or("alpha", 1.0)?, cx.attr_or("beta", 1.0)?);
    // Integers are scaled by fractions as real numbers.
    let is_exact = a.dtype().is_float() || (alpha.fract() == 0.0 && beta.fract() == 0.0);
    let term = |x, factor| if is_exact { Val::wide(x) } else { x.real() }.scaled(factor);
    let product = term(matmul(a, b, Val::wide_dot)?, alpha);
    let sum = cx.optional(2).filter(|_| beta != 0.0).map_or(product, |c| product + term(c, beta));
    cx.same(&sum.dims(), &product.dims(), || format!("C does not broadcast to {}", product.shape()))?;
    sum.reshape(product.dims())
}
