//! Products and convolutions with what an optimiser has folded into them.

use super::{in_layout, plus_optional, row};
use crate::onnx::lower::{Cx, Result, Row, Val};
use crate::onnx::ops::standard::activation::tanh_gelu;
use crate::onnx::ops::standard::convolution::biased_convolution;
use crate::onnx::ops::standard::matrix::{matmul, wide_gemm};
use crate::onnx::ops::standard::named_activation::Activation;

pub const ROWS: &[Row] = &[
    row("FusedConv", fused_conv),
    row("FusedGemm", fused_gemm),
    row("FusedMatMul", fused_matmul),
    row("GemmFastGelu", |cx| {
        let [x, weights] = cx.inputs()?;
        Ok(tanh_gelu(plus_optional(matmul(x, weights, Val::wide_dot)?, 2)).cast(x.dtype()))
    }),
    row("NhwcConv", |cx| {
        let [x, weights] = cx.inputs()?;
        let weights = weights.move_axis(weights.at_least(3)?.len() - 1, 1)?;
        Ok(in_layout(x, true, |x| biased_convolution(x, weights))?.cast(x.dtype()))
    }),
    row("TransposeMatMul", fused_matmul),
];

/// `x` through the function that the node names, if any.
fn activated(x: Val<'_>, parameters: impl IntoIterator<Item = f64>) -> Result<Val<'_>> {
    let Some(name) = x.cx.maybe::<String>("activation")? else { return Ok(x) };
    let mut parameters = parameters.into_iter();
    Ok(Activation::named(&name, |_| parameters.next())?.apply(x))
}

fn fused_conv(cx: &Cx) -> Result<Val<'_>> {
    let [x, weights] = cx.inputs()?;
    let sum = plus_optional(biased_convolution(x, weights)?, 3);
    Ok(activated(sum, cx.attr_or("activation_params", Vec::<f64>::new())?)?.cast(x.dtype()))
}

fn fused_gemm(cx: &Cx) -> Result<Val<'_>> {
    let [alpha, beta, gamma] =
        ["activation_alpha", "activation_beta", "activation_gamma"].map(|name| cx.maybe(name));
    Ok(activated(wide_gemm(cx)?, [alpha?, beta?, gamma?].into_iter().flatten())?.cast(cx.input(0)?.dtype()))
}

fn fused_matmul(cx: &Cx) -> Result<Val<'_>> {
    let operand = |position, name: &str| {
        let mut x = cx.input(position)?;
        if cx.attr_or(&format!("transBatch{name}"), false)? {
            x = x.move_axis(0, x.axis(-2)?)?;
        }
        if cx.attr_or(&format!("trans{name}"), false)? && x.rank() > 1 { x.transposed() } else { Ok(x) }
    };
    let (a, b) = (operand(0, "A")?, operand(1, "B")?);
    Ok(matmul(a, b, Val::wide_dot)?.scaled(cx.attr_or("alpha", 1.0)?).cast(a.dtype()))
}
