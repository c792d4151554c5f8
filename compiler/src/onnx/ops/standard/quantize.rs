//! Linear quantisation. Integer products are exact: they accumulate in `i32`.

use super::matrix::matmul;
use super::windows::convolve;
use super::{LATEST, Row, gguf, multi, packing, row};
use crate::ir::{DType, Extent, Reduction};
use crate::onnx::lower::{Cx, Result, Rounding, Val, ensure};

pub const ROWS: &[Row] = &[
    row("ConvInteger", 10..=LATEST, |cx| integer_convolution(cx.inputs()?, [cx.optional(2), cx.optional(3)])),
    row("DequantizeLinear", 10..=LATEST, dequantize_linear),
    row("DequantizePacked", 29..=LATEST, gguf::dequantize_packed),
    multi("DynamicQuantizeLinear", 11..=LATEST, dynamic_quantize_linear),
    row("MatMulInteger", 10..=LATEST, |cx| integer_matmul(cx.inputs()?, [cx.optional(2), cx.optional(3)])),
    row("Pack", 29..=LATEST, packing::pack),
    row("QLinearConv", 10..=LATEST, |cx| qlinear_convolution(cx.input(0)?)),
    row("QLinearMatMul", 10..=LATEST, qlinear_matmul),
    row("QuantizeLinear", 10..=LATEST, quantize_linear),
    row("Unpack", 29..=LATEST, packing::unpack),
];

/// A scale or zero point for the whole tensor, or for each place on one axis, ready to broadcast.
pub fn along<'a>(parameter: Val<'a>, x: Val, axis: i64) -> Result<Val<'a>> {
    if parameter.elements() == 1 {
        return parameter.scalar_shaped();
    }
    let axis = x.axis(axis)?;
    parameter.fitting(&[x.dim(axis)?], "a scale or zero point")?.on_axis(axis, x.rank())
}

/// The same at the granularity that the node's `axis` and `block_size` give.
fn spread_over<'a>(parameter: Val<'a>, x: Val) -> Result<Val<'a>> {
    let cx = parameter.cx;
    let (axis, block) = (cx.attr_or("axis", 1)?, cx.attr_or("block_size", 0u64)?);
    if block == 0 || parameter.elements() == 1 {
        return along(parameter, x, axis);
    }
    let (axis, mut blocks) = (x.axis(axis)?, x.dims());
    blocks[axis] = blocks[axis].div_ceil(block);
    repeated(parameter.fitting(&blocks, "a scale or zero point")?, axis, block, x.dim(axis)?)
}

/// Each element `times` in a row on an axis, up to this length. It is only indexing.
pub fn repeated(x: Val<'_>, axis: usize, times: u64, length: Extent) -> Result<Val<'_>> {
    let (mut spread, mut joined) = (x.dims(), x.dims());
    joined[axis] = x.dim(axis)? * times;
    spread.insert(axis + 1, times.into());
    x.unsqueeze(axis + 1)?.broadcast(spread)?.reshape(joined)?.narrow(axis, 0, length)
}

/// The same for an operand of a matrix product, whose parameters may have batch axes too.
fn per_line<'a>(parameter: Val<'a>, x: Val, axis: i64) -> Result<Val<'a>> {
    if parameter.rank() > 1 { Ok(parameter) } else { along(parameter, x, axis) }
}

/// The nearest codes of this type. Converting to an integer saturates.
pub fn encode<'a>(scaled: Val<'a>, zero_point: Option<Val<'a>>, dtype: DType) -> Val<'a> {
    let rounded = if dtype.element().is_float() { scaled.wide() } else { scaled.wide().round() };
    zero_point.map_or(rounded, |zero_point| rounded + zero_point.cast(rounded.dtype())).cast(dtype)
}

/// Codes less their zero point, in a type that holds the difference.
pub fn centred<'a>(codes: Val<'a>, zero_point: Option<Val<'a>>, dtype: DType) -> Result<Val<'a>> {
    ensure!(!codes.dtype().is_float(), "quantised values must be integers, not {}", codes.dtype());
    let codes = codes.cast(dtype);
    Ok(zero_point.map_or(codes, |zero_point| codes - zero_point.cast(dtype)))
}

pub fn quantize_linear(cx: &Cx) -> Result<Val<'_>> {
    let [x, scale] = cx.inputs()?;
    let zero_point = cx.optional(2).map(|zero_point| spread_over(zero_point, x)).transpose()?;
    let dtype = cx.maybe_type("output_dtype")?.or(zero_point.map(Val::dtype)).unwrap_or(DType::U8);
    let precision = cx.maybe_type("precision")?.or(scale.wider_type()).unwrap_or(scale.dtype());
    let precision = if precision.is_float() { precision } else { DType::F64 };
    let scaled = x.cast(precision) / spread_over(scale, x)?.cast(precision);
    if !(dtype.is_narrow() && dtype.element().is_float()) {
        return Ok(encode(scaled, zero_point, dtype));
    }
    let shifted = zero_point.map_or(scaled.wide(), |zero_point| scaled.cast(DType::F32) + zero_point.wide());
    Ok(shifted.encoded(dtype, cx.attr_or("saturate", true)?, Rounding::Up))
}

pub fn dequantize_linear(cx: &Cx) -> Result<Val<'_>> {
    let [x, scale] = cx.inputs()?;
    let zero_point = cx.optional(2).map(|zero_point| spread_over(zero_point, x)).transpose()?;
    let dtype = cx.maybe_type("output_dtype")?.unwrap_or(if scale.dtype().is_narrow() {
        DType::F32
    } else {
        scale.dtype()
    });
    // Integers that stay integers until they are centred can go to the matrix cores as they are.
    let is_short = x.dtype().bits() <= 8 && !x.dtype().element().is_float();
    let centred = centred(x, zero_point, if is_short { DType::I32 } else { DType::F32 })?.cast(DType::F32);
    Ok((centred * spread_over(scale, x)?.cast(DType::F32)).cast(dtype))
}

fn dynamic_quantize_linear(cx: &Cx) -> Result<Vec<Val<'_>>> {
    let Quantized { codes, scale, zero_point } = Quantized::dynamically(cx.input(0)?)?;
    Ok([codes, scale].into_iter().chain(zero_point).collect())
}

#[derive(Clone, Copy)]
pub struct Quantized<'a> {
    pub codes: Val<'a>,
    pub scale: Val<'a>,
    pub zero_point: Option<Val<'a>>,
}

impl<'a> Quantized<'a> {
    /// From the node's inputs at these positions.
    pub fn inputs(cx: &'a Cx, [codes, scale, zero_point]: [usize; 3]) -> Result<Self> {
        Ok(Self { codes: cx.input(codes)?, scale: cx.input(scale)?, zero_point: cx.optional(zero_point) })
    }

    /// As `u8`, over the range that `x` has.
    pub fn dynamically(x: Val<'a>) -> Result<Self> {
        let axes: Vec<_> = (0..x.rank()).collect();
        let least = x.reduce(Reduction::Min, &axes)?.scalar_shaped()?.min(0);
        let greatest = x.reduce(Reduction::Max, &axes)?.scalar_shaped()?.max(0);
        let scale = ((greatest - least) / 255).when(greatest.ne(least), 1);
        let zero_point = Some(encode(-least / scale, None, DType::U8));
        Ok(Self { codes: encode(x / scale, zero_point, DType::U8), scale, zero_point })
    }

    /// The matrix product, as `f32`.
    pub fn times(self, other: Self) -> Result<Val<'a>> {
        let sums = integer_matmul([self.codes, other.codes], [self.zero_point, other.zero_point])?;
        let scale = per_line(self.scale, sums, -2)?.wide() * per_line(other.scale, sums, -1)?.wide();
        Ok(sums.cast(DType::F32) * scale)
    }
}

pub fn integer_matmul<'a>([a, b]: [Val<'a>; 2], zero_points: [Option<Val<'a>>; 2]) -> Result<Val<'a>> {
    let a_zero = zero_points[0].map(|zero_point| per_line(zero_point, a, -2)).transpose()?;
    let b_zero = zero_points[1].map(|zero_point| per_line(zero_point, b, -1)).transpose()?;
    // The codes of a QLinearMatMul may be 8-bit floats.
    let dtype = if [a, b].iter().any(|x| x.dtype().element().is_float()) { DType::F32 } else { DType::I32 };
    matmul(centred(a, a_zero, dtype)?, centred(b, b_zero, dtype)?, Val::dot)
}

fn integer_convolution<'a>([x, w]: [Val<'a>; 2], zero_points: [Option<Val<'a>>; 2]) -> Result<Val<'a>> {
    let x_zero = zero_points[0].map(|zero_point| zero_point.scalar_shaped()).transpose()?;
    let w_zero = zero_points[1].map(|zero_point| along(zero_point, w, 0)).transpose()?;
    convolve(centred(x, x_zero, DType::I32)?, centred(w, w_zero, DType::I32)?, None)
}

fn qlinear_matmul(cx: &Cx) -> Result<Val<'_>> {
    let [a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero] = cx.inputs()?;
    let sums = integer_matmul([a, b], [Some(a_zero), Some(b_zero)])?;
    let scale = per_line(a_scale, sums, -2)?.wide() * per_line(b_scale, sums, -1)?.wide();
    let scale = scale / per_line(y_scale, sums, -2)?.wide();
    Ok(encode(sums.cast(DType::F32) * scale, Some(per_line(y_zero, sums, -2)?), y_zero.dtype()))
}

pub fn qlinear_convolution(x: Val<'_>) -> Result<Val<'_>> {
    let cx = x.cx;
    let [_, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero] = cx.inputs()?;
    let mut sums = integer_convolution([x, w], [Some(x_zero), Some(w_zero)])?;
    if let Some(bias) = cx.optional(8) {
        sums = sums + bias.per_channel(sums)?;
    }
    let scale = x_scale.scalar_shaped()? * along(w_scale, sums, 1)? / y_scale.scalar_shaped()?;
    Ok(encode(sums.cast(DType::F32) * scale, Some(y_zero.scalar_shaped()?), y_zero.dtype()))
}
