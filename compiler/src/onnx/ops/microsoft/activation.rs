//! The Gelus, and the biases that are fused with them.

use super::{plus_optional, row};
use crate::onnx::lower::{Cx, Result, Row, Val, demand};
use crate::onnx::ops::standard::activation::{exact_gelu, swish, tanh_gelu};

pub const ROWS: &[Row] = &[
    row("BiasAdd", |cx| cx.inputs().map(|[x, bias, skip]| x.widened(|x| x + bias.wide() + skip.wide()))),
    row("BiasGelu", |cx| cx.inputs().map(|[x, bias]| x.widened(|x| exact_gelu(x + bias.wide())))),
    row("BiasSplitGelu", split_gelu),
    row("FastGelu", |cx| Ok(cx.input(0)?.widened(|x| tanh_gelu(plus_optional(x, 1))))),
    row("Gelu", |cx| Ok(cx.input(0)?.widened(exact_gelu))),
    row("QuickGelu", |cx| {
        let alpha = cx.attr_or("alpha", 1.702)?;
        Ok(cx.input(0)?.widened(|x| swish(x, alpha)))
    }),
];

/// The second half of the last axis gates the first.
fn split_gelu(cx: &Cx) -> Result<Val<'_>> {
    let [x, bias] = cx.inputs()?;
    let (sum, last) = (x.wide() + bias.wide(), x.axis(-1)?);
    let half = x.dim(last)? / 2;
    demand!(cx, (half * 2).equals(x.dim(last)?), "{} cannot be split into halves", x.shape());
    Ok((sum.narrow(last, 0, half)? * exact_gelu(sum.narrow(last, half, half)?)).cast(x.dtype()))
}
