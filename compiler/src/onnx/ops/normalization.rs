//! Normalisations.

use super::Row;

pub const ROWS: &[Row] = &[];
