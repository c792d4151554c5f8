//! Arithmetic, comparisons, logic and casts.

use super::Row;

pub const ROWS: &[Row] = &[];
