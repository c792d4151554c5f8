//! Rotary position embeddings.

use super::without;
use crate::ir::{DType, Extent};
use crate::onnx::lower::{Cx, Result, Val, unsupported};
use crate::onnx::ops::standard::attention::{laid_out_like, rotate};
use crate::onnx::ops::standard::heads::split_heads;

/// `x [batch, heads, sequence, size]`, rotated by the rows of two caches at `positions`.
pub fn rotated_at<'a>(
    x: Val<'a>,
    caches: [Val<'a>; 2],
    positions: Val<'a>,
    interleaved: bool,
) -> Result<Val<'a>> {
    let [cosines, sines] = caches.map(|cache| cache.gather(0, positions));
    rotate(x, [cosines?, sines?], caches[0].dim(1)? * 2, interleaved)
}

/// The same without caches, at the frequencies of the original paper.
pub fn rotated_from(x: Val<'_>, first: Extent, rotated: Extent) -> Result<Val<'_>> {
    let cx = x.cx;
    let exponents = (cx.iota(rotated / 2)? * 2).cast(DType::F32) / rotated;
    let frequencies = 1.0 / exponents.scalar(10_000).pow(exponents);
    let angles = (cx.iota_on(x.dim(2)?, 0, 2)? + first).cast(DType::F32) * frequencies;
    rotate(x, [angles.cos(), angles.sin()], rotated, false)
}

pub fn rotary_embedding(cx: &Cx) -> Result<Val<'_>> {
    without(cx, &["is_packed_batching"], &[])?;
    if cx.attr_or("scale", 1.0)? != 1.0 {
        return Err(unsupported!("attribute `scale` is not supported"));
    }
    let [input, positions, cosines, sines] = cx.inputs()?;
    let x = match (input.rank(), cx.attr_or("num_heads", 0u64)?) {
        (3, 0) => split_heads(input, input.dim(2)? / (cosines.dim(1)? * 2))?.move_axis(2, 1)?,
        (3, heads) => split_heads(input, heads)?.move_axis(2, 1)?,
        _ => input,
    };
    // One number is the position of the first token.
    let positions = match positions.rank() {
        0 | 1 => cx.iota(x.dim(2)?)? + positions.scalar_shaped()?.cast(DType::I64),
        _ => positions,
    };
    let half = match cx.attr_or("rotary_embedding_dim", 0u64)? {
        0 => x.dim(3)? / 2,
        rotated => (rotated / 2).into(),
    };
    let caches = [cosines.narrow(1, 0, half)?, sines.narrow(1, 0, half)?];
    laid_out_like(input, rotated_at(x, caches, positions, cx.attr_or("interleaved", false)?)?)
}
