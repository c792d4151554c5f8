//! Tokens of a JSON file. A general parser would hold each byte of each weight as a number.

use super::bulk::{Bulk, Layout};
use super::syntax::{Syntax, Token};
use super::value::{Fault, Parsed, Value};
use crate::Bytes;
use std::borrow::Cow;

#[derive(Clone, Copy)]
pub struct Json<'a> {
    file: &'a Bytes,
    at: usize,
}

/// A list or an object that has been entered.
pub struct Open {
    closer: u8,
    started: bool,
}

impl<'a> Json<'a> {
    pub fn new(file: &'a Bytes, at: usize) -> Self {
        Self { file, at }
    }

    fn rest(&self) -> &'a [u8] {
        &self.file[self.at..]
    }

    fn skip_space(&mut self) {
        self.at = self.file.len() - self.rest().trim_ascii_start().len();
    }

    /// Reads `text` if it comes next.
    fn eat(&mut self, text: &[u8]) -> bool {
        self.skip_space();
        let found = self.rest().starts_with(text);
        self.at += if found { text.len() } else { 0 };
        found
    }

    fn expected(&self, what: &str) -> Fault {
        let reason = if self.at_end() { "the file is cut short".into() } else { format!("expected {what}") };
        Fault::new(self.at, reason)
    }

    fn string(&mut self) -> Parsed<Cow<'a, [u8]>> {
        if !self.eat(b"\"") {
            return Err(self.expected("a string"));
        }
        let start = self.at;
        let mut escaped = false;
        let closes = |&byte: &u8| {
            let closes = byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
            closes
        };
        let length = self.rest().iter().position(closes);
        let length = length.ok_or_else(|| Fault::new(start, "the file is cut short, inside a string"))?;
        let text = &self.rest()[..length];
        self.at += length + 1;
        if !text.contains(&b'\\') {
            return Ok(text.into());
        }
        let unescaped = serde_json::from_slice::<String>(&self.file[start - 1..self.at]);
        Ok(unescaped.map_err(|_| Fault::new(start, "a string has a wrong escape"))?.into_bytes().into())
    }

    fn word(&mut self) -> Parsed<Value<'a>> {
        let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        let length = self.rest().iter().take_while(in_word).count();
        if length == self.rest().len() {
            return Err(Fault::new(self.at, "the file is cut short"));
        }
        let value = match str::from_utf8(&self.rest()[..length]).unwrap_or_default() {
            "null" => Value::Nil,
            "true" => Value::Bool(true),
            "false" => Value::Bool(false),
            number => (number.parse::<i64>().map(|number| Value::Int(number.into())))
                .or_else(|_| number.parse::<u64>().map(|number| Value::Int(number.into())))
                .or_else(|_| number.parse().map(Value::Float))
                .map_err(|_| self.expected("a value"))?,
        };
        self.at += length;
        Ok(value)
    }

    /// Skips a list of bytes, or stops at what is wrong with it.
    fn decimals(&mut self, in_blob: bool) -> Option<Bulk> {
        self.eat(b"[").then_some(())?;
        let start = self.at;
        let (mut size, mut number, mut after_space) = (0, None::<u8>, false);
        for &byte in self.rest() {
            match (byte, number) {
                (b'0'..=b'9', None) => (number, after_space) = (Some(byte - b'0'), false),
                (b'0'..=b'9', Some(tens)) if !after_space => {
                    number = Some(tens.checked_mul(10)?.checked_add(byte - b'0')?);
                }
                (b',', Some(_)) => (size, number) = (size + 1, None),
                (b']', _) if number.is_some() || size == 0 => {
                    let layout = Layout::Decimals { items: start..self.at, in_blob };
                    self.at += 1;
                    return Some(Bulk {
                        file: self.file.clone(),
                        size: size + usize::from(number.is_some()),
                        layout,
                    });
                }
                _ if byte.is_ascii_whitespace() => after_space = true,
                _ => return None,
            }
            self.at += 1;
        }
        None
    }

    /// Skips the rest of an object whose only key is `bytes`, if this is one.
    fn blob(&mut self) -> Parsed<Option<Bulk>> {
        let mut ahead = *self;
        if !(ahead.eat(b"\"bytes\"") && ahead.eat(b":")) {
            return Ok(None);
        }
        match ahead.decimals(true) {
            Some(bulk) if ahead.eat(b"}") => {
                *self = ahead;
                Ok(Some(bulk))
            }
            None if ahead.at_end() => Err(ahead.expected("a byte")),
            _ => Ok(None),
        }
    }
}

impl<'a> Syntax<'a> for Json<'a> {
    type Open = Open;

    fn offset(&self) -> usize {
        self.at
    }

    fn token(&mut self) -> Parsed<Token<'a, Open>> {
        Ok(if self.eat(b"[") {
            Token::List(Open { closer: b']', started: false })
        } else if self.eat(b"{") {
            match self.blob()? {
                Some(bulk) => Token::Whole(Value::Bulk(bulk.into())),
                None => Token::Map(Open { closer: b'}', started: false }),
            }
        } else if self.rest().starts_with(b"\"") {
            Token::Whole(Value::Text(self.string()?))
        } else {
            Token::Whole(self.word()?)
        })
    }

    fn more(&mut self, open: &mut Open) -> Parsed<bool> {
        if self.eat(&[open.closer]) {
            return Ok(false);
        }
        if std::mem::replace(&mut open.started, true) && !self.eat(b",") {
            return Err(self.expected(&format!("`,` or `{}`", char::from(open.closer))));
        }
        self.skip_space();
        Ok(true)
    }

    fn key(&mut self) -> Parsed<Cow<'a, [u8]>> {
        let key = self.string()?;
        if !self.eat(b":") {
            return Err(self.expected("`:`"));
        }
        self.skip_space();
        Ok(key)
    }

    fn byte_list(&mut self, least: usize) -> Option<Bulk> {
        let mut ahead = *self;
        let bulk = ahead.decimals(false).filter(|bulk| bulk.size >= least)?;
        *self = ahead;
        Some(bulk)
    }

    fn at_end(&self) -> bool {
        self.rest().trim_ascii_start().is_empty()
    }
}
