//! The report's lines as rows. On a narrow screen a name keeps its layer, and a sentence goes on in the next row.

use crate::{
    document::{Document, Emphasis, Line},
    text,
    tui::{
        list::{Row, Tone, bar, beside, cell, histogram_rows, path, report_line_row, wrapped},
        place::Place,
    },
};
use mxray_runtime::run::Histograms;

/// In narrower rows the names need the bars' room.
const ROOM_FOR_BARS: usize = 110;
/// A wider column is one of names.
const WIDEST_FIGURE: usize = 16;
const HISTOGRAM_HEIGHT: usize = 2;

/// `histograms` are those of the tensor that the report opens with.
pub fn fitted(document: &Document, histograms: Option<&Histograms>, columns: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    for line in document.lines(None) {
        let (is_heading, place) = (line.emphasis == Some(Emphasis::Heading), line.link.map(Place::from));
        rows.extend((is_heading && !rows.is_empty()).then(Row::default));
        match (&line.cells[..], line.amount) {
            (_, Some(amount)) => rows.push(ranked_row(&line, amount).at(place)),
            ([key, value], None) => {
                let room = columns.saturating_sub(text::width(key) + 1);
                let values = match histograms.filter(|_| key.trim() == "values") {
                    Some(histograms) => histogram_rows(histograms, room, HISTOGRAM_HEIGHT),
                    None => wrapped(Row::new([cell(value, Tone::Plain)]), room),
                };
                rows.extend(beside(key, text::width(key), values).map(|row| row.at(place)));
            }
            ([words], None) if text::width(words) > columns => {
                rows.extend(wrapped(report_line_row(line), columns))
            }
            _ => rows.push(report_line_row(line)),
        }
    }
    rows
}

fn ranked_row(line: &Line, (amount, largest): (u64, u64)) -> Row {
    let tone = if line.emphasis.is_some() { Tone::Faint } else { Tone::Plain };
    // A name that is shortened would lose the space before it.
    let name = |words: &str, parts| vec![cell("", tone), path(words.trim(), tone).share(parts)];
    let cells = (1..).zip(&line.cells).flat_map(|(count, words)| {
        match (count == line.cells.len(), words.contains('/')) {
            (true, true) => name(words, 2),
            (true, false) => vec![cell(words, tone).share(2)],
            _ if text::width(words.trim_start()) > WIDEST_FIGURE => name(words, 3),
            _ => vec![cell(words, tone)],
        }
    });
    Row::new([bar(amount, largest, 12, Tone::Accent).needs(ROOM_FOR_BARS)].into_iter().chain(cells))
}
