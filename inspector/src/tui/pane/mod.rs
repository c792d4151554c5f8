//! What it takes to be a pane.
//!
//! A pane owns its state, its tasks, its keys and its drawing. It reads the shared [`State`], hears of each [`Change`]
//! to that, and makes a [`Request`] to change it.

mod canvas;
mod kernel;
mod messages;
mod sheet;

pub use canvas::{Canvas, Shown, draw_cells};
pub use kernel::row_for_selection;
pub use messages::{Change, Question, Request};
pub use sheet::{Sheet, Sources, TOP};

use super::{
    keymap::{Action, Binding, PaneId},
    list::{Cursor, Row},
    place::Place,
    state::State,
};
use crate::{
    Result,
    query::{Filter, Matches},
};
use ratatui::layout::{Position, Rect};

/// What is known of a pane before it is made.
pub struct Kind {
    pub id: PaneId,
    pub slot: Slot,
    /// Its own keys. The help and the manual list them, and its [`Pane::act`] gets them.
    pub keys: &'static [Binding],
    /// What the footer offers while it has the focus, the most useful first.
    pub hints: &'static [Action],
    /// Whether the filter narrows it, and the search goes by the same [`Matches`].
    pub is_filtered: bool,
    /// Whether its rows leave room for their nodes' letters.
    pub has_tags: bool,
    pub make: fn(&State) -> Box<dyn Pane>,
}

/// Where a pane goes. The first four are the linked panes, in the order of their tabs; those with the same slot share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Left,
    Middle,
    BelowMiddle,
    Right,
    /// Under the linked panes.
    Bottom,
    /// Over the others, while it has the focus.
    Popup,
    /// In place of the others, while it has the focus.
    Screen,
}

impl Kind {
    pub const fn new(id: PaneId, slot: Slot, make: fn(&State) -> Box<dyn Pane>) -> Self {
        let hints = &[Action::Cancel, Action::Open, Action::Search, Action::Copy];
        Self { id, slot, keys: &[], hints, is_filtered: false, has_tags: !matches!(slot, Slot::Screen), make }
    }
}

impl Slot {
    /// Whether moving in such a pane selects, and so moves the others.
    pub fn is_linked(self) -> bool {
        self <= Self::Right
    }
}

/// A list of rows. Only the first three methods are needed, and none may cost more than a screenful of records.
pub trait Pane {
    fn length(&self, state: &State) -> usize;

    /// `None` past the end.
    fn row(&self, state: &State, at: usize) -> Result<Option<Row>>;

    /// What stands in place of its rows when there are none.
    fn why_empty(&self, state: &State) -> String;

    /// Whether the program has anything for it. A linked pane that has not is left out, and so is a screen's label.
    fn is_useful(&self, _state: &State) -> bool {
        true
    }

    // Drawing.

    /// Its name, if that is not its id.
    fn name(&self) -> Option<&str> {
        None
    }

    /// What its title says after its name.
    fn subtitle(&self, _state: &State, _cursor: Cursor) -> Vec<Option<String>> {
        Vec::new()
    }

    /// Draws its rows, of which it has at least one.
    fn draw(&self, canvas: &mut Canvas, area: Rect) {
        canvas.list(area);
    }

    /// Adds what it knows to a row of a linked pane, as the profile adds samples.
    fn overlay(&self, _state: &State, _pane: PaneId, _row: &mut Row) {}

    // Keys and clicks.

    /// Is offered every action, with or without the focus. `None` leaves it to the others and to its usual meaning.
    fn act(&mut self, _state: &State, _cursor: Cursor, _action: Action) -> Option<Vec<Request>> {
        None
    }

    /// Opens the row at a place, which a linked pane has selected by now.
    fn open(&mut self, _state: &State, _place: Place) -> Result<Vec<Request>> {
        Ok(vec![Request::Do(Action::Origin)])
    }

    /// A click in the `area` of its rows. `None` selects the row under it.
    fn click(&self, _state: &State, _area: Rect, _position: Position) -> Option<Vec<Request>> {
        None
    }

    // The selection.

    /// What a row stands for.
    fn place(&self, state: &State, at: usize) -> Result<Option<Place>> {
        Ok(self.row(state, at)?.and_then(|row| row.place))
    }

    /// Whether a row belongs to what is selected.
    fn is_linked(&self, _state: &State, _at: usize) -> bool {
        false
    }

    /// Whether a jump to this place ends here.
    fn holds(&self, _state: &State, _place: Place) -> Result<bool> {
        Ok(false)
    }

    /// Puts the cursor on its part of the selection, whose place this is. `height` rows are in view.
    fn follow(&mut self, _state: &State, _place: Place, _cursor: &mut Cursor, _height: usize) {}

    fn notice(&mut self, _state: &State, _cursor: &mut Cursor, _change: &Change) {}

    // The search and the filter.

    /// Whether the search matches a row.
    fn is_found(&self, state: &State, at: usize, search: &Filter) -> bool {
        self.row(state, at).ok().flatten().is_some_and(|row| search.accepts_text(&row.text()))
    }

    /// The position of a row among the things that are searched, and how many of those there are.
    fn search_position(&self, state: &State, row: usize) -> (usize, usize) {
        (row, self.length(state))
    }

    /// The way to what is at that position, if the search matches it.
    fn seek(&self, state: &State, position: usize, search: &Filter) -> Option<Request> {
        self.is_found(state, position, search).then_some(Request::MoveTo(position))
    }

    fn why_not_found(&self, _state: &State) -> &str {
        "no match"
    }

    /// Whether the filter has to be lifted to show this place.
    fn is_filtered_out(&self, _state: &State, _place: Place) -> bool {
        false
    }

    /// What to select once the filter lets only these through; `None` keeps the selection.
    fn place_among(&self, _state: &State, _matches: &Matches) -> Option<Place> {
        None
    }

    // Background work.

    /// Tells its tasks what the state now needs.
    fn request(&mut self, _state: &State) {}

    /// Takes in their answers.
    fn receive(&mut self, _state: &State, _cursor: &mut Cursor) -> Vec<Request> {
        Vec::new()
    }

    fn is_busy(&self) -> bool {
        false
    }

    /// Whether the next key should wait for a jump that is on its way.
    fn is_about_to_move(&self) -> bool {
        false
    }
}
