//! Windows and Fourier transforms.

use super::Row;

pub const ROWS: &[Row] = &[];
