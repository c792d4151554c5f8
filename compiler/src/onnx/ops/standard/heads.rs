//! The heads of attention.

use crate::onnx::lower::{Result, Val, ensure};

/// `[batch, sequence, heads × size]` as `[batch, sequence, heads, size]`.
pub fn split_heads(x: Val<'_>, heads: u64) -> Result<Val<'_>> {
    let [batch, sequence, hidden] = x.shaped()?;
    ensure!(heads > 0 && hidden % heads == 0, "{} cannot be split into {heads} heads", x.shape());
    x.reshape([batch, sequence, heads, hidden / heads])
}
