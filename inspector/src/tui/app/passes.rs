//! Stepping through the passes. Each has a program of its own, which the panes then show.

use super::{App, MAIN};
use crate::{
    Result,
    query::Stage,
    tui::{
        keymap::Direction,
        list::round_from,
        pane::Change,
        place::Place,
        state::{Selection, State},
        task::discard,
    },
};
use mxray_format::model::ModuleId;
use std::{
    mem::{replace, take},
    sync::Arc,
};

impl App {
    /// Steps round from the final program through each pass and back to it.
    pub(super) fn step_pass(&mut self, direction: Direction) -> Result<()> {
        let program = self.state.session.inspector.program();
        let count = program.facts().passes.len();
        if program.rewrite_count() == 0 || count == 0 {
            self.say("this file has no history of its passes");
            return Ok(());
        }
        let next = round_from(self.state.wanted_pass.unwrap_or(count), direction, count + 1).nth(1);
        self.state.wanted_pass = next.filter(|&pass| pass < count);
        self.set_focus(self.filtered_pane());
        if self.state.wanted_pass.is_none() { self.show_stage(None) } else { Ok(()) }
    }

    pub(super) fn show_stage(&mut self, stage: Option<Arc<Stage>>) -> Result<()> {
        let place = lasting_place(&self.state)?;
        self.set_stage(stage);
        match place {
            Some(place) => self.select_revealed(place),
            None => self.follow(),
        }
    }

    /// Shows another program, with nothing selected.
    pub(super) fn set_stage(&mut self, stage: Option<Arc<Stage>>) {
        let state = &mut self.state;
        state.wanted_pass = stage.as_ref().map(|stage| stage.pass);
        if state.wanted_pass == state.shown_pass() {
            return;
        }
        state.tasks.listing.forget();
        state.tasks.assembly.forget();
        let inspector = stage.as_ref().map_or_else(|| state.whole(), |stage| stage.after.clone());
        discard((
            replace(&mut state.inspector, inspector),
            replace(&mut state.stage, stage),
            take(&mut state.listing),
        ));
        (state.module, state.selection) = (ModuleId(0), Selection::default());
        self.announce(Change::Program);
        if !self.tabs().contains(&self.state.home) {
            self.set_focus(MAIN);
        }
    }
}

/// Instructions come and go between passes, so the selection becomes that of their node.
fn lasting_place(State { selection, inspector, .. }: &State) -> Result<Option<Place>> {
    if matches!(selection.place, Some(Place::Node(_) | Place::Scope(_))) {
        return Ok(selection.place);
    }
    let bearers = selection.instruction.map(|id| inspector.cost_bearers(&inspector.program().get(id)?));
    let bearers = bearers.transpose()?.unwrap_or_default();
    let node = bearers.iter().find(|node| selection.has_node(**node));
    Ok(node.or(selection.nodes.first()).or(bearers.first()).map(|&node| Place::Node(node)))
}
