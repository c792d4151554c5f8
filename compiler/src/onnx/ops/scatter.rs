//! Gathers, scatters and other operators that compute indices.

use super::Row;

pub const ROWS: &[Row] = &[];
