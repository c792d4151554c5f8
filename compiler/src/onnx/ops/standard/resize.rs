//! Resizing, one axis after another, by tables of sources and weights that are made while compiling.

use super::sampling::{self, Filter};
use super::{LATEST, Row, row};
use crate::ir::DType;
use crate::onnx::lower::{Cx, Result, Val, ensure, unsupported};

pub const ROWS: &[Row] = &[
    row("AffineGrid", 20..=LATEST, sampling::affine_grid),
    row("CenterCropPad", 18..=LATEST, center_crop_pad),
    row("GridSample", 16..=LATEST, sampling::grid_sample),
    row("Resize", 10..=10, |cx| upsample(cx, cx.input(1)?.floats()?)),
    row("Resize", 11..=LATEST, resize),
    row("RoiAlign", 10..=LATEST, super::regions::roi_align),
    row("Upsample", 7..=8, |cx| upsample(cx, cx.attr("scales")?)),
    row("Upsample", 9..=9, |cx| upsample(cx, cx.input(1)?.floats()?)),
];

/// The most entries in the table of one axis.
const MAX_TABLE: u64 = 1 << 22;

/// Where an output coordinate lies in the input.
#[derive(Clone, Copy, PartialEq)]
enum Transform {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    TfHalfPixel,
    AlignCorners,
    Asymmetric,
    Crop,
}

const TRANSFORMS: &[(&str, Transform)] = &[
    ("half_pixel", Transform::HalfPixel),
    ("half_pixel_symmetric", Transform::HalfPixelSymmetric),
    ("pytorch_half_pixel", Transform::PytorchHalfPixel),
    ("tf_half_pixel_for_nn", Transform::TfHalfPixel),
    ("align_corners", Transform::AlignCorners),
    ("asymmetric", Transform::Asymmetric),
    ("tf_crop_and_resize", Transform::Crop),
];

type Rounding = fn(f32) -> f32;

const ROUNDINGS: &[(&str, Rounding)] = &[
    ("round_prefer_floor", |x| (x - 0.5).ceil()),
    ("round_prefer_ceil", |x| (x + 0.5).floor()),
    ("floor", f32::floor),
    ("ceil", f32::ceil),
];

/// How one axis changes.
struct Stretch {
    axis: usize,
    from: u64,
    to: u64,
    scale: f64,
    /// The part of the input that is resized, as fractions of the axis.
    region: [f64; 2],
}

impl Stretch {
    fn by_scale(x: Val, axis: usize, scale: f64) -> Result<Self> {
        ensure!(scale > 0.0, "the scale {scale} is not positive");
        let from = x.dim(axis)?;
        // In `f32`, as exporters mean it: 10 × 0.7 is 7.
        let to = (from as f64 * scale) as f32 as u64;
        Ok(Self { axis, from, to: if scale == 1.0 { from } else { to }, scale, region: [0.0, 1.0] })
    }

    fn to_size(x: Val, axis: usize, to: u64) -> Result<Self> {
        let from = x.dim(axis)?;
        let scale = if to == from { 1.0 } else { to as f64 / from as f64 };
        Ok(Self { axis, from, to, scale, region: [0.0, 1.0] })
    }

    fn changes_nothing(&self) -> bool {
        self.from == self.to && self.scale == 1.0 && self.region == [0.0, 1.0]
    }

    /// Where each output lies in the input, if a table of `taps` entries for each is of a size to make.
    fn positions(&self, transform: Transform, taps: u64) -> Result<Vec<f64>> {
        if self.to.saturating_mul(taps) > MAX_TABLE {
            return Err(unsupported!("resizing an axis from {} to {} is not supported", self.from, self.to));
        }
        let (from, to, [start, end]) = (self.from as f64, self.to as f64, self.region);
        let centred = |at: f64| (at + 0.5) / self.scale - 0.5;
        let position = |at: f64| match transform {
            Transform::PytorchHalfPixel | Transform::AlignCorners if self.to == 1 => 0.0,
            Transform::Crop if self.to == 1 => (start + end) / 2.0 * (from - 1.0),
            Transform::HalfPixel | Transform::PytorchHalfPixel => centred(at),
            Transform::HalfPixelSymmetric => centred(at) + (from - to / self.scale) / 2.0,
            Transform::TfHalfPixel => centred(at) + 0.5,
            Transform::Asymmetric => at / self.scale,
            Transform::AlignCorners | Transform::Crop => {
                start * (from - 1.0) + at * (end - start) * (from - 1.0) / (to - 1.0)
            }
        };
        // Scales and regions come as `f32`. Their error must not move a position across a pixel's edge.
        let snap = |position: f64| {
            let edge = (position * 2.0).round() / 2.0;
            if (position - edge).abs() <= (edge.abs() + 0.5) * f64::from(f32::EPSILON) {
                edge
            } else {
                position
            }
        };
        Ok((0..self.to).map(|at| snap(position(at as f64))).collect())
    }

    fn nearest<'a>(&self, x: Val<'a>, transform: Transform, rounding: Rounding) -> Result<Val<'a>> {
        // Converting to an unsigned integer saturates at 0, and `gather` clamps at the other end.
        let sources = self.positions(transform, 1)?.into_iter().map(|at| rounding(at as f32) as u32);
        x.gather(self.axis, x.cx.array(DType::I64, [self.to], sources.map(u64::from))?)
    }

    fn interpolate<'a>(&self, x: Val<'a>, transform: Transform, filter: Filter) -> Result<Val<'a>> {
        let (cx, axis) = (x.cx, self.axis);
        let sharpness =
            if cx.attr_or("antialias", false)? && self.to > 0 { self.scale.min(1.0) } else { 1.0 };
        let exclude_outside = cx.attr_or("exclude_outside", false)?;
        let reach = filter.radius() as f64 / sharpness;
        let (taps, last) = ((2.0 * reach).ceil() as u64, self.from as f64 - 1.0);
        let (mut sources, mut weights) = (Vec::new(), Vec::new());
        for position in self.positions(transform, taps)? {
            let around = (1..=taps).map(|tap| (position - reach).floor() + tap as f64);
            let weight = |source: f64| match exclude_outside && !(0.0..=last).contains(&source) {
                true => 0.0,
                false => filter.weight((source - position).abs() * sharpness),
            };
            let total: f64 = around.clone().map(weight).sum();
            weights
                .extend(around.clone().map(|source| if total == 0.0 { 0.0 } else { weight(source) / total }));
            sources.extend(around.map(|source| source.min(last).max(0.0)));
        }
        let dims = [&[self.to, taps], &vec![1; x.rank() - axis - 1][..]].concat();
        let neighbours = x.gather(axis, cx.array(DType::I64, [self.to, taps], sources)?)?;
        (neighbours * cx.array(x.dtype(), dims, weights)?).sum(&[axis + 1])?.squeeze(&[axis + 1])
    }

    /// With the node's `extrapolation_value` where the region leaves the input.
    fn extrapolate<'a>(&self, y: Val<'a>) -> Result<Val<'a>> {
        let input = 0.0..=self.from as f64 - 1.0;
        let inside = self.positions(Transform::Crop, 1)?.into_iter().map(|at| i32::from(input.contains(&at)));
        let inside = y.cx.array(DType::Bool, [self.to], inside)?.on_axis(self.axis, y.rank())?;
        Ok(y.when(inside, y.cx.attr_or("extrapolation_value", 0.0)?))
    }
}

fn resize(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let axes = chosen_axes(x)?;
    let given = |position| cx.optional(position).filter(|input| input.elements() > 0);
    let count = [axes.len() as u64];
    let mut stretches: Vec<_> = match (given(2), given(3)) {
        (_, Some(sizes)) => fit(x, &axes, &sizes.fitting(&count, "sizes")?.extents()?)?,
        _ => by_scales(x, &axes, &cx.input(2)?.floats()?)?,
    };
    let transform = cx.choice("coordinate_transformation_mode", TRANSFORMS)?;
    if transform == Transform::Crop {
        let region = cx.input(1)?.fitting(&[2 * count[0]], "roi")?.floats()?;
        for (at, stretch) in stretches.iter_mut().enumerate() {
            stretch.region = [region[at], region[at + axes.len()]];
        }
    }
    stretches.retain(|stretch| !stretch.changes_nothing());
    let rounding = cx.choice("nearest_mode", ROUNDINGS)?;
    let y = resample(x, &stretches, transform, |_| rounding)?;
    stretches.iter().filter(|_| transform == Transform::Crop).try_fold(y, |y, stretch| stretch.extrapolate(y))
}

/// Upsample, and Resize before it had a choice of coordinates.
fn upsample(cx: &Cx, scales: Vec<f64>) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let mut stretches = by_scales(x, &chosen_axes(x)?, &scales)?;
    stretches.retain(|stretch| !stretch.changes_nothing());
    resample(x, &stretches, Transform::Asymmetric, |scale| if scale < 1.0 { f32::ceil } else { f32::floor })
}

fn resample<'a>(
    x: Val<'a>,
    stretches: &[Stretch],
    transform: Transform,
    rounding: impl Fn(f64) -> Rounding,
) -> Result<Val<'a>> {
    let Some(filter) = Filter::of(x.cx, "nearest")? else {
        return stretches.iter().try_fold(x, |y, each| each.nearest(y, transform, rounding(each.scale)));
    };

    let y = stretches.iter().try_fold(x.real(), |y, each| each.interpolate(y, transform, filter))?;
    Ok(if x.dtype().is_float() { y } else { y.round() }.cast(x.dtype()))
}

fn chosen_axes(x: Val) -> Result<Vec<usize>> {
    x.cx.maybe::<Vec<i64>>("axes")?.map_or_else(|| Ok((0..x.rank()).collect()), |axes| x.axes(&axes))
}

fn by_scales(x: Val, axes: &[usize], scales: &[f64]) -> Result<Vec<Stretch>> {
    ensure!(scales.len() == axes.len(), "there are {} scales for {} axes", scales.len(), axes.len());
    axes.iter().zip(scales).map(|(&axis, &scale)| Stretch::by_scale(x, axis, scale)).collect()
}

/// Stretches to these sizes, or as near as the node's policy on the aspect ratio allows.
fn fit(x: Val, axes: &[usize], sizes: &[u64]) -> Result<Vec<Stretch>> {
    let stretches = axes.iter().zip(sizes).map(|(&axis, &size)| Stretch::to_size(x, axis, size));
    let mut stretches: Vec<_> = stretches.collect::<Result<_>>()?;
    type Pick = fn(f64, f64) -> f64;
    let policies: [(_, Option<Pick>); 3] =
        [("stretch", None), ("not_larger", Some(f64::min)), ("not_smaller", Some(f64::max))];
    let policy = x.cx.choice("keep_aspect_ratio_policy", &policies)?;
    if let Some(scale) = policy.and_then(|pick| stretches.iter().map(|stretch| stretch.scale).reduce(pick)) {
        for stretch in &mut stretches {
            (stretch.scale, stretch.to) = (scale, (stretch.from as f64 * scale).round() as u64);
        }
    }
    Ok(stretches)
}

fn center_crop_pad(cx: &Cx) -> Result<Val<'_>> {
    let [mut x, sizes] = cx.inputs()?;
    let axes = chosen_axes(x)?;
    let (mut low, mut high) = (vec![0; x.rank()], vec![0; x.rank()]);
    for (&axis, size) in axes.iter().zip(sizes.fitting(&[axes.len() as u64], "shape")?.extents()?) {
        let extent = x.dim(axis)?;
        x = x.narrow(axis, extent.saturating_sub(size) / 2, size.min(extent))?;
        let missing = size.saturating_sub(extent);
        (low[axis], high[axis]) = (missing / 2, missing.div_ceil(2));
    }
    x.pad(&low, &high, 0)
}
