//! Convolutions.

use super::windows::{AutoPad, Windows, convolve};
use super::{LATEST, Row, row};
use crate::ir::Op;
use crate::onnx::lowering::{Cx, Result, Val, ensure, invalid};

pub const ROWS: &[Row] = &[
    row("Conv", 1..=LATEST, |cx| add_bias(convolve(cx.input(0)?, cx.input(1)?)?)),
    row("ConvTranspose", 1..=LATEST, |cx| add_bias(conv_transpose(cx)?)),
];

fn add_bias(y: Val<'_>) -> Result<Val<'_>> {
    y.cx.optional(2).map_or(Ok(y), |bias| Ok(y + bias.per_channel(y)?))
}

/// A plain convolution of the input, spread out by the strides, with the mirrored weights.
fn conv_transpose(cx: &Cx) -> Result<Val<'_>> {
    let [x, weights] = cx.inputs()?;
    let extents = x.at_least(3)?.split_off(2);
    let windows = Windows::of(cx, &extents, &weights.at_least(3)?[2..])?;
    let (mut low, mut high, mut kept) = (Vec::new(), Vec::new(), Vec::new());
    for (axis, (cropped, len)) in output_spans(cx, &extents, &windows)?.into_iter().enumerate() {
        let margin = windows.reach(axis) - 1;
        let spread = (extents[axis] - 1) * windows.strides[axis] + 1;
        low.push(margin.saturating_sub(cropped));
        high.push((cropped + len).saturating_sub(spread));
        kept.push((cropped.saturating_sub(margin), len));
    }
    let (none, groups) = (vec![0; extents.len()], cx.attr_or("group", 1)?);
    let gaps: Vec<_> = windows.strides.iter().map(|stride| stride - 1).collect();
    let operands = [x.spread(&none, &none, &gaps, 0)?, mirrored(weights, groups)?];
    let (strides, dilations) = (vec![1; extents.len()], windows.dilations);
    let y = cx.op(Op::Convolution { strides, dilations, low, high, groups }, &operands)?;
    (2..).zip(kept).try_fold(y, |y, (axis, (start, len))| y.narrow(axis, start, len))
}

/// On each spatial axis, where the output starts in the uncropped result, and its length.
fn output_spans(cx: &Cx, extents: &[u64], windows: &Windows) -> Result<Vec<(u64, u64)>> {
    ensure!(!extents.contains(&0), "a spatial axis is empty");
    let (rank, auto_pad) = (extents.len(), AutoPad::of(cx)?);
    let extra = cx.per_axis("output_padding", rank, 0)?;
    // Some exporters write the batch and the channels too.
    let wanted =
        cx.maybe::<Vec<u64>>("output_shape")?.map(|dims| dims[dims.len().saturating_sub(rank)..].to_vec());
    ensure!(wanted.as_ref().is_none_or(|dims| dims.len() == rank), "`output_shape` must have {rank} values");
    let span = |axis: usize| {
        let full = (extents[axis] - 1) * windows.strides[axis] + extra[axis] + windows.reach(axis);
        let same = auto_pad.is_same().then(|| extents[axis] * windows.strides[axis]);
        let Some(len) = wanted.as_ref().map(|dims| dims[axis]).or(same) else {
            let len = full.checked_sub(windows.low[axis] + windows.high[axis]);
            return Ok((
                windows.low[axis],
                len.ok_or_else(|| invalid!("`pads` are longer than the output"))?,
            ));
        };
        let excess = full.saturating_sub(len);
        Ok((if auto_pad == AutoPad::SameUpper { excess / 2 } else { excess.div_ceil(2) }, len))
    };
    (0..rank).map(span).collect()
}

/// `[C, M / groups, kernel…]` as `[M, C / groups, kernel…]`, each spatial axis reversed.
fn mirrored(weights: Val<'_>, groups: u64) -> Result<Val<'_>> {
    let dims = weights.at_least(3)?;
    ensure!(groups > 0 && dims[0] % groups == 0, "{} channels do not fit {groups} group(s)", dims[0]);
    let reversed = (2..dims.len()).try_fold(weights, Val::reverse)?;
    if groups == 1 {
        return reversed.move_axis(0, 1);
    }
    let grouped = reversed.reshape([&[groups, dims[0] / groups], &dims[1..]].concat())?;
    grouped.move_axis(1, 2)?.reshape([&[groups * dims[1], dims[0] / groups], &dims[2..]].concat())
}
