//! An extent in other terms: as a file's count, as text, or as anything else that can do arithmetic.

use super::polynomial::{Atom, Extreme, Factors, Kind, Polynomial};
use super::{Extent, atoms};
use internment::Intern;
use mxray_format::model::{Arithmetic as Sign, Dim, Variable};
use rustc_hash::FxHashMap;
use std::fmt;

/// What an extent can be computed in. No divisor is below 1, and no dividend below 0.
pub trait Arithmetic: Sized {
    fn combine(self, sign: Sign, other: Self) -> Self;
}

impl Arithmetic for Dim {
    fn combine(self, sign: Sign, other: Self) -> Self {
        Dim::combine(self, sign, other)
    }
}

impl Arithmetic for Extent {
    fn combine(self, sign: Sign, other: Self) -> Self {
        match sign {
            Sign::Add => self + other,
            Sign::Subtract => self - other,
            Sign::Multiply => self * other,
            Sign::Divide => self / other,
            Sign::Remainder => self % other,
            Sign::Least => self.min(other),
            _ => self.max(other),
        }
    }
}

impl Extent {
    /// Works it out from what `leaf` gives for each variable, and for each number, none of which is negative.
    pub fn compute<T: Arithmetic>(self, leaf: &impl Fn(Self) -> T) -> T {
        polynomial(&self.polynomial(), leaf)
    }

    /// As a file has it.
    pub fn stored(self) -> Dim {
        if let Some(number) = self.fixed() {
            return number.into();
        }
        self.compute(&|leaf| match leaf.polynomial().atoms().next().as_deref() {
            Some(Atom { kind: Kind::Variable(name), .. }) => Dim::variable(name),
            _ => leaf.most().into(),
        })
    }
}

/// What is added comes first, and then what is taken away.
fn polynomial<T: Arithmetic>(sum: &Polynomial, leaf: &impl Fn(Extent) -> T) -> T {
    let term = |(factors, coefficient): &(Factors, i64)| {
        let number = (coefficient.unsigned_abs() != 1 || factors.is_empty())
            .then(|| leaf(coefficient.unsigned_abs().into()));
        chain(Sign::Multiply, factors.iter().map(|&factor| atom(factor, leaf)).chain(number), leaf)
    };
    let added = chain(Sign::Add, sum.terms().iter().filter(|it| it.1 > 0).map(term), leaf);
    sum.terms()
        .iter()
        .filter(|it| it.1 < 0)
        .map(term)
        .fold(added, |left, term| left.combine(Sign::Subtract, term))
}

fn atom<T: Arithmetic>(atom: Intern<Atom>, leaf: &impl Fn(Extent) -> T) -> T {
    let sign = match atom.kind {
        Kind::Variable(_) => return leaf(Polynomial::from_iter([(vec![atom], 1)]).into()),
        Kind::Quotient(_) => Sign::Divide,
        Kind::Extreme(Extreme::Least, _) => Sign::Least,
        Kind::Extreme(Extreme::Greatest, _) => Sign::Greatest,
    };
    chain(sign, atom.kind.operands().iter().map(|operand| polynomial(operand, leaf)), leaf)
}

fn chain<T: Arithmetic>(sign: Sign, operands: impl Iterator<Item = T>, leaf: &impl Fn(Extent) -> T) -> T {
    operands.reduce(|left, right| left.combine(sign, right)).unwrap_or_else(|| leaf(Extent::ZERO))
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number().map_or_else(|| self.stored().to_string(), |number| number.to_string()).fmt(f)
    }
}

impl fmt::Debug for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The variables of a program, in the order in which they were declared.
#[derive(Clone, Debug, Default)]
pub struct Variables {
    list: Vec<Variable>,
    positions: FxHashMap<String, usize>,
}

impl Variables {
    /// Adds a variable, under another name if its own is taken. A range of one number needs none.
    pub fn declare(&mut self, mut variable: Variable) -> Extent {
        if variable.least == variable.greatest {
            return variable.least.into();
        }
        variable.greatest = variable.greatest.min(Variable::LIMIT).max(variable.least.saturating_add(1));
        while self.positions.contains_key(&variable.name) {
            variable.name = format!("{}.{}", variable.name, self.list.len());
        }
        self.positions.insert(variable.name.clone(), self.list.len());
        Extent::variable(self.list.push_mut(variable))
    }

    /// A name that needs no quotes, after that of an input or a node.
    pub fn name_for(owner: &str) -> String {
        let words = owner.split(|c: char| !c.is_alphanumeric() && c != '.').filter(|word| !word.is_empty());
        let name = words.collect::<Vec<_>>().join("_");
        if name.starts_with(char::is_alphabetic) { name } else { format!("_{name}") }
    }

    pub fn list(&self) -> &[Variable] {
        &self.list
    }

    pub fn position(&self, variable: Extent) -> Option<usize> {
        self.positions.get(variable.stored().name()?).copied()
    }

    /// A file's count, if all its variables are here and it is of a size to work with.
    pub fn extent(&self, dim: &Dim) -> Option<Extent> {
        let Some((sign, operands)) = dim.operands() else {
            let variable = || Some(Extent::variable(&self.list[*self.positions.get(dim.name()?)?]));
            return dim.fixed().map(Extent::from).or_else(variable);
        };
        let operands = operands.iter().map(|operand| self.extent(operand)).collect::<Option<Vec<_>>>()?;
        let wieldy = |extent: Extent| (!extent.is_unwieldy()).then_some(extent);
        let extreme =
            |extreme| atoms::extreme(extreme, &operands.iter().map(|it| it.polynomial()).collect::<Vec<_>>());
        match sign {
            _ if operands.len() > super::MAX_SIZE as usize => None,
            Sign::Least => wieldy(extreme(Extreme::Least).into()),
            Sign::Greatest => wieldy(extreme(Extreme::Greatest).into()),
            _ => operands[1..]
                .iter()
                .try_fold(operands[0], |left, &right| wieldy(Arithmetic::combine(left, sign, right))),
        }
    }
}
