//! Quotients and extremes, each brought to one form so that equal ones cancel.

use super::polynomial::{Atom, Extreme, Factors, Kind, Polynomial, gcd};
use internment::Intern;

/// Rounded down. A divisor that is no number must be positive, and its dividend not negative.
pub fn quotient(dividend: &Polynomial, divisor: &Polynomial) -> Polynomial {
    if let Some(number) = divisor.as_number() {
        return quotient_by_number(dividend, number.max(1));
    }
    let (whole, rest) = dividend.divide(divisor);
    if rest.as_number() == Some(0) {
        return whole;
    }
    let common = dividend.common_term(divisor);
    if common.as_number() != Some(1) {
        return quotient(&dividend.divide(&common).0, &divisor.divide(&common).0);
    }
    let range =
        [dividend.least().max(0) / divisor.greatest().max(1), dividend.greatest() / divisor.least().max(1)];
    Polynomial::atom(Kind::Quotient([dividend.clone(), divisor.clone()]), range)
}

fn quotient_by_number(dividend: &Polynomial, divisor: i64) -> Polynomial {
    let whole = dividend.map_coefficients(|_, coefficient| coefficient.div_euclid(divisor));
    let rest = dividend.map_coefficients(|_, coefficient| coefficient.rem_euclid(divisor));
    // `(2n+1)/4` is `n/2`.
    let common = gcd(
        rest.map_coefficients(|factors, number| if factors.is_empty() { 0 } else { number }).content(),
        divisor,
    );
    let (rest, divisor) = (rest.map_coefficients(|_, coefficient| coefficient / common), divisor / common);
    // `(n/2+m)/3` is `(n+2m)/6`.
    let joined = |atom: Intern<Atom>| {
        let (Kind::Quotient([inner, first]), (factor, others)) = (&atom.kind, rest.around(atom)) else {
            return None;
        };
        let both = first.as_number()?.checked_mul(divisor).filter(|_| factor.as_number() == Some(1))?;
        Some(quotient_by_number(&(inner + &(&others * first)), both))
    };
    let fraction = rest.atoms().find_map(joined).unwrap_or_else(|| {
        let range = [rest.least() / divisor, rest.greatest() / divisor];
        Polynomial::atom(Kind::Quotient([rest.clone(), divisor.into()]), range)
    });
    &whole + &fraction
}

/// The greatest or the least of one or more.
pub fn extreme(extreme: Extreme, operands: &[Polynomial]) -> Polynomial {
    let mut cases = deciding(extreme, operands.to_vec());
    if cases.len() > 1 {
        cases = deciding(extreme, cases.iter().flat_map(|case| opened(extreme, case)).collect());
    }
    if let [only] = &cases[..] {
        return only.clone();
    }
    // What all have in common goes outside, which leaves no coefficient negative.
    let mut products: Vec<&Factors> = cases.iter().flat_map(Polynomial::terms).map(|term| &term.0).collect();
    products.sort();
    products.dedup();
    let shared = |factors: &Factors| {
        (factors.clone(), cases.iter().map(|case| case.coefficient(factors)).min().unwrap_or(0))
    };
    let common: Polynomial = products.into_iter().map(shared).collect();
    let mut cases: Vec<_> = cases.iter().map(|case| case - &common).collect();
    cases.sort_by_key(|case| (case.as_number().is_some(), case.clone()));
    let pick = if extreme == Extreme::Greatest { i64::max } else { i64::min };
    let range =
        [Polynomial::least, Polynomial::greatest].map(|end| cases.iter().map(end).reduce(pick).unwrap_or(0));
    &common + &Polynomial::atom(Kind::Extreme(extreme, cases), range)
}

/// Without those that another always beats or equals.
fn deciding(extreme: Extreme, cases: Vec<Polynomial>) -> Vec<Polynomial> {
    let beats = |a: &Polynomial, b: &Polynomial| {
        if extreme == Extreme::Greatest { a - b } else { b - a }.least() >= 0
    };
    cases.into_iter().fold(Vec::new(), |mut kept, case| {
        if !kept.iter().any(|other| beats(other, &case)) {
            kept.retain(|other| !beats(&case, other));
            kept.push(case);
        }
        kept
    })
}

/// The cases of an operand that is itself such an extreme, but for a sum and a factor.
fn opened(extreme: Extreme, operand: &Polynomial) -> Vec<Polynomial> {
    let open = |atom: Intern<Atom>| {
        let (Kind::Extreme(own, cases), (factor, rest)) = (&atom.kind, operand.around(atom)) else {
            return None;
        };
        let is_alike = (*own == extreme) == (factor.as_number()? > 0);
        is_alike.then(|| cases.iter().map(|case| &(&factor * case) + &rest).collect())
    };
    operand.atoms().find_map(open).unwrap_or_else(|| vec![operand.clone()])
}

/// The length to which two axes broadcast, if they do: the greater, but 0 beside 1.
pub fn broadcast(a: &Polynomial, b: &Polynomial) -> Polynomial {
    let [(a, a_is_filled), (b, b_is_filled)] = [a, b].map(unless_empty);
    let greatest = extreme(Extreme::Greatest, &[a.clone(), b.clone()]);
    let is_filled = extreme(Extreme::Least, &[a, b, a_is_filled, b_is_filled, 1.into()]);
    let is_implied = (&is_filled - &extreme(Extreme::Least, &[greatest.clone(), 1.into()])).least() >= 0;
    if is_implied { greatest } else { &greatest * &is_filled }
}

/// A length as another times a factor that is 0 or 1, so that broadcasting it again adds no second such factor.
fn unless_empty(length: &Polynomial) -> (Polynomial, Polynomial) {
    let apart = |atom: Intern<Atom>| {
        let (factor, rest) = length.around(atom);
        (rest.as_number() == Some(0) && factor.least() >= 0)
            .then(|| (factor, Polynomial::from_iter([(vec![atom], 1)])))
    };
    length
        .atoms()
        .filter(|atom| atom.greatest == 1)
        .find_map(apart)
        .unwrap_or_else(|| (length.clone(), 1.into()))
}
