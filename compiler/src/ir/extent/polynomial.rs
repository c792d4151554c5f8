//! Sums of products of atoms, in a form in which equal ones compare equal.

use internment::Intern;
use std::cmp::Reverse;
use std::ops::{Add, Mul, Sub};

/// What arithmetic cannot take apart. It is never negative.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Atom {
    pub kind: Kind,
    pub least: i64,
    pub greatest: i64,
    /// How many factors it has when written out, and how deeply they nest.
    pub size: u32,
    pub depth: u32,
}

/// No polynomial in one has a negative coefficient, but for a quotient by what is not a number.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Variable(Box<str>),
    /// Rounded down.
    Quotient([Polynomial; 2]),
    Extreme(Extreme, Vec<Polynomial>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Extreme {
    Greatest,
    Least,
}

/// Sorted, an atom as often as its power.
pub type Factors = Vec<Intern<Atom>>;

/// Terms of the highest degree first, and none with a coefficient of 0. Coefficients saturate.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Polynomial(Vec<(Factors, i64)>);

impl Kind {
    pub fn operands(&self) -> &[Polynomial] {
        match self {
            Self::Variable(_) => &[],
            Self::Quotient(operands) => operands,
            Self::Extreme(_, operands) => operands,
        }
    }
}

impl From<i64> for Polynomial {
    fn from(number: i64) -> Self {
        Self::from_iter([(Vec::new(), number)])
    }
}

impl FromIterator<(Factors, i64)> for Polynomial {
    fn from_iter<I: IntoIterator<Item = (Factors, i64)>>(terms: I) -> Self {
        let mut terms: Vec<_> = terms.into_iter().collect();
        terms.iter_mut().for_each(|term| term.0.sort());
        terms.sort_by(|a, b| (Reverse(a.0.len()), &a.0).cmp(&(Reverse(b.0.len()), &b.0)));
        terms.dedup_by(|later, kept| {
            let is_alike = later.0 == kept.0;
            kept.1 = kept.1.saturating_add(if is_alike { later.1 } else { 0 });
            is_alike
        });
        terms.retain(|term| term.1 != 0);
        Self(terms)
    }
}

impl Polynomial {
    /// An atom that lies in this range, or the number if that holds only one.
    pub fn atom(kind: Kind, [least, greatest]: [i64; 2]) -> Self {
        if least == greatest {
            return least.into();
        }
        let size = kind.operands().iter().map(Self::size).fold(1, u32::saturating_add);
        let depth = kind.operands().iter().map(|operand| operand.depth() + 1).max().unwrap_or(0);
        Self(vec![(vec![Intern::new(Atom { kind, least: least.max(0), greatest, size, depth })], 1)])
    }

    pub fn terms(&self) -> &[(Factors, i64)] {
        &self.0
    }

    /// Each as often as it occurs, without those inside others.
    pub fn atoms(&self) -> impl Iterator<Item = Intern<Atom>> {
        self.0.iter().flat_map(|term| &term.0).copied()
    }

    pub fn as_number(&self) -> Option<i64> {
        match &self.0[..] {
            [] => Some(0),
            [(factors, number)] if factors.is_empty() => Some(*number),
            _ => None,
        }
    }

    pub fn size(&self) -> u32 {
        self.atoms().map(|atom| atom.size).fold(self.0.len() as u32, u32::saturating_add)
    }

    pub fn depth(&self) -> u32 {
        self.atoms().map(|atom| atom.depth).max().unwrap_or(0)
    }

    pub fn coefficient(&self, factors: &Factors) -> i64 {
        self.0.iter().find(|term| term.0 == *factors).map_or(0, |term| term.1)
    }

    pub fn map_coefficients(&self, change: impl Fn(&Factors, i64) -> i64) -> Self {
        self.0.iter().map(|(factors, coefficient)| (factors.clone(), change(factors, *coefficient))).collect()
    }

    /// The greatest number that divides every coefficient.
    pub fn content(&self) -> i64 {
        self.0.iter().fold(0, |common, term| gcd(common, term.1))
    }

    /// `factor` and `rest`, such that this is `factor * atom + rest` and `rest` lacks the atom.
    pub fn around(&self, atom: Intern<Atom>) -> (Self, Self) {
        self.divide(&Self(vec![(vec![atom], 1)]))
    }

    /// `whole` and `rest`, such that this is `whole * divisor + rest`, by long division as far as it is exact.
    pub fn divide(&self, divisor: &Self) -> (Self, Self) {
        let (mut whole, mut rest) = (Self::default(), self.clone());
        let Some((leading, unit)) = divisor.0.first() else { return (whole, rest) };
        let part = |(factors, coefficient): &(Factors, i64)| {
            let times = coefficient.checked_div(*unit).filter(|_| coefficient % unit == 0)?;
            Some(Self(vec![(without(factors, leading)?, times)]))
        };
        while let Some(step) = rest.0.iter().find_map(part) {
            (whole, rest) = (&whole + &step, &rest - &(&step * divisor));
        }
        (whole, rest)
    }

    /// The greatest single term that divides both.
    pub fn common_term(&self, other: &Self) -> Self {
        let mut all = self.0.iter().chain(&other.0).map(|term| &term.0);
        let first = all.next().cloned().unwrap_or_default();
        let factors = all.fold(first, |common, factors| {
            let mut left = factors.clone();
            common
                .into_iter()
                .filter(|&atom| without(&left, &[atom]).map(|rest| left = rest).is_some())
                .collect()
        });
        Self::from_iter([(factors, gcd(self.content(), other.content()))])
    }
}

/// The factors that are left once all of `taken` are out, if all are there.
fn without(factors: &[Intern<Atom>], taken: &[Intern<Atom>]) -> Option<Factors> {
    taken.iter().try_fold(factors.to_vec(), |mut left, atom| {
        left.remove(left.iter().position(|other| other == atom)?);
        Some(left)
    })
}

pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.saturating_abs() } else { gcd(b, a.wrapping_rem(b)) }
}

impl Add for &Polynomial {
    type Output = Polynomial;

    fn add(self, other: Self) -> Polynomial {
        self.0.iter().chain(&other.0).cloned().collect()
    }
}

impl Sub for &Polynomial {
    type Output = Polynomial;

    fn sub(self, other: Self) -> Polynomial {
        let negated = other.0.iter().map(|term| (term.0.clone(), term.1.saturating_neg()));
        self.0.iter().cloned().chain(negated).collect()
    }
}

impl Mul for &Polynomial {
    type Output = Polynomial;

    fn mul(self, other: Self) -> Polynomial {
        let pairs = self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b)));
        pairs.map(|(a, b)| ([&a.0[..], &b.0].concat(), a.1.saturating_mul(b.1))).collect()
    }
}
