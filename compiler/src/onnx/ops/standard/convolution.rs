//! Convolutions.

use super::patches::overlap;
use super::windows::{AutoPad, Windows, add_bias, convolve};
use super::{LATEST, Row, row};
use crate::ir::{Extent, dims, volume};
use crate::onnx::lower::{Cx, Result, Val, demand, ensure};

pub const ROWS: &[Row] = &[row("Conv", 1..=LATEST, conv), row("ConvTranspose", 1..=LATEST, conv_transpose)];

fn conv(cx: &Cx) -> Result<Val<'_>> {
    let [x, weights] = cx.inputs()?;
    Ok(biased_convolution(x, weights)?.cast(x.dtype()))
}

/// It is [`wide`](Val::wide) if the node has a bias.
pub fn biased_convolution<'a>(x: Val<'a>, weights: Val<'a>) -> Result<Val<'a>> {
    add_bias(convolve(x, weights, x.cx.optional(2).and(x.wider_type()))?, 2)
}

/// One product gives the patch that each input pixel adds to the output. A convolution of the input
/// spread out with zeros would do the same, but for an infinite weight, which makes NaNs of those.
fn conv_transpose(cx: &Cx) -> Result<Val<'_>> {
    let [x, weights] = cx.inputs()?;
    let (dims, kernel) = (x.at_least(3)?, cx.all_fixed(&weights.at_least(3)?[2..])?);
    let (batch, channels, extents, groups) = (dims[0], dims[1], &dims[2..], cx.attr_or("group", 1u64)?);
    let misfit = || format!("{channels} channels do not fit {groups} group(s)");
    cx.same(&dims![groups.min(1), channels % groups], &dims![1, 0], misfit)?;
    demand!(cx, weights.dim(0)?.equals(channels), "{} does not fit {}", weights.shape(), x.shape());
    let mut windows = Windows::of(cx, extents, &kernel)?;
    let image: Vec<_>;
    (windows.low, image) = output_spans(cx, extents, &windows)?.into_iter().unzip();

    let (filters, area, pixels) = (weights.dim(1)?, volume(&kernel), volume(extents));
    let by_group = weights.reshape(dims![groups, channels / groups, filters * area])?.transposed()?;
    let patches = by_group.wide_dot(x.reshape(dims![batch, groups, channels / groups, pixels])?)?;
    let y = overlap(patches.reshape([batch, filters * groups, area * pixels])?, &windows, extents, &image)?;
    Ok(add_bias(y, 2)?.cast(x.dtype()))
}

/// On each spatial axis, where the output starts in the uncropped result, and its length.
fn output_spans(cx: &Cx, extents: &[Extent], windows: &Windows) -> Result<Vec<(Extent, Extent)>> {
    for extent in extents {
        demand!(cx, extent.at_least(1), "a spatial axis is empty");
    }
    let (rank, auto_pad) = (extents.len(), AutoPad::of(cx)?);
    let extra = cx.per_axis("output_padding", rank, 0)?;
    // Some exporters write the batch and the channels too.
    let wanted =
        cx.maybe::<Vec<u64>>("output_shape")?.map(|dims| dims[dims.len().saturating_sub(rank)..].to_vec());
    ensure!(wanted.as_ref().is_none_or(|dims| dims.len() == rank), "`output_shape` must have {rank} values");
    let span = |axis: usize| {
        let full = (extents[axis] - 1) * windows.strides[axis] + extra[axis] + windows.reach(axis);
        let same = auto_pad.is_same().then(|| extents[axis] * windows.strides[axis]);
        let Some(len) = wanted.as_ref().map(|dims| dims[axis].into()).or(same) else {
            let padding = windows.low[axis] + windows.high[axis];
            demand!(cx, padding.at_most(full), "`pads` are longer than the output");
            return Ok((windows.low[axis], full.saturating_sub(padding)));
        };
        let excess = full.saturating_sub(len);
        Ok((if auto_pad == AutoPad::SameUpper { excess / 2 } else { excess.div_ceil(2) }, len))
    };
    (0..rank).map(span).collect()
}
