//! A place in the text that is being parsed.

use crate::words::word_length;
use crate::{Error, Result};
use std::str::FromStr;

/// Always rests on a token, a line's end or the text's end. A copy remembers a place for an error.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut cursor = Self { text, rest: text };
        cursor.advance(0);
        cursor.skip_lines();
        cursor
    }

    pub fn fail<T>(&self, problem: impl Into<String>) -> Result<T> {
        let before = &self.text[..self.text.len() - self.rest.len()];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        Err(Error::Syntax { line: before.matches('\n').count() + 1, column, problem: problem.into() })
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        let found = match (self.peek_word(), self.rest.chars().next()) {
            (_, None) => "the end of the text".into(),
            (_, Some('\n')) => "the end of the line".into(),
            ("", Some(c)) => format!("`{}`", c.escape_debug()),
            (word, _) => format!("`{word:.40}`"),
        };
        self.fail(format!("expected {what}, found {found}"))
    }

    pub fn at(&self, start: &str) -> bool {
        self.rest.starts_with(start)
    }

    pub fn at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn at_line_end(&self) -> bool {
        self.at_end() || self.at("\n")
    }

    pub fn eat(&mut self, mark: &str) -> bool {
        let found = self.at(mark);
        if found {
            self.advance(mark.len());
        }
        found
    }

    pub fn expect(&mut self, mark: &str) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { self.expected(&format!("`{mark}`")) }
    }

    pub fn end_line(&mut self) -> Result<()> {
        if !self.at_line_end() {
            return self.expected("the end of the line");
        }
        self.skip_lines();
        Ok(())
    }

    /// The word here; empty if there is none.
    pub fn peek_word(&self) -> &'a str {
        &self.rest[..word_length(self.rest)]
    }

    /// The characters from here on that `is_part` takes.
    pub fn peek_while(&self, is_part: impl Fn(char) -> bool) -> &'a str {
        &self.rest[..self.rest.len() - self.rest.trim_start_matches(is_part).len()]
    }

    /// Where the cursor would be after the word here.
    pub fn after_word(mut self) -> Self {
        self.advance(self.peek_word().len());
        self
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.peek_word() == word && self.eat(word)
    }

    /// Takes the word here if `convert` makes something of it.
    pub fn word<T>(&mut self, what: &str, convert: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let Some(value) = Some(self.peek_word()).filter(|word| !word.is_empty()).and_then(convert) else {
            return self.expected(what);
        };
        *self = self.after_word();
        Ok(value)
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        self.word("a whole number", |word| word.parse().ok())
    }

    /// `key=` and a value.
    pub fn setting<T>(&mut self, key: &str, value: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(key)?;
        self.expect("=")?;
        value(self)
    }

    /// A word, or anything in quotes.
    pub fn name(&mut self, what: &str) -> Result<String> {
        if self.at("\"") { self.quoted() } else { self.word(what, |word| Some(word.to_owned())) }
    }

    /// The number after a `~`, or 1.
    pub fn ordinal(&mut self) -> Result<u64> {
        if self.eat("~") { self.number() } else { Ok(1) }
    }

    /// One or more items with commas between them.
    pub fn commas<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            self.skip_lines();
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items between brackets, where lines may break.
    pub fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(open)?;
        self.skip_lines();
        let items = if self.at(close) { Vec::new() } else { self.commas(item)? };
        let end = *self;
        self.skip_lines();
        if self.eat(close) { Ok(items) } else { end.expected(&format!("`,` or `{close}`")) }
    }

    fn quoted(&mut self) -> Result<String> {
        let opening = *self;
        let mut text = String::new();
        self.rest = &self.rest[1..];
        loop {
            let (plain, rest) =
                self.rest.split_at(self.rest.find(['"', '\\', '\n']).unwrap_or(self.rest.len()));
            text.push_str(plain);
            self.rest = rest;
            if self.eat("\"") {
                return Ok(text);
            } else if self.at_line_end() {
                return opening.fail("these quotes are never closed");
            }
            let Some((c, rest)) = unescape(&self.rest[1..]) else {
                return self.fail(r#"an escape is one of \n \r \t \" \\ and \u{1b}"#);
            };
            text.push(c);
            self.rest = rest;
        }
    }

    fn skip_lines(&mut self) {
        while self.eat("\n") {}
    }

    /// Moves on by `length`, then past spaces and a comment.
    fn advance(&mut self, length: usize) {
        self.rest = self.rest[length..].trim_start_matches(|c: char| c.is_whitespace() && c != '\n');
        if self.at("//") {
            self.rest = self.rest.trim_start_matches(|c| c != '\n');
        }
    }
}

fn unescape(text: &str) -> Option<(char, &str)> {
    let c = match text.chars().next()? {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        c @ ('"' | '\\') => c,
        _ => {
            let (digits, rest) = text.strip_prefix("u{")?.split_once('}')?;
            return Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest));
        }
    };
    Some((c, &text[1..]))
}
