//! Lengths and sizes, which may be known only at run time.

use crate::words::Word;
use std::{fmt, sync::Arc};
use wildmatch::WildMatch;

/// The length of an axis, or another count: a number, a [`Variable`], or arithmetic on those.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dim(pub(crate) Form);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Fixed(u64),
    Variable(Arc<str>),
    /// At least two operands, combined from left to right.
    Combined(Arithmetic, Arc<[Dim]>),
}

/// How counts are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Arithmetic {
    /// `+`.
    Add,
    /// `-`.
    Subtract,
    /// `*`.
    Multiply,
    /// `/`, rounded down.
    Divide,
    /// `%`, what that leaves.
    Remainder,
    /// `min`.
    Least,
    /// `max`.
    Greatest,
}

/// A count that each run decides, such as a batch's size.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable {
    /// What a [`Dim`] calls it.
    pub name: String,
    /// The least that it may be.
    pub least: u64,
    /// The greatest; `u64::MAX` if it has no bound.
    pub greatest: u64,
}

impl Variable {
    /// The greatest that `mxray` lets a variable be, and what it makes of a range with no end.
    pub const LIMIT: u64 = i32::MAX as u64;

    /// One that may be anything from `least` to `greatest`.
    pub fn new(name: impl Into<String>, least: u64, greatest: u64) -> Self {
        Self { name: name.into(), least, greatest }
    }

    /// Whether its name, taken as a glob of `*` and `?`, fits this one.
    pub fn matches(&self, name: &str) -> bool {
        WildMatch::new(&self.name).matches(name)
    }

    /// Of those that a user gave, the one that holds for a name: the last with just that name, or else the
    /// last that [`matches`](Self::matches).
    pub fn chosen<'a>(given: &'a [Self], name: &str) -> Option<&'a Self> {
        given.iter().rfind(|it| it.name == name).or_else(|| given.iter().rfind(|it| it.matches(name)))
    }

    /// Its range as users write it: `4`, `1..8` or `1..`.
    pub fn spell_range(&self) -> String {
        match (self.least, self.greatest) {
            (least, greatest) if least == greatest => least.to_string(),
            (least, Self::LIMIT | u64::MAX) => format!("{least}.."),
            (least, greatest) => format!("{least}..{greatest}"),
        }
    }
}

impl Arithmetic {
    pub(crate) const ALL: [Self; 7] = [
        Self::Add,
        Self::Subtract,
        Self::Multiply,
        Self::Divide,
        Self::Remainder,
        Self::Least,
        Self::Greatest,
    ];

    pub(crate) fn sign(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::Least => "min",
            Self::Greatest => "max",
        }
    }

    pub(crate) fn from_sign(sign: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.sign() == sign)
    }

    /// How tightly its sign binds; `None` if it is written as a function.
    pub(crate) fn precedence(self) -> Option<u8> {
        match self {
            Self::Add | Self::Subtract => Some(1),
            Self::Multiply | Self::Divide | Self::Remainder => Some(2),
            Self::Least | Self::Greatest => None,
        }
    }
}

impl Dim {
    /// The [`Variable`] of this name.
    pub fn variable(name: &str) -> Self {
        Self(Form::Variable(name.into()))
    }

    /// This combined with another, as it is written: nothing is simplified.
    pub fn combine(self, arithmetic: Arithmetic, other: impl Into<Self>) -> Self {
        let first = match self.0 {
            Form::Combined(own, operands) if own == arithmetic => operands.to_vec(),
            _ => vec![self],
        };
        Self(Form::Combined(arithmetic, first.into_iter().chain([other.into()]).collect()))
    }

    /// Its length, if that is the same in every run.
    pub fn fixed(&self) -> Option<u64> {
        if let Form::Fixed(extent) = self.0 { Some(extent) } else { None }
    }

    /// Its name, if it is just a variable.
    pub fn name(&self) -> Option<&str> {
        if let Form::Variable(name) = &self.0 { Some(name) } else { None }
    }

    /// If it is arithmetic: which, and the operands that it combines from left to right.
    pub fn operands(&self) -> Option<(Arithmetic, &[Self])> {
        if let Form::Combined(arithmetic, operands) = &self.0 { Some((*arithmetic, operands)) } else { None }
    }

    /// The names of its variables, as often as they occur.
    pub fn variables(&self) -> Vec<&str> {
        match &self.0 {
            Form::Combined(_, operands) => operands.iter().flat_map(Self::variables).collect(),
            _ => self.name().into_iter().collect(),
        }
    }

    /// Its levels of arithmetic inside arithmetic.
    pub(crate) fn depth(&self) -> u32 {
        let Form::Combined(_, operands) = &self.0 else { return 0 };
        1 + operands.iter().map(Self::depth).max().unwrap_or(0)
    }

    /// Whether a variable's name can hold this character without quotes.
    pub(crate) fn is_bare(c: char) -> bool {
        c.is_alphanumeric() || matches!(c, '_' | '.')
    }

    fn precedence(&self) -> Option<u8> {
        if let Form::Combined(arithmetic, _) = self.0 { arithmetic.precedence() } else { None }
    }
}

impl From<u64> for Dim {
    fn from(extent: u64) -> Self {
        Self(Form::Fixed(extent))
    }
}

/// Prints `4`, `batch`, `(past+length)*2` or `min(length,512)`. A name that could be misread is in quotes.
impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (arithmetic, operands) = match &self.0 {
            Form::Fixed(extent) => return extent.fmt(f),
            Form::Variable(name) => {
                let is_bare = name.chars().all(Self::is_bare) && !name.starts_with(char::is_numeric);
                return Word(name, is_bare).fmt(f);
            }
            Form::Combined(arithmetic, operands) => (arithmetic, operands.iter()),
        };
        let Some(own) = arithmetic.precedence() else {
            let operands: Vec<_> = operands.map(Self::to_string).collect();
            return write!(f, "{}({})", arithmetic.sign(), operands.join(","));
        };
        let spell = |(at, operand): (usize, &Self)| match operand.precedence() {
            Some(inner) if inner < own || inner == own && at > 0 => format!("({operand})"),
            _ => operand.to_string(),
        };
        f.write_str(&operands.enumerate().map(spell).collect::<Vec<_>>().join(arithmetic.sign()))
    }
}
