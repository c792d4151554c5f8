//! Einstein summation.

use super::Row;

pub const ROWS: &[Row] = &[];
