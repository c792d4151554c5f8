//! The report of `profile`, and its samples as heat in the other panes.

mod samples;

use crate::{
    Error, Result, report,
    tui::{
        keymap::{Action, Group, PaneId, bind},
        list::{Row, Tone, cell, document_rows},
        pane::{Kind, Sheet, Slot, Sources, TOP},
    },
};

pub const ID: PaneId = PaneId("Profile");

pub const PANE: Kind = Kind {
    keys: &[bind(Group::Show, "4", Action::Show(ID), "profile", "where the time goes")],
    ..Kind::new(ID, Slot::Screen, |state| {
        Box::new(Sheet::new(ID, state, rows).with_overlay(samples::annotate))
    })
};

fn rows(Sources { inspector, session, .. }: &Sources) -> Result<Vec<Row>> {
    let Some(profile) = &session.profile else {
        return Err(Error::NoMatch("To see times, start with: mxray inspect FILE --profile TRACE".into()));
    };
    let times_alone = profile.clone().into();
    let analysis = session.inspector.analysis().unwrap_or(&times_alone);
    let notes = profile.notes.iter().map(|note| Row::new([cell(note, Tone::Warning)]));
    Ok(notes.chain(document_rows(&report::profile::document(inspector, analysis, TOP)?)).collect())
}
