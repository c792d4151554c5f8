//! Positions in tensors, as sums of terms with known ranges.
//!
//! A chain of views splits a position into coordinates and joins them again, over and over. With
//! ranges most of those divisions cancel, which LLVM could not prove from the code. Factors and ranges are
//! extents, so that they cancel just as well where a run decides them.

use crate::ir::Extent;
use std::cmp::Ordering;
use std::ops::{Add, Mul, Sub};
use std::rc::Rc;

/// A sum of multiples of atoms, plus a constant. Equal sums compare equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Index {
    /// Sorted by atom; no factor is 0.
    pub terms: Vec<(Rc<Atom>, Uniform)>,
    pub constant: Uniform,
}

/// A number that is the same for all work-items. Its order is only for sorting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Uniform(pub Extent);

/// A number from 0 to `max`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Atom {
    pub max: Uniform,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    /// A register, by its number among the kernel's variables.
    Variable(usize),
    /// 0, 1, … in the lanes of a vector, for neighbouring elements at once.
    Lane,
    /// A variable that has this many lanes.
    Vector(usize, u64),
    /// One lane of that.
    InVector(usize, u64),
    Xor(Index, Index),
    Quotient(Index, Uniform),
    Remainder(Index, Uniform),
}

impl Source {
    pub fn operands(&self) -> impl Iterator<Item = &Index> {
        let operands = match self {
            Self::Variable(_) | Self::Lane | Self::Vector(..) | Self::InVector(..) => [None, None],
            Self::Quotient(dividend, _) | Self::Remainder(dividend, _) => [Some(dividend), None],
            Self::Xor(a, b) => [Some(a), Some(b)],
        };
        operands.into_iter().flatten()
    }
}

impl Ord for Uniform {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.sort_key().cmp(&other.0.sort_key())
    }
}

impl PartialOrd for Uniform {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: Into<Extent>> From<T> for Index {
    fn from(constant: T) -> Self {
        Self { terms: Vec::new(), constant: Uniform(constant.into()) }
    }
}

impl<T: Into<Index>> Add<T> for Index {
    type Output = Self;

    fn add(mut self, other: T) -> Self {
        let other = other.into();
        for (atom, factor) in other.terms {
            match self.terms.binary_search_by(|term| term.0.cmp(&atom)) {
                Ok(at) => self.terms[at].1 = Uniform(self.terms[at].1.0 + factor.0),
                Err(at) => self.terms.insert(at, (atom, factor)),
            }
        }
        self.terms.retain(|term| term.1.0 != 0);
        Self { constant: Uniform(self.constant.0 + other.constant.0), ..self }
    }
}

impl Sub<Extent> for Index {
    type Output = Self;

    fn sub(self, constant: Extent) -> Self {
        self + -constant
    }
}

impl<T: Into<Extent>> Mul<T> for Index {
    type Output = Self;

    fn mul(mut self, factor: T) -> Self {
        let factor = factor.into();
        self.terms.iter_mut().for_each(|term| term.1 = Uniform(term.1.0 * factor));
        self.terms.retain(|term| term.1.0 != 0);
        Self { constant: Uniform(self.constant.0 * factor), ..self }
    }
}

impl Index {
    /// A number that is below `extent`.
    pub fn atom(source: Source, extent: Extent) -> Self {
        if extent.is_at_most(1) {
            return 0.into();
        }
        Self::of_terms(vec![(Rc::new(Atom { max: Uniform(extent - 1), source }), Uniform(Extent::ONE))])
    }

    pub fn of_atom(atom: &Rc<Atom>) -> Self {
        Self::of_terms(vec![(atom.clone(), Uniform(Extent::ONE))])
    }

    pub fn of_terms(terms: Vec<(Rc<Atom>, Uniform)>) -> Self {
        Self { terms, ..Self::default() }
    }

    /// The least and the greatest value that it can have.
    fn range(&self) -> (Extent, Extent) {
        self.terms.iter().fold((self.constant.0, self.constant.0), |(least, greatest), (atom, factor)| {
            (least + atom.max.0 * factor.0.min(0), greatest + atom.max.0 * factor.0.max(0))
        })
    }

    pub fn is_never_negative(&self) -> bool {
        self.range().0.least() >= 0
    }

    pub fn is_below(&self, extent: Extent) -> bool {
        let (least, greatest) = self.range();
        least.least() >= 0 && greatest.is_at_most(extent - 1)
    }

    /// How deeply divisions nest in it.
    pub fn depth(&self) -> u32 {
        let depth = |atom: &Atom| atom.source.operands().map(|inner| 1 + inner.depth()).max().unwrap_or(0);
        self.terms.iter().map(|term| depth(&term.0)).max().unwrap_or(0)
    }

    /// Whether this is among the sources that it is computed from.
    pub fn mentions(&self, source: &Source) -> bool {
        let mut sources = self.terms.iter().map(|term| &term.0.source);
        sources.any(|it| it == source || it.operands().any(|inner| inner.mentions(source)))
    }

    /// Its number, if it has but one.
    pub fn number(&self) -> Option<i64> {
        self.constant.0.number().filter(|_| self.terms.is_empty())
    }

    /// What it comes to with other values for some of its sources.
    pub fn substitute(&self, value_of: &impl Fn(&Atom) -> Option<Self>) -> Self {
        self.terms.iter().fold(self.constant.0.into(), |sum: Self, (atom, factor)| {
            let inner = Vec::from_iter(atom.source.operands().map(|inner| inner.substitute(value_of)));
            let value = value_of(atom).unwrap_or_else(|| match (&atom.source, &inner[..]) {
                (source, _) if source.operands().eq(&inner) => Self::of_atom(atom),
                (Source::Quotient(_, divisor), [dividend]) => dividend.divide(divisor.0).0,
                (Source::Remainder(_, divisor), [dividend]) => dividend.divide(divisor.0).1,
                _ => inner[0].xor(&inner[1], atom.max.0.most() + 1),
            });
            sum + value * factor.0
        })
    }

    /// Of two numbers below `limit`, a power of two.
    pub fn xor(&self, other: &Self, limit: u64) -> Self {
        match (self.number(), other.number()) {
            (Some(a), Some(b)) => (a ^ b).into(),
            (Some(0), _) => other.clone(),
            (_, Some(0)) => self.clone(),
            _ => Self::atom(Source::Xor(self.clone(), other.clone()), limit.into()),
        }
    }

    /// The quotient and the remainder. When the kernel runs, the index must not be negative nor the divisor 0.
    pub fn divide(&self, divisor: impl Into<Extent>) -> (Self, Self) {
        let divisor = Some(divisor.into()).filter(|&divisor| divisor != 0).unwrap_or(Extent::ONE);
        let (whole, rest) = self.split(divisor);
        if rest.is_below(divisor) {
            return (whole, rest);
        }
        let (whole, rest) = if rest.range().0.least() < 0 { (0.into(), self.clone()) } else { (whole, rest) };
        // In `(4a + b) / 8` with `b` below 4, `b` cannot reach the quotient.
        let common = rest.terms.iter().map(|term| term.1.0.common_divisor(divisor));
        let common = common.filter(|&unit| unit != 1 && unit != divisor && rest.split(unit).1.is_below(unit));
        if let Some(unit) = common.max_by_key(|unit| unit.typical()) {
            let (units, fraction) = rest.split(unit);
            let (quotient, remainder) = units.divide(divisor.split(unit).0);
            return (whole + quotient, remainder * unit + fraction);
        }
        let span = rest.range().1 + 1;
        let count =
            if divisor.is_free() { span.exact_div(divisor).unwrap_or(span) } else { span.div_ceil(divisor) };
        let quotient = match &rest.terms[..] {
            [(atom, factor)]
                if let Source::Quotient(inner, first) = &atom.source
                    && (factor.0, rest.constant.0) == (Extent::ONE, Extent::ZERO) =>
            {
                Source::Quotient(inner.clone(), Uniform(first.0 * divisor))
            }
            _ => Source::Quotient(rest.clone(), Uniform(divisor)),
        };
        (whole + Self::atom(quotient, count), Self::atom(Source::Remainder(rest, Uniform(divisor)), divisor))
    }

    /// `whole` and `rest`, such that this is `whole * unit + rest`.
    pub(super) fn split(&self, unit: Extent) -> (Self, Self) {
        let (whole, rest) = self.constant.0.split(unit);
        let (mut whole, mut rest) = (Self::from(whole), Self::from(rest));
        for (atom, factor) in &self.terms {
            match factor.0.exact_div(unit) {
                Some(times) => whole.terms.push((atom.clone(), Uniform(times))),
                None => rest.terms.push((atom.clone(), *factor)),
            }
        }
        (whole, rest)
    }

    /// The coordinates of this position in a packed tensor.
    pub fn coordinates(&self, dims: &[Extent]) -> Vec<Self> {
        let mut coordinates = vec![Self::default(); dims.len()];
        let outermost = dims.iter().position(|&dim| dim != 1).unwrap_or(dims.len());
        let mut rest = self.clone();
        for axis in (outermost..dims.len()).rev() {
            (rest, coordinates[axis]) =
                if axis == outermost { (0.into(), rest) } else { rest.divide(dims[axis]) };
        }
        coordinates
    }

    /// The position of these coordinates in a packed tensor.
    pub fn position(coordinates: impl IntoIterator<Item = Self>, dims: &[Extent]) -> Self {
        coordinates
            .into_iter()
            .zip(dims)
            .fold(Self::default(), |outer, (coordinate, &dim)| outer * dim + coordinate)
    }

    /// Where this position of a packed tensor lies when its axes have other strides.
    pub fn restride(&self, dims: &[Extent], strides: &[Extent]) -> Self {
        // Axes that stay neighbours need no division between them.
        let mut axes: Vec<(Extent, Extent)> = Vec::new();
        for (&dim, &stride) in dims.iter().zip(strides).filter(|(dim, _)| **dim != 1) {
            match axes.last_mut() {
                Some(outer) if outer.1 == stride * dim => *outer = (outer.0 * dim, stride),
                _ => axes.push((dim, stride)),
            }
        }
        let (dims, strides): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
        self.coordinates(&dims)
            .into_iter()
            .zip(strides)
            .fold(Self::default(), |sum, (coordinate, stride)| sum + coordinate * stride)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::dims;
    use mxray_format::model::Variable;

    fn value(index: &Index, variables: &[i64]) -> i64 {
        let atom = |atom: &Atom| {
            let number = match &atom.source {
                Source::Variable(at) => variables[*at],
                Source::Quotient(inner, divisor) => value(inner, variables) / divisor.0.least(),
                Source::Remainder(inner, divisor) => value(inner, variables) % divisor.0.least(),
                other => unreachable!("a division made {other:?}"),
            };
            assert!((0..=atom.max.0.least()).contains(&number), "{atom:?} is {number}");
            number
        };
        index.terms.iter().map(|(term, factor)| atom(term) * factor.0.least()).sum::<i64>()
            + index.constant.0.least()
    }

    fn variable(at: usize, max: impl Into<Extent>) -> Index {
        Index::atom(Source::Variable(at), max.into() + 1)
    }

    #[test]
    fn division_agrees_with_arithmetic() {
        let factors = [-4, -1, 1, 2, 3, 4, 6, 12];
        for (a, b) in factors.into_iter().flat_map(|a| factors.map(|b| (a, b))) {
            for (constant, divisor) in
                [0, 5, 24].into_iter().flat_map(|constant| [2, 4, 6, 12].map(|divisor| (constant, divisor)))
            {
                let index = variable(0, 5) * a + variable(1, 3) * b + constant;
                let (quotient, remainder) = index.divide(divisor as u64);
                let again = quotient.divide(2).0;
                for at in
                    (0..=5).flat_map(|x| (0..=3).map(move |y| [x, y])).filter(|at| value(&index, at) >= 0)
                {
                    let number = value(&index, &at);
                    let found = [&quotient, &remainder, &again].map(|part| value(part, &at));
                    assert_eq!(
                        found,
                        [number / divisor, number % divisor, number / divisor / 2],
                        "{index:?}"
                    );
                }
            }
        }
    }

    #[test]
    fn transposing_back_leaves_no_division() {
        let free = |name| Extent::variable(&Variable::new(name, 0, 100));
        for (rows, columns) in [(7.into(), 5.into()), (free("m"), free("k") + free("n"))] {
            let position = variable(0, rows - 1) * columns + variable(1, columns - 1);
            let transposed = position.restride(&[rows, columns], &dims![1, rows]);
            assert_eq!(transposed.restride(&[columns, rows], &dims![1, columns]), position);
        }
    }
}
