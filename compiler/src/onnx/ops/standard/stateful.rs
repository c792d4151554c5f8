//! The layers that take attention's place with a state of fixed size.

use super::heads::split_heads;
use super::windows::add_bias;
use crate::ir::{DType, Extent, Op, dims};
use crate::onnx::lower::{Cx, Result, Val, ensure};

pub fn causal_convolution(cx: &Cx) -> Result<Vec<Val<'_>>> {
    let [x, weights] = cx.inputs()?;
    let ([batch, channels, len], size) = (x.shaped()?, weights.dim(2)?);
    let weights = weights.fitting(&dims![channels, 1, size], "the weights")?;
    let dilation: u64 = cx.attr_or("dilation", 1)?;
    let history = size.saturating_sub(1) * dilation;
    let signal = match cx.optional(3) {
        Some(past) => cx.concat(&[past.fitting(&[batch, channels, history], "past_state")?, x], 2)?,
        None => x.pad_last(history, 0, 0)?,
    };
    let (strides, dilations, groups) = (vec![1], vec![dilation], cx.fixed(channels)?.max(1));
    let depthwise =
        Op::Convolution { strides, dilations, low: dims![0], high: dims![0], groups, to: x.wider_type() };
    let mut y = add_bias(cx.op(depthwise, &[signal, weights])?, 2)?;
    if cx.choice("activation", &[("none", false), ("silu", true), ("swish", true)])? {
        y = y * y.sigmoid();
    }
    Ok(vec![y.cast(x.dtype()), signal.narrow(2, len, history)?])
}

/// LinearAttention's inputs in `f32`, each `[batch, tokens, heads, …]` with the state's heads.
struct Tokens<'a> {
    /// `[…, readers, key size]`: several query heads may read one state.
    queries: Val<'a>,
    /// `[…, key size]` and `[…, value size]`.
    keys: Val<'a>,
    values: Val<'a>,
    /// The logarithm of what is kept of the state: `[…, 1]` or `[…, key size]`.
    decay: Option<Val<'a>>,
    /// How far the delta rule corrects the state: `[…, 1]`, for each head or for all.
    rate: Option<Val<'a>>,
}

impl<'a> Tokens<'a> {
    fn of(cx: &'a Cx) -> Result<Self> {
        let [queries, keys, values] = cx.inputs()?.map(|input| input.cast(DType::F32));
        let (query_heads, key_heads): (u64, u64) = (cx.attr("q_num_heads")?, cx.attr("kv_num_heads")?);
        let heads = Some(cx.attr_or("v_num_heads", 0u64)?).filter(|&heads| heads > 0).unwrap_or(key_heads);
        let (queries, keys) = (split_heads(queries, query_heads)?, split_heads(keys, key_heads)?);
        let [batch, tokens, _, size] = keys.shaped()?;
        ensure!(
            query_heads % key_heads == 0 && heads % key_heads == 0,
            "the query and value heads must be multiples of the {key_heads} key heads"
        );
        let (readers, repeats) = (query_heads / key_heads, heads / key_heads);
        let repeated = |x: Val<'a>, rest: &[Extent]| {
            let each = x.reshape(dims![batch, tokens, key_heads, 1, rest])?;
            let all = each.broadcast(dims![batch, tokens, key_heads, repeats, rest])?;
            all.reshape(dims![batch, tokens, heads, rest])
        };
        let per_token = |x: Val<'a>, heads: Extent, name| {
            split_heads(x.fitting(&[batch, tokens, x.dim(2)?], name)?.cast(DType::F32), heads)
        };
        let rules = [
            ("gated_delta", [true, true]),
            ("linear", [false; 2]),
            ("gated", [true, false]),
            ("delta", [false, true]),
        ];
        let [gated, delta] = cx.choice("update_rule", &rules)?;
        let decay = gated.then(|| per_token(cx.input(4)?, heads.into(), "decay")).transpose()?;
        let rate = delta.then(|| per_token(cx.input(5)?, cx.input(5)?.dim(2)?, "beta")).transpose()?;
        Ok(Self {
            queries: repeated(
                queries.fitting(&dims![batch, tokens, query_heads, size], "query")?,
                &dims![readers, size],
            )?,
            keys: repeated(keys, &[size])?,
            values: per_token(values, heads.into(), "value")?,
            decay,
            rate,
        })
    }

    /// The state `[batch, heads, key size, value size]` after a token.
    fn update(&self, mut state: Val<'a>, token: Val<'a>) -> Result<Val<'a>> {
        let column = |x: Val<'a>| x.gather(1, token)?.unsqueeze(3);
        let (key, mut value) = (column(self.keys)?, self.values.gather(1, token)?.unsqueeze(2)?);
        if let Some(decay) = self.decay {
            state = state * column(decay)?.exp();
        }
        if let Some(rate) = self.rate {
            value = column(rate)? * (value - (state * key).sum(&[2])?);
        }
        Ok(state + key * value)
    }
}

pub fn linear_attention(cx: &Cx) -> Result<Vec<Val<'_>>> {
    let inputs = Tokens::of(cx)?;
    let ([batch, tokens, heads, readers, key_size], size) = (inputs.queries.shaped()?, inputs.values.dim(3)?);
    let (dtype, state_dims) = (cx.input(0)?.dtype(), [batch, heads, key_size, size]);
    let past = match cx.optional(3) {
        Some(past) => past.fitting(&state_dims, "past_state")?,
        None => cx.full(dtype, &state_dims, 0)?,
    };
    let output_dims = [batch, tokens, heads * readers * size];
    if tokens == 0 {
        let no_states = cx.full(past.dtype(), &dims![batch, 0, heads, key_size, size], 0)?;
        return Ok(vec![cx.full(dtype, &output_dims, 0)?, past, no_states]);
    }
    let scale = Some(cx.attr_or("scale", 0.0)?).filter(|&scale| scale != 0.0);
    let scale = scale.unwrap_or((cx.fixed(key_size)? as f64).sqrt().recip());
    let results = cx.repeat(tokens, &[past.cast(DType::F32)], |token, carried| {
        let state = inputs.update(carried[0], token)?;
        let output = (inputs.queries.gather(1, token)?.dot(state)? * scale).cast(dtype);
        let snapshot = (cx.output_count() > 2).then(|| state.cast(past.dtype()));
        Ok([state, output].into_iter().chain(snapshot).collect())
    })?;
    let mut outputs = vec![results[1].move_axis(0, 1)?.reshape(output_dims)?, results[0].cast(past.dtype())];
    outputs.extend(results.get(2).map(|states| states.move_axis(0, 1)).transpose()?);
    Ok(outputs)
}
