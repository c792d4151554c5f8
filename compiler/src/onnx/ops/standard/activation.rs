//! Activation functions.

use super::reduce::arg_extreme;
use super::{LATEST, Row, row};
use crate::ir::Reduction;
use crate::onnx::lower::{Cx, Result, Val, ensure};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

pub const ROWS: &[Row] = &[
    row("Relu", 1..=LATEST, |cx| Ok(cx.input(0)?.max(0))),
    row("LeakyRelu", 1..=LATEST, |cx| with_alpha(cx, 0.01, |x, alpha| (x * alpha).when(x.lt(0), x))),
    row("PRelu", 7..=LATEST, |cx| cx.inputs().map(|[x, slope]| (x * slope).when(x.lt(0), x))),
    row("ThresholdedRelu", 10..=LATEST, |cx| with_alpha(cx, 1.0, |x, alpha| x.when(x.gt(alpha), 0))),
    row("Elu", 1..=LATEST, |cx| with_alpha(cx, 1.0, elu)),
    row("Celu", 12..=LATEST, |cx| {
        with_alpha(cx, 1.0, |x, alpha| x.max(0) + (x / alpha).expm1().scaled(alpha).min(0))
    }),
    row("Selu", 6..=LATEST, |cx| {
        let gamma = cx.attr_or("gamma", 1.050_701_022_148_132_3)?;
        with_alpha(cx, 1.673_263_192_176_818_8, |x, alpha| elu(x, alpha) * gamma)
    }),
    row("Sigmoid", 1..=LATEST, |cx| Ok(cx.input(0)?.widened(Val::sigmoid))),
    row("HardSigmoid", 1..=LATEST, |cx| {
        let beta = cx.attr_or("beta", 0.5)?;
        with_alpha(cx, 0.2, |x, alpha| (x * alpha + beta).clamp(0, 1))
    }),
    row("Swish", 24..=LATEST, |cx| with_alpha(cx, 1.0, swish)),
    row("HardSwish", 14..=LATEST, |cx| Ok(cx.input(0)?.widened(|x| x * (x * (1.0 / 6.0) + 0.5).clamp(0, 1)))),
    row("Softplus", 1..=LATEST, |cx| Ok(cx.input(0)?.widened(softplus))),
    row("Softsign", 1..=LATEST, |cx| Ok(cx.input(0)?.widened(|x| x / (x.abs() + 1)))),
    row("Mish", 18..=LATEST, |cx| Ok(cx.input(0)?.widened(|x| x * softplus(x).tanh()))),
    row("Gelu", 20..=LATEST, |cx| gelu(cx.input(0)?)),
    row("GeGLU", 29..=LATEST, |cx| gated(cx, gelu)),
    row("SwiGLU", 28..=LATEST, |cx| gated(cx, |gate| Ok(swish(gate, cx.attr_or("alpha", 1.0)?)))),
    row("Shrink", 9..=LATEST, shrink),
    row("Softmax", 1..=12, |cx| over_trailing_axes(cx, Val::softmax)),
    row("Softmax", 13..=LATEST, |cx| over_one_axis(cx, Val::softmax)),
    row("LogSoftmax", 1..=12, |cx| over_trailing_axes(cx, Val::log_softmax)),
    row("LogSoftmax", 13..=LATEST, |cx| over_one_axis(cx, Val::log_softmax)),
    row("Hardmax", 1..=12, |cx| {
        let x = cx.input(0)?;
        hardmax(x.flatten(x.axis(cx.attr_or("axis", 1)?)?)?, 1)?.reshape(x.dims())
    }),
    row("Hardmax", 13..=LATEST, |cx| {
        let x = cx.input(0)?;
        hardmax(x, x.axis(cx.attr_or("axis", -1)?)?)
    }),
];

fn with_alpha<'a>(
    cx: &'a Cx,
    default: f64,
    formula: impl FnOnce(Val<'a>, f64) -> Val<'a>,
) -> Result<Val<'a>> {
    let alpha = cx.attr_or("alpha", default)?;
    Ok(cx.input(0)?.widened(|x| formula(x, alpha)))
}

pub fn elu(x: Val<'_>, alpha: f64) -> Val<'_> {
    x.expm1().scaled(alpha).when(x.lt(0), x)
}

pub fn swish(x: Val<'_>, alpha: f64) -> Val<'_> {
    x * x.scaled(alpha).sigmoid()
}

/// `log(1 + exp(x))`, in a form that does not overflow.
pub fn softplus(x: Val<'_>) -> Val<'_> {
    x.max(0) + (-x.abs()).exp().log1p()
}

pub fn exact_gelu(x: Val<'_>) -> Val<'_> {
    x * 0.5 * ((x * FRAC_1_SQRT_2).erf() + 1.0)
}

pub fn tanh_gelu(x: Val<'_>) -> Val<'_> {
    x * 0.5 * (((x + x.square() * x * 0.044715) * FRAC_2_PI.sqrt()).tanh() + 1.0)
}

/// Exact or approximate, as the node's attribute says.
fn gelu(x: Val<'_>) -> Result<Val<'_>> {
    let approximate = x.cx.choice("approximate", &[("none", false), ("tanh", true)])?;
    Ok(x.widened(if approximate { tanh_gelu } else { exact_gelu }))
}

fn gated<'a>(cx: &'a Cx, activation: impl FnOnce(Val<'a>) -> Result<Val<'a>>) -> Result<Val<'a>> {
    let [gate, value] = cx.inputs()?;
    let misfit = || format!("the gate is {} but the value is {}", gate.shape(), value.shape());
    ensure!(gate.dtype() == value.dtype(), "{}", misfit());
    cx.same(&gate.dims(), &value.dims(), misfit)?;
    Ok((activation(gate.wide())? * value.wide()).cast(gate.dtype()))
}

fn shrink(cx: &Cx) -> Result<Val<'_>> {
    let (bias, threshold) = (cx.attr_or("bias", 0.0)?, cx.attr_or("lambd", 0.5)?);
    Ok(cx.input(0)?.through_real(|x| (x + bias).when(x.lt(-threshold), (x - bias).when(x.gt(threshold), 0))))
}

type Normalize<'a> = fn(Val<'a>, &[usize]) -> Result<Val<'a>>;

/// Before opset 13 the input counts as a matrix, whose rows hold all the axes from `axis` on.
fn over_trailing_axes<'a>(cx: &'a Cx, normalize: Normalize<'a>) -> Result<Val<'a>> {
    let x = cx.input(0)?;
    normalize(x, &x.axes_from(cx.attr_or("axis", 1)?)?)
}

fn over_one_axis<'a>(cx: &'a Cx, normalize: Normalize<'a>) -> Result<Val<'a>> {
    let x = cx.input(0)?;
    normalize(x, &[x.axis(cx.attr_or("axis", -1)?)?])
}

fn hardmax(x: Val<'_>, axis: usize) -> Result<Val<'_>> {
    let first = arg_extreme(x, Reduction::Max, axis, false)?;
    Ok(x.cx.iota_on(x.dim(axis)?, axis, x.rank())?.eq(first).cast(x.dtype()))
}
