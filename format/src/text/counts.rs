//! Counts in the text form: lengths, grids and scalars, which may be arithmetic on variables.

use super::cursor::Cursor;
use crate::model::{Arithmetic, Attribute, Dim, Form, Sizes};
use crate::{Result, limits};
use std::fmt;

/// Prints a count, and the greatest that it can be unless that follows from its variables: `batch*2<=100`.
pub struct Bounded<'a>(pub Dim, pub u64, pub &'a Sizes);

impl fmt::Display for Bounded<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(dim, greatest, sizes) = self;
        if sizes.greatest(dim) == Some(*greatest) { dim.fmt(f) } else { write!(f, "{dim}<={greatest}") }
    }
}

/// Reads what [`Bounded`] prints.
pub fn bounded(cursor: &mut Cursor, sizes: &Sizes) -> Result<(Dim, u64)> {
    let (start, dim) = (*cursor, count(cursor)?);
    if dim.fixed().is_none() && cursor.eat("<=") {
        return Ok((dim, cursor.number()?));
    }
    match (sizes.greatest(&dim), dim.variables().into_iter().find(|name| sizes.get(name).is_none())) {
        (Some(greatest), _) => Ok((dim, greatest)),
        (_, Some(name)) => start.fail(format!(
            "expected a whole number, or a variable declared above by `variable {} min=1 max=64`",
            Dim::variable(name)
        )),
        _ => start.fail("this divides by 0"),
    }
}

/// An integer, or else the count's text.
impl From<&Dim> for Attribute {
    fn from(dim: &Dim) -> Self {
        dim.fixed().map_or_else(|| Self::Text(dim.to_string()), |number| Self::Int(number.into()))
    }
}

impl Dim {
    /// The count that an attribute holds. A negative integer is one taken from 0.
    pub fn of(attribute: &Attribute) -> Option<Self> {
        match *attribute {
            Attribute::Int(number) => {
                let size = Self::from(u64::try_from(number.unsigned_abs()).ok()?);
                Some(if number < 0 { Self::from(0).combine(Arithmetic::Subtract, size) } else { size })
            }
            Attribute::Text(ref text) => {
                let cursor = &mut Cursor::new(text);
                count(cursor).ok().filter(|_| cursor.at_end())
            }
            _ => None,
        }
    }
}

pub fn count(cursor: &mut Cursor) -> Result<Dim> {
    sum(cursor, 0)
}

/// A variable's name.
pub fn name(cursor: &mut Cursor) -> Result<String> {
    if cursor.at("\"") {
        return cursor.name("a variable");
    }
    match cursor.peek_while(Dim::is_bare) {
        name if name.is_empty() || name.starts_with(char::is_numeric) => {
            cursor.expected("a whole number or a variable")
        }
        name => cursor.expect(name).map(|()| name.into()),
    }
}

fn sum(cursor: &mut Cursor, brackets: u32) -> Result<Dim> {
    if brackets >= limits::NESTING {
        return too_deep(cursor);
    }
    chain(cursor, 1, |cursor| chain(cursor, 2, |cursor| term(cursor, brackets)))
}

/// Operands between signs of this precedence.
fn chain(cursor: &mut Cursor, precedence: u8, operand: impl Fn(&mut Cursor) -> Result<Dim>) -> Result<Dim> {
    let signs = Arithmetic::ALL.into_iter().filter(|it| it.precedence() == Some(precedence));
    let mut left = operand(cursor)?;
    while let Some(arithmetic) = signs.clone().find(|it| cursor.at(it.sign())) {
        let mut operands = vec![left];
        while cursor.eat(arithmetic.sign()) {
            operands.push(operand(cursor)?);
        }
        left = combined(cursor, arithmetic, operands)?;
    }
    Ok(left)
}

fn term(cursor: &mut Cursor, brackets: u32) -> Result<Dim> {
    let (start, word) = (*cursor, cursor.peek_while(Dim::is_bare));
    if let Ok(fixed) = word.parse::<u64>() {
        return cursor.expect(word).map(|()| fixed.into());
    } else if cursor.eat("(") {
        let inner = sum(cursor, brackets + 1)?;
        return cursor.expect(")").map(|()| inner);
    }
    let name = name(cursor)?;
    let Some(function) = Arithmetic::from_sign(word).filter(|_| cursor.at("(")) else {
        return Ok(Dim::variable(&name));
    };
    match cursor.list(["(", ")"], |cursor| sum(cursor, brackets + 1))? {
        operands if operands.len() < 2 => start.fail(format!("`{name}` takes two counts or more")),
        operands => combined(cursor, function, operands),
    }
}

fn combined(cursor: &Cursor, arithmetic: Arithmetic, operands: Vec<Dim>) -> Result<Dim> {
    let dim = Dim(Form::Combined(arithmetic, operands.into()));
    if dim.depth() < limits::NESTING { Ok(dim) } else { too_deep(cursor) }
}

fn too_deep(cursor: &Cursor) -> Result<Dim> {
    cursor.fail(format!("a count nests more than {} levels deep", limits::NESTING))
}
