//! Each machine instruction's and body line's share of its dispatch's samples, and why waves waited there.

use crate::{
    query::{Activity, Spot},
    report::profile::reasons,
    text,
    tui::{
        keymap::PaneId,
        list::{Row, Tone, cell, heat},
        panes::{assembly, body},
        place::Place,
        state::State,
    },
};

pub fn annotate(state: &State, pane: PaneId, row: &mut Row) {
    let (Some(analysis), Some(dispatch)) = (state.inspector.analysis(), state.selection.instruction) else {
        return;
    };
    let (samples, spots) = (&analysis.samples, analysis.samples.of_dispatch(dispatch));
    let is_here = |spot: &&Spot| match row.place {
        Some(Place::Machine(_, offset)) => spot.offset == Some(offset),
        Some(Place::Instruction(line)) => spot.purpose.lines.first() == Some(&line),
        _ => false,
    };
    // Offsets mean nothing in another target's code.
    let is_shown = pane == body::ID
        || pane == assembly::ID && state.inspector.target() == state.session.inspector.target();
    if spots.is_empty() || !is_shown {
        return;
    }
    let mut here = Activity::default();
    spots.iter().filter(is_here).for_each(|spot| here.add(&spot.activity));
    let weights = || spots.iter().map(|spot| samples.weight(&spot.activity));
    let (weight, total, most) =
        (samples.weight(&here), weights().fold(0, u64::saturating_add), weights().max().unwrap_or(0));
    let share = if weight == 0 { String::new() } else { text::percent(weight, total) };
    row.cells.insert(0, cell(share, heat(weight, most)).right(6));
    let waits = reasons(&here);
    if pane == assembly::ID && !waits.is_empty() {
        let first = waits.split(", ").next().unwrap_or_default();
        row.cells.extend([cell(first, Tone::Warning).under(90), cell(&*waits, Tone::Warning).needs(90)]);
    }
}
