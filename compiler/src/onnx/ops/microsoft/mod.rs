//! ONNX Runtime's own operators, as its optimisers, quantisers and model builders write them, a file for each family.

mod activation;
mod attention;
mod blocks;
mod dynamic;
mod experts;
mod fused;
mod grouped;
mod normalization;
mod qlinear;
mod rotary;

use crate::onnx::lower::{Cx, Lowering, OperatorSet, Result, Row, Val, unsupported};

const DOMAIN: &str = "com.microsoft";

pub const OPERATORS: OperatorSet = OperatorSet { latest: 1, families: FAMILIES };

const FAMILIES: &[(&str, &[Row])] = &[
    ("ONNX Runtime's attention", attention::ROWS),
    ("ONNX Runtime's normalisation", normalization::ROWS),
    ("ONNX Runtime's activations", activation::ROWS),
    ("ONNX Runtime's fused products", fused::ROWS),
    ("ONNX Runtime's weights in blocks", blocks::ROWS),
    ("ONNX Runtime's dynamic quantisation", dynamic::ROWS),
    ("ONNX Runtime's static quantisation", qlinear::ROWS),
    ("ONNX Runtime's mixtures of experts", experts::ROWS),
];

const fn row(op_type: &'static str, lower: fn(&Cx) -> Result<Val<'_>>) -> Row {
    Row { domain: DOMAIN, op_type, opsets: 1..=1, lowering: Lowering::One(lower) }
}

const fn multi(op_type: &'static str, lower: fn(&Cx) -> Result<Vec<Val<'_>>>) -> Row {
    Row { domain: DOMAIN, op_type, opsets: 1..=1, lowering: Lowering::Many(lower) }
}

/// The [`wide`](Val::wide) value plus the node's input at this position, if it has one.
fn plus_optional(x: Val<'_>, position: usize) -> Val<'_> {
    x.cx.optional(position).map_or(x.wide(), |term| x.wide() + term.wide())
}

/// The node's `scale`, where 0 stands for none.
fn given_scale(cx: &Cx) -> Result<Option<f64>> {
    Ok(cx.maybe("scale")?.filter(|&scale| scale != 0.0))
}

/// Refuses a node that sets one of these attributes, or has one of these inputs.
fn without(cx: &Cx, attributes: &[&str], inputs: &[(usize, &str)]) -> Result<()> {
    for name in attributes {
        if cx.attr_or(name, 0i64)? > 0 {
            return Err(unsupported!("attribute `{name}` is not supported"));
        }
    }
    match inputs.iter().find(|input| cx.optional(input.0).is_some()) {
        Some((_, name)) => Err(unsupported!("input `{name}` is not supported")),
        None => Ok(()),
    }
}

/// A formula for `[N, C, …]` on an `x` that may be `[N, …, C]`.
fn in_layout<'a>(
    x: Val<'a>,
    channels_last: bool,
    formula: impl FnOnce(Val<'a>) -> Result<Val<'a>>,
) -> Result<Val<'a>> {
    let last = x.at_least(3)?.len() - 1;
    if channels_last { formula(x.move_axis(last, 1)?)?.move_axis(1, last) } else { formula(x) }
}
