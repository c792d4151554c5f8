//! RoiAlign: a loop over the samples of a bin, for all bins at once.

use super::sampling::{Filter, Outside, neighbours};
use crate::ir::{DType, Extent, Reduction, dims};
use crate::onnx::lower::{Cx, Result, Val};

/// How the bins of each region are sampled on one axis. All values broadcast to `[R, C, H, W]`.
struct Samples<'a> {
    extent: Extent,
    /// Where each bin starts, and how far its samples are apart.
    starts: Val<'a>,
    spacing: Val<'a>,
    count: Val<'a>,
    /// The first sample to take, and how many to take in any bin: the others are outside the image.
    first: Val<'a>,
    taken: Val<'a>,
}

impl<'a> Samples<'a> {
    fn of(boxes: Val<'a>, axis: usize, bins: Extent, extent: Extent) -> Result<Self> {
        let cx = boxes.cx;
        let modes = [("half_pixel", true), ("output_half_pixel", false)];
        let half_pixel = cx.opset() >= 16 && cx.choice("coordinate_transformation_mode", &modes)?;
        let (scale, shift) = (cx.attr_or("spatial_scale", 1.0)?, if half_pixel { 0.5 } else { 0.0 });
        // A box is x1, y1, x2, y2.
        let edge = |at: usize| boxes.narrow(1, at as u64, 1)?.on_axis(0, 4).map(|edge| edge * scale - shift);
        let (start, end) = (edge(3 - axis)?, edge(5 - axis)?);
        let size = if half_pixel { end - start } else { (end - start).max(1) } / bins;
        let starts = start + cx.iota_on(bins, axis, 4)?.cast(size.dtype()) * size;
        let ratio: u64 = cx.attr_or("sampling_ratio", 0i64)?.try_into().unwrap_or(0);
        if ratio > 0 {
            let (count, taken) = (size.scalar(ratio), cx.full(DType::I64, &[], ratio)?);
            return Ok(Self { extent, starts, spacing: size / count, count, first: size.scalar(0), taken });
        }
        // Adaptive samples are over half a pixel apart, which bounds the work for any box.
        let count = size.ceil().max(0);
        let spacing = size / count;
        let first = ((-1.0 - starts) / spacing - 0.5).floor().min(count - 1).max(0);
        let most = count.cast(DType::I64).reduce(Reduction::Max, &[0])?.scalar_shaped()?;
        Ok(Self { extent, starts, spacing, count, first, taken: most.clamp(0, extent * 2 + 6) })
    }

    /// A sample's position, whether the bin has so many, and whether it is near enough to the image.
    fn at(&self, step: Val<'a>) -> [Val<'a>; 3] {
        let sample = self.first + step.cast(self.first.dtype());
        let position = self.starts + (sample + 0.5) * self.spacing;
        let is_near = position.ge(-1) & position.le(self.extent);
        [position.clamp(0, self.extent - 1), sample.lt(self.count), is_near]
    }
}

pub fn roi_align(cx: &Cx) -> Result<Val<'_>> {
    let [x, boxes, images] = cx.inputs()?;
    let ([_, channels, height, width], [regions]) = (x.shaped()?, images.shaped()?);
    let boxes = boxes.fitting(&dims![regions, 4], "rois")?.wide();
    let dims =
        dims![regions, channels, cx.attr_or("output_height", 1u64)?, cx.attr_or("output_width", 1u64)?];
    let (rows, columns) = (Samples::of(boxes, 2, dims[2], height)?, Samples::of(boxes, 3, dims[3], width)?);
    let planes = images.on_axis(0, 4)? * channels + cx.iota_on(channels, 1, 4)?;
    // As ONNX defines it, the maximum is over the weighted pixels, not over the samples.
    let (kind, empty) =
        cx.choice("mode", &[("avg", (Reduction::Sum, 0.0)), ("max", (Reduction::Max, f64::NEG_INFINITY))])?;
    let start = cx.full(boxes.dtype(), &dims, empty)?;
    let totals = cx.repeat_for(rows.taken * columns.taken, Extent::ZERO, &[start], |step, totals| {
        let [row, has_row, row_is_near] = rows.at(step / columns.taken);
        let [column, has_column, column_is_near] = columns.at(step % columns.taken);
        let pixels = neighbours(x, planes, &[row, column], Some(Filter::Linear), Outside::Border)?;
        let sample = pixels.reduce(kind, &[4])?.squeeze(&[4])?.when(row_is_near & column_is_near, 0);
        Ok(vec![totals[0].binary(kind.combiner(), sample).when(has_row & has_column, totals[0])])
    })?;
    let count = rows.count * columns.count;
    let y = if kind == Reduction::Sum { totals[0] / count } else { totals[0] };
    Ok(y.when(count.gt(0), 0).cast(x.dtype()))
}
