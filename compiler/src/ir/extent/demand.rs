//! What must hold of extents. What cannot be proved or refuted while compiling is checked by each run.

use super::Extent;
use crate::ir::error::IrError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Demand {
    pub left: Extent,
    pub relation: Relation,
    pub right: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Equals,
    AtMost,
    /// The left is the right, or 1.
    Broadcasts,
}

/// A demand that is left to the run, and what to say if it fails.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Check {
    pub demand: Demand,
    pub message: String,
}

#[derive(Default)]
pub struct Checks(pub Vec<Check>);

impl Extent {
    pub fn equals(self, other: impl Into<Self>) -> Demand {
        Demand { left: self, relation: Relation::Equals, right: other.into() }
    }

    pub fn at_most(self, other: impl Into<Self>) -> Demand {
        Demand { left: self, relation: Relation::AtMost, right: other.into() }
    }

    pub fn at_least(self, other: impl Into<Self>) -> Demand {
        other.into().at_most(self)
    }

    pub fn broadcasts_to(self, other: Self) -> Demand {
        if self.may_be(1) {
            Demand { left: self, relation: Relation::Broadcasts, right: other }
        } else {
            self.equals(other)
        }
    }
}

impl Demand {
    pub const NEVER: Self = Self { left: Extent::ZERO, relation: Relation::Equals, right: Extent::ONE };

    /// Whether it holds, if that is the same in every run.
    pub fn verdict(self) -> Option<bool> {
        let Self { left, relation, right } = self;
        let decide = |holds: bool, fails: bool| (holds || fails).then_some(holds);
        let exceeds = |a: Extent, b: Extent| {
            a.number().zip(b.number()).map_or_else(|| (a - b).is_positive(), |(a, b)| a > b)
        };
        match relation {
            _ if left == right => Some(true),
            Relation::AtMost => decide(left.is_at_most(right), exceeds(left, right)),
            Relation::Equals => decide(
                left.is_at_most(right) && right.is_at_most(left),
                exceeds(left, right) || exceeds(right, left),
            ),
            Relation::Broadcasts => match [left.equals(right).verdict(), left.equals(1).verdict()] {
                verdicts if verdicts.contains(&Some(true)) => Some(true),
                [Some(false), Some(false)] => Some(false),
                _ => None,
            },
        }
    }

    /// The same, but that it asks nothing where `count` is 0.
    pub fn unless_empty(self, count: Extent) -> Self {
        let is_filled = count.min(1);
        if self.verdict() == Some(true) {
            self
        } else {
            Self { left: self.left * is_filled, right: self.right * is_filled, ..self }
        }
    }
}

impl Checks {
    /// Fails if the demand never holds, and notes it if it may not.
    pub fn demand(&mut self, demand: Demand, message: impl FnOnce() -> String) -> Result<(), IrError> {
        match demand.verdict() {
            Some(true) => {}
            Some(false) => return Err(IrError::Invalid(message())),
            None if demand.left.is_unwieldy() || demand.right.is_unwieldy() => {
                return Err(IrError::unwieldy());
            }
            None => self.0.push(Check { demand, message: message() }),
        }
        Ok(())
    }

    /// Demands that two lists are the same.
    pub fn same(&mut self, a: &[Extent], b: &[Extent], message: impl Fn() -> String) -> Result<(), IrError> {
        self.demand(Extent::from(a.len()).equals(b.len()), &message)?;
        a.iter().zip(b).try_for_each(|(a, b)| self.demand(a.equals(b), &message))
    }
}
