//! The report of `profile`, and its times and samples as heat in the other panes.

mod samples;

use super::{instructions, nodes};
use crate::{
    Error, Result, report,
    tui::{
        keymap::{Action, Group, PaneId, bind},
        list::{Row, Tone, cell, document_rows, heat_cell},
        pane::{Kind, Pane, Sheet, Slot, Sources, TOP},
        place::Place,
        state::State,
    },
};

pub const ID: PaneId = PaneId("Profile");

pub const PANE: Kind = Kind {
    keys: &[bind(Group::Show, "4", Action::Show(ID), "profile", "where the time goes")],
    ..Kind::new(ID, Slot::Screen, make)
};

fn make(state: &State) -> Box<dyn Pane> {
    let timings = state.session.profile.iter().flat_map(|profile| profile.instructions.values());
    let longest = timings.map(|timing| timing.time).max().unwrap_or(0);
    Box::new(Sheet::new(ID, state, rows).with_overlay(move |state, pane, row| {
        let time = row.place.and_then(|place| time_at(state, pane, place, longest));
        row.cells.extend(time.map(|(time, scale)| heat_cell(time, scale)));
        samples::annotate(state, pane, row);
    }))
}

fn rows(Sources { inspector, session, .. }: &Sources) -> Result<Vec<Row>> {
    let Some(profile) = &session.profile else {
        return Err(Error::NoMatch("To see times, start with: mxray inspect FILE --profile TRACE".into()));
    };
    let times_alone = profile.clone().into();
    let analysis = session.inspector.analysis().unwrap_or(&times_alone);
    let notes = profile.notes.iter().map(|note| Row::new([cell(note, Tone::Warning)]));
    Ok(notes.chain(document_rows(&report::profile::document(inspector, analysis, TOP)?)).collect())
}

/// A row's time, and what that is compared with: for an instruction, the `longest`.
fn time_at(state: &State, pane: PaneId, place: Place, longest: u64) -> Option<(u64, u64)> {
    match (pane, place) {
        (instructions::ID, Place::Instruction(id)) if state.stage.is_none() => {
            let timing = state.session.profile.as_ref()?.instructions.get(&id);
            Some((timing.map_or(0, |timing| timing.time), longest))
        }
        (nodes::ID, _) => {
            let (times, child) = (state.scopes.as_ref()?.sums.time.as_ref()?, state.child_at(place)?);
            Some((times.of(child), times.scale(child)))
        }
        _ => None,
    }
}
