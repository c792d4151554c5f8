//! Recurrent layers.

use super::Row;

pub const ROWS: &[Row] = &[];
