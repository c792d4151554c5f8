//! Relatives of the convolution that place or read a kernel's patches one element at a time.

use super::sampling::{Filter, Outside, blend, neighbours};
use super::windows::{Windows, add_bias};
use super::{LATEST, Row, row};
use crate::ir::{DType, Extent, Shape, check_limits, dims, volume};
use crate::onnx::lower::{Cx, Result, Val, demand, ensure};

pub const ROWS: &[Row] = &[row("Col2Im", 18..=LATEST, col2im), row("DeformConv", 19..=LATEST, deform_conv)];

/// How many windows fit on each axis of an image.
fn window_counts(windows: &Windows, extents: &[Extent]) -> Vec<Extent> {
    let count = |(axis, &extent): (usize, &Extent)| {
        let stride = windows.strides[axis];
        (extent + windows.low[axis] + windows.high[axis] + stride).saturating_sub(windows.reach(axis))
            / stride
    };
    extents.iter().enumerate().map(count).collect()
}

fn col2im(cx: &Cx) -> Result<Val<'_>> {
    let [x, image, block] = cx.inputs()?;
    let ([batch, rows, _], image, block) = (x.shaped()?, image.lengths("length")?, block.counts()?);
    let (rank, area) = (image.len(), volume(&block));
    cx.same(&[area.min(1), rows % area], &dims![1, 0], || {
        format!("{} does not hold blocks of {block:?}", x.shape())
    })?;
    ensure!(rank > 0 && block.len() == rank, "blocks of {block:?} do not fit an image of {image:?}");
    check_limits(&Shape::new(x.dtype(), dims![&image, &block]))?;
    let windows = Windows::of(cx, &image, &block)?;
    let counts = window_counts(&windows, &image);
    let x = x.fitting(&[batch, rows, volume(&counts)], "the input")?;
    overlap(x.reshape([batch, rows / area, area * volume(&counts)])?, &windows, &counts, &image)
}

/// Adds up `patches [N, C, places in a window × windows]` in images, with `counts` windows on each axis.
/// Each pixel sums, over the places in a window that the strides let it have, the one window that has it in that place.
pub fn overlap<'a>(
    patches: Val<'a>,
    windows: &Windows,
    counts: &[Extent],
    image: &[Extent],
) -> Result<Val<'a>> {
    let (cx, block, rank) = (patches.cx, &windows.sizes, image.len());
    let (mut places, mut windows_at, mut covered) = (Vec::new(), Vec::new(), Vec::new());
    for axis in 0..rank {
        let (stride, dilation, size) = (windows.strides[axis], windows.dilations[axis], block[axis]);
        let pixels = cx.iota_on(image[axis], axis, 2 * rank)? + windows.low[axis];
        // Without dilation, a pixel's places are a stride apart.
        let place = match dilation {
            1 => cx.iota_on(size.div_ceil(stride), rank + axis, 2 * rank)? * stride + pixels % stride,
            _ => cx.iota_on(size, rank + axis, 2 * rank)?,
        };
        let start = pixels - place * dilation;
        let (window, fits) =
            (start / stride, if dilation == 1 { place.lt(size) } else { (start % stride).eq(0) });
        covered.push(start.ge(0) & fits & window.lt(counts[axis]));
        places.push((place, Extent::from(size)));
        windows_at.push((window, counts[axis]));
    }
    let coordinates = places.into_iter().chain(windows_at);
    let places = coordinates.fold(cx.full(DType::I64, &[], 0)?, |outer, (at, extent)| outer * extent + at);
    let terms = patches.gather(2, places)?;
    let terms = covered.into_iter().fold(terms, |terms, covered| terms.when(covered, 0));
    let block_axes: Vec<_> = (2 + rank..2 + 2 * rank).collect();
    terms.sum(&block_axes)?.squeeze(&block_axes)
}

/// Samples the displaced patches into columns, and multiplies those by the weights.
fn deform_conv(cx: &Cx) -> Result<Val<'_>> {
    let [x, weights, offsets] = cx.inputs()?;
    let (dims, kernel) = (x.at_least(3)?, cx.all_fixed(&weights.at_least(3)?[2..])?);
    let (batch, channels, rank, filters) = (dims[0], dims[1], kernel.len(), weights.dim(0)?);
    let (groups, fields): (u64, u64) = (cx.attr_or("group", 1)?, cx.attr_or("offset_group", 1)?);
    let misfit =
        || format!("{channels} channels and {filters} filters do not fit `group` and `offset_group`");
    cx.same(&dims![groups.min(fields).min(1), channels % fields, filters % groups], &dims![1, 0, 0], misfit)?;
    demand!(
        cx,
        (weights.dim(1)? * groups).equals(channels),
        "{} does not fit {}",
        weights.shape(),
        x.shape()
    );
    let windows = Windows::of(cx, &dims[2..], &kernel)?;
    let (counts, area) = (window_counts(&windows, &dims[2..]), volume(&kernel));

    // Everything broadcasts to `[batch, fields, channels of a field, kernel…, counts…]`.
    let patches = dims![batch, fields, 1, &kernel, &counts];
    let per_element = |each: u64| dims![batch, area * fields * each, &counts];
    let offsets = offsets.fitting(&per_element(rank as u64), "offset")?.wide();
    let offsets = offsets.reshape(dims![batch, area * fields, rank, volume(&counts)])?;
    let position = |axis: usize| {
        let within = cx.iota_on(kernel[axis], 3 + axis, patches.len())? * windows.dilations[axis];
        let start = cx.iota_on(counts[axis], 3 + rank + axis, patches.len())? * windows.strides[axis];
        let regular = (start + within - windows.low[axis]).cast(offsets.dtype());
        Ok(regular + offsets.narrow(2, axis as u64, 1)?.reshape(&patches[..])?)
    };
    let positions: Vec<_> = (0..rank).map(position).collect::<Result<_>>()?;
    let planes = dims![batch, fields, channels / fields, vec![1; 2 * rank]];
    let planes = cx.iota(batch * channels)?.reshape(planes)?;
    let mut columns = blend(neighbours(x, planes, &positions, Some(Filter::Linear), Outside::Zeros)?)?;
    if let Some(mask) = cx.optional(4) {
        columns = columns * mask.fitting(&per_element(1), "mask")?.wide().reshape(patches)?;
    }

    let inner = weights.dim(1)? * area;
    let columns = columns.reshape(dims![batch, groups, inner, volume(&counts)])?;
    let y = weights.reshape(dims![groups, filters / groups, inner])?.wide_dot(columns)?;
    let y = y.reshape([&[batch, filters], &counts[..]].concat())?;
    Ok(add_bias(y, 3)?.cast(x.dtype()))
}
