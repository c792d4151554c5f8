//! The sizes in a plan that each run decides. Equal ones are listed once, so that a run works out few.

use mxray_format::model::{Arithmetic, Dim, Sizes, TensorType};
use std::{collections::HashMap, fmt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Count {
    Fixed(u64),
    /// This one of the plan's [`Counts`].
    Free(usize),
}

/// A product of lengths and a number.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Formula {
    /// Each with the greatest that it may be.
    factors: Vec<(Dim, u64)>,
    unit: u64,
    limit: u64,
}

#[derive(Default)]
pub(crate) struct Counts {
    formulas: Vec<Formula>,
    positions: HashMap<Formula, usize>,
}

impl Counts {
    /// The bytes of a tensor that has this much room.
    pub fn bytes(&mut self, shape: &TensorType, room: u64) -> Count {
        if shape.is_fixed() {
            return Count::Fixed(shape.bytes());
        }
        let factors = shape.dims().zip(shape.extents().iter().copied()).collect();
        self.add(Formula { factors, unit: shape.element().bytes(), limit: room })
    }

    pub fn number(&mut self, dim: Dim, greatest: u64) -> Count {
        let free = |dim| Formula { factors: vec![(dim, greatest)], unit: 1, limit: greatest };
        dim.fixed().map_or_else(|| self.add(free(dim)), Count::Fixed)
    }

    fn add(&mut self, formula: Formula) -> Count {
        let add = |formula: &Formula| {
            self.formulas.push(formula.clone());
            self.formulas.len() - 1
        };
        Count::Free(*self.positions.entry(formula).or_insert_with_key(add))
    }

    pub fn formulas(&self) -> &[Formula] {
        &self.formulas
    }
}

impl Formula {
    /// `None` if a variable has no value, or a length or the product is out of range.
    pub fn value(&self, sizes: &Sizes) -> Option<u64> {
        let times =
            |product: u64, (dim, greatest): &(Dim, u64)| {
                Some(product.saturating_mul(
                    u64::try_from(sizes.value(dim)?).ok().filter(|length| length <= greatest)?,
                ))
            };
        self.factors.iter().try_fold(self.unit, times).filter(|&product| product <= self.limit)
    }

    /// The power of the variables with which it grows.
    pub fn degree(&self) -> usize {
        self.factors.iter().map(|(dim, _)| degree(dim)).sum()
    }
}

fn degree(dim: &Dim) -> usize {
    match dim.operands() {
        Some((Arithmetic::Multiply, factors)) => factors.iter().map(degree).sum(),
        Some((_, operands)) => operands.iter().map(degree).max().unwrap_or(0),
        None => dim.name().is_some().into(),
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let factors: Vec<_> = self.factors.iter().map(|(dim, _)| dim.to_string()).collect();
        write!(f, "[{}]", factors.join(","))
    }
}
