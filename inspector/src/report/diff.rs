//! What changed between two builds.

use super::Printer;
use crate::{
    Result,
    document::{Document, Link, Table},
    query::{Change, Repeat, repeats, tally},
    text,
};
use serde_json::json;

const KINDS_IN_SUMMARY: usize = 4;

/// A summary, and the changes by category and by the nodes that they concern; nothing if there are none.
pub fn diff(printer: &mut Printer, changes: &[Change]) -> Result<()> {
    print(printer, changes, false)
}

/// The same, but as text what repeats across layers is shown once.
pub fn folded_diff(printer: &mut Printer, changes: &[Change]) -> Result<()> {
    print(printer, changes, true)
}

fn print(printer: &mut Printer, changes: &[Change], folds: bool) -> Result<()> {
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
    printer.document(&document(changes, folds))
}

pub fn document(changes: &[Change], folds: bool) -> Document {
    let (mut document, mut summary) = (Document::default(), Table::plain());
    let categories = || changes.chunk_by(|a, b| a.category == b.category);
    for category in categories() {
        let kinds = tally(category)
            .into_iter()
            .map(|(kind, count)| if count > 1 { format!("{kind} ×{count}") } else { kind });
        summary.row([category[0].category.name(), &text::some_of(kinds, KINDS_IN_SUMMARY)]);
    }
    document.section(text::counted(changes.len(), "change"), summary);
    for category in categories() {
        let (initial, rest) = category[0].category.name().split_at(1);
        document.heading(format_args!(
            "{}{rest}: {}",
            initial.to_uppercase(),
            text::counted(category.len(), "change")
        ));
        for Repeat { subject, first, times, is_exact } in repeats(category, folds) {
            document.about(first[0].instruction.map(Link::Instruction).or(first[0].node.map(Link::Node)));
            match times {
                _ if subject.is_empty() => {}
                1 => document.line(format_args!("  {subject}")),
                _ if is_exact => document.line(format_args!("  {subject}  ×{times}")),
                _ => document.line(format_args!("  {subject}  ×{times}, of which the first:")),
            }
            document.table(if subject.is_empty() { 2 } else { 4 }, rows(first));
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
