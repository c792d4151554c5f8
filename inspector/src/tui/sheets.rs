//! The panes that fill the screen: the reports of `size`, `diff` and `profile`, and the help.

use super::{
    Session,
    entries::document_rows,
    keymap::KEYMAP,
    layout::Pane,
    row::{Row, cell},
    theme::{Tag, Tone},
};
use crate::{Error, Inspector, Result, report};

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
            Ok(document_rows(&report::size::document(inspector, &inspector.size(session.length)?, TOP)?))
        }
        (Pane::Diff, Some((name, other)), _) => {
            let changes = inspector.diff(other, &[])?;
            let verdict = if changes.is_empty() { "Nothing differs between" } else { "From" };
            let link = if changes.is_empty() { "and" } else { "to" };
            let mut rows = vec![Row::note(format!("{verdict} {} {link} {name}", session.title))];
            rows.extend(document_rows(&report::diff::document(&changes)));
            Ok(rows)
        }
        (Pane::Diff, None, _) => {
            missing("To compare two builds, start with: mxray inspect FILE --diff OTHER")
        }
        (Pane::Profile, _, Some(profile)) => {
            let mut rows = document_rows(&report::profile::document(inspector, profile, TOP)?);
            rows.splice(0..0, profile.notes.iter().map(|note| Row::new([cell(note, Tone::Warning)])));
            Ok(rows)
        }
        (Pane::Profile, _, None) => missing("To see times, start with: mxray inspect FILE --profile TRACE"),
        _ => Ok(help(session)),
    }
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
