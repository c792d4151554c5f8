//! A pane that fills the screen with rows that are made all at once, as those of a report are.

use super::{Pane, messages::Request};
use crate::{
    Inspector, Result,
    tui::{
        keymap::{Action, Keymap, PaneId},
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
    /// The terminal's, for a sheet that is [fitted](Sheet::fitted) to it.
    pub width: usize,
}

type Overlay = Box<dyn Fn(&State, PaneId, &mut Row)>;
type Keys = Box<dyn FnMut(&State, Action) -> Option<Vec<Request>>>;

pub struct Sheet {
    id: PaneId,
    make_rows: fn(&Sources) -> Result<Vec<Row>>,
    /// By target and width.
    rows: Task<(String, usize), Vec<Row>>,
    overlay: Option<Overlay>,
    keys: Option<Keys>,
    is_fitted: bool,
    is_useful: bool,
}

impl Sheet {
    /// `make_rows` runs in the background, when the sheet is first shown.
    pub fn new(id: PaneId, state: &State, make_rows: fn(&Sources) -> Result<Vec<Row>>) -> Self {
        Self {
            id,
            make_rows,
            rows: state.task(),
            overlay: None,
            keys: None,
            is_fitted: false,
            is_useful: true,
        }
    }

    /// Makes its rows again when the terminal's width changes.
    pub fn fitted(self) -> Self {
        Self { is_fitted: true, ..self }
    }

    /// See [`Pane::is_useful`].
    pub fn useful_if(self, is_useful: bool) -> Self {
        Self { is_useful, ..self }
    }

    /// See [`Pane::act`].
    pub fn with_keys(self, keys: impl FnMut(&State, Action) -> Option<Vec<Request>> + 'static) -> Self {
        Self { keys: Some(Box::new(keys)), ..self }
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

    fn is_useful(&self, _: &State) -> bool {
        self.is_useful
    }

    fn act(&mut self, state: &State, _: Cursor, action: Action) -> Option<Vec<Request>> {
        self.keys.as_mut()?(state, action)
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
            let width = if self.is_fitted { state.screen.width.into() } else { usize::MAX };
            self.rows.want((state.inspector.target().to_owned(), width), || {
                let sources = Sources {
                    inspector: state.whole(),
                    session: state.session.clone(),
                    keymap: state.keymap.clone(),
                    width,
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
