//! Lines, tables and JSON, with every name made safe.

use crate::{
    Result,
    document::{Document, Emphasis},
    text,
};
use serde_json::Value;
use std::{fmt::Display, io::Write};

/// Who reads a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// A file or another program: text with every name whole.
    Piped,
    /// A person: columns are aligned, and long names in them shortened.
    Terminal {
        /// Whether headings are bold.
        emphasis: bool,
        /// The width that tables are fitted to.
        columns: usize,
    },
    /// A script: one JSON object a line.
    Json,
}

/// Writes a report.
pub struct Printer<'a> {
    out: &'a mut dyn Write,
    style: Style,
    started: bool,
}

impl<'a> Printer<'a> {
    /// A printer of reports in this style.
    pub fn new(out: &'a mut dyn Write, style: Style) -> Self {
        Self { out, style, started: false }
    }

    pub(super) fn style(&self) -> Style {
        self.style
    }

    pub(super) fn is_json(&self) -> bool {
        self.style == Style::Json
    }

    /// A report in whichever of its two forms is wanted.
    pub(super) fn report(
        &mut self,
        document: impl FnOnce() -> Result<Document>,
        json: impl FnOnce() -> Result<Value>,
    ) -> Result<()> {
        if self.is_json() { self.json(json()?) } else { self.document(&document()?) }
    }

    pub(super) fn document(&mut self, document: &Document) -> Result<()> {
        let (screen, has_emphasis) = match self.style {
            Style::Terminal { columns, emphasis } => (Some(columns), emphasis),
            Style::Piped | Style::Json => (None, false),
        };
        for line in document.lines(screen) {
            if line.emphasis == Some(Emphasis::Heading) && self.started {
                self.raw("")?;
            }
            let text = line.cells.join(" ");
            match line.emphasis.filter(|_| has_emphasis) {
                Some(Emphasis::Heading) => self.raw(&format!("\x1b[1m{text}\x1b[0m")),
                Some(Emphasis::Aside) => self.raw(&format!("\x1b[2m{text}\x1b[0m")),
                None => self.raw(&text),
            }?;
        }
        Ok(())
    }

    /// A document that is written on the spot, as a piece of a long report is.
    pub(super) fn compose(&mut self, write: impl FnOnce(&mut Document)) -> Result<()> {
        let mut document = Document::default();
        write(&mut document);
        self.document(&document)
    }

    pub(super) fn line(&mut self, line: impl Display) -> Result<()> {
        self.raw(&text::safe(&line.to_string()))
    }

    /// A row for `cut` and `awk`.
    pub(super) fn tab_separated(&mut self, cells: &[String]) -> Result<()> {
        self.raw(&cells.iter().map(|cell| text::safe(cell)).collect::<Vec<_>>().join("\t"))
    }

    pub(super) fn json(&mut self, value: Value) -> Result<()> {
        let json = value.to_string();
        if !json.contains(text::is_hazard) {
            return self.raw(&json);
        }
        // JSON itself escapes only the controls below a space.
        let escape = |c| if text::is_hazard(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
        self.raw(&json.chars().map(escape).collect::<String>())
    }

    fn raw(&mut self, line: &str) -> Result<()> {
        self.started = true;
        self.out.write_all(line.as_bytes())?;
        Ok(self.out.write_all(b"\n")?)
    }
}
