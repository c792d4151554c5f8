//! A line of any list, and how it is fitted to a width. No text reaches the terminal another way.

use super::theme::{Tag, Tone};
use crate::{text, tui::place::Place};
use std::{cmp::Reverse, ops::Range};

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub cells: Vec<Cell>,
    /// The node of the selected kernel that it belongs to.
    pub tag: Option<Tag>,
    /// What it stands for, or leads to.
    pub place: Option<Place>,
    /// What copying it gives; its text if empty.
    pub name: String,
}

#[derive(Clone, Debug)]
pub struct Cell {
    text: String,
    pub tone: Tone,
    width: Width,
    /// The widths of a row in which it is shown.
    shown_in: Range<usize>,
    cut: Cut,
}

/// What gives way when a text does not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cut {
    /// For words, which start with what matters.
    End,
    /// For names, which differ at their ends.
    Middle,
}

#[derive(Clone, Copy, Debug)]
enum Width {
    /// As wide as its text, but at least this, while there is room.
    Natural(usize),
    Left(usize),
    Right(usize),
    /// So many parts of what the others leave.
    Share(usize),
}

pub fn cell(text: impl Into<String>, tone: Tone) -> Cell {
    Cell { text: text.into(), tone, width: Width::Natural(0), shown_in: 0..usize::MAX, cut: Cut::End }
}

/// A cell with a name from the model, which may be a path of scopes.
pub fn path(text: impl Into<String>, tone: Tone) -> Cell {
    Cell { cut: Cut::Middle, ..cell(text, tone) }
}

/// A bar of `columns` for a part of a whole.
pub fn bar(part: u64, whole: u64, columns: usize, tone: Tone) -> Cell {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let length = (u128::from(part.min(whole)) * 8 * columns as u128).div_ceil(whole.max(1).into()) as usize;
    cell("█".repeat(length / 8) + EIGHTHS[length % 8], tone).left(columns)
}

impl Cell {
    pub fn at_least(self, columns: usize) -> Self {
        Self { width: Width::Natural(columns), ..self }
    }

    pub fn left(self, columns: usize) -> Self {
        Self { width: Width::Left(columns), ..self }
    }

    pub fn right(self, columns: usize) -> Self {
        Self { width: Width::Right(columns), ..self }
    }

    pub fn share(self, parts: usize) -> Self {
        Self { width: Width::Share(parts), ..self }
    }

    /// Leaves it out of a narrower row.
    pub fn needs(self, columns: usize) -> Self {
        Self { shown_in: columns..usize::MAX, ..self }
    }

    /// Leaves it out of a row this wide, where a fuller cell takes its place.
    pub fn under(self, columns: usize) -> Self {
        Self { shown_in: 0..columns, ..self }
    }

    fn demand(&self) -> usize {
        match self.width {
            Width::Natural(least) => text::width(&text::safe(&self.text)).max(least),
            Width::Left(columns) | Width::Right(columns) => columns,
            Width::Share(_) => 0,
        }
    }

    fn fit(&self, columns: usize) -> String {
        let short = match self.cut {
            Cut::Middle => shorten_path(&self.text, columns),
            Cut::End => shorten_end(&self.text, columns),
        };
        let padding = " ".repeat(columns.saturating_sub(text::width(&short)));
        match self.width {
            Width::Right(_) => padding + &short,
            Width::Natural(0) if self.cut == Cut::Middle => short,
            _ => short + &padding,
        }
    }
}

impl Row {
    pub fn new(cells: impl IntoIterator<Item = Cell>) -> Self {
        Self { cells: cells.into_iter().collect(), ..Self::default() }
    }

    pub fn heading(title: impl Into<String>) -> Self {
        Self::new([cell(title, Tone::Accent)])
    }

    pub fn note(note: impl Into<String>) -> Self {
        Self::new([cell(note, Tone::Faint)])
    }

    pub fn at(self, place: impl Into<Option<Place>>) -> Self {
        Self { place: place.into(), ..self }
    }

    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn tagged(self, tag: Option<Tag>) -> Self {
        Self { tag, ..self }
    }

    /// All that it says, unshortened.
    pub fn text(&self) -> String {
        let words = self.cells.iter().map(|cell| cell.text.trim()).filter(|text| !text.is_empty());
        words.collect::<Vec<_>>().join(" ")
    }

    /// The cells that a row of `columns` has room for, each to be followed by a space.
    pub fn fit(&self, columns: usize) -> Vec<(String, Tone)> {
        let cells: Vec<&Cell> = self.cells.iter().filter(|cell| cell.shown_in.contains(&columns)).collect();
        let room = columns.saturating_sub(cells.len().saturating_sub(1));
        let mut widths: Vec<usize> = cells.iter().map(|cell| cell.demand().min(room)).collect();
        for _ in room..widths.iter().sum() {
            let widest = (0..cells.len()).max_by_key(|&at| match cells[at].width {
                Width::Natural(_) => widths[at],
                _ => 0,
            });
            widest.into_iter().for_each(|at| widths[at] = widths[at].saturating_sub(1));
        }

        let parts_of = |cell: &Cell| if let Width::Share(parts) = cell.width { parts } else { 0 };
        let mut spare = room.saturating_sub(widths.iter().sum());
        let mut parts: usize = cells.iter().map(|cell| parts_of(cell)).sum();
        for (cell, width) in cells.iter().zip(&mut widths).filter(|(cell, _)| parts_of(cell) > 0) {
            *width = spare * parts_of(cell) / parts;
            (spare, parts) = (spare - *width, parts - parts_of(cell));
        }
        cells.iter().zip(widths).map(|(cell, width)| (cell.fit(width), cell.tone)).collect()
    }
}

fn shorten_end(words: &str, columns: usize) -> String {
    let words = text::safe(words);
    if text::width(&words) <= columns {
        return words.into_owned();
    }
    let ends = words.char_indices().map(|(at, _)| at).take(4 * columns);
    let end = ends.take_while(|&end| text::width(&words[..end]) < columns).last();
    end.map_or_else(String::new, |end| format!("{}…", &words[..end]))
}

/// Shortens a path by leaving out whole scopes, outermost first. Numbered ones stay longest, since
/// they tell one layer from the next: `…/layer.3/…/dense/Add`.
fn shorten_path(name: &str, columns: usize) -> String {
    let name = text::safe(name);
    // No more scopes than columns can be shown, and a name may have any number.
    let mut parts: Vec<&str> = name.rsplitn(columns.max(1), '/').collect();
    parts.reverse();
    let is_numbered = |part: &str| part.ends_with(|c: char| c.is_ascii_digit());
    let mut expendable: Vec<usize> = (0..parts.len() - 1).filter(|&at| !parts[at].is_empty()).collect();
    expendable.sort_by_key(|&at| Reverse((is_numbered(parts[at]), at)));
    let mut short = name.to_string();
    while text::width(&short) > columns
        && let Some(at) = expendable.pop()
    {
        parts[at] = "…";
        let mut kept: Vec<&str> = parts.iter().copied().skip_while(|part| part.is_empty()).collect();
        kept.dedup_by(|a, b| *a == "…" && *b == "…");
        short = kept.join("/");
        if text::width(&short) > columns && kept[0] == "…" {
            short = kept[1..].join("/");
        }
    }
    text::shorten(&short, columns).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_layer_and_its_end() {
        let name = "/encoder/layer.3/attention/output/dense/Add_1";
        assert_eq!(shorten_path(name, 45), name);
        assert_eq!(shorten_path(name, 40), "…/layer.3/attention/output/dense/Add_1");
        assert_eq!(shorten_path(name, 24), "…/layer.3/…/dense/Add_1");
        assert_eq!(shorten_path(name, 15), "layer.3/…/Add_1");
        assert_eq!(shorten_path(name, 12), "…/Add_1");
        assert_eq!(shorten_path("abcdefghijklmnop", 7), "ab…mnop");
    }

    #[test]
    fn a_row_fills_its_width_whatever_the_script() {
        let row = Row::new([
            cell("@1", Tone::Plain).left(3),
            path("/注意力/層.3/加\t算", Tone::Plain).share(1),
            cell("e\u{301}加算\x1b[2J", Tone::Plain),
            cell("12", Tone::Plain).right(4).needs(20),
        ]);
        for columns in 6..50 {
            let cells: Vec<String> = row.fit(columns).into_iter().map(|(text, _)| text).collect();
            assert_eq!(text::width(&cells.join(" ")), columns, "{cells:?}");
            assert!(!cells.concat().contains(char::is_control));
        }
    }
}
