//! The operators that can be lowered: a row for each operator and range of opsets.

use super::context::{Cx, Item, Result, Val};
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;

pub struct Row {
    /// Empty for ONNX's own.
    pub domain: &'static str,
    pub op_type: &'static str,
    pub opsets: RangeInclusive<i64>,
    pub lowering: Lowering,
}

pub enum Lowering {
    One(fn(&Cx) -> Result<Val<'_>>),
    /// It gives at least [`Cx::output_count`] outputs.
    Many(fn(&Cx) -> Result<Vec<Val<'_>>>),
    /// It may take or give sequences.
    General(fn(&Cx) -> Result<Vec<Item<'_>>>),
    /// The same, and it heeds [`Cx::attempt`].
    Inlinable(fn(&Cx) -> Result<Vec<Item<'_>>>),
}

impl Row {
    pub fn lower<'a>(&self, cx: &'a Cx) -> Result<Vec<Item<'a>>> {
        match self.lowering {
            Lowering::One(lower) => Ok(vec![Item::Tensor(lower(cx)?)]),
            Lowering::Many(lower) => Ok(lower(cx)?.into_iter().map(Item::Tensor).collect()),
            Lowering::General(lower) | Lowering::Inlinable(lower) => lower(cx),
        }
    }
}

/// The operators of one domain.
pub struct OperatorSet {
    /// The newest opset that its rows have been checked against.
    pub latest: i64,
    /// Each family's title in the manual, and its rows.
    pub families: &'static [(&'static str, &'static [Row])],
}

pub struct Table(FxHashMap<&'static str, Operators>);

/// A domain's rows, by operator.
pub struct Operators {
    pub set: &'static OperatorSet,
    rows: FxHashMap<&'static str, Vec<&'static Row>>,
}

impl Table {
    pub fn new(sets: &[&'static OperatorSet]) -> Self {
        let mut domains = FxHashMap::default();
        for set in sets {
            for row in set.families.iter().flat_map(|family| family.1) {
                let operators =
                    domains.entry(row.domain).or_insert(Operators { set, rows: FxHashMap::default() });
                operators.rows.entry(row.op_type).or_default().push(row);
            }
        }
        Self(domains)
    }

    pub fn domain(&self, domain: &str) -> Option<&Operators> {
        self.0.get(domain)
    }

    pub fn find(&self, domain: &str, op_type: &str, opset: i64) -> Option<&'static Row> {
        self.domain(domain)?.rows_of(op_type).iter().copied().find(|row| row.opsets.contains(&opset))
    }
}

impl Operators {
    pub fn rows_of(&self, op_type: &str) -> &[&'static Row] {
        self.rows.get(op_type).map_or(&[], Vec::as_slice)
    }
}
