//! Lines, tables and JSON, with every name made safe.

use super::{Emphasis, Line, Subject, table::Table};
use crate::{Result, text};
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
    /// The lines so far, if they are kept instead of written.
    kept: Option<Vec<Line>>,
    /// What the lines are about, until the next heading.
    subject: Option<Subject>,
}

impl<'a> Printer<'a> {
    /// A printer of reports in this style.
    pub fn new(out: &'a mut dyn Write, style: Style) -> Self {
        Self { out, style, started: false, kept: None, subject: None }
    }

    /// The lines of a report, as a terminal would show them.
    pub(crate) fn lines_of(report: impl FnOnce(&mut Printer) -> Result<()>) -> Result<Vec<Line>> {
        let (mut nowhere, style) =
            (std::io::sink(), Style::Terminal { emphasis: false, columns: usize::MAX });
        let mut printer = Printer { kept: Some(Vec::new()), ..Printer::new(&mut nowhere, style) };
        report(&mut printer)?;
        Ok(printer.kept.unwrap_or_default())
    }

    /// Says what the lines up to the next heading are about.
    pub(super) fn about(&mut self, subject: Option<Subject>) {
        self.subject = subject;
    }

    pub(super) fn style(&self) -> Style {
        self.style
    }

    pub(super) fn is_json(&self) -> bool {
        self.style == Style::Json
    }

    /// Starts a paragraph.
    pub(super) fn heading(&mut self, title: impl Display) -> Result<()> {
        self.subject = None;
        if self.started {
            self.raw("")?;
        }
        self.emphasized(Emphasis::Heading, &title.to_string())
    }

    pub(super) fn line(&mut self, line: impl Display) -> Result<()> {
        self.raw(&text::safe(&line.to_string()))
    }

    /// A line that matters less than those around it.
    pub(super) fn aside(&mut self, line: impl Display) -> Result<()> {
        self.emphasized(Emphasis::Aside, &line.to_string())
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

    /// A table under a heading; nothing if it has no rows.
    pub(super) fn section(&mut self, title: impl Display, table: &Table) -> Result<()> {
        if table.is_empty() {
            return Ok(());
        }
        self.heading(title)?;
        self.table(2, table)
    }

    pub(super) fn table(&mut self, indent: usize, table: &Table) -> Result<()> {
        let screen = match self.style {
            Style::Terminal { columns, .. } => Some(columns),
            Style::Piped | Style::Json => None,
        };
        table.lines(indent, screen, self.subject).try_for_each(|line| self.emit(line))
    }

    fn emphasized(&mut self, emphasis: Emphasis, line: &str) -> Result<()> {
        self.emit(Line { cells: vec![text::safe(line).into()], emphasis: Some(emphasis), ..Line::default() })
    }

    fn emit(&mut self, line: Line) -> Result<()> {
        if let Some(kept) = &mut self.kept {
            self.started = true;
            kept.push(line);
            return Ok(());
        }
        let joined = line.cells.join(" ");
        let text = joined.trim_end_matches(' ');
        match line.emphasis.filter(|_| matches!(self.style, Style::Terminal { emphasis: true, .. })) {
            Some(Emphasis::Heading) => self.raw(&format!("\x1b[1m{text}\x1b[0m")),
            Some(Emphasis::Aside) => self.raw(&format!("\x1b[2m{text}\x1b[0m")),
            None => self.raw(text),
        }
    }

    fn raw(&mut self, line: &str) -> Result<()> {
        if self.kept.is_some() {
            return self.emit(Line { cells: vec![line.into()], subject: self.subject, ..Line::default() });
        }
        self.started = true;
        self.out.write_all(line.as_bytes())?;
        Ok(self.out.write_all(b"\n")?)
    }
}
