//! GroupQueryAttention: a decoder's attention, in which each sequence fills its own part of the cache.

use super::normalization::rescaled;
use super::rotary::rotated_at;
use super::{given_scale, without};
use crate::ir::{DType, Extent, dims};
use crate::onnx::lower::{Cx, Result, Val};
use crate::onnx::ops::standard::attention::{by_heads, capped, merged_heads, scaled_products, weighted};
use crate::onnx::ops::standard::gather::take_along;
use crate::onnx::ops::standard::heads::split_heads;

pub fn group_query_attention(cx: &Cx) -> Result<Vec<Val<'_>>> {
    without(cx, &["sliding_window_cache", "kv_cache_bit_width"], &[(12, "k_scale"), (13, "v_scale")])?;
    let [queries, keys, values] = projections(cx)?;
    let [batch, _, sequence, _] = queries.shaped()?;
    let per_sequence = |counts| Val::cast(counts, DType::I64).reshape(dims![batch, 1]);
    let ends = per_sequence(cx.input(5)?)? + 1;
    let added = cx.optional(16).map_or(Ok(ends.scalar(sequence)), per_sequence)?;
    // A first prompt may be padded beyond its end.
    let starts = (ends - added).max(0);
    let positions = starts + cx.iota(sequence)?;

    let (queries, keys) = (
        prepared(queries, positions, 14, "q_norm_epsilon")?,
        prepared(keys, positions, 15, "k_norm_epsilon")?,
    );
    let total = cx.input(6)?.length("total length")?;
    let (keys, values) =
        (appended(cx.optional(3), keys, starts, total)?, appended(cx.optional(4), values, starts, total)?);

    let products = scaled_products(queries, keys, given_scale(cx)?)?;
    let (mut scores, columns) = (capped(products)?, products.dim(3)?);
    if let Some(bias) = cx.optional(10) {
        let given = bias.dim(3)?;
        scores = scores
            + bias.wide().narrow(3, 0, given.min(columns))?.pad_last(0, columns.saturating_sub(given), 0)?;
    }
    let (columns, rows) = (cx.iota(columns)?, positions.reshape(dims![batch, 1, sequence, 1])?);
    let mut visible = columns.lt(ends.on_axis(0, 4)?);
    if cx.attr_or("causal", true)? {
        visible = visible & columns.le(rows);
    }
    let window: i64 = cx.attr_or("local_window_size", -1)?;
    if window >= 0 {
        visible = visible & columns.gt(rows - window);
    }
    let masked = scores.when(visible, f64::from(f32::MIN)).fitting(&products.dims(), "the masked scores")?;
    let weights = with_sink(masked)?;
    let shown = if cx.attr_or("qk_output", 0i64)? == 2 { weights } else { scores.when(visible, 0) };
    let [y, shown] =
        [merged_heads(weighted(weights, values)?)?, shown].map(|result| result.cast(queries.dtype()));
    Ok(vec![y, keys, values, shown])
}

/// The queries, keys and values by heads. They may come side by side in one input.
fn projections(cx: &Cx) -> Result<[Val<'_>; 3]> {
    let query = cx.input(0)?;
    if let Some(keys) = cx.optional(1) {
        return Ok([
            by_heads(query, "num_heads")?,
            by_heads(keys, "kv_num_heads")?,
            by_heads(cx.input(2)?, "kv_num_heads")?,
        ]);
    }
    let (heads, shared): (u64, u64) = (cx.attr("num_heads")?, cx.attr("kv_num_heads")?);
    let all = split_heads(query, heads + 2 * shared)?.move_axis(2, 1)?;
    Ok([all.narrow(1, 0, heads)?, all.narrow(1, heads, shared)?, all.narrow(1, heads + shared, shared)?])
}

/// Queries or keys, normalised by the weight at this input and rotated, as far as the node asks for it.
fn prepared<'a>(mut x: Val<'a>, positions: Val<'a>, weight: usize, epsilon: &str) -> Result<Val<'a>> {
    let cx = x.cx;
    if let Some(weight) = cx.optional(weight) {
        let epsilon = cx.attr_or(epsilon, cx.attr_or("qk_norm_epsilon", 1e-6)?)?;
        x = (rescaled(x.wide(), epsilon)?[0] * weight.wide()).cast(x.dtype());
    }
    if !cx.attr_or("do_rotary", false)? {
        return Ok(x);
    }
    rotated_at(
        x,
        [cx.input(7)?, cx.input(8)?],
        cx.optional(9).unwrap_or(positions),
        cx.attr_or("rotary_interleaved", false)?,
    )
}

/// The cache up to where each sequence `starts`, then its `new` rows, then zeros. It grows if `total` rows do not fit.
fn appended<'a>(cache: Option<Val<'a>>, new: Val<'a>, starts: Val<'a>, total: Extent) -> Result<Val<'a>> {
    let (cx, [batch, heads, added, size]) = (new.cx, new.shaped()?);
    let held = cache.map_or(Ok(Extent::ZERO), |cache| cache.dim(2))?;
    let both = cache.map_or(Ok(new), |cache| cx.concat(&[cache, new], 2))?;
    let (length, starts) = (total.max(held), starts.on_axis(0, 4)?);
    let rows = cx.iota_on(length, 2, 4)?;
    let sources = rows.when(rows.lt(starts), rows - starts + held).broadcast([batch, heads, length, size])?;
    Ok(take_along(both, 2, sources)?.when(rows.lt(starts + added), 0))
}

/// The softmax. A sink is one more score in each row, whose weight goes nowhere.
fn with_sink(scores: Val<'_>) -> Result<Val<'_>> {
    let (cx, weights) = (scores.cx, scores.softmax(&[3])?);
    let sink = match cx.optional(11) {
        Some(sinks) => sinks.wide().fitting(&[scores.dim(1)?], "the sinks")?.on_axis(1, 4)?,
        None if cx.attr_or("smooth_softmax", 0i64)? == 1 => scores.scalar(0),
        None => return Ok(weights),
    };
    Ok(weights * (scores.log_sum_exp(&[3])? - sink).sigmoid())
}
