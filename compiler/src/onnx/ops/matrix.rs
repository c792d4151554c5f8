//! Matrix products.

use super::Row;

pub const ROWS: &[Row] = &[];
