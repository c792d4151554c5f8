//! Attention over padded batches, with or without its projections.

use super::grouped::group_query_attention;
use super::rotary::{rotary_embedding, rotated_from};
use super::{given_scale, multi, plus_optional, row, without};
use crate::ir::{DType, Extent, dims};
use crate::onnx::lower::{Cx, Result, Row, Val, ensure, invalid};
use crate::onnx::ops::standard::attention::{by_heads, merged_heads, scaled_products, weighted};
use crate::onnx::ops::standard::quantize::Quantized;

pub const ROWS: &[Row] = &[
    multi("Attention", |cx| {
        let [x, weights] = cx.inputs()?;
        of_projections(
            plus_optional(x.wide_dot(weights)?, 2).cast(x.dtype()),
            [3, 4].map(|at| cx.optional(at)),
            cx.optional(5),
        )
    }),
    multi("GroupQueryAttention", group_query_attention),
    multi("MultiHeadAttention", multi_head),
    multi("QAttention", |cx| {
        let (x, weights) = (Quantized::inputs(cx, [0, 3, 6])?, Quantized::inputs(cx, [1, 4, 7])?);
        of_projections(
            plus_optional(x.times(weights)?, 2).cast(x.scale.dtype()),
            [5, 8].map(|at| cx.optional(at)),
            None,
        )
    }),
    row("RotaryEmbedding", rotary_embedding),
];

/// `all` has the queries, keys and values side by side. The cache stacks keys and values.
fn of_projections<'a>(
    all: Val<'a>,
    [mask, cache]: [Option<Val<'a>>; 2],
    bias: Option<Val<'a>>,
) -> Result<Vec<Val<'a>>> {
    let (cx, [_, _, width]) = (all.cx, all.shaped()?);
    without(cx, &["past_present_share_buffer"], &[])?;
    let widths =
        cx.maybe::<Vec<u64>>("qkv_hidden_sizes")?.map_or_else(|| vec![width / 3; 3], |given| dims![given]);
    ensure!(widths.len() == 3, "attribute `qkv_hidden_sizes` must have 3 values");
    cx.same(&[widths[0] + widths[1] + widths[2]], &[width], || {
        format!("{width} columns do not hold queries, keys and values")
    })?;
    let starts = [Extent::ZERO, widths[0], widths[0] + widths[1]];
    let [queries, keys, values] =
        [0, 1, 2].map(|at| by_heads(all.narrow(2, starts[at], widths[at])?, "num_heads"));
    let (mut queries, mut keys, mut values) = (queries?, keys?, values?);
    let past = cache.map_or(Ok(Extent::ZERO), |cache| cache.dim(3))?;
    if cx.attr_or("do_rotary", false)? {
        let rotated = Some(cx.attr_or("rotary_embedding_dim", 0u64)?)
            .filter(|&dim| dim > 0)
            .map_or(queries.dim(3)?, Extent::from);
        (queries, keys) = (rotated_from(queries, past, rotated)?, rotated_from(keys, past, rotated)?);
    }
    if let Some(cache) = cache {
        let after = |at: u64, new| cx.concat(&[cache.narrow(0, at, 1)?.squeeze(&[0])?, new], 2);
        (keys, values) = (after(0, keys)?, after(1, values)?);
    }
    let mut outputs = vec![attend([queries, keys, values], past, mask, bias)?[0]];
    if cx.output_count() > 1 {
        outputs.push(cx.concat(&[keys.unsqueeze(0)?, values.unsqueeze(0)?], 0)?);
    }
    Ok(outputs)
}

fn multi_head(cx: &Cx) -> Result<Vec<Val<'_>>> {
    without(cx, &[], &[(8, "past_sequence_length"), (9, "cache_indirection")])?;
    let query = cx.input(0)?;
    let unpacked = |packed, at: u64| Val::narrow(packed, 3, at, 1)?.squeeze(&[3])?.move_axis(2, 1);
    let heads = |x| by_heads(x, "num_heads");
    let mut parts = match (cx.optional(1), cx.optional(2)) {
        (None, _) => [unpacked(query, 0)?, unpacked(query, 1)?, unpacked(query, 2)?],
        (Some(packed), None) => [heads(query)?, unpacked(packed, 0)?, unpacked(packed, 1)?],
        (Some(keys), Some(values)) => [heads(query)?, heads(keys)?, heads(values)?],
    };
    if let Some(bias) = cx.optional(3) {
        // Keys and values that come by heads have their bias already.
        let count = if cx.optional(1).is_some_and(|keys| keys.rank() == 4) { 1 } else { 3 };
        let mut start = Extent::ZERO;
        for part in &mut parts[..count] {
            let [_, heads, _, size] = part.shaped()?;
            *part = *part + bias.narrow(0, start, heads * size)?.reshape(dims![heads, 1, size])?;
            start = start + heads * size;
        }
    }
    let ([queries, mut keys, mut values], mut past) = (parts, Extent::ZERO);
    if let Some(cached) = cx.optional(6) {
        past = cached.dim(2)?;
        (keys, values) = (cx.concat(&[cached, keys], 2)?, cx.concat(&[cx.input(7)?, values], 2)?);
    }
    let [y, scores] = attend([queries, keys, values], past, cx.optional(4), cx.optional(5))?;
    Ok(vec![y, keys, values, scores])
}

/// The result, with its heads side by side, and the scores. A masked score is only lowered.
fn attend<'a>(
    [queries, keys, values]: [Val<'a>; 3],
    past: Extent,
    mask: Option<Val<'a>>,
    bias: Option<Val<'a>>,
) -> Result<[Val<'a>; 2]> {
    let (cx, products) = (queries.cx, scaled_products(queries, keys, given_scale(queries.cx)?)?);
    let [_, _, rows, columns] = products.shaped()?;
    let mut scores = bias.map_or(products, |bias| products + bias.wide());
    if let Some(mask) = mask {
        let penalty = scores.scalar(cx.attr_or("mask_filter_value", -10_000.0)?);
        scores = scores + penalty.unless(visible(mask, products.shaped()?, past)?, 0);
    }
    if cx.attr_or("unidirectional", false)? {
        // A single query sees every key, also those of another sequence.
        let row = cx.iota_on(rows, 0, 2)?;
        scores = scores.when(cx.iota(columns)?.le(row + past) | row.scalar(rows).eq(1), f64::from(f32::MIN));
    }
    let scores = scores.fitting(&products.dims(), "the masked scores")?;
    let y = merged_heads(weighted(scores.softmax(&[3])?, values)?)?;
    Ok([y, scores].map(|result| result.cast(queries.dtype())))
}

/// Which keys a mask lets through, ready to broadcast.
fn visible(mask: Val<'_>, [batch, _, rows, columns]: [Extent; 4], past: Extent) -> Result<Val<'_>> {
    let cx = mask.cx;
    match mask.rank() {
        // Where each sequence ends. Twice as many numbers also tell where each starts.
        1 => {
            let bounds = |first| mask.narrow(0, first, batch)?.cast(DType::I64).on_axis(0, 4);
            let (keys, has_starts) = (cx.iota(columns)?, mask.elements() == batch * 2);
            if mask.elements() != batch * 3 + 2 && !has_starts {
                mask.fitting(&[batch], "the mask")?;
            }
            let before_end = keys.lt(bounds(Extent::ZERO)?);
            Ok(if has_starts { before_end & keys.ge(bounds(batch)?) } else { before_end })
        }
        2 => mask.gt(0).unsqueeze(1)?.unsqueeze(1),
        3 => mask.gt(0).unsqueeze(1),
        // It is as large as the longest sequence could be.
        4 => Ok(mask.narrow(2, past, rows)?.narrow(3, 0, columns)?.gt(0)),
        _ => Err(invalid!("{} is no kind of mask", mask.shape())),
    }
}
