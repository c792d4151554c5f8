//! What a document says, as rows.

use super::{
    row::{Row, bar, cell, path},
    theme::{Tag, Tone},
};
use crate::{
    document::{
        Document, Emphasis, Line,
        story::{Entry, Voice},
    },
    tui::place::Place,
};
use mxray_format::model::EntityId;

/// An entry of a story. A node that is in the `legend` has its tag.
pub fn entry_row(entry: &Entry, legend: &[EntityId]) -> Row {
    let mut tag = None;
    let cells = entry.parts.iter().map(|(text, voice)| match *voice {
        Voice::Plain | Voice::Remark => cell(text, Tone::Plain),
        Voice::Strong => cell(text, Tone::Strong),
        Voice::Faint => cell(text, Tone::Faint),
        Voice::Accent => cell(text, Tone::Accent),
        Voice::Warning => cell(text, Tone::Warning),
        Voice::Bad => cell(text, Tone::Bad),
        Voice::Name => path(text, Tone::Plain),
        Voice::FaintName => path(text, Tone::Faint),
        Voice::Node(node) => {
            tag = legend.binary_search(&node).ok().map(Tag);
            path(text, tag.map_or(Tone::Plain, Tone::Node))
        }
    });
    Row::new(cells).at(entry.link.map(Place::from)).tagged(tag).named(&entry.name)
}

/// A report's lines, with a bar for each amount.
pub fn document_rows(document: &Document) -> Vec<Row> {
    let mut rows = Vec::new();
    for line in document.lines(Some(usize::MAX)) {
        rows.extend((line.emphasis == Some(Emphasis::Heading) && !rows.is_empty()).then(Row::default));
        rows.push(report_line_row(line));
    }
    rows
}

pub fn report_line_row(mut line: Line) -> Row {
    let tone = |text: &str| match line.emphasis {
        Some(Emphasis::Heading) => Tone::Accent,
        Some(Emphasis::Aside) => Tone::Faint,
        None if text.trim_start().starts_with("- ") => Tone::Warning,
        None if text.trim_start().starts_with("+ ") => Tone::Good,
        None => Tone::Plain,
    };
    let bar = line.amount.map(|(amount, largest)| bar(amount, largest, 12, Tone::Accent).needs(70));
    let last = line.cells.pop().map(|last| path(&last, tone(&last)).share(1));
    let cells = line.cells.iter().map(|text| cell(text, tone(text))).chain(last);
    Row::new(bar.into_iter().chain(cells)).at(line.link.map(Place::from))
}
