//! Quantisation, and products of quantised tensors.

use super::Row;

pub const ROWS: &[Row] = &[];
