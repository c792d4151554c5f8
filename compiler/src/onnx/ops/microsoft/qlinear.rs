//! Operators from codes to codes. Each decodes, works in `f32`, and encodes again.

use super::{in_layout, row};
use crate::ir::DType;
use crate::onnx::lower::{Cx, Result, Row, Val, ensure};
use crate::onnx::ops::standard::pool::average;
use crate::onnx::ops::standard::quantize::{
    Quantized, along, centred, dequantize_linear, encode, integer_matmul, qlinear_convolution,
    quantize_linear,
};

pub const ROWS: &[Row] = &[
    row("DequantizeLinear", dequantize_linear),
    row("QGemm", gemm),
    row("QLinearAdd", |cx| encoded(decoded(cx, 0)? + decoded(cx, 3)?, 6, 0)),
    row("QLinearAveragePool", |cx| pooled(cx, average)),
    row("QLinearConcat", concat),
    row("QLinearConv", |cx| {
        in_layout(cx.input(0)?, cx.attr_or("channels_last", false)?, qlinear_convolution)
    }),
    row("QLinearGlobalAveragePool", |cx| pooled(cx, |x| x.mean(&x.axes_from(2)?))),
    row("QLinearLeakyRelu", |cx| {
        let x = decoded(cx, 0)?;
        encoded((x * cx.attr_or("alpha", 0.01)?).when(x.lt(0), x), 3, 0)
    }),
    row("QLinearMul", |cx| encoded(decoded(cx, 0)? * decoded(cx, 3)?, 6, 0)),
    row("QLinearReduceMean", reduce_mean),
    row("QLinearSigmoid", |cx| encoded(decoded(cx, 0)?.sigmoid(), 3, 0)),
    row("QLinearSoftmax", softmax),
    row("QLinearWhere", |cx| encoded(decoded(cx, 1)?.when(cx.input(0)?, decoded(cx, 4)?), 7, 1)),
    row("QuantizeLinear", quantize_linear),
];

/// The codes at this input, by the scale and the zero point that follow them.
fn decoded(cx: &Cx, first: usize) -> Result<Val<'_>> {
    let Quantized { codes, scale, zero_point } = Quantized::inputs(cx, [first, first + 1, first + 2])?;
    let zero_point = zero_point.map(Val::scalar_shaped).transpose()?;
    Ok(centred(codes, zero_point, DType::F32)? * scale.scalar_shaped()?.wide())
}

/// Codes of the type of the input `like`, by the scale at this input and the zero point that follows it.
fn encoded(y: Val<'_>, scale: usize, like: usize) -> Result<Val<'_>> {
    let zero_point = y.cx.optional(scale + 1).map(Val::scalar_shaped).transpose()?;
    Ok(encode(y / y.cx.input(scale)?.scalar_shaped()?.wide(), zero_point, y.cx.input(like)?.dtype()))
}

fn pooled<'a>(cx: &'a Cx, pool: impl FnOnce(Val<'a>) -> Result<Val<'a>>) -> Result<Val<'a>> {
    encoded(in_layout(decoded(cx, 0)?, cx.attr_or("channels_last", false)?, pool)?, 3, 0)
}

fn concat(cx: &Cx) -> Result<Val<'_>> {
    let count = cx.all_inputs()?.len();
    ensure!(count >= 5 && count % 3 == 2, "each part needs codes, a scale and a zero point");
    let parts: Vec<_> = (2..count).step_by(3).map(|first| decoded(cx, first)).collect::<Result<_>>()?;
    encoded(cx.concat(&parts, parts[0].axis(cx.attr("axis")?)?)?, 0, 2)
}

fn reduce_mean(cx: &Cx) -> Result<Val<'_>> {
    let x = decoded(cx, 0)?;
    let axes = x.axis_set(&cx.attr::<Vec<i64>>("axes")?)?;
    let mean = x.mean(&axes)?;
    encoded(if cx.attr("keepdims")? { mean } else { mean.squeeze(&axes)? }, 3, 0)
}

fn softmax(cx: &Cx) -> Result<Val<'_>> {
    let (x, axis) = (decoded(cx, 0)?, cx.attr_or("axis", -1)?);
    let axes = if cx.attr::<i64>("opset")? < 13 { x.axes_from(axis)? } else { vec![x.axis(axis)?] };
    encoded(x.softmax(&axes)?, 3, 0)
}

fn gemm(cx: &Cx) -> Result<Val<'_>> {
    let (a, b) = (Quantized::inputs(cx, [0, 1, 2])?, Quantized::inputs(cx, [3, 4, 5])?);
    let [left, right] = [(a.codes, "transA"), (b.codes, "transB")].map(|(codes, flag)| {
        codes.shaped::<2>()?;
        if cx.attr_or(flag, false)? { codes.transposed() } else { Ok(codes) }
    });
    let product = integer_matmul([left?, right?], [a.zero_point, b.zero_point])?;
    let sums = cx.optional(6).map_or(product, |bias| product + bias);
    let scale = a.scale.scalar_shaped()?.scaled(cx.attr_or("alpha", 1.0)?) * along(b.scale, sums, 1)?;
    match cx.optional(7) {
        Some(y_scale) => {
            let zero_point = cx.input(8)?.scalar_shaped()?;
            Ok(encode(
                sums.cast(DType::F32) * (scale / y_scale.scalar_shaped()?),
                Some(zero_point),
                zero_point.dtype(),
            ))
        }
        None => Ok(sums.cast(DType::F32) * scale),
    }
}
