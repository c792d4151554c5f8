//! Operators that only rearrange.

use super::Row;

pub const ROWS: &[Row] = &[];
