//! Random numbers. An element follows from a key and its position alone, so it is the same on every target.

use super::{LATEST, Row, row};
use crate::ir::{DType, Extent, Reduction, dims, volume};
use crate::onnx::lower::{Cx, Result, Val, ensure};
use std::f64::consts::TAU;

pub const ROWS: &[Row] = &[
    row("RandomUniform", 1..=LATEST, |cx| uniform(cx, &stated_dims(cx)?, DType::F32)),
    row("RandomUniformLike", 1..=LATEST, |cx| uniform(cx, &cx.input(0)?.dims(), cx.input(0)?.dtype())),
    row("RandomNormal", 1..=LATEST, |cx| normal(cx, &stated_dims(cx)?, DType::F32)),
    row("RandomNormalLike", 1..=LATEST, |cx| normal(cx, &cx.input(0)?.dims(), cx.input(0)?.dtype())),
    row("Bernoulli", 15..=LATEST, bernoulli),
    row("Multinomial", 7..=LATEST, multinomial),
];

fn stated_dims(cx: &Cx) -> Result<Vec<Extent>> {
    Ok(dims![cx.attr::<Vec<u64>>("shape")?])
}

/// The outputs of SplitMix64, in the order of the elements.
fn random_bits<'a>(cx: &'a Cx, dims: &[Extent], seed: Option<f64>) -> Result<Val<'a>> {
    let steps = (cx.iota(volume(dims))? + 1).cast(DType::U64).reshape(dims)?;
    let state = cx.draw(seed)? + steps * 0x9e37_79b9_7f4a_7c15_u64;
    let mixed = (state ^ (state >> 30)) * 0xbf58_476d_1ce4_e5b9_u64;
    let mixed = (mixed ^ (mixed >> 27)) * 0x94d0_49bb_1331_11eb_u64;
    Ok(mixed ^ (mixed >> 31))
}

/// From 0 up to 1, by the highest so many bits.
fn fraction(bits: Val<'_>, count: i32, dtype: DType) -> Val<'_> {
    (bits >> (64 - count)).cast(dtype) * 2f64.powi(-count)
}

fn fractions<'a>(cx: &'a Cx, dims: &[Extent]) -> Result<Val<'a>> {
    Ok(fraction(random_bits(cx, dims, cx.maybe("seed")?)?, 53, DType::F64))
}

fn float_type(cx: &Cx, default: DType) -> Result<DType> {
    let dtype = cx.maybe_type("dtype")?.unwrap_or(default);
    ensure!(dtype.is_float(), "it makes floats, not {dtype}");
    Ok(dtype)
}

fn uniform<'a>(cx: &'a Cx, dims: &[Extent], default: DType) -> Result<Val<'a>> {
    let (dtype, low, high) = (float_type(cx, default)?, cx.attr_or("low", 0.0)?, cx.attr_or("high", 1.0)?);
    // With more bits than the type has, a fraction could round up to 1.
    let (count, wide) = match dtype {
        DType::BF16 => (8, DType::F32),
        DType::F16 => (11, DType::F32),
        DType::F32 => (24, DType::F32),
        _ => (53, DType::F64),
    };
    Ok((fraction(random_bits(cx, dims, cx.maybe("seed")?)?, count, wide).scaled(high - low) + low)
        .cast(dtype))
}

/// By Box and Muller's formula, in `f64`, whose functions are the same code on every target.
fn normal<'a>(cx: &'a Cx, dims: &[Extent], default: DType) -> Result<Val<'a>> {
    let bits = random_bits(cx, dims, cx.maybe("seed")?)?;
    let radius = ((1.0 - fraction(bits, 32, DType::F64)).log() * -2.0).sqrt();
    let standard = radius * (fraction(bits << 32, 32, DType::F64) * TAU).cos();
    Ok((standard.scaled(cx.attr_or("scale", 1.0)?) + cx.attr_or("mean", 0.0)?).cast(float_type(cx, default)?))
}

fn bernoulli(cx: &Cx) -> Result<Val<'_>> {
    let chances = cx.input(0)?;
    Ok(fractions(cx, &chances.dims())?
        .lt(chances.cast(DType::F64))
        .cast(cx.maybe_type("dtype")?.unwrap_or(chances.dtype())))
}

/// The class whose logit is greatest once Gumbel's noise is added.
fn multinomial(cx: &Cx) -> Result<Val<'_>> {
    let logits = cx.input(0)?.cast(DType::F64);
    let ([batch, classes], samples) = (logits.shaped()?, cx.attr_or("sample_size", 1u64)?);
    let noise = -(-fractions(cx, &dims![batch, samples, classes])?.max(f64::MIN_POSITIVE).log()).log();
    let scores = logits.unsqueeze(1)? + noise;
    let winners = cx.iota(classes)?.when(scores.eq(scores.reduce(Reduction::Max, &[2])?), 0);
    Ok(winners
        .reduce(Reduction::Max, &[2])?
        .squeeze(&[2])?
        .cast(cx.maybe_type("dtype")?.unwrap_or(DType::I32)))
}
