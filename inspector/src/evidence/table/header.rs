//! A table's columns, its rows, and what reads them.

use super::numbers::{decimal, whole_number};
use crate::{Result, evidence::records::Process};
use csv::StringRecord;
use std::path::Path;

/// A kind of table that is being read.
pub(in crate::evidence) trait Layout {
    /// Takes a row, or says what is wrong with it.
    fn add(&mut self, row: Row) -> Result<(), String>;

    /// The file's name can say what its contents do not.
    fn finish(&mut self, path: Option<&Path>) -> Result<Vec<Process>>;
}

pub(in crate::evidence) struct Header {
    pub names: Vec<String>,
    pub keys: Vec<String>,
}

/// A name without its case, spaces and punctuation.
pub(super) fn key(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn bare(cell: &str) -> &str {
    cell.trim().trim_matches(['"', '\0'])
}

impl Header {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let names: Vec<String> = names.map(|name| bare(name).into()).collect();
        Self { keys: names.iter().map(|name| key(name)).collect(), names }
    }

    /// The column of the first of these keys that has one.
    pub fn any(&self, keys: &[&str]) -> Option<usize> {
        self.all(keys).first().copied()
    }

    pub fn all(&self, keys: &[&str]) -> Vec<usize> {
        keys.iter().filter_map(|wanted| self.keys.iter().position(|key| key == wanted)).collect()
    }

    /// One of the table's rows.
    pub fn row<'a>(&'a self, cells: &'a StringRecord) -> Row<'a> {
        Row { header: self, cells }
    }
}

#[derive(Clone, Copy)]
pub(in crate::evidence) struct Row<'a> {
    pub header: &'a Header,
    pub cells: &'a StringRecord,
}

impl<'a> Row<'a> {
    /// Whether it is blank, a note, or the header again.
    pub fn is_decoration(self) -> bool {
        let is_header = self.cells.iter().zip(&self.header.names).all(|(cell, name)| bare(cell) == name);
        is_header || self.cells.iter().filter(|cell| !cell.trim().is_empty()).nth(1).is_none()
    }

    pub fn text(self, column: usize) -> Result<&'a str, String> {
        let cut = || format!("it ends before {}: is the file cut short?", self.header.names[column]);
        self.cells.get(column).map(bare).ok_or_else(cut)
    }

    /// Empty if the table or the row has no such column.
    pub fn text_if_any(self, column: Option<usize>) -> &'a str {
        column.and_then(|column| self.cells.get(column)).map_or("", bare)
    }

    pub fn number(self, column: usize) -> Result<u64, String> {
        self.parsed(column, whole_number)
    }

    pub fn number_if_any(self, column: Option<usize>) -> Result<Option<u64>, String> {
        column.map(|column| self.number(column)).transpose()
    }

    pub fn decimal(self, column: usize) -> Result<f64, String> {
        self.parsed(column, decimal)
    }

    /// The number in a cell such as `Agent 4`; 0 if there is none.
    pub fn id(self, column: Option<usize>) -> u64 {
        let digits = self.text_if_any(column).bytes().filter(u8::is_ascii_digit);
        digits.fold(0, |id: u64, digit| id.wrapping_mul(10).wrapping_add((digit - b'0').into()))
    }

    fn parsed<T>(self, column: usize, parse: fn(&str) -> Result<T, &'static str>) -> Result<T, String> {
        let text = self.text(column)?;
        parse(text).map_err(|problem| format!("{} is `{text}`, which {problem}", self.header.names[column]))
    }
}
