//! Slicing and joining.

use super::Row;

pub const ROWS: &[Row] = &[];
