//! A passage of a story, as rows beside its label.

use crate::{
    document::story::{Entry, Form, Passage, Topic},
    text,
    tui::list::{Row, beside, entry_row, wrapped},
};
use mxray_format::model::EntityId;

/// Without the focus, the rows flow into as many columns of at least this width as fit.
pub const COLUMN: u16 = 90;

/// The width of the column that names each fact.
const LABEL_WIDTH: usize = 9;

/// The columns that the frame, the marks and the label take.
const MARGIN: usize = LABEL_WIDTH + 5;

/// `width` is the terminal's.
pub fn passage_rows(passage: &Passage, legend: &[EntityId], width: usize) -> impl Iterator<Item = Row> {
    let mut rows = Vec::new();
    for entry in &passage.entries {
        rows.push(entry_row(entry, legend));
        for (key, entries) in &entry.facts {
            let key = format!("  {key}");
            let key_width = entry.facts.iter().map(|(key, _)| text::width(key) + 2).max().unwrap_or(0);
            rows.extend(beside(&key, key_width, entries.iter().map(|entry| entry_row(entry, legend))));
        }
    }
    match passage.topic.form() {
        Form::Target | Form::Phrases(_) => {
            rows = rows.into_iter().flat_map(|row| wrapped(row, room(width))).collect()
        }
        // The innermost call matters most, and only the first rows may be in view.
        Form::Stack(_) => rows.reverse(),
        _ if matches!(passage.topic, Topic::Arguments | Topic::History) => align(&mut rows, &passage.entries),
        _ => {}
    }
    rows.extend(passage.omission.iter().map(Row::note));
    labelled(passage.label(), rows)
}

/// The columns beside a label, in a terminal of this width.
pub fn room(width: usize) -> usize {
    (width / (width / usize::from(COLUMN)).max(1)).saturating_sub(MARGIN)
}

pub fn labelled(label: &str, rows: impl IntoIterator<Item = Row>) -> impl Iterator<Item = Row> {
    beside(label, LABEL_WIDTH, rows)
}

/// Makes straight columns of all cells but the last, and leaves out those that are empty.
fn align(rows: &mut [Row], entries: &[Entry]) {
    let width = |column: usize| {
        entries
            .iter()
            .filter_map(|entry| entry.parts.get(column))
            .map(|(part, _)| text::width(part))
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> =
        (0..entries.first().map_or(0, |entry| entry.parts.len().saturating_sub(1))).map(width).collect();
    for row in rows {
        let cells = row.cells.drain(..).enumerate().filter_map(|(column, cell)| match widths.get(column) {
            Some(0) => None,
            Some(&width) => Some(cell.at_least(width)),
            None => Some(cell),
        });
        row.cells = cells.collect();
    }
}
