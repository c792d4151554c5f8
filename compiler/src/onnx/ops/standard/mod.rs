//! The operators of ONNX's own domain, a file for each family.

pub mod activation;
pub mod attention;
mod compaction;
mod constant;
mod control;
pub mod convolution;
mod cumulative;
mod detection;
mod determinant;
mod einsum;
mod elementwise;
pub mod gather;
mod gguf;
pub mod heads;
mod loss;
pub mod matrix;
pub mod named_activation;
mod ngrams;
pub mod normalization;
pub mod ordering;
mod packing;
mod pad;
mod patches;
pub mod pool;
pub mod quantize;
mod random;
pub mod recurrent;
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

use crate::onnx::lower::{Cx, Item, Lowering, OperatorSet, Result, Row, Val};
use std::ops::RangeInclusive;

const DOMAIN: &str = "";
const LATEST: i64 = 29;

pub const OPERATORS: OperatorSet = OperatorSet { latest: LATEST, families: FAMILIES };

const FAMILIES: &[(&str, &[Row])] = &[
    ("Elementwise", elementwise::ROWS),
    ("Activations", activation::ROWS),
    ("Constants", constant::ROWS),
    ("Shapes", shape::ROWS),
    ("Slicing and joining", slice::ROWS),
    ("Padding", pad::ROWS),
    ("Indexing", gather::ROWS),
    ("Scattering", scatter::ROWS),
    ("Ordering", ordering::ROWS),
    ("Selecting by value", compaction::ROWS),
    ("Detection", detection::ROWS),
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
    ("Random numbers", random::ROWS),
    ("Losses", loss::ROWS),
    ("Signals", signal::ROWS),
    ("Control flow", control::ROWS),
    ("Sequences and optionals", sequence::ROWS),
    ("Text", ngrams::ROWS),
];

/// An operator with one output.
const fn row(op_type: &'static str, opsets: RangeInclusive<i64>, lower: fn(&Cx) -> Result<Val<'_>>) -> Row {
    Row { domain: DOMAIN, op_type, opsets, lowering: Lowering::One(lower) }
}

/// An operator with several outputs. It gives at least [`Cx::output_count`] of them.
const fn multi(
    op_type: &'static str,
    opsets: RangeInclusive<i64>,
    lower: fn(&Cx) -> Result<Vec<Val<'_>>>,
) -> Row {
    Row { domain: DOMAIN, op_type, opsets, lowering: Lowering::Many(lower) }
}

/// An operator that may take or give sequences.
const fn general(
    op_type: &'static str,
    opsets: RangeInclusive<i64>,
    lower: fn(&Cx) -> Result<Vec<Item<'_>>>,
) -> Row {
    Row { domain: DOMAIN, op_type, opsets, lowering: Lowering::General(lower) }
}

/// An operator whose subgraphs are inlined where they cannot be submodules.
const fn inlinable(
    op_type: &'static str,
    opsets: RangeInclusive<i64>,
    lower: fn(&Cx) -> Result<Vec<Item<'_>>>,
) -> Row {
    Row { domain: DOMAIN, op_type, opsets, lowering: Lowering::Inlinable(lower) }
}
