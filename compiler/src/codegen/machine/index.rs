//! Positions in tensors, as sums of terms with known ranges.
//!
//! A chain of views splits a position into coordinates and joins them again, over and over. With
//! ranges most of those divisions cancel, which LLVM could not prove from the code.

use std::ops::{Add, Mul};
use std::rc::Rc;

/// A sum of multiples of atoms, plus a constant. Equal sums compare equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Index {
    /// Sorted by atom; no factor is 0.
    pub terms: Vec<(Rc<Atom>, i64)>,
    pub constant: i64,
}

/// A number from 0 to `max`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Atom {
    pub max: i64,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    /// A register, by its number among the kernel's variables.
    Variable(usize),
    Quotient(Index, i64),
    Remainder(Index, i64),
}

impl From<i64> for Index {
    fn from(constant: i64) -> Self {
        Self { terms: Vec::new(), constant }
    }
}

impl Add for Index {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        for (atom, factor) in other.terms {
            match self.terms.binary_search_by(|term| term.0.cmp(&atom)) {
                Ok(at) => self.terms[at].1 += factor,
                Err(at) => self.terms.insert(at, (atom, factor)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self + other.constant
    }
}

impl Add<i64> for Index {
    type Output = Self;

    fn add(self, constant: i64) -> Self {
        Self { constant: self.constant + constant, ..self }
    }
}

impl Mul<i64> for Index {
    type Output = Self;

    fn mul(mut self, factor: i64) -> Self {
        self.terms.iter_mut().for_each(|term| term.1 *= factor);
        self.terms.retain(|term| term.1 != 0);
        Self { constant: self.constant * factor, ..self }
    }
}

impl Index {
    pub fn atom(source: Source, max: i64) -> Self {
        if max <= 0 {
            0.into()
        } else {
            Self { terms: vec![(Rc::new(Atom { max, source }), 1)], constant: 0 }
        }
    }

    /// The least and the greatest value that it can have.
    pub fn range(&self) -> (i64, i64) {
        self.terms.iter().fold((self.constant, self.constant), |(least, greatest), (atom, factor)| {
            let reach = atom.max * factor;
            (least + reach.min(0), greatest + reach.max(0))
        })
    }

    pub fn is_below(&self, extent: u64) -> bool {
        let (least, greatest) = self.range();
        least >= 0 && greatest < extent as i64
    }

    /// How deeply divisions nest in it.
    pub fn depth(&self) -> u32 {
        let depth = |atom: &Atom| match &atom.source {
            Source::Variable(_) => 0,
            Source::Quotient(inner, _) | Source::Remainder(inner, _) => 1 + inner.depth(),
        };
        self.terms.iter().map(|term| depth(&term.0)).max().unwrap_or(0)
    }

    /// The quotient and the remainder. The index must not be negative when the kernel runs.
    pub fn divide(&self, divisor: u64) -> (Self, Self) {
        let divisor = divisor.max(1) as i64;
        let (whole, rest) = self.split(divisor);
        if rest.is_below(divisor as u64) {
            return (whole, rest);
        }
        let (whole, rest) = if rest.range().0 < 0 { (0.into(), self.clone()) } else { (whole, rest) };
        // In `(4a + b) / 8` with `b` below 4, `b` cannot reach the quotient.
        let common = rest
            .terms
            .iter()
            .map(|term| gcd(term.1.abs(), divisor))
            .filter(|&unit| unit > 1 && unit < divisor);
        if let Some(unit) = common.filter(|&unit| rest.split(unit).1.is_below(unit as u64)).max() {
            let (units, fraction) = rest.split(unit);
            let (quotient, remainder) = units.divide((divisor / unit) as u64);
            return (whole + quotient, remainder * unit + fraction);
        }
        let greatest = rest.range().1 / divisor;
        let quotient = match (&rest.terms[..], rest.constant) {
            ([(atom, 1)], 0) if let Source::Quotient(inner, first) = &atom.source => {
                Source::Quotient(inner.clone(), first * divisor)
            }
            _ => Source::Quotient(rest.clone(), divisor),
        };
        (whole + Self::atom(quotient, greatest), Self::atom(Source::Remainder(rest, divisor), divisor - 1))
    }

    /// `whole` and `rest`, such that this is `whole * unit + rest`.
    fn split(&self, unit: i64) -> (Self, Self) {
        let (mut whole, rest): (Vec<_>, Vec<_>) =
            self.terms.iter().cloned().partition(|term| term.1 % unit == 0);
        whole.iter_mut().for_each(|term| term.1 /= unit);
        (
            Self { terms: whole, constant: self.constant.div_euclid(unit) },
            Self { terms: rest, constant: self.constant.rem_euclid(unit) },
        )
    }

    /// The coordinates of this position in a packed tensor.
    pub fn coordinates(&self, dims: &[u64]) -> Vec<Self> {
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
    pub fn position(coordinates: impl IntoIterator<Item = Self>, dims: &[u64]) -> Self {
        coordinates
            .into_iter()
            .zip(dims)
            .fold(Self::default(), |outer, (coordinate, &dim)| outer * dim as i64 + coordinate)
    }

    /// Where this position of a packed tensor lies when its axes have other strides.
    pub fn restride(&self, dims: &[u64], strides: &[i64]) -> Self {
        // Axes that stay neighbours need no division between them.
        let mut axes: Vec<(u64, i64)> = Vec::new();
        for (&dim, &stride) in dims.iter().zip(strides).filter(|(dim, _)| **dim != 1) {
            match axes.last_mut() {
                Some(outer) if outer.1 == stride * dim as i64 => *outer = (outer.0 * dim, stride),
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

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(index: &Index, variables: &[i64]) -> i64 {
        let atom = |atom: &Atom| {
            let number = match &atom.source {
                Source::Variable(at) => variables[*at],
                Source::Quotient(inner, divisor) => value(inner, variables) / divisor,
                Source::Remainder(inner, divisor) => value(inner, variables) % divisor,
            };
            assert!((0..=atom.max).contains(&number), "{atom:?} is {number}");
            number
        };
        index.terms.iter().map(|(term, factor)| atom(term) * factor).sum::<i64>() + index.constant
    }

    fn variable(at: usize, max: i64) -> Index {
        Index::atom(Source::Variable(at), max)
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
        let position = variable(0, 6) * 5 + variable(1, 4);
        assert_eq!(position.restride(&[7, 5], &[1, 7]).restride(&[5, 7], &[1, 5]), position);
    }
}
