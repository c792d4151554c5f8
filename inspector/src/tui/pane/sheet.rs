//! A pane that fills the screen with rows that are made all at once, as those of a report are.

use super::{Pane, messages::Request};
use crate::{
    Inspector, Result,
    tui::{
        keymap::{Keymap, PaneId},
        list::{Cursor, Row},
        place::Place,
        session::Session,
        state::State,
        task::Task,
    },
};
use std::sync::Arc;

/// The rows that each list of a report may have.
pub const TOP: usize = 24;

/// What a sheet is made from.
pub struct Sources {
    /// Inspects the final program, for the target that is shown.
    pub inspector: Inspector,
    pub session: Arc<Session>,
    pub keymap: Arc<Keymap>,
}

type Overlay = Box<dyn Fn(&State, PaneId, &mut Row)>;

pub struct Sheet {
    id: PaneId,
    make_rows: fn(&Sources) -> Result<Vec<Row>>,
    /// By target.
    rows: Task<String, Vec<Row>>,
    overlay: Option<Overlay>,
}

impl Sheet {
    /// `make_rows` runs in the background, when the sheet is first shown.
    pub fn new(id: PaneId, state: &State, make_rows: fn(&Sources) -> Result<Vec<Row>>) -> Self {
        Self { id, make_rows, rows: state.task(), overlay: None }
    }

    /// See [`Pane::overlay`].
    pub fn with_overlay(self, overlay: impl Fn(&State, PaneId, &mut Row) + 'static) -> Self {
        Self { overlay: Some(Box::new(overlay)), ..self }
    }
}

impl Pane for Sheet {
    fn length(&self, _: &State) -> usize {
        self.rows.value().map_or(0, |rows| rows.len())
    }

    fn row(&self, _: &State, at: usize) -> Result<Option<Row>> {
        Ok(self.rows.value().and_then(|rows| rows.get(at).cloned()))
    }

    fn why_empty(&self, _: &State) -> String {
        self.rows.excuse().unwrap_or_default()
    }

    fn overlay(&self, state: &State, pane: PaneId, row: &mut Row) {
        self.overlay.iter().for_each(|overlay| overlay(state, pane, row));
    }

    fn open(&mut self, _: &State, place: Place) -> Result<Vec<Request>> {
        Ok(vec![Request::JumpInFinal(place)])
    }

    fn request(&mut self, state: &State) {
        if state.focus == self.id {
            let make_rows = self.make_rows;
            self.rows.want(state.inspector.target().to_owned(), || {
                let sources = Sources {
                    inspector: state.whole(),
                    session: state.session.clone(),
                    keymap: state.keymap.clone(),
                };
                move || make_rows(&sources)
            });
        }
    }

    fn receive(&mut self, _: &State, _: &mut Cursor) -> Vec<Request> {
        self.rows.receive();
        Vec::new()
    }

    fn is_busy(&self) -> bool {
        self.rows.is_busy()
    }
}
