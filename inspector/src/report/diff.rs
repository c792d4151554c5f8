//! What changed between two builds.

use super::Printer;
use crate::{
    Result,
    document::{Document, Link, Table},
    query::Change,
    text,
};
use serde_json::json;

/// The changes by category and, within one, by the nodes that they concern; nothing if there are none.
pub fn diff(printer: &mut Printer, changes: &[Change]) -> Result<()> {
    if printer.is_json() {
        return changes.iter().try_for_each(|change| {
            printer.json(json!({
                "category": change.category.name(),
                "property": change.property,
                "subject": change.subject,
                "index": change.instruction.map(|id| id.0),
                "before": change.before,
                "after": change.after,
            }))
        });
    }
    printer.document(&document(changes))
}

pub fn document(changes: &[Change]) -> Document {
    let mut document = Document::default();
    for category in changes.chunk_by(|a, b| a.category == b.category) {
        let (initial, rest) = category[0].category.name().split_at(1);
        document.heading(format_args!(
            "{}{rest}: {}",
            initial.to_uppercase(),
            text::counted(category.len(), "change")
        ));
        for group in category.chunk_by(|a, b| (&a.subject, a.instruction) == (&b.subject, b.instruction)) {
            document.about(group[0].instruction.map(Link::Instruction).or(group[0].node.map(Link::Node)));
            let subject = text::abbreviate(&group[0].subject);
            if !subject.is_empty() {
                document.line(format_args!("  {subject}"));
            }
            document.table(if subject.is_empty() { 2 } else { 4 }, rows(group));
        }
    }
    document
}

fn rows(changes: &[Change]) -> Table {
    /// Longer values are easier to compare one above the other.
    const SIDE_BY_SIDE: usize = 72;
    let mut table = Table::plain();
    for change in changes {
        match (&change.before[..], &change.after[..]) {
            ([before], [after]) if before.len() + after.len() <= SIDE_BY_SIDE => {
                table.field(&change.property, format_args!("{before} → {after}"));
            }
            (before, after) => {
                let lines = [("-", before), ("+", after)].into_iter();
                let lines =
                    lines.flat_map(|(sign, lines)| lines.iter().map(move |line| format!("{sign} {line}")));
                table.fields(&change.property, lines);
            }
        }
    }
    table
}
