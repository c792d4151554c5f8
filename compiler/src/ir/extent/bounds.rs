//! How small a polynomial can be. Every proof about extents comes down to that.

use super::polynomial::{Atom, Extreme, Factors, Kind, Polynomial};
use internment::Intern;

/// How many atoms one proof may look into.
const EFFORT: u32 = 48;
/// Shifting a term makes one for each subset of its factors.
const MAX_SHIFTED_DEGREE: usize = 8;

impl Polynomial {
    /// It is never less than this, which is `i64::MIN` if nothing is known.
    pub fn least(&self) -> i64 {
        self.bound(&mut { EFFORT })
    }

    pub fn greatest(&self) -> i64 {
        match (&Self::default() - self).least() {
            i64::MIN => i64::MAX,
            least => -least,
        }
    }

    fn bound(&self, effort: &mut u32) -> i64 {
        if self
            .terms()
            .iter()
            .any(|(factors, number)| !factors.is_empty() && number.unsigned_abs() >= i64::MAX as u64)
        {
            return i64::MIN;
        }
        let signs = || self.terms().iter().filter(|term| !term.0.is_empty()).map(|term| term.1 > 0);
        let plain = self.bound_termwise(|atom| atom.least, |atom| atom.greatest);
        if signs().all(|is_positive| is_positive) || signs().all(|is_positive| !is_positive) {
            return plain;
        }
        plain.max(self.bound_shifted()).max(self.bound_by_cases(effort).unwrap_or(plain))
    }

    /// With each term at its own least.
    fn bound_termwise(&self, least: fn(&Atom) -> i64, greatest: fn(&Atom) -> i64) -> i64 {
        let (mut gain, mut loss) = (0i128, 0i128);
        for &(ref factors, coefficient) in self.terms() {
            let (sum, end) = if coefficient > 0 { (&mut gain, least) } else { (&mut loss, greatest) };
            let product = factors
                .iter()
                .map(|atom| end(atom).into())
                .fold(i128::from(coefficient).abs(), i128::saturating_mul);
            *sum = sum.saturating_add(product);
        }
        if loss == i128::MAX {
            i64::MIN
        } else {
            (gain - loss).clamp(i64::MIN.into(), i64::MAX.into()) as i64
        }
    }

    /// Counting each atom from its least lets terms cancel: `a*b-b` is `a'*b'+a'` where both are at least 1.
    fn bound_shifted(&self) -> i64 {
        let shifted = |(factors, coefficient): &(Factors, i64)| {
            let from_least =
                |&atom: &Intern<Atom>| Self::from_iter([(vec![atom], 1), (Vec::new(), atom.least)]);
            factors
                .iter()
                .map(from_least)
                .fold(Self::from(*coefficient), |product, factor| &product * &factor)
        };
        if self.terms().iter().any(|term| term.0.len() > MAX_SHIFTED_DEGREE) {
            return i64::MIN;
        }
        let sum: Self = self.terms().iter().flat_map(|term| shifted(term).terms().to_vec()).collect();
        sum.bound_termwise(|_| 0, |atom| atom.greatest - atom.least)
    }

    /// With the outermost atom replaced by what it is made of.
    fn bound_by_cases(&self, effort: &mut u32) -> Option<i64> {
        let atom = self.atoms().filter(|atom| atom.depth > 0).max_by_key(|atom| atom.depth)?;
        *effort = effort.checked_sub(1)?;
        let (factor, rest) = self.around(atom);
        let is_rising = factor.bound(effort) >= 0;
        let is_falling = !is_rising && (&Self::default() - &factor).bound(effort) >= 0;
        let mut with =
            |value: &Self, scale: i64| (&(&factor * value) + &(&rest * &scale.into())).bound(effort);
        match &atom.kind {
            Kind::Extreme(extreme, cases) => {
                let bounds = cases.iter().map(|case| with(case, 1));
                let holds_for_each = if *extreme == Extreme::Greatest { is_rising } else { is_falling };
                if holds_for_each { bounds.max() } else { bounds.min() }
            }
            Kind::Quotient([dividend, divisor]) => {
                let (scaled, scale) = match divisor.as_number() {
                    Some(number) if is_rising => (with(&(dividend - &(number - 1).into()), number), number),
                    number if is_falling => (with(dividend, number.unwrap_or(1)), number.unwrap_or(1)),
                    _ => return None,
                };
                (scaled > i64::MIN).then(|| -(-scaled).div_euclid(scale))
            }
            Kind::Variable(_) => None,
        }
    }
}
