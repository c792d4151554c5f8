//! Activation functions.

use super::{LATEST, Row, row};
use crate::onnx::lowering::{Cx, Result, Val};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

pub const ROWS: &[Row] = &[
    row("Relu", 6..=LATEST, |cx| Ok(cx.input(0)?.max(0))),
    row("Sigmoid", 6..=LATEST, |cx| Ok(cx.input(0)?.widened(Val::sigmoid))),
    row("Gelu", 20..=LATEST, |cx| gelu(cx.input(0)?)),
];

/// Exact or approximate, as the node's attribute says.
pub fn gelu(x: Val<'_>) -> Result<Val<'_>> {
    let approximate = x.cx.choice("approximate", &[("none", false), ("tanh", true)])?;
    Ok(x.widened(|x| {
        let step = match approximate {
            true => ((x + x.square() * x * 0.044715) * FRAC_2_PI.sqrt()).tanh(),
            false => (x * FRAC_1_SQRT_2).erf(),
        };
        x * 0.5 * (step + 1.0)
    }))
}
