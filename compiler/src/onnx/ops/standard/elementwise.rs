//! Arithmetic, comparisons, logic and casts.

use super::{LATEST, Row, general, multi, row};
use crate::ir::{Binary, DType};
use crate::onnx::lower::{Cx, Operand, Result, Rounding, Val, ensure, unsupported};
use std::f64::consts::LN_2;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};

pub const ROWS: &[Row] = &[
    row("Add", 7..=LATEST, |cx| binary(cx, Val::add)),
    row("Sub", 7..=LATEST, |cx| binary(cx, Val::sub)),
    row("Mul", 7..=LATEST, |cx| binary(cx, Val::mul)),
    row("Div", 7..=LATEST, |cx| binary(cx, Val::div)),
    row("Pow", 7..=LATEST, |cx| binary(cx, pow)),
    row("Mod", 10..=LATEST, modulo),
    row("Sum", 1..=LATEST, |cx| Ok(wide_sum(cx)?.cast(cx.input(0)?.dtype()))),
    row("Min", 1..=LATEST, |cx| variadic(cx, Val::min)),
    row("Max", 1..=LATEST, |cx| variadic(cx, Val::max)),
    row("Mean", 1..=LATEST, |cx| {
        Ok((wide_sum(cx)? / cx.all_inputs()?.len() as u64).cast(cx.input(0)?.dtype()))
    }),
    row("Clip", 1..=10, |cx| Ok(clip(cx.input(0)?, cx.maybe::<f64>("min")?, cx.maybe("max")?))),
    row("Clip", 11..=LATEST, |cx| Ok(clip(cx.input(0)?, cx.optional(1), cx.optional(2)))),
    row("Neg", 1..=LATEST, |cx| unary(cx, Val::neg)),
    row("Abs", 1..=LATEST, |cx| unary(cx, Val::abs)),
    row("Sign", 9..=LATEST, |cx| unary(cx, sign)),
    row("Floor", 1..=LATEST, |cx| unary(cx, Val::floor)),
    row("Ceil", 1..=LATEST, |cx| unary(cx, Val::ceil)),
    row("Round", 11..=LATEST, |cx| unary(cx, Val::round)),
    row("Reciprocal", 1..=LATEST, |cx| unary(cx, |x| 1.0 / x)),
    row("Sqrt", 1..=LATEST, |cx| unary(cx, Val::sqrt)),
    row("Exp", 1..=LATEST, |cx| unary(cx, Val::exp)),
    row("Expm1", 29..=LATEST, |cx| unary(cx, Val::expm1)),
    row("Log", 1..=LATEST, |cx| unary(cx, Val::log)),
    row("Log1p", 29..=LATEST, |cx| unary(cx, Val::log1p)),
    row("Erf", 9..=LATEST, |cx| {
        unary(cx, |x| if x.dtype().is_float() { x.erf() } else { x.through_real(Val::erf) })
    }),
    row("Sin", 7..=LATEST, |cx| unary(cx, Val::sin)),
    row("Cos", 7..=LATEST, |cx| unary(cx, Val::cos)),
    row("Tan", 7..=LATEST, |cx| composite(cx, |x| x.sin() / x.cos())),
    row("Asin", 7..=LATEST, |cx| composite(cx, |x| (x / ((1.0 - x) * (1.0 + x)).sqrt()).atan())),
    row("Acos", 7..=LATEST, |cx| composite(cx, |x| ((1.0 - x) / (1.0 + x)).sqrt().atan() * 2)),
    row("Atan", 7..=LATEST, |cx| unary(cx, Val::atan)),
    row("Sinh", 9..=LATEST, |cx| composite(cx, sinh)),
    row("Cosh", 9..=LATEST, |cx| composite(cx, cosh)),
    row("Tanh", 1..=LATEST, |cx| unary(cx, Val::tanh)),
    row("Asinh", 9..=LATEST, |cx| composite(cx, asinh)),
    row("Acosh", 9..=LATEST, |cx| composite(cx, acosh)),
    row("Atanh", 9..=LATEST, |cx| composite(cx, |x| (x.log1p() - (-x).log1p()) * 0.5)),
    row("Equal", 7..=LATEST, |cx| binary(cx, Val::eq)),
    row("Less", 7..=LATEST, |cx| binary(cx, Val::lt)),
    row("LessOrEqual", 12..=LATEST, |cx| binary(cx, Val::le)),
    row("Greater", 7..=LATEST, |cx| binary(cx, Val::gt)),
    row("GreaterOrEqual", 12..=LATEST, |cx| binary(cx, Val::ge)),
    row("IsNaN", 9..=LATEST, |cx| unary(cx, |x| x.wide().ne(x.wide()))),
    row("IsInf", 10..=LATEST, is_inf),
    row("Where", 9..=LATEST, |cx| cx.inputs().map(|[condition, a, b]| a.when(condition, b))),
    row("Not", 1..=LATEST, |cx| unary(cx, Val::not)),
    row("And", 7..=LATEST, |cx| binary(cx, Val::bitand)),
    row("Or", 7..=LATEST, |cx| binary(cx, Val::bitor)),
    row("Xor", 7..=LATEST, |cx| binary(cx, Val::bitxor)),
    row("BitwiseNot", 18..=LATEST, |cx| unary(cx, Val::not)),
    row("BitwiseAnd", 18..=LATEST, |cx| binary(cx, Val::bitand)),
    row("BitwiseOr", 18..=LATEST, |cx| binary(cx, Val::bitor)),
    row("BitwiseXor", 18..=LATEST, |cx| binary(cx, Val::bitxor)),
    row("BitShift", 11..=LATEST, |cx| {
        cx.attr::<String>("direction")?;
        let shift = cx.choice("direction", &[("LEFT", Binary::Shl), ("RIGHT", Binary::Shr)])?;
        binary(cx, |x, count| x.binary(shift, count))
    }),
    row("Cast", 6..=LATEST, |cx| cast(cx.input(0)?, cx.attr("to")?)),
    row("CastLike", 15..=LATEST, |cx| cast(cx.input(0)?, cx.input(1)?.dtype())),
    row("BitCast", 26..=LATEST, bit_cast),
    general("Identity", 1..=LATEST, |cx| Ok(vec![cx.item(0)?])),
    multi("Dropout", 7..=LATEST, dropout),
];

fn unary<'a>(cx: &'a Cx, primitive: impl FnOnce(Val<'a>) -> Val<'a>) -> Result<Val<'a>> {
    cx.input(0).map(primitive)
}

fn composite<'a>(cx: &'a Cx, formula: impl FnOnce(Val<'a>) -> Val<'a>) -> Result<Val<'a>> {
    Ok(cx.input(0)?.widened(formula))
}

fn binary<'a>(cx: &'a Cx, primitive: impl FnOnce(Val<'a>, Val<'a>) -> Val<'a>) -> Result<Val<'a>> {
    cx.inputs().map(|[a, b]| primitive(a, b))
}

fn variadic<'a>(cx: &'a Cx, combine: impl Fn(Val<'a>, Val<'a>) -> Val<'a>) -> Result<Val<'a>> {
    Ok(cx.all_inputs()?.into_iter().skip(1).fold(cx.input(0)?, combine))
}

fn wide_sum(cx: &Cx) -> Result<Val<'_>> {
    variadic(cx, |sum, x| sum.wide() + x.wide())
}

fn clip<'a, T: Operand<'a>>(x: Val<'a>, least: Option<T>, greatest: Option<T>) -> Val<'a> {
    let raised = least.map_or(x, |least| x.max(least));
    greatest.map_or(raised, |greatest| raised.min(greatest))
}

fn pow<'a>(base: Val<'a>, exponent: Val<'a>) -> Val<'a> {
    let both = |dtype| base.cast(dtype).pow(exponent.cast(dtype));
    let fits_f32 = |x: Val| x.dtype() == DType::F32 || x.dtype().size() <= 2;
    match (base.dtype().is_float(), exponent.dtype().is_float()) {
        _ if base.dtype() == exponent.dtype() => base.pow(exponent),
        (true, _) => both(if fits_f32(base) && fits_f32(exponent) { DType::F32 } else { DType::F64 }),
        (false, false) => both(DType::I64),
        (false, true) => {
            // A whole power that came out a rounding error too low must not be truncated.
            let (power, root) = (both(DType::F64), base.cast(DType::F64).sqrt());
            let nearest = power.round();
            let power = nearest.when((power - nearest).abs().lt(nearest.abs() * 1e-13), power);
            let is_whole = exponent.eq(exponent.round()) & exponent.abs().lt(64);
            both(DType::I64)
                .cast(base.dtype())
                .when(is_whole, root.when(exponent.eq(0.5), power).cast(base.dtype()))
        }
    }
    .cast(base.dtype())
}

fn modulo(cx: &Cx) -> Result<Val<'_>> {
    let [a, b] = cx.inputs()?;
    let (remainder, dtype) = (a % b, a.dtype());
    if cx.attr_or("fmod", false)? || !(dtype.is_signed() || dtype.is_float()) {
        return Ok(remainder);
    }
    // Without `fmod` the result has the divisor's sign, even where it is a float's zero.
    if dtype.is_signed() {
        return Ok((remainder + b).when(remainder.ne(0) & (remainder ^ b).lt(0), remainder));
    }
    let negative = b.lt(0);
    let zero = b.scalar(-0.0).when(negative, 0);
    Ok(zero.when(remainder.eq(0), (remainder + b).when(remainder.lt(0) ^ negative, remainder)))
}

fn sign(x: Val<'_>) -> Val<'_> {
    match x.dtype() {
        dtype if dtype.is_float() => x.unless(x.gt(0), 1).unless(x.lt(0), -1),
        dtype if dtype.is_signed() => x.clamp(-1, 1),
        _ => x.min(1),
    }
}

/// Beyond this, e⁻ˣ is lost beside eˣ even in `f64`.
const ONE_SIDED: f64 = 20.0;

/// Half of e^|x|, which is still finite where that has just overflowed.
fn half_exp(x: Val<'_>) -> Val<'_> {
    let root = (x.abs() * 0.5).exp();
    root * 0.5 * root
}

fn sinh(x: Val<'_>) -> Val<'_> {
    let far = half_exp(x);
    ((x.expm1() - (-x).expm1()) * 0.5).unless(x.gt(ONE_SIDED), far).unless(x.lt(-ONE_SIDED), -far)
}

fn cosh(x: Val<'_>) -> Val<'_> {
    ((x.exp() + (-x).exp()) * 0.5).unless(x.abs().gt(ONE_SIDED), half_exp(x))
}

/// Beyond this, `x² ± 1` is `x²` even in `f64`, and far beyond it the square would overflow.
const HUGE: f64 = 1e9;

fn asinh(x: Val<'_>) -> Val<'_> {
    let (size, square) = (x.abs(), x.square());
    let moderate = (size + square / ((square + 1).sqrt() + 1)).log1p();
    let magnitude = moderate.unless(size.gt(HUGE), size.log() + LN_2);
    (-magnitude).when(x.lt(0), magnitude.when(x.gt(0), x))
}

fn acosh(x: Val<'_>) -> Val<'_> {
    let excess = x - 1;
    (excess + excess.sqrt() * (x + 1).sqrt()).log1p().unless(x.gt(HUGE), x.log() + LN_2)
}

fn is_inf(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?.wide();
    match (cx.attr_or("detect_negative", true)?, cx.attr_or("detect_positive", true)?) {
        (true, true) => Ok(x.abs().eq(f64::INFINITY)),
        (true, false) => Ok(x.eq(f64::NEG_INFINITY)),
        (false, true) => Ok(x.eq(f64::INFINITY)),
        (false, false) => cx.full(DType::Bool, &x.dims(), 0),
    }
}

fn cast(x: Val<'_>, to: DType) -> Result<Val<'_>> {
    if !to.is_narrow() || x.dtype() == to {
        return Ok(x.cast(to));
    } else if !to.element().is_float() {
        let whole = x.cast(DType::I32);
        // ONNX leaves a float that is out of range undefined. Its reference implementation gives 0.
        let lacks = whole.cast(to).cast(DType::I32).ne(whole);
        return Ok(if x.dtype().element().is_float() { whole.unless(lacks, 0) } else { whole }.cast(to));
    }
    let rounding = x.cx.choice(
        "round_mode",
        &[("up", Rounding::Up), ("down", Rounding::Down), ("nearest", Rounding::Nearest)],
    )?;
    Ok(x.encoded(to, x.cx.attr_or("saturate", true)?, rounding))
}

fn bit_cast(cx: &Cx) -> Result<Val<'_>> {
    let (x, to): (_, DType) = (cx.input(0)?, cx.attr("to")?);
    ensure!(x.dtype().bits() == to.bits(), "{} and {to} differ in size", x.dtype());
    // The only bits that a `bool` can have are those of the numbers 0 and 1.
    Ok(if [x.dtype(), to].contains(&DType::Bool) { x.cast(to) } else { x.bitcast(to) })
}

fn dropout(cx: &Cx) -> Result<Vec<Val<'_>>> {
    let x = cx.input(0)?;
    let training = cx.optional(2).map_or(Ok(0), Val::int)? != 0;
    if training && cx.optional(1).map_or(Ok(0.5), |ratio| ratio.number().map(|ratio| ratio.as_f64()))? != 0.0
    {
        return Err(unsupported!("training mode is not supported; export the model for inference"));
    }
    if cx.output_count() < 2 {
        return Ok(vec![x]);
    }
    Ok(vec![x, cx.full(if cx.opset() < 10 { x.dtype() } else { DType::Bool }, &x.dims(), 1)?])
}
