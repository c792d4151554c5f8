//! The panes that fill the screen: the reports of `size`, `diff` and `profile`, and the help.

use super::{
    Session,
    keymap::KEYMAP,
    layout::Pane,
    row::{Row, bar, cell, path},
    selection::Place,
    theme::{Tag, Tone},
};
use crate::{
    Error, Inspector, Result,
    report::{self, Emphasis, Line, Printer, Subject},
};

/// The rows that each list of a report may have.
const TOP: usize = 24;

const LEGEND: &[(&str, &str)] = &[
    (">", "the cursor"),
    ("•", "belongs to what is selected"),
    ("*", "matches the search"),
    ("▿", "a scope that hides its idle nodes while you are in another pane"),
    ("+ ~ -", "made, altered or retired by the pass"),
];

const TERMS: &[(&str, &str)] = &[
    ("layer.3", "a part of a name or an operator; * and ? are wildcards"),
    ("name:dense", "a part of a name"),
    ("op:MatMul", "the start of an operator"),
    ("type:f16", "the start of a result's type and shape"),
    ("fate:folded", "a node's fate"),
    ("-op:Add", "the opposite; several terms must all hold"),
];

pub fn rows(pane: Pane, inspector: &Inspector, session: &Session) -> Result<Vec<Row>> {
    let missing = |what: &str| Err(Error::NoMatch(what.into()));
    match (pane, &session.other, &session.profile) {
        (Pane::Size, ..) => {
            report_rows(|printer| report::size(printer, inspector, &inspector.size(session.length)?, TOP))
        }
        (Pane::Diff, Some((name, other)), _) => {
            let changes = inspector.diff(other, &[])?;
            let verdict = if changes.is_empty() { "Nothing differs between" } else { "From" };
            let link = if changes.is_empty() { "and" } else { "to" };
            let mut rows = vec![Row::note(format!("{verdict} {} {link} {name}", session.title))];
            rows.extend(report_rows(|printer| report::diff(printer, &changes))?);
            Ok(rows)
        }
        (Pane::Diff, None, _) => {
            missing("To compare two builds, start with: mxray inspect FILE --diff OTHER")
        }
        (Pane::Profile, _, Some(profile)) => {
            let mut rows = report_rows(|printer| report::profile(printer, inspector, profile, TOP))?;
            rows.splice(0..0, profile.notes.iter().map(|note| Row::new([cell(note, Tone::Warning)])));
            Ok(rows)
        }
        (Pane::Profile, _, None) => missing("To see times, start with: mxray inspect FILE --profile TRACE"),
        _ => Ok(help(session)),
    }
}

fn report_rows(report: impl FnOnce(&mut Printer) -> Result<()>) -> Result<Vec<Row>> {
    Ok(Printer::lines_of(report)?.into_iter().map(report_row).collect())
}

fn report_row(line: Line) -> Row {
    let tone = |text: &str| match line.emphasis {
        Some(Emphasis::Heading) => Tone::Accent,
        Some(Emphasis::Aside) => Tone::Faint,
        None if text.trim_start().starts_with("- ") => Tone::Warning,
        None if text.trim_start().starts_with("+ ") => Tone::Good,
        None => Tone::Plain,
    };
    let bar = line.amount.map(|(amount, largest)| bar(amount, largest, 12, Tone::Accent).needs(70));
    let mut cells: Vec<&str> = line.cells.iter().map(String::as_str).collect();
    while cells.pop_if(|last| last.trim().is_empty()).is_some() {}
    let last = cells.pop().map(|last| path(last.trim_end(), tone(last)).share(1));
    let cells = cells.into_iter().map(|text| cell(text, tone(text))).chain(last);
    Row::new(bar.into_iter().chain(cells)).at(line.subject.map(|subject| match subject {
        Subject::Node(node) => Place::Node(node),
        Subject::Scope(scope) => Place::Scope(scope),
        Subject::Instruction(id) => Place::Instruction(id),
    }))
}

fn help(session: &Session) -> Vec<Row> {
    let entry = |keys: &str, tone, meaning: &str| {
        Row::new([cell(format!("  {keys}"), tone).left(22), cell(meaning, Tone::Plain)])
    };
    let mut rows = Vec::new();
    let mut section = |title: &str, entries: Vec<Row>| {
        if !entries.is_empty() {
            rows.extend([Row::heading(title)].into_iter().chain(entries).chain([Row::default()]));
        }
    };
    section(
        "About this file",
        session.notices.iter().map(|notice| Row::new([cell(notice, Tone::Warning)])).collect(),
    );
    for (title, bindings) in KEYMAP {
        section(
            title,
            bindings.iter().map(|binding| entry(binding.keys, Tone::Strong, binding.help)).collect(),
        );
    }
    section(
        "Search and filter",
        TERMS.iter().map(|(term, meaning)| entry(term, Tone::Strong, meaning)).collect(),
    );
    let tags = entry("a b c", Tone::Node(Tag(0)), "a node of the kernel, its lines and its machine code");
    section(
        "Marks",
        LEGEND.iter().map(|(mark, meaning)| entry(mark, Tone::Strong, meaning)).chain([tags]).collect(),
    );
    rows.pop();
    rows
}
