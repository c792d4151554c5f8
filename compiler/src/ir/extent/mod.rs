//! Whole numbers that a run may decide: the lengths of axes, and arithmetic on them.
//!
//! An extent is a polynomial in variables, quotients and extremes. It is kept in one form, so `==` says that two
//! are the same in every run, and `!=` only that they may differ. What must hold but cannot be proved is a
//! [`Demand`].

mod atoms;
mod bounds;
mod demand;
mod polynomial;
mod spelling;
#[cfg(test)]
mod tests;

pub use demand::{Check, Checks, Demand, Relation};
pub use spelling::{Arithmetic, Variables};

use internment::Intern;
use mxray_format::model::Variable;
use polynomial::{Extreme, Kind, Polynomial};
use std::{iter, ops};

/// What a variable is taken to be where a choice must be made for all runs, if its range allows.
const TYPICAL: i64 = 128;
/// The same where a choice should also suit large runs.
const LARGE: i64 = 2048;
/// Past these an extent is no longer worked with: a file could not hold it, or a coefficient might saturate.
const MAX_SIZE: u32 = 2048;
const MAX_DEPTH: u32 = 24;
const MAX_COEFFICIENT: u64 = 1 << 40;

/// Arithmetic on it saturates. Those that are not numbers are interned for the life of the process, so that
/// all are `Copy`; compiling a model again adds none.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Extent(Form);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Form {
    Fixed(i64),
    Free(Intern<Polynomial>),
}

/// Sorts extents, numbers first and by size. It says nothing of the values of the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SortKey(Form);

impl Extent {
    pub const ZERO: Self = Self(Form::Fixed(0));
    pub const ONE: Self = Self(Form::Fixed(1));

    /// A variable, or the number if its range holds only one.
    pub fn variable(variable: &Variable) -> Self {
        let range = [variable.least, variable.greatest].map(|end| end.min(i64::MAX as u64) as i64);
        Polynomial::atom(Kind::Variable(variable.name.as_str().into()), range).into()
    }

    fn polynomial(self) -> Polynomial {
        match self.0 {
            Form::Fixed(number) => number.into(),
            Form::Free(polynomial) => (*polynomial).clone(),
        }
    }

    /// Its value, if that is the same in every run.
    pub fn number(self) -> Option<i64> {
        if let Form::Fixed(number) = self.0 { Some(number) } else { None }
    }

    /// The same, if it is not negative either.
    pub fn fixed(self) -> Option<u64> {
        self.number()?.try_into().ok()
    }

    pub fn is_free(self) -> bool {
        self.number().is_none()
    }

    /// Whether it is just a variable.
    pub fn is_variable(self) -> bool {
        matches!(self.0, Form::Free(polynomial) if matches!(polynomial.terms(), [(factors, 1)] if matches!(factors[..], [atom] if atom.depth == 0)))
    }

    pub fn least(self) -> i64 {
        self.number().unwrap_or_else(|| self.polynomial().least())
    }

    pub fn greatest(self) -> i64 {
        self.number().unwrap_or_else(|| self.polynomial().greatest())
    }

    /// The greatest, as a length.
    pub fn most(self) -> u64 {
        self.greatest().max(0) as u64
    }

    /// Its value in a run of middling size, as a length.
    pub fn typical(self) -> u64 {
        self.near(TYPICAL)
    }

    pub fn large(self) -> u64 {
        self.near(LARGE)
    }

    /// Its value with each variable as near to a number as its range allows.
    fn near(self, number: i64) -> u64 {
        let value = |variable: Self| number.clamp(variable.least(), variable.greatest()).into();
        self.compute::<Self>(&value).most()
    }

    /// Whether it is proved never to exceed `other`.
    pub fn is_at_most(self, other: impl Into<Self>) -> bool {
        let other = other.into();
        self.number().zip(other.number()).map_or_else(|| (other - self).least() >= 0, |(a, b)| a <= b)
    }

    pub fn is_positive(self) -> bool {
        self.least() > 0
    }

    /// Whether it is too large a formula to go on with.
    pub fn is_unwieldy(self) -> bool {
        let Form::Free(polynomial) = self.0 else { return false };
        polynomial.size() > MAX_SIZE
            || polynomial.depth() > MAX_DEPTH
            || polynomial.terms().iter().any(|term| term.1.unsigned_abs() > MAX_COEFFICIENT)
    }

    /// How many terms it adds up. A product has at most the product of its factors'.
    pub fn term_count(self) -> usize {
        if let Form::Free(polynomial) = self.0 { polynomial.terms().len() } else { 1 }
    }

    pub fn sort_key(self) -> SortKey {
        SortKey(self.0)
    }

    /// Each of its variables once, by name.
    pub fn variables(self) -> Vec<Self> {
        Self::variables_of([self])
    }

    pub fn variables_of(extents: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let free = extents.into_iter().filter(|extent| extent.is_free());
        let mut pending: Vec<_> =
            free.flat_map(|extent| extent.polynomial().atoms().collect::<Vec<_>>()).collect();
        let mut found = Vec::new();
        while let Some(atom) = pending.pop() {
            pending.extend(atom.kind.operands().iter().flat_map(Polynomial::atoms));
            found.extend((atom.depth == 0).then_some(atom));
        }
        found.sort();
        found.dedup();
        found.into_iter().map(|atom| Polynomial::from_iter([(vec![atom], 1)]).into()).collect()
    }

    pub fn min(self, other: impl Into<Self>) -> Self {
        self.combine(other, i64::min, |a, b| atoms::extreme(Extreme::Least, &[a.clone(), b.clone()]))
    }

    pub fn max(self, other: impl Into<Self>) -> Self {
        self.combine(other, i64::max, |a, b| atoms::extreme(Extreme::Greatest, &[a.clone(), b.clone()]))
    }

    /// The difference, or 0 where that is negative.
    pub fn saturating_sub(self, other: impl Into<Self>) -> Self {
        (self - other).max(0)
    }

    pub fn div_ceil(self, divisor: impl Into<Self>) -> Self {
        let divisor = divisor.into();
        self.exact_div(divisor).unwrap_or_else(|| (self - 1 + divisor.max(1)) / divisor)
    }

    /// The quotient, if it is proved that nothing is left.
    pub fn exact_div(self, divisor: Self) -> Option<Self> {
        let (whole, rest) = self.split(divisor);
        (rest == 0 && divisor != 0).then_some(whole)
    }

    /// `whole` and `rest`, such that this is `whole * unit + rest`. Of numbers they are what division gives.
    pub fn split(self, unit: Self) -> (Self, Self) {
        let (whole, rest) = match self.number().zip(unit.number()) {
            Some((_, unit)) if unit > 0 => (Self::ZERO, self),
            _ => {
                let (whole, rest) = self.polynomial().divide(&unit.polynomial());
                (whole.into(), rest.into())
            }
        };
        let number = rest.number().unwrap_or_else(|| rest.polynomial().coefficient(&Vec::new()));
        let units = unit.number().filter(|&unit| unit > 0).map_or(0, |unit| number.div_euclid(unit));
        (whole + units, rest - unit * units)
    }

    /// A divisor of both, as great as is easily found.
    pub fn common_divisor(self, other: Self) -> Self {
        if self.is_free() && self.least() >= 0 && other.exact_div(self).is_some() {
            return self;
        }
        self.combine(other, polynomial::gcd, Polynomial::common_term)
    }

    /// The length to which axes of these two lengths broadcast, if they do.
    pub fn broadcast(self, other: Self) -> Self {
        match (self.number(), other.number()) {
            _ if self == other || other == 1 => self,
            (Some(1), _) => other,
            // One that is never 1 does not repeat.
            (None, Some(_)) => other,
            _ if !self.may_be(1) => self,
            _ if !other.may_be(1) => other,
            _ => atoms::broadcast(&self.polynomial(), &other.polynomial()).into(),
        }
    }

    pub fn may_be(self, number: i64) -> bool {
        (self.least()..=self.greatest()).contains(&number)
    }

    fn combine(
        self,
        other: impl Into<Self>,
        numbers: fn(i64, i64) -> i64,
        polynomials: fn(&Polynomial, &Polynomial) -> Polynomial,
    ) -> Self {
        let other = other.into();
        match self.number().zip(other.number()) {
            Some((a, b)) => numbers(a, b).into(),
            None => polynomials(&self.polynomial(), &other.polynomial()).into(),
        }
    }
}

impl From<Polynomial> for Extent {
    fn from(polynomial: Polynomial) -> Self {
        Self(polynomial.as_number().map_or_else(|| Form::Free(Intern::new(polynomial)), Form::Fixed))
    }
}

impl From<&Extent> for Extent {
    fn from(extent: &Self) -> Self {
        *extent
    }
}

macro_rules! numbers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Extent {
            fn from(number: $integer) -> Self {
                Self(Form::Fixed((number as i128).min(i64::MAX.into()) as i64))
            }
        }

        impl From<&$integer> for Extent {
            fn from(number: &$integer) -> Self {
                Self::from(*number)
            }
        }

        impl Axes for $integer {
            fn append(self, dims: &mut Vec<Extent>) {
                dims.push(self.into());
            }
        }
    )*};
}
numbers!(i32, i64, u64, usize);

impl Default for Extent {
    fn default() -> Self {
        Self::ZERO
    }
}

impl PartialEq<i64> for Extent {
    fn eq(&self, number: &i64) -> bool {
        self.number() == Some(*number)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $numbers:expr, $polynomials:expr;)*) => {$(
        impl<T: Into<Extent>> ops::$trait<T> for Extent {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.combine(other, $numbers, $polynomials)
            }
        }
    )*};
}

operators! {
    Add add i64::saturating_add, |a, b| a + b;
    Sub sub i64::saturating_sub, |a, b| a - b;
    Mul mul i64::saturating_mul, |a, b| a * b;
}

/// Rounded down. A divisor below 1 counts as 1, and under one that is free so does a dividend below 0 as 0.
impl<T: Into<Extent>> ops::Div<T> for Extent {
    type Output = Self;

    fn div(self, divisor: T) -> Self {
        let divisor = divisor.into().max(1);
        let dividend = if divisor.is_free() { self.max(0) } else { self };
        dividend.combine(divisor, i64::div_euclid, atoms::quotient)
    }
}

impl<T: Into<Extent>> ops::Rem<T> for Extent {
    type Output = Self;

    fn rem(self, divisor: T) -> Self {
        let divisor = divisor.into().max(1);
        self - self / divisor * divisor
    }
}

impl ops::Neg for Extent {
    type Output = Self;

    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl<T: Into<Extent>> iter::Sum<T> for Extent {
    fn sum<I: Iterator<Item = T>>(terms: I) -> Self {
        terms.fold(Self::ZERO, |sum, term| sum + term)
    }
}

impl<T: Into<Extent>> iter::Product<T> for Extent {
    fn product<I: Iterator<Item = T>>(factors: I) -> Self {
        factors.fold(Self::ONE, |product, factor| product * factor)
    }
}

/// The number of elements that axes of these lengths hold.
pub fn volume<T: Into<Extent>>(dims: impl IntoIterator<Item = T>) -> Extent {
    dims.into_iter().product()
}

/// One length or several, as an item of [`dims`].
pub trait Axes {
    fn append(self, dims: &mut Vec<Extent>);
}

impl Axes for Extent {
    fn append(self, dims: &mut Vec<Extent>) {
        dims.push(self);
    }
}

impl<T: Into<Extent> + Copy> Axes for &[T] {
    fn append(self, dims: &mut Vec<Extent>) {
        dims.extend(self.iter().map(|&length| length.into()));
    }
}

impl<T: Into<Extent> + Copy> Axes for &Vec<T> {
    fn append(self, dims: &mut Vec<Extent>) {
        self[..].append(dims);
    }
}

impl<T: Into<Extent> + Copy> Axes for Vec<T> {
    fn append(self, dims: &mut Vec<Extent>) {
        self[..].append(dims);
    }
}

/// A list of extents, from numbers, extents and lists of those: `dims![batch, 1, &rest]`.
macro_rules! dims {
    ($($axes:expr),+ $(,)?) => {{
        let mut dims = Vec::new();
        $($crate::ir::Axes::append($axes, &mut dims);)+
        dims
    }};
}
pub(crate) use dims;
