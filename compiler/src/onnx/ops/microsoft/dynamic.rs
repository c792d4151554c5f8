//! Products of integers whose activations are quantised in each run.

use super::{multi, plus_optional, row};
use crate::onnx::lower::{Cx, Result, Row, Val};
use crate::onnx::ops::standard::quantize::Quantized;
use crate::onnx::ops::standard::recurrent::{QUANTIZED_LSTM, recur};

pub const ROWS: &[Row] = &[
    multi("DynamicQuantizeLSTM", |cx| recur(cx, &QUANTIZED_LSTM)),
    row("DynamicQuantizeMatMul", |cx| {
        let a = cx.input(0)?;
        let product = Quantized::dynamically(a.wide())?.times(Quantized::inputs(cx, [1, 2, 3])?)?;
        Ok(plus_optional(product, 4).cast(a.dtype()))
    }),
    row("MatMulIntegerToFloat", matmul_to_float),
];

fn matmul_to_float(cx: &Cx) -> Result<Val<'_>> {
    let (a, b) = (Quantized::inputs(cx, [0, 2, 4])?, Quantized::inputs(cx, [1, 3, 5])?);
    Ok(plus_optional(a.times(b)?, 6).cast(a.scale.dtype()))
}
