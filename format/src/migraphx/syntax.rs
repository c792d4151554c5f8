//! What msgpack and JSON have in common: a stream of tokens, and values built from it within limits.

use super::bulk::Bulk;
use super::value::{Fault, Field, Parsed, Value};
use crate::decode_name;
use std::borrow::Cow;

const MAX_DEPTH: usize = 64;
/// Bounds the memory that one instruction can take, also where damage makes weights look like values.
const MAX_VALUES: usize = 1 << 20;
/// Fields that hold bytes as a list of integers.
pub const BYTE_LISTS: [&str; 2] = ["code_object", "solution_object"];
/// The length from which any other list of bytes is left in the file too.
const LONG_LIST: usize = 1 << 16;

/// The start of a value.
pub enum Token<'a, Open> {
    Whole(Value<'a>),
    List(Open),
    Map(Open),
}

/// A position in a file of one syntax.
pub trait Syntax<'a> {
    /// What is known about a list or map that has been entered.
    type Open;

    /// Where the next value starts, or the last one ended.
    fn offset(&self) -> usize;
    fn token(&mut self) -> Parsed<Token<'a, Self::Open>>;
    /// Moves to the next item or entry, if there is one.
    fn more(&mut self, open: &mut Self::Open) -> Parsed<bool>;
    /// Reads an entry's key, and moves to its value.
    fn key(&mut self) -> Parsed<Cow<'a, [u8]>>;
    /// Skips a list of at least `least` integers that are all bytes, if one comes next.
    fn byte_list(&mut self, least: usize) -> Option<Bulk>;
    /// Whether nothing more follows.
    fn at_end(&self) -> bool;
}

/// Builds values from tokens.
pub struct Parser<S> {
    pub syntax: S,
    values_left: usize,
}

impl<'a, S: Syntax<'a>> Parser<S> {
    pub fn new(syntax: S) -> Self {
        Self { syntax, values_left: MAX_VALUES }
    }

    /// Starts a record that has the whole allowance of values to itself.
    pub fn start_record(&mut self) {
        self.values_left = MAX_VALUES;
    }

    /// Enters a map.
    pub fn map(&mut self, what: &str) -> Parsed<S::Open> {
        let offset = self.syntax.offset();
        match self.syntax.token()? {
            Token::Map(open) => Ok(open),
            _ => Err(Fault::new(offset, format!("{what} is not a map"))),
        }
    }

    /// The next key of an open map.
    pub fn next_key(&mut self, open: &mut S::Open) -> Parsed<Option<Cow<'a, str>>> {
        if !self.syntax.more(open)? {
            return Ok(None);
        }
        Ok(Some(match self.syntax.key()? {
            Cow::Borrowed(key) => decode_name(key),
            Cow::Owned(key) => decode_name(&key).into_owned().into(),
        }))
    }

    /// The value that follows a key.
    pub fn field(&mut self, key: Cow<'a, str>) -> Parsed<Field<'a>> {
        self.nested_field(key, 0)
    }

    fn nested_field(&mut self, key: Cow<'a, str>, depth: usize) -> Parsed<Field<'a>> {
        let start = self.syntax.offset();
        let least = if BYTE_LISTS.contains(&&*key) { 0 } else { LONG_LIST };
        let value = self.value(least, depth)?;
        Ok(Field { key, value, span: start..self.syntax.offset() })
    }

    fn value(&mut self, least_bytes: usize, depth: usize) -> Parsed<Value<'a>> {
        let offset = self.syntax.offset();
        if depth > MAX_DEPTH {
            return Err(Fault::new(offset, format!("values nest more than {MAX_DEPTH} deep")));
        }
        let too_many = || Fault::new(offset, format!("one record holds more than {MAX_VALUES} values"));
        self.values_left = self.values_left.checked_sub(1).ok_or_else(too_many)?;
        if let Some(bulk) = self.syntax.byte_list(least_bytes) {
            return Ok(Value::Bulk(bulk.into()));
        }
        Ok(match self.syntax.token()? {
            Token::Whole(value) => value,
            Token::List(mut open) => {
                let mut items = Vec::new();
                while self.syntax.more(&mut open)? {
                    items.push(self.value(LONG_LIST, depth + 1)?);
                }
                Value::List(items)
            }
            Token::Map(mut open) => {
                let mut fields = Vec::new();
                while let Some(key) = self.next_key(&mut open)? {
                    fields.push(self.nested_field(key, depth + 1)?);
                }
                Value::Map(fields)
            }
        })
    }
}
