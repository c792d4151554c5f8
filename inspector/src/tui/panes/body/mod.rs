//! The lines of the selected kernel.

use super::assembly;
use crate::{
    Result,
    tui::{
        keymap::PaneId,
        list::{Cursor, Row, Tone, line_row},
        pane::{Change, Kind, Pane, Request, Slot, row_for_selection},
        place::Place,
        state::{Entry, InstructionKey, Listing, State},
        task::{Task, job},
    },
};
use mxray_format::model::Class;

pub const ID: PaneId = PaneId("Body");

pub const PANE: Kind = Kind {
    hints: assembly::PANE.hints,
    ..Kind::new(ID, Slot::BelowMiddle, |state| Box::new(Body { lines: state.task() }))
};

struct Body {
    lines: Task<InstructionKey, Listing>,
}

impl Body {
    fn entry(&self, at: usize) -> Option<&Entry> {
        self.lines.value()?.entries.get(at)
    }
}

impl Pane for Body {
    fn length(&self, _: &State) -> usize {
        self.lines.value().map_or(0, |lines| lines.entries.len())
    }

    fn row(&self, state: &State, at: usize) -> Result<Option<Row>> {
        let Some(entry) = self.entry(at) else { return Ok(None) };
        let line = state.inspector.row_in_brief(entry.id)?;
        let tag = state.tag_among(&line.symbols);
        let untagged = if entry.class == Class::Kernel { Tone::Plain } else { Tone::Faint };
        Ok(Some(line_row(&state.inspector, &line, tag.map_or(untagged, Tone::Node))?.tagged(tag)))
    }

    fn why_empty(&self, _: &State) -> String {
        self.lines.excuse().unwrap_or_else(|| "No kernel body.".into())
    }

    fn is_useful(&self, state: &State) -> bool {
        state.has_bodies()
    }

    fn subtitle(&self, state: &State, _: Cursor) -> Vec<Option<String>> {
        vec![state.selection.instruction.and_then(|id| state.inspector.row_in_brief(id).ok()?.kernel.clone())]
    }

    fn open(&mut self, _: &State, _: Place) -> Result<Vec<Request>> {
        Ok(vec![Request::Remember, Request::Focus(assembly::ID)])
    }

    fn is_linked(&self, state: &State, at: usize) -> bool {
        self.entry(at).is_some_and(|entry| {
            state.selection.lines.contains(&entry.id) || state.selects_any(&entry.nodes, |&node| node)
        })
    }

    fn holds(&self, state: &State, place: Place) -> Result<bool> {
        Ok(matches!(place, Place::Instruction(id) if state.inspector.outermost(id)? != id))
    }

    fn follow(&mut self, state: &State, place: Place, cursor: &mut Cursor, height: usize) {
        let own = self.lines.value().and_then(|lines| lines.position(place));
        let computes = |row| self.entry(row).is_some_and(Entry::does_work);
        if let Some(row) =
            own.or_else(|| row_for_selection(self, state, *cursor, state.focus == ID, computes))
        {
            cursor.lead_with(row, height);
        }
    }

    fn notice(&mut self, _: &State, cursor: &mut Cursor, change: &Change) {
        if matches!(change, Change::Program | Change::Instruction) {
            self.lines.forget();
            *cursor = Cursor::default();
        }
    }

    fn request(&mut self, state: &State) {
        if let Some(id) = state.selection.instruction {
            self.lines.want((id, state.shown_pass()), || {
                job(&state.inspector, move |inspector| Listing::body(inspector, id))
            });
        }
    }

    fn receive(&mut self, _: &State, _: &mut Cursor) -> Vec<Request> {
        Vec::from_iter(self.lines.receive().then_some(Request::Follow))
    }

    fn is_busy(&self) -> bool {
        self.lines.is_busy()
    }
}
