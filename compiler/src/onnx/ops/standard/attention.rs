//! Scaled dot-product attention, and what surrounds it in a transformer.

use super::heads::split_heads;
use super::{LATEST, Row, multi, row, stateful};
use crate::ir::{DType, Extent, Reduction, dims};
use crate::onnx::lower::{Cx, Result, Val, demand, ensure};

pub const ROWS: &[Row] = &[
    multi("Attention", 23..=LATEST, attention),
    multi("CausalConvWithState", 27..=LATEST, stateful::causal_convolution),
    row("GroupedMatMul", 29..=LATEST, grouped_matmul),
    multi("LinearAttention", 27..=LATEST, stateful::linear_attention),
    row("RotaryEmbedding", 23..=LATEST, rotary_embedding),
];

/// `[batch, heads, sequence, size]`. An input of rank 3 has as many heads as this attribute says.
pub fn by_heads<'a>(x: Val<'a>, attribute: &str) -> Result<Val<'a>> {
    if x.rank() == 3 { split_heads(x, x.cx.attr::<u64>(attribute)?)?.move_axis(2, 1) } else { Ok(x) }
}

/// Undoes [`by_heads`].
pub fn merged_heads(y: Val<'_>) -> Result<Val<'_>> {
    let [batch, heads, sequence, size] = y.shaped()?;
    y.move_axis(1, 2)?.reshape([batch, sequence, heads * size])
}

/// The same for a result that has the layout of `input`.
pub fn laid_out_like<'a>(input: Val, y: Val<'a>) -> Result<Val<'a>> {
    if input.rank() == 3 { merged_heads(y) } else { Ok(y) }
}

/// The product of each query with each key, at least as `f32`. The default scale undoes its growth with their size.
pub fn scaled_products<'a>(queries: Val<'a>, keys: Val<'a>, scale: Option<f64>) -> Result<Val<'a>> {
    let default = (queries.cx.fixed(queries.dim(3)?)? as f64).sqrt().recip() as f32;
    Ok(grouped_dot(queries, keys.transposed()?)?.scaled(scale.unwrap_or(default.into())))
}

/// Scores within the node's `softcap`.
pub fn capped(scores: Val<'_>) -> Result<Val<'_>> {
    let cap = scores.cx.attr_or("softcap", 0.0)?;
    Ok(if cap > 0.0 { (scores / cap).tanh() * cap } else { scores })
}

/// The sums of the values by these weights, at least as `f32`.
pub fn weighted<'a>(weights: Val<'a>, values: Val<'a>) -> Result<Val<'a>> {
    grouped_dot(weights.cast(values.wider_type().unwrap_or(values.dtype())), values)
}

fn attention(cx: &Cx) -> Result<Vec<Val<'_>>> {
    let [input, keys, values] = cx.inputs()?;
    let queries = by_heads(input, "q_num_heads")?;
    let (mut keys, mut values) = (by_heads(keys, "kv_num_heads")?, by_heads(values, "kv_num_heads")?);
    let mut past = Extent::ZERO;
    if cx.optional(4).or(cx.optional(5)).is_some() {
        past = cx.input(4)?.dim(2)?;
        (keys, values) = (cx.concat(&[cx.input(4)?, keys], 2)?, cx.concat(&[cx.input(5)?, values], 2)?);
    }

    let products = scaled_products(queries, keys, cx.maybe("scale")?)?;
    let capped = capped(products)?;
    let masked = mask(capped, past)?;
    let scores = masked.unwrap_or(capped);
    // The scores are at least `f32` already, and are never rounded on their way.
    let precise = scores
        .cast(cx.maybe_type("softmax_precision")?.filter(|&to| to == DType::F64).unwrap_or(scores.dtype()));
    let weights = if masked.is_some() { masked_softmax(precise)? } else { precise.softmax(&[3])? };
    let weights = weights.cast(scores.dtype());
    let y = weighted(weights, values)?.cast(input.dtype());

    let stage: usize = cx.attr_or("qk_matmul_output_mode", 0)?;
    ensure!(stage < 4, "attribute `qk_matmul_output_mode` is {stage}, not from 0 to 3");
    let shown =
        (cx.output_count() > 3).then(|| [products, capped, scores, weights][stage].cast(input.dtype()));
    Ok([laid_out_like(input, y)?, keys, values].into_iter().chain(shown).collect())
}

/// A product for each head of `a`. Neighbouring heads share one of `b`, which is not repeated.
fn grouped_dot<'a>(a: Val<'a>, b: Val<'a>) -> Result<Val<'a>> {
    let ([batch, heads, rows, inner], [_, shared, _, columns]) = (a.shaped()?, b.shaped()?);
    let misfit = || format!("{heads} query heads cannot share {shared} key or value heads");
    a.cx.same(&[shared.min(1), heads % shared], &dims![1, 0], misfit)?;
    a.reshape([batch, shared, heads / shared * rows, inner])?
        .wide_dot(b)?
        .reshape([batch, heads, rows, columns])
}

/// The scores with their bias, and −∞ where a query may not see a key. `None` if nothing is masked.
fn mask(scores: Val<'_>, past: Extent) -> Result<Option<Val<'_>>> {
    let (cx, [batch, _, queries, keys]) = (scores.cx, scores.shaped()?);
    let (mut biased, mut conditions) = (None, Vec::new());
    if let Some(given) = cx.optional(3) {
        let missing = keys.saturating_sub(given.dims().last().copied().unwrap_or(keys));
        match given.dtype() {
            DType::Bool => conditions.push(given.pad_last(0, missing, 0)?),
            _ => biased = Some(scores + given.cast(scores.dtype()).pad_last(0, missing, f64::NEG_INFINITY)?),
        }
    }
    let lengths = cx.optional(6).map(|given| given.fitting(&[batch], "nonpad_kv_seqlen")?.on_axis(0, 4));
    let lengths = lengths.transpose()?;
    let behind: i64 = cx.attr_or("left_window_size", -1)?;
    let ahead: i64 = if cx.attr_or("is_causal", false)? { 0 } else { cx.attr_or("right_window_size", -1)? };
    if let Some(lengths) = lengths {
        conditions.push(cx.iota(keys)?.lt(lengths));
    }
    if behind >= 0 || ahead >= 0 {
        let rows = cx.iota_on(queries, 0, 2)?;
        let positions = lengths.map_or_else(|| rows + past, |lengths| rows + (lengths - queries));
        let distances = cx.iota(keys)? - positions;
        conditions.extend((behind >= 0).then(|| distances.ge(-behind)));
        conditions.extend((ahead >= 0).then(|| distances.le(ahead)));
    }
    let visible = conditions.into_iter().reduce(|a, b| a & b);
    let masked = visible.map(|visible| biased.unwrap_or(scores).when(visible, f64::NEG_INFINITY)).or(biased);
    masked.map(|masked| masked.fitting(&scores.dims(), "the masked scores")).transpose()
}

/// A softmax that gives zeros for a row that is masked altogether.
fn masked_softmax(scores: Val<'_>) -> Result<Val<'_>> {
    let sees_nothing = scores.reduce(Reduction::Max, &[3])?.eq(f64::NEG_INFINITY);
    Ok(scores.softmax(&[3])?.unless(sees_nothing, 0))
}

fn rotary_embedding(cx: &Cx) -> Result<Val<'_>> {
    let [input, cosines, sines] = cx.inputs()?;
    let x = by_heads(input, "num_heads")?;
    let rotated = Some(cx.attr_or("rotary_embedding_dim", 0u64)?)
        .filter(|&dim| dim > 0)
        .map_or(x.dim(3)?, Extent::from);
    let [cosines, sines] = [cosines, sines]
        .map(|cache| cx.optional(3).map_or(Ok(cache), |positions| cache.gather(0, positions)));
    laid_out_like(input, rotate(x, [cosines?, sines?], rotated, cx.attr_or("interleaved", false)?)?)
}

/// Turns the first `rotated` elements of each head, in pairs, by cosines and sines `[batch, sequence, rotated / 2]`.
pub fn rotate<'a>(x: Val<'a>, angles: [Val<'a>; 2], rotated: Extent, interleaved: bool) -> Result<Val<'a>> {
    let (cx, [batch, heads, sequence, size]) = (x.cx, x.shaped()?);
    demand!(
        cx,
        (rotated.min(size) / 2 * 2).equals(rotated),
        "{rotated} of a head's {size} elements cannot be rotated"
    );

    // The two elements of a pair are neighbours, or one in each half.
    let (split, pair_axis) = match interleaved {
        true => (dims![rotated / 2, 2], 4),
        false => (dims![2, rotated / 2], 3),
    };
    let pairs = x.narrow(3, 0, rotated)?.wide().reshape(dims![batch, heads, sequence, split])?;
    let [cosines, sines] = angles.map(|rows| {
        rows.wide().broadcast([batch, sequence, rotated / 2])?.unsqueeze(1)?.unsqueeze(pair_axis)
    });
    let signs = cx.array(pairs.dtype(), [2], [-1, 1])?.on_axis(pair_axis, 5)?;
    let turned = pairs * cosines? + pairs.reverse(pair_axis)? * (sines? * signs);
    let y = turned.cast(x.dtype()).reshape([batch, heads, sequence, rotated])?;
    if rotated == size { Ok(y) } else { cx.concat(&[y, x.narrow(3, rotated, size - rotated)?], 3) }
}

/// A sum of products rather than a `dot`, so that the chosen experts' weights are read in place.
fn grouped_matmul(cx: &Cx) -> Result<Val<'_>> {
    let [x, weights, experts] = cx.inputs()?;
    let weights = if cx.attr_or("transB", false)? { weights.transposed()? } else { weights };
    let ([groups, inner, columns], [tokens, _]) = (weights.shaped()?, experts.shaped()?);
    let rows = x.fitting(&[tokens, inner], "the input")?.wide().reshape(dims![tokens, 1, inner, 1])?;
    let mut y = (rows * weights.gather(0, experts)?.wide()).sum(&[2])?.squeeze(&[2])?;
    if let Some(bias) = cx.optional(3) {
        y = y + bias.fitting(&[groups, columns], "the bias")?.gather(0, experts)?.wide();
    }
    Ok(y.cast(x.dtype()))
}
