//! The operator table: a row for each operator and range of opsets, a file for each family.

mod activation;
mod attention;
mod constant;
mod control;
mod convolution;
mod cumulative;
mod determinant;
mod einsum;
mod elementwise;
mod gather;
mod gguf;
mod loss;
mod matrix;
mod ngrams;
mod normalization;
mod ordering;
mod packing;
mod pad;
mod patches;
mod pool;
mod quantize;
mod recurrent;
mod reduce;
mod regions;
mod resize;
mod sampling;
mod scatter;
mod sequence;
mod shape;
mod signal;
mod slice;
mod stateful;
mod windows;

use super::lowering::{Cx, Item, Result, Val};
use rustc_hash::FxHashMap;
use std::{ops::RangeInclusive, sync::LazyLock};

/// The newest opset whose operators have been checked against this table.
pub const LATEST: i64 = 29;

/// Each family's title in the manual, and its rows.
pub const FAMILIES: &[(&str, &[Row])] = &[
    ("Elementwise", elementwise::ROWS),
    ("Activations", activation::ROWS),
    ("Constants", constant::ROWS),
    ("Shapes", shape::ROWS),
    ("Slicing and joining", slice::ROWS),
    ("Padding", pad::ROWS),
    ("Indexing", gather::ROWS),
    ("Scattering", scatter::ROWS),
    ("Ordering", ordering::ROWS),
    ("Reductions", reduce::ROWS),
    ("Running totals", cumulative::ROWS),
    ("Normalisation", normalization::ROWS),
    ("Matrices", matrix::ROWS),
    ("Determinants", determinant::ROWS),
    ("Einstein summation", einsum::ROWS),
    ("Convolution", convolution::ROWS),
    ("Patches", patches::ROWS),
    ("Pooling", pool::ROWS),
    ("Resampling", resize::ROWS),
    ("Attention", attention::ROWS),
    ("Recurrent", recurrent::ROWS),
    ("Quantisation", quantize::ROWS),
    ("Losses", loss::ROWS),
    ("Signals", signal::ROWS),
    ("Control flow", control::ROWS),
    ("Sequences", sequence::ROWS),
    ("Text", ngrams::ROWS),
];

/// Operators that have no row because the shape of their result depends on data.
pub const DATA_DEPENDENT: &[&str] = &["Unique", "NonMaxSuppression", "ImageDecoder", "StringSplit"];

pub struct Row {
    pub op_type: &'static str,
    pub opsets: RangeInclusive<i64>,
    lowering: Lowering,
}

enum Lowering {
    One(fn(&Cx) -> Result<Val<'_>>),
    Many(fn(&Cx) -> Result<Vec<Val<'_>>>),
    General(fn(&Cx) -> Result<Vec<Item<'_>>>),
}

/// An operator with one output.
const fn row(op_type: &'static str, opsets: RangeInclusive<i64>, lower: fn(&Cx) -> Result<Val<'_>>) -> Row {
    Row { op_type, opsets, lowering: Lowering::One(lower) }
}

/// An operator with several outputs. It gives at least [`Cx::output_count`] of them.
const fn multi(
    op_type: &'static str,
    opsets: RangeInclusive<i64>,
    lower: fn(&Cx) -> Result<Vec<Val<'_>>>,
) -> Row {
    Row { op_type, opsets, lowering: Lowering::Many(lower) }
}

/// An operator that may take or give sequences.
const fn general(
    op_type: &'static str,
    opsets: RangeInclusive<i64>,
    lower: fn(&Cx) -> Result<Vec<Item<'_>>>,
) -> Row {
    Row { op_type, opsets, lowering: Lowering::General(lower) }
}

impl Row {
    pub fn lower<'a>(&self, cx: &'a Cx) -> Result<Vec<Item<'a>>> {
        match self.lowering {
            Lowering::One(lower) => Ok(vec![Item::Tensor(lower(cx)?)]),
            Lowering::Many(lower) => Ok(lower(cx)?.into_iter().map(Item::Tensor).collect()),
            Lowering::General(lower) => lower(cx),
        }
    }

    /// Whether the lowering heeds [`Cx::must_inline`].
    pub fn can_inline(&self) -> bool {
        matches!(self.op_type, "If" | "Loop")
    }
}

pub fn find(domain: &str, op_type: &str, opset: i64) -> Option<&'static Row> {
    rows_of(op_type).iter().copied().find(|row| domain.is_empty() && row.opsets.contains(&opset))
}

/// The rows of an operator in ONNX's own domain.
pub fn rows_of(op_type: &str) -> &'static [&'static Row] {
    static TABLE: LazyLock<FxHashMap<&str, Vec<&Row>>> = LazyLock::new(|| {
        let mut table = FxHashMap::<_, Vec<_>>::default();
        for row in FAMILIES.iter().flat_map(|family| family.1) {
            table.entry(row.op_type).or_default().push(row);
        }
        table
    });
    TABLE.get(op_type).map_or(&[], Vec::as_slice)
}
