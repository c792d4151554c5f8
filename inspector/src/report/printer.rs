//! Lines, tables and JSON, with every name made safe.

use super::{Emphasis, Line, Subject};
use crate::{Result, text};
use serde_json::Value;
use std::{collections::HashMap, fmt::Display, io::Write};

/// On a terminal, a cell is shortened to this unless it is the last of its row.
const WIDEST_SHOWN: usize = 48;
/// Elsewhere nothing is shortened, but one long name does not push every row aside.
const WIDEST_ALIGNED: usize = 96;

/// Who reads a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// A file or another program: text with every name whole.
    Piped,
    /// A person: columns are aligned, and long names in them shortened.
    Terminal {
        /// Whether headings are bold.
        emphasis: bool,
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

/// Rows of cells, of which each column is as wide as its widest.
pub(super) struct Table {
    /// A title that starts with `>` aligns its column to the right.
    titles: &'static [&'static str],
    rows: Vec<Vec<String>>,
    /// The subjects and amounts of those rows that have them.
    about: HashMap<usize, (Option<Subject>, u64)>,
}

impl Table {
    pub fn new(titles: &'static [&'static str]) -> Self {
        Self { titles, rows: Vec::new(), about: HashMap::new() }
    }

    /// A table without a header.
    pub fn plain() -> Self {
        Self::new(&[])
    }

    pub fn row<T: Display>(&mut self, cells: impl IntoIterator<Item = T>) {
        let cells: Vec<String> = cells.into_iter().map(|cell| cell.to_string()).collect();
        self.rows.extend(Some(cells).filter(|cells| !cells.is_empty()));
    }

    /// Says what the last row is about, and how much of the table's quantity it has.
    pub fn about(&mut self, subject: impl Into<Option<Subject>>, amount: u64) {
        self.about.insert(self.rows.len().saturating_sub(1), (subject.into(), amount));
    }

    /// A key and its value, unless that is empty.
    pub fn field(&mut self, key: &str, value: impl Display) {
        let value = value.to_string();
        if !value.is_empty() {
            self.row([key, &value]);
        }
    }

    /// A key on the first of several values.
    pub fn fields<T: Display>(&mut self, key: &str, values: impl IntoIterator<Item = T>) {
        for (at, value) in values.into_iter().enumerate() {
            self.field(if at == 0 { key } else { "" }, value);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }
}

impl<'a> Printer<'a> {
    /// A printer of reports in this style.
    pub fn new(out: &'a mut dyn Write, style: Style) -> Self {
        Self { out, style, started: false, kept: None, subject: None }
    }

    /// The lines of a report, as a terminal would show them.
    pub(crate) fn lines_of(report: impl FnOnce(&mut Printer) -> Result<()>) -> Result<Vec<Line>> {
        let (mut nowhere, style) = (std::io::sink(), Style::Terminal { emphasis: false });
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

    /// A table's lines, to be the values of a field in another.
    pub(super) fn aligned(table: &Table) -> Result<Vec<String>> {
        let mut bytes = Vec::new();
        Printer::new(&mut bytes, Style::Piped).table(0, table)?;
        Ok(String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect())
    }

    /// A table under a heading; nothing if it has no rows.
    pub(super) fn section(&mut self, title: impl Display, table: &Table) -> Result<()> {
        if table.is_empty() {
            return Ok(());
        }
        self.heading(title)?;
        self.table(2, table)
    }

    /// A table, without those of its columns that are empty.
    pub(super) fn table(&mut self, indent: usize, table: &Table) -> Result<()> {
        let on_terminal = matches!(self.style, Style::Terminal { .. });
        let header: Vec<String> =
            table.titles.iter().map(|title| title.trim_start_matches('>').into()).collect();
        let mut widths = Vec::new();
        for (column, cell) in table.rows.iter().flat_map(|row| row.iter().enumerate()) {
            widths.resize(widths.len().max(column + 1), 0);
            widths[column] = text::width(&text::safe(cell)).max(widths[column]);
        }
        let widest = if on_terminal { WIDEST_SHOWN } else { WIDEST_ALIGNED };
        let shown: Vec<usize> = (0..widths.len()).filter(|&column| widths[column] > 0).collect();
        let lay_out = |row: &[String]| {
            let mut cells = Vec::new();
            for &column in &shown {
                let width = widths[column].max(header.get(column).map_or(0, String::len)).min(widest);
                let cell = row.get(column).map_or("", String::as_str);
                let is_last = row.iter().skip(column + 1).all(String::is_empty);
                let cell =
                    if on_terminal && !is_last { text::shorten(cell, width) } else { text::safe(cell) };
                let padding = " ".repeat(width.saturating_sub(text::width(&cell)));
                let to_right = table.titles.get(column).is_some_and(|title| title.starts_with('>'));
                let margin = " ".repeat(if cells.is_empty() { indent } else { 1 });
                cells.push(
                    if to_right { [&*margin, &padding, &cell] } else { [&*margin, &cell, &padding] }.concat(),
                );
            }
            cells
        };
        let largest = table.about.values().map(|about| about.1).max();
        if header.iter().any(|title| !title.is_empty()) && !table.is_empty() {
            let amount = largest.map(|largest| (0, largest));
            self.emit(Line {
                cells: lay_out(&header),
                emphasis: Some(Emphasis::Aside),
                subject: None,
                amount,
            })?;
        }
        table.rows.iter().enumerate().try_for_each(|(at, row)| {
            let (subject, amount) = table.about.get(&at).copied().unwrap_or((self.subject, 0));
            let amount = largest.map(|largest| (amount, largest));
            self.emit(Line { cells: lay_out(row), emphasis: None, subject, amount })
        })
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
        match line.emphasis.filter(|_| self.style == Style::Terminal { emphasis: true }) {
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

/// The first few items, and how many more there are.
pub(super) fn some_of<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(most).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
