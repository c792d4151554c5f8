//! The heads of attention.

use crate::ir::Extent;
use crate::onnx::lower::{Result, Val, demand, ensure};

/// `[batch, sequence, heads × size]` as `[batch, sequence, heads, size]`.
pub fn split_heads(x: Val<'_>, heads: impl Into<Extent>) -> Result<Val<'_>> {
    let ([batch, sequence, hidden], heads) = (x.shaped()?, heads.into());
    demand!(
        x.cx,
        (hidden / heads * heads).equals(hidden),
        "{} cannot be split into {heads} heads",
        x.shape()
    );
    ensure!(heads != 0, "there are no heads");
    x.reshape([batch, sequence, heads, hidden / heads])
}
