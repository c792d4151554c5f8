//! Lines, tables and JSON, with every name made safe.

use crate::{Result, text};
use serde_json::Value;
use std::{fmt::Display, io::Write};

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
}

/// Rows of cells, of which each column is as wide as its widest.
pub(super) struct Table {
    /// A title that starts with `>` aligns its column to the right.
    titles: &'static [&'static str],
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(titles: &'static [&'static str]) -> Self {
        Self { titles, rows: Vec::new() }
    }

    /// A table without a header.
    pub fn plain() -> Self {
        Self::new(&[])
    }

    pub fn row<T: Display>(&mut self, cells: impl IntoIterator<Item = T>) {
        let cells: Vec<String> = cells.into_iter().map(|cell| cell.to_string()).collect();
        self.rows.extend(Some(cells).filter(|cells| !cells.is_empty()));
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
        Self { out, style, started: false }
    }

    pub(super) fn style(&self) -> Style {
        self.style
    }

    pub(super) fn is_json(&self) -> bool {
        self.style == Style::Json
    }

    /// Starts a paragraph.
    pub(super) fn heading(&mut self, title: impl Display) -> Result<()> {
        if self.started {
            writeln!(self.out)?;
        }
        self.emphasized("1", &title.to_string())
    }

    pub(super) fn line(&mut self, line: impl Display) -> Result<()> {
        self.raw(&text::safe(&line.to_string()))
    }

    /// A line that matters less than those around it.
    pub(super) fn aside(&mut self, line: impl Display) -> Result<()> {
        self.emphasized("2", &line.to_string())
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
            let mut line = " ".repeat(indent);
            for &column in &shown {
                let width = widths[column].max(header.get(column).map_or(0, String::len)).min(widest);
                let cell = row.get(column).map_or("", String::as_str);
                let is_last = row.iter().skip(column + 1).all(String::is_empty);
                let cell =
                    if on_terminal && !is_last { text::shorten(cell, width) } else { text::safe(cell) };
                let padding = " ".repeat(width.saturating_sub(text::width(&cell)));
                let to_right = table.titles.get(column).is_some_and(|title| title.starts_with('>'));
                line.extend(if to_right { [&*padding, &cell, "  "] } else { [&*cell, &padding, "  "] });
            }
            line.truncate(line.trim_end_matches(' ').len());
            line
        };
        if header.iter().any(|title| !title.is_empty()) && !table.is_empty() {
            self.aside(lay_out(&header))?;
        }
        table.rows.iter().try_for_each(|row| self.raw(&lay_out(row)))
    }

    fn emphasized(&mut self, code: &str, line: &str) -> Result<()> {
        match self.style {
            Style::Terminal { emphasis: true } => {
                self.raw(&format!("\x1b[{code}m{}\x1b[0m", text::safe(line)))
            }
            _ => self.line(line),
        }
    }

    fn raw(&mut self, line: &str) -> Result<()> {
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
