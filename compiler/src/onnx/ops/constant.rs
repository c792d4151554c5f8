//! Operators that make a tensor from attributes and shapes.

use super::Row;

pub const ROWS: &[Row] = &[];
