//! Columns that stay straight, whatever is in them.

use super::line::{Emphasis, Line, Link};
use crate::text;
use std::{collections::HashMap, fmt::Display};

/// A longer cell pushes its own row aside, not every row.
const WIDEST_ALIGNED: usize = 96;
/// A column that may be shortened stays within these, unless it is the last.
const NARROWEST: usize = 16;
const WIDEST_SHORTENED: usize = 48;
const WIDEST_LAST: usize = 400;

/// Rows of cells, of which each column is as wide as its widest.
pub struct Table {
    /// A title that starts with `>` aligns its column to the right. One that starts with `~` lets a
    /// terminal shorten its cells.
    titles: &'static [&'static str],
    rows: Vec<Vec<String>>,
    /// The links and amounts of those rows that have them.
    about: HashMap<usize, (Option<Link>, u64)>,
}

/// How a column is laid out.
struct Column {
    at: usize,
    width: usize,
    to_right: bool,
    shortens: bool,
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
    pub fn about(&mut self, link: impl Into<Option<Link>>, amount: u64) {
        self.about.insert(self.rows.len().saturating_sub(1), (link.into(), amount));
    }

    /// The same rows and amounts, which lead nowhere.
    pub fn without_links(mut self) -> Self {
        self.about.values_mut().for_each(|about| about.0 = None);
        self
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

    /// The header and the rows, without the columns that are empty, fitted to a `screen` of that width.
    /// Rows that do not say what they are about get `link`.
    pub fn lines(
        &self,
        indent: usize,
        screen: Option<usize>,
        link: Option<Link>,
    ) -> impl Iterator<Item = Line> {
        let columns = self.columns(indent, screen);
        let largest = self.about.values().map(|about| about.1).max();
        let titles: Vec<String> = (0..self.titles.len()).map(|at| self.title(at).1.into()).collect();
        let has_header = !self.is_empty() && titles.iter().any(|title| !title.is_empty());
        let header = has_header.then(|| Line {
            cells: cells(&columns, &titles, indent),
            emphasis: Some(Emphasis::Aside),
            link: None,
            amount: largest.map(|largest| (0, largest)),
        });
        header.into_iter().chain(self.rows.iter().enumerate().map(move |(at, row)| {
            let (link, amount) = self.about.get(&at).copied().unwrap_or((link, 0));
            let amount = largest.map(|largest| (amount, largest));
            Line { cells: cells(&columns, row, indent), emphasis: None, link, amount }
        }))
    }

    /// The lines as text, to be the values of a field in another table.
    pub fn nested(&self) -> impl Iterator<Item = String> {
        self.lines(0, None, None).map(|line| line.cells.join(" "))
    }

    /// A column's mark, if it has one, and its title.
    fn title(&self, column: usize) -> (&str, &str) {
        let title = self.titles.get(column).copied().unwrap_or_default();
        title.split_at(usize::from(title.starts_with(['>', '~'])))
    }

    fn columns(&self, indent: usize, screen: Option<usize>) -> Vec<Column> {
        let mut widths = Vec::new();
        for (at, cell) in self.rows.iter().flat_map(|row| row.iter().enumerate()) {
            widths.resize(widths.len().max(at + 1), 0);
            widths[at] = text::width(&text::safe(cell)).max(widths[at]);
        }
        let last = widths.iter().rposition(|&width| width > 0);
        let column = |(at, width): (usize, usize)| {
            let (mark, title) = self.title(at);
            let shortens = mark == "~" && screen.is_some();
            let widest = match shortens {
                true if Some(at) == last => WIDEST_LAST,
                true => WIDEST_SHORTENED,
                false => WIDEST_ALIGNED,
            };
            Column { at, width: width.max(title.len()).min(widest), to_right: mark == ">", shortens }
        };
        let mut columns: Vec<Column> =
            widths.into_iter().enumerate().filter(|&(_, width)| width > 0).map(column).collect();

        let needed = indent + columns.iter().map(|column| column.width + 2).sum::<usize>();
        for _ in screen.unwrap_or(usize::MAX)..needed.saturating_sub(2) {
            let can_shrink = columns.iter_mut().filter(|column| column.shortens && column.width > NARROWEST);
            let Some(widest) = can_shrink.max_by_key(|column| column.width) else { break };
            widest.width -= 1;
        }
        columns
    }
}

/// A row's cells, padded so that a space between each two makes the line.
fn cells(columns: &[Column], row: &[String], indent: usize) -> Vec<String> {
    let cell = |(position, column): (usize, &Column)| {
        let cell = row.get(column.at).map_or("", String::as_str);
        let cell = if column.shortens { text::shorten(cell, column.width) } else { text::safe(cell) };
        let padding = " ".repeat(column.width.saturating_sub(text::width(&cell)));
        let margin = " ".repeat(if position == 0 { indent } else { 1 });
        if column.to_right { [&*margin, &padding, &cell] } else { [&*margin, &cell, &padding] }.concat()
    };
    let mut cells: Vec<String> = columns.iter().enumerate().map(cell).collect();
    while cells.pop_if(|last| last.bytes().all(|byte| byte == b' ')).is_some() {}
    if let Some(last) = cells.last_mut() {
        last.truncate(last.trim_end_matches(' ').len());
    }
    cells
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_marked_columns_give_way_to_a_narrow_screen() {
        let mut table = Table::new(&[">size", "unused", "~kernel", "node"]);
        table.row(["1 kB", "", "add_mul_reduce_sum_mul_sub_kernel", "/層/Add"]);
        table.row(["12.5 kB", "", "\x1b層", "/encoder/layer.0/Add"]);
        let lines = |screen| -> Vec<String> {
            table.lines(0, screen, None).map(|line| line.cells.join(" ")).collect()
        };
        let expected = [
            "   size  kernel               node",
            "   1 kB  add_mu…l_sub_kernel  /層/Add",
            r"12.5 kB  \x1b層               /encoder/layer.0/Add",
        ];
        assert_eq!(lines(Some(50)), expected);
        assert_eq!(lines(None)[1], "   1 kB  add_mul_reduce_sum_mul_sub_kernel  /層/Add");
    }
}
