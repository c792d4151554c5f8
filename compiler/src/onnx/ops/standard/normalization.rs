//! Normalisations.

use super::{LATEST, Row, multi, row};
use crate::ir::{DType, dims, volume};
use crate::onnx::lower::{Cx, Result, Val, ensure, invalid, unsupported};

pub const ROWS: &[Row] = &[
    multi("BatchNormalization", 7..=LATEST, batch),
    // Before opset 17 it is ONNX Runtime's operator of the same name and meaning.
    multi("LayerNormalization", 1..=LATEST, layer),
    row("RMSNormalization", 23..=LATEST, |cx| Ok(root_mean_square(cx)?[0])),
    // ONNX Runtime's name for the same, which it keeps in this domain.
    multi("SimplifiedLayerNormalization", 1..=LATEST, root_mean_square),
    row("InstanceNormalization", 1..=LATEST, instance),
    row("GroupNormalization", 18..=LATEST, group),
    row("MeanVarianceNormalization", 9..=LATEST, mean_variance),
    row("LpNormalization", 1..=LATEST, lp),
    row("LRN", 1..=LATEST, local_response),
];

/// `1 / sqrt(variance + epsilon)`: taken once for a row, so that each element is only multiplied.
fn inverse_deviation(variance: Val<'_>) -> Result<Val<'_>> {
    Ok(1.0 / (variance + variance.cx.attr_or("epsilon", 1e-5)?).sqrt())
}

struct Moments<'a> {
    mean: Val<'a>,
    centred: Val<'a>,
    variance: Val<'a>,
}

impl<'a> Moments<'a> {
    fn of(x: Val<'a>, axes: &[usize]) -> Result<Self> {
        let x = x.wide();
        let mean = x.mean(axes)?;
        let centred = x - mean;
        Ok(Self { mean, centred, variance: centred.square().mean(axes)? })
    }

    fn standardized(&self) -> Result<Val<'a>> {
        Ok(self.centred * inverse_deviation(self.variance)?)
    }
}

fn batch(cx: &Cx) -> Result<Vec<Val<'_>>> {
    if cx.attr_or("training_mode", false)? {
        return batch_training(cx);
    }
    if cx.output_count() > 1 {
        return Err(unsupported!("training mode needs opset 14; export the model for inference"));
    }
    let [x, parameters @ ..] = cx.inputs::<5>()?;
    let precision = if x.dtype() == DType::F64 { DType::F64 } else { DType::F32 };
    let [scale, bias, mean, variance] = parameters.map(|parameter| parameter.cast(precision));
    let factor = scale * inverse_deviation(variance)?;
    let mut terms = [mean, factor, bias];
    // Without `spatial`, there is a parameter for each element of a sample.
    if x.rank() >= 2 && cx.attr_or("spatial", true)? {
        terms = [mean.per_channel(x)?, factor.per_channel(x)?, bias.per_channel(x)?];
    }
    // Centring comes first, since the scaled mean could swallow the bias.
    let [mean, factor, bias] = terms;
    Ok(vec![x.widened(|x| (x - mean) * factor + bias)])
}

fn batch_training(cx: &Cx) -> Result<Vec<Val<'_>>> {
    let [x, scale, bias, mean, variance] = cx.inputs()?;
    let axes: Vec<_> = (0..x.rank()).filter(|&axis| axis != 1).collect();
    let (moments, momentum) = (Moments::of(x, &axes)?, cx.attr_or("momentum", 0.9)?);
    let mut outputs = vec![affine(moments.standardized()?, scale, bias)?.cast(x.dtype())];
    for (running, current) in [(mean, moments.mean), (variance, moments.variance)] {
        let current = current.reshape(running.dims())?;
        let updated = running.cast(current.dtype()) * momentum + current * (1.0 - momentum);
        outputs.push(updated.cast(running.dtype()));
    }
    Ok(outputs)
}

/// Scales and shifts each channel.
pub fn affine<'a>(x: Val<'a>, scale: Val<'a>, bias: Val<'a>) -> Result<Val<'a>> {
    Ok(x * scale.cast(x.dtype()).per_channel(x)? + bias.cast(x.dtype()).per_channel(x)?)
}

fn layer(cx: &Cx) -> Result<Vec<Val<'_>>> {
    let [x, scale] = cx.inputs()?;
    let moments = Moments::of(x, &x.axes_from(cx.attr_or("axis", -1)?)?)?;
    let inverse = inverse_deviation(moments.variance)?;
    let scaled = moments.centred * inverse * scale.wide();
    let y = cx.optional(2).map_or(scaled, |bias| scaled + bias.wide()).cast(x.dtype());
    cx.same(&y.dims(), &x.dims(), || format!("the scale and the bias must broadcast to {}", x.shape()))?;
    let y = y.reshape(x.dims())?;
    if cx.output_count() < 2 {
        return Ok(vec![y]);
    }
    let stash = cx.maybe_type("stash_type")?.unwrap_or(DType::F32);
    let statistics = [moments.mean, inverse].into_iter().take(cx.output_count() - 1);
    Ok([y].into_iter().chain(statistics.map(|statistic| statistic.cast(stash))).collect())
}

fn root_mean_square(cx: &Cx) -> Result<Vec<Val<'_>>> {
    let [x, scale] = cx.inputs()?;
    let wide = x.wide();
    let inverse = inverse_deviation(wide.square().mean(&x.axes_from(cx.attr_or("axis", -1)?)?)?)?;
    Ok(vec![(wide * inverse * scale.cast(wide.dtype())).cast(scale.dtype()), inverse])
}

fn instance(cx: &Cx) -> Result<Val<'_>> {
    let [x, scale, bias] = cx.inputs()?;
    Ok(affine(Moments::of(x, &x.axes_from(2)?)?.standardized()?, scale, bias)?.cast(x.dtype()))
}

/// `x [N, C, …]` as `[N, groups, …]`, each group with a mean of 0 and a variance of 1.
pub fn standardized_in_groups(x: Val<'_>, groups: u64) -> Result<Val<'_>> {
    let dims = x.at_least(2)?;
    let misfit = || format!("{} channels do not fit {groups} group(s)", dims[1]);
    x.cx.same(&dims![groups.min(1), dims[1] % groups], &dims![1, 0], misfit)?;
    let grouped = x.reshape(dims![dims[0], groups, dims[1] / groups * volume(&dims[2..])])?;
    Moments::of(grouped, &[2])?.standardized()
}

fn group(cx: &Cx) -> Result<Val<'_>> {
    let [x, scale, bias] = cx.inputs()?;
    let (dims, standardized) = (x.dims(), standardized_in_groups(x, cx.attr("num_groups")?)?);
    // Opset 18 scales each group, and opset 21 each channel.
    let y = match cx.opset() < 21 {
        true => affine(standardized, scale, bias)?.reshape(dims)?,
        false => affine(standardized.reshape(dims)?, scale, bias)?,
    };
    Ok(y.cast(x.dtype()))
}

fn mean_variance(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let mut axes = x.axis_set(&cx.attr_or::<Vec<i64>>("axes", vec![0, 2, 3])?)?;
    if axes.is_empty() {
        axes.extend(0..x.rank());
    }
    let moments = Moments::of(x, &axes)?;
    Ok((moments.centred / (moments.variance.sqrt() + cx.attr_or("epsilon", 1e-9)?)).cast(x.dtype()))
}

fn lp(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let (wide, axes) = (x.wide(), [x.axis(cx.attr_or("axis", -1)?)?]);
    let norm = match cx.attr_or::<i64>("p", 2)? {
        1 => wide.abs().sum(&axes)?,
        2 => wide.square().sum(&axes)?.sqrt(),
        p => return Err(invalid!("`p` must be 1 or 2, not {p}")),
    };
    Ok((wide / norm).unless(norm.eq(0), 0).cast(x.dtype()))
}

fn local_response(cx: &Cx) -> Result<Val<'_>> {
    let (x, size): (_, u64) = (cx.input(0)?, cx.attr("size")?);
    ensure!(size > 0, "`size` must be positive");
    let rank = x.at_least(2)?.len();
    let on_channels = |amount, elsewhere| [vec![amount], vec![elsewhere; rank - 2]].concat();
    let (wide, ones) = (x.wide(), on_channels(1, 1));
    let padded = wide.pad(&dims![on_channels((size - 1) / 2, 0)], &dims![on_channels(size / 2, 0)], 0)?;
    let energy =
        padded.window(&on_channels(size, 1), &ones, &ones)?.square().sum(&[rank])?.reshape(x.dims())?;
    let base = energy * (cx.attr_or("alpha", 1e-4)? / size as f64) + cx.attr_or("bias", 1.0)?;
    Ok((wide / base.pow(cx.attr_or("beta", 0.75)?)).cast(x.dtype()))
}
