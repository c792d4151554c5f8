//! Loss functions.

use super::Row;

pub const ROWS: &[Row] = &[];
