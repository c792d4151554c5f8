//! How a value is named in text: `%name`, `%name~2`, `%"odd name"`, `%7`, `%parts#1` or `@13`.

use super::cursor::Cursor;
use crate::model::{Dialect, Value};
use crate::words::{Namesakes, Word, is_word};
use crate::{Program, Result};
use std::fmt::{self, Display};

/// A value's label as it is printed.
pub struct Label {
    /// All but the `#1`; the same for every member of a group.
    pub stem: String,
    pub member: Option<u32>,
}

impl Label {
    pub fn of(program: &Program, value: Value, numbered: bool) -> Result<Self> {
        let result = program.reader().result_name(value)?;
        let is_migraphx = program.facts().dialect == Dialect::Migraphx;
        if numbered || result.name.is_empty() {
            // MIGraphX's modules see each other's values, so their numbers must not repeat.
            let number = if is_migraphx { value.instruction.0 } else { result.position };
            return Ok(Self {
                stem: format!("%{number}"),
                member: (result.siblings > 1).then_some(value.result),
            });
        }
        let group = result.name.rsplit_once('#').filter(|(_, member)| *member == value.result.to_string());
        let name = group.map_or(result.name, |(name, _)| name);
        let sigil = if is_migraphx && name.contains('@') && is_word(name) { "" } else { "%" };
        let stem = format!("{sigil}{}{}", Word(name, !is_number(name)), Namesakes(result.namesakes));
        Ok(Self { stem, member: group.map(|_| value.result) })
    }
}

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.stem)?;
        self.member.map_or(Ok(()), |member| write!(f, "#{member}"))
    }
}

/// A label as it is parsed.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    /// With the `#1` of a group's member.
    text: String,
    is_number: bool,
    ordinal: u64,
}

impl Key {
    pub fn starts(cursor: &Cursor, dialect: Dialect) -> bool {
        cursor.at("%") || dialect == Dialect::Migraphx && cursor.peek_word().contains('@')
    }

    pub fn parse(cursor: &mut Cursor, dialect: Dialect) -> Result<Self> {
        if !Self::starts(cursor, dialect) {
            return cursor.expected("a value such as `%x`");
        }
        cursor.eat("%");
        let is_number = is_number(cursor.peek_word());
        let key = Self { text: cursor.name("a value's name")?, is_number, ordinal: cursor.ordinal()? };
        Ok(if cursor.eat("#") { key.member(cursor.number()?) } else { key })
    }

    pub fn member(&self, member: u32) -> Self {
        Self { text: format!("{}#{member}", self.text), ..*self }
    }

    pub fn size(&self) -> usize {
        self.text.len()
    }

    /// The name of the result that it labels.
    pub fn name(&self) -> &str {
        if self.is_number { "" } else { &self.text }
    }
}

impl Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`%{:.80}`", self.text)
    }
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}
