//! Text that takes several rows.

use super::{
    row::{Row, cell},
    theme::Tone,
};
use crate::text;

/// Rows under one label, which stands beside the first.
pub fn beside(label: &str, width: usize, rows: impl IntoIterator<Item = Row>) -> impl Iterator<Item = Row> {
    rows.into_iter().enumerate().map(move |(at, mut row)| {
        row.cells.insert(0, cell(if at == 0 { label } else { "" }, Tone::Faint).left(width));
        row
    })
}

/// Phrases that commas separate, on as many rows as they need. Only one that fits no row is broken between words.
pub fn wrapped(row: Row, room: usize) -> Vec<Row> {
    let tone = row.cells.first().map_or(Tone::Plain, |cell| cell.tone);
    let (whole, mut lines) = (row.text(), Vec::<String>::new());
    let pieces = whole
        .split_inclusive(", ")
        .flat_map(|phrase| phrase.split_inclusive(if text::width(phrase) > room { " " } else { ", " }));
    for piece in pieces {
        match lines.last_mut().filter(|line| text::width(line) + text::width(piece) <= room) {
            Some(line) => line.push_str(piece),
            None => lines.push(piece.to_owned()),
        }
    }
    lines.into_iter().map(|line| Row::new([cell(line, tone)])).collect()
}
