//! Normalisations, with the sums that come before them.

use super::{in_layout, multi, plus_optional, row};
use crate::ir::{DType, dims};
use crate::onnx::lower::{Cx, Result, Row, Val};
use crate::onnx::ops::standard::activation::swish;
use crate::onnx::ops::standard::normalization::{affine, standardized_in_groups};

pub const ROWS: &[Row] = &[
    multi("EmbedLayerNormalization", embed),
    row("GroupNorm", |cx| group(cx.input(0)?.wide())),
    multi("SkipGroupNorm", skip_group),
    multi("SkipLayerNormalization", |cx| skip(cx, true)),
    multi("SkipSimplifiedLayerNormalization", |cx| skip(cx, false)),
];

/// The rows of `x` scaled to a mean square of 1, and the factor that does it.
pub fn rescaled(x: Val<'_>, epsilon: f64) -> Result<[Val<'_>; 2]> {
    let inverse = 1.0 / (x.square().mean(&[x.axis(-1)?])? + epsilon).sqrt();
    Ok([x * inverse, inverse])
}

fn skip(cx: &Cx, centres: bool) -> Result<Vec<Val<'_>>> {
    let [x, skip, gamma] = cx.inputs()?;
    let sum =
        plus_optional(x.wide() + skip.wide(), if centres { 4 } else { 3 }).fitting(&x.dims(), "the sum")?;
    let mean = sum.mean(&[x.axis(-1)?])?;
    let [rows, inverse] = rescaled(if centres { sum - mean } else { sum }, cx.attr_or("epsilon", 1e-12)?)?;
    let y = if centres { plus_optional(rows * gamma.wide(), 3) } else { rows * gamma.wide() };
    let mean = if centres { mean } else { cx.full(mean.dtype(), &mean.dims(), 0)? };
    Ok(vec![y.cast(x.dtype()), mean.cast(DType::F32), inverse.cast(DType::F32), sum.cast(x.dtype())])
}

fn embed(cx: &Cx) -> Result<Vec<Val<'_>>> {
    let (ids, words, gamma) = (cx.input(0)?, cx.input(2)?, cx.input(5)?);
    let [batch, sequence] = ids.shaped()?;
    let positions = cx.optional(8).map_or_else(|| cx.iota(sequence), Ok)?;
    let mut sum = words.gather(0, ids)?.wide() + cx.input(3)?.gather(0, positions)?.wide();
    if let Some(segments) = cx.optional(1) {
        sum = sum + cx.input(4)?.gather(0, segments)?.wide();
    }
    let [rows, _] = rescaled(sum - sum.mean(&[2])?, cx.attr_or("epsilon", 1e-12)?)?;
    let lengths = match cx.optional(7) {
        Some(mask) => {
            mask.fitting(&ids.dims(), "the mask")?.eq(1).cast(DType::I32).sum(&[1])?.squeeze(&[1])?
        }
        None => cx.full(DType::I32, &[batch], 0)?,
    };
    Ok(vec![plus_optional(rows * gamma.wide(), 6).cast(words.dtype()), lengths, sum.cast(words.dtype())])
}

fn group(x: Val<'_>) -> Result<Val<'_>> {
    let cx = x.cx;
    let [input, gamma, beta] = cx.inputs()?;
    let y = in_layout(x, cx.attr_or("channels_last", true)?, |x| {
        affine(standardized_in_groups(x, cx.attr("groups")?)?.reshape(x.dims())?, gamma, beta)
    })?;
    Ok(if cx.attr("activation")? { swish(y, 1.0) } else { y }.cast(input.dtype()))
}

fn skip_group(cx: &Cx) -> Result<Vec<Val<'_>>> {
    let (x, skip, channels_last) = (cx.input(0)?, cx.input(3)?, cx.attr_or("channels_last", true)?);
    let rank = x.at_least(3)?.len();
    let sum = in_layout(x.wide(), channels_last, |x| {
        let skip = match skip.rank() {
            2 => skip.reshape(dims![skip.dims(), vec![1u64; rank - 2]])?,
            _ if channels_last => skip.move_axis(skip.axis(-1)?, 1)?,
            _ => skip,
        };
        let sum = x + skip.wide();
        cx.optional(4).map_or(Ok(sum), |bias| Ok(sum + bias.wide().per_channel(x)?))
    })?;
    Ok(vec![group(sum)?, sum.cast(x.dtype())])
}
