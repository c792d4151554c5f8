//! The keys, the terms of a search, and the marks.

use crate::{
    Result,
    tui::{
        keymap::{Action, Group, PaneId, bind},
        list::{CAUSE, Row, Tag, Tone, cell},
        pane::{Kind, Sheet, Slot, Sources},
    },
};

pub const ID: PaneId = PaneId("Help");

pub const PANE: Kind = Kind {
    keys: &[bind(Group::Other, "? F1", Action::Show(ID), "help", "help")],
    ..Kind::new(ID, Slot::Screen, |state| Box::new(Sheet::new(ID, state, rows)))
};

const LEGEND: &[(&str, &str)] = &[
    (">", "the cursor"),
    ("•", "belongs to what is selected"),
    ("*", "matches the search"),
    ("▿", "a scope that hides its idle nodes while you are in another pane"),
    (CAUSE, "is or holds a cause: a local error past its tolerance"),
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

fn rows(Sources { session, keymap, .. }: &Sources) -> Result<Vec<Row>> {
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
    for group in Group::ALL {
        section(
            &format!("{group:?}"),
            keymap.group(group).map(|binding| entry(binding.keys, Tone::Strong, binding.help)).collect(),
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
    Ok(rows)
}
