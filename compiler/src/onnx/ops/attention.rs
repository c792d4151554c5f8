//! Attention and rotary embeddings.

use super::Row;

pub const ROWS: &[Row] = &[];
