//! Mixtures of experts. Each token reads the weights of its own experts in place, and no others.

use super::blocks::Packing;
use super::{row, without};
use crate::ir::{DType, dims};
use crate::onnx::lower::{Cx, Result, Row, Val, ensure, unsupported};
use crate::onnx::ops::standard::activation::{swish, tanh_gelu};
use crate::onnx::ops::standard::gather::take_along;
use crate::onnx::ops::standard::ordering::top_indices;
use crate::onnx::ops::standard::quantize::repeated;

pub const ROWS: &[Row] = &[row("MoE", plain), row("QMoE", quantized)];

/// One matrix of every expert: `[experts, outputs, inputs]`.
#[derive(Clone, Copy)]
struct Layer<'a> {
    weights: Val<'a>,
    bias: Option<Val<'a>>,
}

impl<'a> Layer<'a> {
    /// `x [tokens, k or 1, inputs]` through the `experts [tokens, k]`.
    fn apply(self, x: Val<'a>, experts: Val<'a>) -> Result<Val<'a>> {
        let y = (x.unsqueeze(2)? * self.weights.gather(0, experts)?.wide()).sum(&[3])?.squeeze(&[3])?;
        self.bias.map_or(Ok(y), |bias| Ok(y + bias.gather(0, experts)?.wide()))
    }
}

fn plain(cx: &Cx) -> Result<Val<'_>> {
    let layer = |at| Ok(Layer { weights: cx.input(at)?, bias: cx.optional(at + 1) });
    let third: Result<_> = cx.optional(6).map(|_| layer(6)).transpose();
    mix([layer(2)?, layer(4)?], third?, None)
}

fn quantized(cx: &Cx) -> Result<Val<'_>> {
    without(cx, &["weights_prepacked"], &[])?;
    let kind = cx.attr_or("quant_type", String::from("int"))?;
    if kind != "int" {
        return Err(unsupported!("experts of the type {kind:?} are not supported"));
    }
    let third = cx.optional(8).map(|_| decoded(cx, 2)).transpose()?;
    mix([decoded(cx, 0)?, decoded(cx, 1)?], third, cx.optional(14))
}

fn decoded<'a>(cx: &'a Cx, layer: usize) -> Result<Layer<'a>> {
    let bits =
        cx.attr_or(&format!("fc{}_expert_weight_bits", layer + 1), cx.attr_or("expert_weight_bits", 4)?)?;
    let (packing, bytes, scales) = (Packing::new(bits)?, cx.input(2 + 3 * layer)?, cx.input(3 + 3 * layer)?);
    let inputs = bytes.shaped::<3>()?[2] * packing.per_byte();
    // There is a scale for each row, or for each block of one.
    let spread = |each: Val<'a>| -> Result<_> {
        let all = if each.rank() == 2 {
            each.unsqueeze(2)?
        } else {
            repeated(each, 2, cx.fixed(inputs / each.dim(2)?)?, inputs)?
        };
        Ok(all.cast(DType::F32))
    };
    let codes = packing.codes(bytes, inputs)?.cast(DType::F32);
    let centred = match cx.optional(11 + layer) {
        Some(given) => codes - spread(packing.codes(given, scales.dim(scales.axis(-1)?)?)?)?,
        None => codes - packing.middle(),
    };
    Ok(Layer { weights: centred * spread(scales)?, bias: cx.optional(4 + 3 * layer) })
}

fn mix<'a>(
    [up, down]: [Layer<'a>; 2],
    linear: Option<Layer<'a>>,
    given_shares: Option<Val<'a>>,
) -> Result<Val<'a>> {
    let cx = up.weights.cx;
    without(cx, &["use_sparse_mixer"], &[])?;
    let [input, logits] = cx.inputs()?;
    let ([tokens, _], k) = (logits.shaped()?, cx.attr_or("k", 1u64)?);
    let experts = top_indices(logits, 1, k.into(), true)?;
    let all_shares = given_shares.map_or_else(|| logits.wide().softmax(&[1]), |given| Ok(given.wide()))?;
    let mut shares = take_along(all_shares, 1, experts)?;
    if cx.attr_or("normalize_routing_weights", false)? {
        shares = shares / shares.sum(&[1])?;
    }
    let x = input.wide().reshape(dims![tokens, 1, input.dim(input.axis(-1)?)?])?;
    let hidden = activated(up.apply(x, experts)?, linear.map(|layer| layer.apply(x, experts)).transpose()?)?;
    Ok((down.apply(hidden, experts)? * shares.unsqueeze(2)?)
        .sum(&[1])?
        .reshape(input.dims())?
        .cast(input.dtype()))
}

fn activated<'a>(x: Val<'a>, linear: Option<Val<'a>>) -> Result<Val<'a>> {
    let cx = x.cx;
    let y = match cx.attr_or("activation_type", String::from("relu"))?.as_str() {
        "relu" => x.max(0),
        "relu2" => x.max(0).square(),
        "gelu" => tanh_gelu(x),
        "silu" => swish(x, 1.0),
        "identity" => x,
        "geglu" => return gate_and_value(x, linear).map(|[gate, value]| tanh_gelu(gate) * value),
        "swiglu" => return swiglu(gate_and_value(x, linear)?),
        other => return Err(unsupported!("the activation {other:?} is not supported")),
    };
    Ok(linear.map_or(y, |linear| y * linear))
}

/// Without a layer of their own, the values alternate with the gates, or follow them.
fn gate_and_value<'a>(x: Val<'a>, linear: Option<Val<'a>>) -> Result<[Val<'a>; 2]> {
    if let Some(linear) = linear {
        return Ok([x, linear]);
    }
    let (half, fusion) = (x.dim(2)? / 2, x.cx.attr_or("swiglu_fusion", 0u64)?);
    ensure!(
        fusion == 1 || fusion == 2,
        "a gated activation needs a third layer, or `swiglu_fusion` of 1 or 2"
    );
    match fusion {
        1 => Ok([x.stride(2, 0, 2, half)?, x.stride(2, 1, 2, half)?]),
        _ => Ok([x.narrow(2, 0, half)?, x.narrow(2, half, half)?]),
    }
}

fn swiglu([gate, value]: [Val<'_>; 2]) -> Result<Val<'_>> {
    let cx = gate.cx;
    let (alpha, limit) = (cx.attr_or("activation_alpha", 1.0)?, cx.attr_or("swiglu_limit", f64::INFINITY)?);
    let gate = match cx.attr_or("swiglu_limit_after_activation", false)? {
        true => swish(gate, alpha).min(limit),
        false => swish(gate.min(limit), alpha),
    };
    Ok(gate * (value.clamp(-limit, limit) + cx.attr_or("activation_beta", 0.0)?))
}
