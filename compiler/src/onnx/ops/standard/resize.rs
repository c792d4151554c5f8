//! Resizing, one axis after another, by tables of sources and weights. Those of fixed shapes are folded.

use super::sampling::{self, Filter};
use super::{LATEST, Row, row};
use crate::eval::Term;
use crate::ir::{DType, Extent, dims};
use crate::onnx::lower::{Cx, Result, Val, ensure};

pub const ROWS: &[Row] = &[
    row("AffineGrid", 20..=LATEST, sampling::affine_grid),
    row("CenterCropPad", 18..=LATEST, center_crop_pad),
    row("GridSample", 16..=LATEST, sampling::grid_sample),
    row("Resize", 10..=10, |cx| upsample(cx, cx.input(1)?)),
    row("Resize", 11..=LATEST, resize),
    row("RoiAlign", 10..=LATEST, super::regions::roi_align),
    row("Upsample", 7..=8, |cx| {
        let scales: Vec<f64> = cx.attr("scales")?;
        upsample(cx, cx.array(DType::F32, [scales.len() as u64], scales)?)
    }),
    row("Upsample", 9..=9, |cx| upsample(cx, cx.input(1)?)),
];

/// A scale that is a whole multiple of one over this keeps a free length a formula.
const SCALE_STEPS: u64 = 1024;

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

type Rounding = fn(Val<'_>) -> Val<'_>;

const ROUNDINGS: &[(&str, Rounding)] = &[
    ("round_prefer_floor", |x| (x - 0.5).ceil()),
    ("round_prefer_ceil", |x| (x + 0.5).floor()),
    ("floor", |x| x.floor()),
    ("ceil", |x| x.ceil()),
];

/// How one axis changes. Its values are `f64` scalars.
struct Stretch<'a> {
    axis: usize,
    from: Extent,
    to: Extent,
    scale: Val<'a>,
    /// The part of the input that is resized, as fractions of the axis.
    region: [Val<'a>; 2],
    /// Whether the axis is sure to stay as it is.
    is_idle: bool,
}

/// Each element of a list as an `f64` scalar, and as a number if that is the same in every run.
fn reals(list: Val<'_>) -> Result<Vec<(Val<'_>, Option<f64>)>> {
    let real = |(at, term): (usize, Term)| match term.number() {
        Some(number) => Ok((list.cx.full(DType::F64, &[], number)?, Some(number.as_f64()))),
        None => Ok((list.element(at)?.cast(DType::F64), None)),
    };
    list.partly()?.into_iter().enumerate().map(real).collect()
}

impl<'a> Stretch<'a> {
    fn new(x: Val<'a>, axis: usize, to: Extent, scale: Val<'a>, is_idle: bool) -> Result<Self> {
        Ok(Self { axis, from: x.dim(axis)?, to, scale, region: [scale.scalar(0), scale.scalar(1)], is_idle })
    }

    fn by_scale(x: Val<'a>, axis: usize, (scale, known): (Val<'a>, Option<f64>)) -> Result<Self> {
        ensure!(
            known.is_none_or(|scale| scale > 0.0),
            "the scale {} is not positive",
            known.unwrap_or_default()
        );
        let (from, steps) = (x.dim(axis)?, known.map(|scale| scale * SCALE_STEPS as f64));
        let to = match steps.filter(|steps| steps.fract() == 0.0) {
            Some(steps) => from * steps as u64 / SCALE_STEPS,
            // In `f32`, as exporters mean it: 10 × 0.7 is 7.
            None => (scale * from).cast(DType::F32).cast(DType::I64).length(&format!("length{axis}"))?,
        };
        Self::new(x, axis, to, scale, known == Some(1.0))
    }

    fn to_size(x: Val<'a>, axis: usize, to: Extent) -> Result<Self> {
        let is_idle = to == x.dim(axis)?;
        let scale = if is_idle { x.cx.real(Extent::ONE)? } else { x.cx.real(to)? / x.dim(axis)? };
        Self::new(x, axis, to, scale, is_idle)
    }

    /// Where each output lies in the input.
    fn positions(&self, transform: Transform) -> Result<Val<'a>> {
        let (cx, scale, [start, end]) = (self.scale.cx, self.scale, self.region);
        let (at, from, to) = (cx.iota(self.to)?.cast(DType::F64), cx.real(self.from)?, cx.real(self.to)?);
        let centred = || (at + 0.5) / scale - 0.5;
        let spanning = || start * (from - 1) + at * (end - start) * (from - 1) / (to - 1);
        let position = match transform {
            Transform::HalfPixel => centred(),
            Transform::HalfPixelSymmetric => centred() + (from - to / scale) / 2,
            Transform::PytorchHalfPixel => centred().unless(to.eq(1), 0),
            Transform::TfHalfPixel => centred() + 0.5,
            Transform::Asymmetric => at / scale,
            Transform::AlignCorners => spanning().unless(to.eq(1), 0),
            Transform::Crop => spanning().unless(to.eq(1), (start + end) / 2 * (from - 1)),
        };
        // Scales and regions come as `f32`. Their error must not move a position across a pixel's edge.
        let edge = (position * 2).round() / 2;
        Ok(edge.when((position - edge).abs().le((edge.abs() + 0.5) * f64::from(f32::EPSILON)), position))
    }

    fn nearest(
        &self,
        x: Val<'a>,
        transform: Transform,
        round: impl Fn(&Self, Val<'a>) -> Val<'a>,
    ) -> Result<Val<'a>> {
        // `gather` clamps at the far end.
        x.gather(self.axis, round(self, self.positions(transform)?.cast(DType::F32)).max(0).cast(DType::I64))
    }

    fn interpolate(&self, x: Val<'a>, transform: Transform, filter: Filter) -> Result<Val<'a>> {
        let (cx, axis, one, last) = (x.cx, self.axis, self.scale.scalar(1), self.from - 1);
        let sharpness = if cx.attr_or("antialias", false)? {
            self.scale.min(1).when(cx.real(self.to)?.gt(0), 1)
        } else {
            one
        };
        let reach = one * filter.radius() / sharpness;
        let taps = (reach * 2).ceil().cast(DType::I64).length(&format!("taps{axis}"))?;
        let position = self.positions(transform)?.unsqueeze(1)?;
        let sources = (position - reach).floor() + (cx.iota(taps)? + 1).cast(DType::F64);
        let distances = (sources - position).abs() * sharpness;
        let mut weights = filter.weights(distances).when(distances.lt(filter.radius()), 0);
        if cx.attr_or("exclude_outside", false)? {
            weights = weights.when(sources.ge(0) & sources.le(last), 0);
        }
        let total = weights.sum(&[1])?;
        let weights = (weights / total).unless(total.eq(0), 0).cast(x.dtype());
        let weights = weights.reshape(dims![self.to, taps, vec![1; x.rank() - axis - 1]])?;
        let neighbours = x.gather(axis, sources.min(last).max(0).cast(DType::I64))?;
        (neighbours * weights).sum(&[axis + 1])?.squeeze(&[axis + 1])
    }

    /// With the node's `extrapolation_value` where the region leaves the input.
    fn extrapolate(&self, y: Val<'a>) -> Result<Val<'a>> {
        let positions = self.positions(Transform::Crop)?;
        let inside = (positions.ge(0) & positions.le(self.from - 1)).on_axis(self.axis, y.rank())?;
        Ok(y.when(inside, y.cx.attr_or("extrapolation_value", 0.0)?))
    }
}

fn resize(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let axes = chosen_axes(x)?;
    let mut stretches = match cx.optional(3).filter(|sizes| sizes.elements() != 0) {
        Some(sizes) => fit(x, &axes, &sizes.fitting(&dims![axes.len()], "sizes")?.lengths("length")?)?,
        None => by_scales(x, &axes, cx.input(2)?)?,
    };
    let transform = cx.choice("coordinate_transformation_mode", TRANSFORMS)?;
    if transform == Transform::Crop {
        let region = reals(cx.input(1)?.fitting(&dims![2 * axes.len()], "roi")?)?;
        for (at, stretch) in stretches.iter_mut().enumerate() {
            let (start, end) = (region[at], region[at + axes.len()]);
            stretch.region = [start.0, end.0];
            stretch.is_idle &= (start.1, end.1) == (Some(0.0), Some(1.0));
        }
    }
    stretches.retain(|stretch| !stretch.is_idle);
    let rounding = cx.choice("nearest_mode", ROUNDINGS)?;
    let y = resample(x, &stretches, transform, |_, position| rounding(position))?;
    stretches.iter().filter(|_| transform == Transform::Crop).try_fold(y, |y, stretch| stretch.extrapolate(y))
}

/// Upsample, and Resize before it had a choice of coordinates.
fn upsample<'a>(cx: &'a Cx, scales: Val<'a>) -> Result<Val<'a>> {
    let x = cx.input(0)?;
    let mut stretches = by_scales(x, &chosen_axes(x)?, scales)?;
    stretches.retain(|stretch| !stretch.is_idle);
    resample(x, &stretches, Transform::Asymmetric, |stretch, at| {
        at.ceil().when(stretch.scale.lt(1), at.floor())
    })
}

fn resample<'a>(
    x: Val<'a>,
    stretches: &[Stretch<'a>],
    transform: Transform,
    round: impl Fn(&Stretch<'a>, Val<'a>) -> Val<'a>,
) -> Result<Val<'a>> {
    let Some(filter) = Filter::of(x.cx, "nearest")? else {
        return stretches.iter().try_fold(x, |y, each| each.nearest(y, transform, &round));
    };

    let y = stretches.iter().try_fold(x.real(), |y, each| each.interpolate(y, transform, filter))?;
    Ok(if x.dtype().is_float() { y } else { y.round() }.cast(x.dtype()))
}

fn chosen_axes(x: Val) -> Result<Vec<usize>> {
    x.cx.maybe::<Vec<i64>>("axes")?.map_or_else(|| Ok((0..x.rank()).collect()), |axes| x.axes(&axes))
}

fn by_scales<'a>(x: Val<'a>, axes: &[usize], scales: Val<'a>) -> Result<Vec<Stretch<'a>>> {
    let scales = reals(scales)?;
    ensure!(scales.len() == axes.len(), "there are {} scales for {} axes", scales.len(), axes.len());
    axes.iter().zip(scales).map(|(&axis, scale)| Stretch::by_scale(x, axis, scale)).collect()
}

/// Stretches to these sizes, or as near as the node's policy on the aspect ratio allows.
fn fit<'a>(x: Val<'a>, axes: &[usize], sizes: &[Extent]) -> Result<Vec<Stretch<'a>>> {
    let stretches = axes.iter().zip(sizes).map(|(&axis, &size)| Stretch::to_size(x, axis, size));
    let mut stretches: Vec<_> = stretches.collect::<Result<_>>()?;
    type Pick<'a> = fn(Val<'a>, Val<'a>) -> Val<'a>;
    let policies: [(_, Option<Pick>); 3] =
        [("stretch", None), ("not_larger", Some(Val::min)), ("not_smaller", Some(Val::max))];
    let policy = x.cx.choice("keep_aspect_ratio_policy", &policies)?;
    if let Some(scale) = policy.and_then(|pick| stretches.iter().map(|stretch| stretch.scale).reduce(pick)) {
        let is_idle = scale.known().is_some_and(|scale| crate::eval::splat(&scale) == Some(1.0.into()));
        for stretch in &mut stretches {
            let to = (scale * stretch.from + 0.5)
                .floor()
                .cast(DType::I64)
                .length(&format!("length{}", stretch.axis))?;
            (stretch.scale, stretch.to, stretch.is_idle) = (scale, to, is_idle);
        }
    }
    Ok(stretches)
}

fn center_crop_pad(cx: &Cx) -> Result<Val<'_>> {
    let [mut x, sizes] = cx.inputs()?;
    let axes = chosen_axes(x)?;
    let (mut low, mut high) = (vec![Extent::ZERO; x.rank()], vec![Extent::ZERO; x.rank()]);
    for (&axis, size) in axes.iter().zip(sizes.fitting(&dims![axes.len()], "shape")?.lengths("length")?) {
        let extent = x.dim(axis)?;
        let kept = size.min(extent);
        x = x.narrow(axis, (extent - kept) / 2, kept)?;
        low[axis] = (size - kept) / 2;
        high[axis] = size - kept - low[axis];
    }
    x.pad(&low, &high, 0)
}
