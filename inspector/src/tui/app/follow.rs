//! Selecting and jumping, and bringing every pane's cursor along.

use super::{App, MAIN, Mounted};
use crate::{
    Result,
    query::Stage,
    tui::{
        keymap::{Direction, PaneId},
        pane::{Change, Slot},
        place::Place,
        state::{Context, Selection},
    },
};
use mxray_format::model::InstructionId;
use std::sync::Arc;

/// Where the user was before a jump.
pub struct Visit {
    place: Option<Place>,
    instruction: Option<InstructionId>,
    stage: Option<Arc<Stage>>,
    focus: PaneId,
    home: PaneId,
}

impl App {
    pub(super) fn select(&mut self, place: Place) -> Result<()> {
        self.state.selection.place = Some(place);
        self.follow()
    }

    /// Selects a place, and opens the scopes around it or lifts the filter that hides it.
    pub(super) fn select_revealed(&mut self, place: Place) -> Result<()> {
        if self.panes.iter().any(|mounted| mounted.pane.is_filtered_out(&self.state, place)) {
            self.set_filter(String::new());
        }
        self.announce(Change::Revealing(place));
        self.select(place)
    }

    /// Moves a pane's cursor. In a linked pane that selects the row.
    pub(super) fn move_to(&mut self, id: PaneId, row: usize) -> Result<()> {
        let position = self.position(id);
        let Mounted { kind, pane, cursor } = &mut self.panes[position];
        cursor.row = row;
        match pane.place(&self.state, row)? {
            Some(place) if kind.slot.is_linked() => self.select(place),
            _ => Ok(()),
        }
    }

    pub(super) fn set_focus(&mut self, pane: PaneId) {
        if !self.slot(pane).is_linked() {
            self.state.focus = pane;
        } else if self.tabs().contains(&pane) {
            (self.state.focus, self.state.home) = (pane, pane);
        }
    }

    /// Goes to a place in its own pane.
    pub(super) fn arrive(&mut self, place: Place) -> Result<()> {
        let mut holder = MAIN;
        for Mounted { kind, pane, .. } in &self.panes {
            if pane.holds(&self.state, place)? {
                holder = kind.id;
                break;
            }
        }
        self.set_focus(holder);
        self.select_revealed(place)
    }

    pub(super) fn remember(&mut self, visit: Visit) {
        self.back.push(visit);
        self.forward.clear();
    }

    pub(super) fn travel(&mut self, direction: Direction) -> Result<()> {
        let here = self.visit();
        let (from, to) = match direction {
            Direction::Backward => (&mut self.back, &mut self.forward),
            Direction::Forward => (&mut self.forward, &mut self.back),
        };
        let Some(visit) = from.pop() else {
            self.say("no more jumps that way");
            return Ok(());
        };
        to.push(here);
        self.restore(visit)
    }

    /// The focus, unless it is on choices or details, which belong to a moment that will have passed.
    pub(super) fn lasting_focus(&self) -> PaneId {
        if self.slot(self.state.focus) == Slot::Screen { self.state.focus } else { self.state.home }
    }

    pub(super) fn visit(&self) -> Visit {
        let Selection { place, instruction, .. } = self.state.selection;
        Visit {
            place,
            instruction,
            stage: self.state.stage.clone(),
            focus: self.lasting_focus(),
            home: self.state.home,
        }
    }

    pub(super) fn restore(&mut self, visit: Visit) -> Result<()> {
        (self.state.focus, self.state.home) = (visit.focus, visit.home);
        self.set_stage(visit.stage);
        if std::mem::replace(&mut self.state.selection.instruction, visit.instruction) != visit.instruction {
            self.forget_instruction();
        }
        visit.place.map_or(Ok(()), |place| self.select_revealed(place))
    }

    /// Works out the selection from its place, and puts each cursor on its part of it.
    /// Doing so again changes nothing, unless a task has brought more to link.
    pub(super) fn follow(&mut self) -> Result<()> {
        let state = &self.state;
        let first = || self.mounted(MAIN).pane.place(state, 0).transpose();
        let Some(place) = state.selection.place.map(Ok).or_else(first).transpose()? else { return Ok(()) };
        let previous = state.selection.instruction;
        let representative = match (place, &state.scopes) {
            (Place::Scope(scope), Some(scopes)) => scopes.representative(&state.inspector, scope),
            _ => None,
        };
        let context = Context {
            inspector: &state.inspector,
            stage: state.stage.as_deref(),
            previous,
            assembly: state.assembly(),
            representative,
        };
        self.state.selection = Selection::of(place, &context)?;
        if self.state.selection.instruction != previous {
            self.forget_instruction();
        }
        self.state.module = self.state.selection.module.unwrap_or(self.state.module);
        let layout = self.layout();
        for Mounted { kind, pane, cursor } in &mut self.panes {
            pane.follow(&self.state, place, cursor, layout.height(kind.id));
        }
        Ok(())
    }

    fn forget_instruction(&mut self) {
        self.state.tasks.assembly.forget();
        self.announce(Change::Instruction);
    }
}
