//! Window functions, Fourier transforms and mel filters.

use super::{LATEST, Row, row};
use crate::ir::{DType, dims};
use crate::onnx::lower::{Cx, Result, Val, ensure, unsupported};
use std::f64::consts::TAU;

pub const ROWS: &[Row] = &[
    row("BlackmanWindow", 17..=LATEST, |cx| cosine_window(cx, &[0.42, -0.5, 0.08])),
    row("DFT", 17..=19, |cx| dft(cx, cx.attr_or("axis", 1)?)),
    row("DFT", 20..=LATEST, |cx| dft(cx, cx.optional(2).map_or(Ok(-2), Val::int)?)),
    row("HammingWindow", 17..=28, |cx| cosine_window(cx, &[25.0 / 46.0, -21.0 / 46.0])),
    row("HammingWindow", 29..=LATEST, |cx| {
        cosine_window(cx, &[cx.attr_or("alpha", 0.54)?, -cx.attr_or("beta", 0.46)?])
    }),
    row("HannWindow", 17..=LATEST, |cx| cosine_window(cx, &[0.5, -0.5])),
    row("MelWeightMatrix", 17..=LATEST, mel_weight_matrix),
    row("STFT", 17..=LATEST, stft),
];

/// The longest transform. Each is a plain sum, so its work is quadratic.
const MAX_LENGTH: u64 = 1 << 16;

/// The sum of `terms[k] × cos(k × angle)`, the angle going once round over the window.
fn cosine_window<'a>(cx: &'a Cx, terms: &[f64]) -> Result<Val<'a>> {
    let size = cx.input(0)?.length("length")?;
    let period = if cx.attr_or("periodic", true)? { size } else { size.saturating_sub(1) };
    let angles = cx.iota(size)?.cast(DType::F64) * (TAU / cx.real(period)?);
    let harmonics = (1..).zip(&terms[1..]).map(|(k, &term)| (angles * k).cos() * term);
    let window = harmonics.fold(angles.scalar(terms[0]), |sum, harmonic| sum + harmonic);
    Ok(window.cast(cx.attr_or("output_datatype", DType::F32)?))
}

fn dft(cx: &Cx, axis: i64) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let (axis, inner) = (x.axis(axis)?, x.axis(-2)?);
    ensure!(axis <= inner, "the last axis holds the real and imaginary parts, not a signal");
    let (inverse, one_sided) = (cx.attr_or("inverse", false)?, cx.attr_or("onesided", false)?);
    let natural = if inverse && one_sided { x.dim(axis)?.saturating_sub(1) * 2 } else { x.dim(axis)? };
    let length = cx.optional(1).map_or_else(|| cx.fixed(natural), Val::count)?;
    let y = fourier(x.move_axis(axis, inner)?.cast(DType::F64), length, inverse, one_sided)?;
    y.cast(x.dtype()).move_axis(inner, axis)
}

fn stft(cx: &Cx) -> Result<Val<'_>> {
    let (signal, step, window) = (cx.input(0)?, cx.input(1)?.count()?, cx.optional(2));
    // PyTorch leaves out the last axis of a real signal.
    let signal = if signal.rank() == 2 { signal.unsqueeze(2)? } else { signal };
    let [_, samples, parts] = signal.shaped()?;
    let length =
        cx.optional(3).map_or_else(|| cx.fixed(window.map_or(samples, Val::elements)), Val::count)?;
    let frames = signal.cast(DType::F64).transposed()?.window(&[length], &[step], &[1])?;
    let mut frames = frames.move_axis(1, 3)?;
    if let Some(window) = window {
        frames = frames * window.fitting(&dims![length], "the window")?.cast(DType::F64).on_axis(2, 4)?;
    }
    let one_sided = cx.attr_or("onesided", true)?;
    ensure!(parts == 1 || !one_sided, "a complex signal has no one-sided transform");
    Ok(fourier(frames, length, false, one_sided)?.cast(signal.dtype()))
}

/// The transform of `x [… samples, 1 or 2]`. It is in `f64`, because the sum's error grows with its length.
fn fourier(x: Val<'_>, length: u64, inverse: bool, one_sided: bool) -> Result<Val<'_>> {
    let (cx, axis) = (x.cx, x.axis(-2)?);
    let (parts, half) = (cx.fixed(x.dim(axis + 1)?)?, length / 2 + 1);
    ensure!(matches!(parts, 1 | 2), "the last axis must have extent 1 or 2, not {parts}");
    ensure!(length > 0, "the length must be positive");
    if length > MAX_LENGTH {
        return Err(unsupported!("a transform of more than {MAX_LENGTH} points is not supported"));
    }
    let (read, written, written_parts) = match (one_sided, inverse) {
        (true, true) => (half, length, 1u64),
        (true, false) => (length, half, 2),
        (false, _) => (length, length, 2),
    };
    let read = x.dim(axis)?.min(read);
    let (mut x, samples) = (x.narrow(axis, 0, read)?, cx.iota(read)?);
    if one_sided && inverse {
        // A frequency stands for its conjugate as well, unless it is its own.
        let has_twin = (samples * 2 % length).ne(0).on_axis(0, 2)?;
        x = (x * 2).when(has_twin, x);
    }

    // Each root of unity as the 2 × 2 matrix that multiplies by it.
    let (turn, scale) = if inverse { (TAU, 1.0 / length as f64) } else { (-TAU, 1.0) };
    let rotation = |power: u64| {
        let (sin, cos) = libm::sincos(turn * power as f64 / length as f64);
        [cos, -sin, sin, cos].map(|entry| entry * scale)
    };
    let roots = cx.array(DType::F64, [length, 2, 2], (0..length).flat_map(rotation))?;
    let roots = roots.narrow(1, 0, written_parts)?.narrow(2, 0, parts)?;
    let factors = roots.gather(0, cx.iota_on(written, 0, 2)? * samples % length)?.move_axis(2, 1)?;
    let summed = [axis + 2, axis + 3];
    (x.unsqueeze(axis)?.unsqueeze(axis)? * factors).sum(&summed)?.squeeze(&summed)
}

/// Triangular filters whose corners are evenly spaced in mels, rounded down to frequency bins.
fn mel_weight_matrix(cx: &Cx) -> Result<Val<'_>> {
    let [filters, length, rate, lowest, highest] = cx.inputs()?;
    let (filters, length) = (filters.count()?, length.count()?);
    // The constant factor of the mel scale cancels out.
    let [lowest, highest] = [lowest, highest].map(|hertz| (hertz.cast(DType::F64) / 700).log1p());
    let mels = cx.iota(filters + 2)?.cast(DType::F64) * ((highest - lowest) / (filters + 2)) + lowest;
    let corners = (mels.expm1() * 700 * (length + 1) / rate.cast(DType::F64)).floor();
    let [left, peak, right] = [0, 1, 2].map(|first| corners.narrow(0, first, filters));
    let (left, peak, right) = (left?, peak?, right?);
    let bins = cx.iota_on(length / 2 + 1, 0, 2)?.cast(DType::F64);
    let slope = ((bins - left) / (peak - left)).when(bins.lt(peak), (right - bins) / (right - peak));
    Ok(slope.max(0).unless(bins.eq(peak), 1).cast(cx.attr_or("output_datatype", DType::F32)?))
}
