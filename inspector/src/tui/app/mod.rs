//! The interface as a whole: it holds the panes and the state that they share, and it alone changes that state.

mod bars;
mod follow;
mod frame;
mod heat;
mod keys;
mod layout;
mod mouse;
mod passes;
mod prompt;
mod refresh;

pub use frame::draw;
pub use keys::Effect;

use super::{
    keymap::{Direction, Keymap, PaneId},
    list::{Cursor, Reading, Row, Theme, Tone},
    pane::{Change, Kind, Pane, Request, Slot},
    panes::{comparison, diff, instructions},
    place::Place,
    session::Session,
    state::State,
    task::Waker,
};
use crate::Result;
use follow::Visit;
use layout::{Layout, Needs};
use prompt::Prompt;
use ratatui::layout::Rect;

/// The pane that every program has, where the user starts, and where a jump ends that no other pane claims.
const MAIN: PaneId = instructions::ID;

pub struct App {
    pub state: State,
    panes: Vec<Mounted>,
    back: Vec<Visit>,
    forward: Vec<Visit>,
    /// A search that waits for its matches: the position to start at, and which way to go.
    seeking: Option<(usize, Direction)>,
    pub prompt: Option<Prompt>,
    /// Shown in the footer until the next key.
    pub message: Option<(String, Tone)>,
}

pub struct Mounted {
    pub kind: &'static Kind,
    pub pane: Box<dyn Pane>,
    pub cursor: Cursor,
}

impl App {
    pub fn new(
        mut session: Session,
        kinds: Vec<&'static Kind>,
        theme: Theme,
        screen: Rect,
        waker: &Waker,
    ) -> Result<Self> {
        let keys = |of_screens| {
            kinds
                .iter()
                .filter(move |kind| (kind.slot == Slot::Screen) == of_screens)
                .flat_map(|kind| kind.keys)
        };
        let keymap = Keymap::new(keys(false), keys(true));
        session.notices.splice(0..0, comparison::greeting(&session.inspector, &keymap));
        let no_nodes = session.inspector.explain_no_nodes().map(|reason| format!("no nodes: {reason}"));
        let message = session.notices.first().cloned().or(no_nodes).map(|notice| (notice, Tone::Warning));
        let mut state = State::new(session, keymap, MAIN, theme, screen, waker)?;
        if state.session.other.is_some() {
            state.focus = diff::ID;
        }
        let mount =
            |kind: &'static Kind| Mounted { kind, pane: (kind.make)(&state), cursor: Cursor::default() };
        let mut panes: Vec<Mounted> = kinds.into_iter().map(mount).collect();
        panes.sort_by_key(|mounted| mounted.kind.slot);
        let mut app = Self {
            state,
            panes,
            back: Vec::new(),
            forward: Vec::new(),
            seeking: None,
            prompt: None,
            message,
        };
        match comparison::start(&app.state.session.inspector) {
            Some(place) => app.arrive(place)?,
            None => app.follow()?,
        }
        app.refresh();
        Ok(app)
    }

    pub fn mounted(&self, id: PaneId) -> &Mounted {
        &self.panes[self.position(id)]
    }

    pub fn length(&self, id: PaneId) -> usize {
        self.mounted(id).pane.length(&self.state)
    }

    /// A pane's row with its heat and overlays; an empty one past its end.
    pub fn row(&self, id: PaneId, at: usize) -> Result<Row> {
        let Some(mut row) = self.mounted(id).pane.row(&self.state, at)? else { return Ok(Row::default()) };
        if self.slot(id).is_linked() {
            let reading = row.place.and_then(|place| heat::reading_at(&self.state, id, place));
            row.cells.extend(reading.map(Reading::cell));
            self.panes.iter().for_each(|other| other.pane.overlay(&self.state, id, &mut row));
        }
        Ok(row)
    }

    fn position(&self, id: PaneId) -> usize {
        self.panes.iter().position(|mounted| mounted.kind.id == id).unwrap_or(0)
    }

    fn slot(&self, id: PaneId) -> Slot {
        self.mounted(id).kind.slot
    }

    fn focused(&self) -> &Mounted {
        self.mounted(self.state.focus)
    }

    /// The panes that this program has something for.
    fn useful(&self) -> impl Iterator<Item = &'static Kind> {
        self.panes.iter().filter(|mounted| mounted.pane.is_useful(&self.state)).map(|mounted| mounted.kind)
    }

    /// The linked ones among those, from left to right.
    fn tabs(&self) -> Vec<PaneId> {
        self.useful().filter(|kind| kind.slot.is_linked()).map(|kind| kind.id).collect()
    }

    /// The pane that lists the program and obeys the filter: the user's own, if that does.
    fn filtered_pane(&self) -> PaneId {
        if self.mounted(self.state.home).kind.is_filtered { self.state.home } else { MAIN }
    }

    fn layout(&self) -> Layout {
        let State { screen, focus, home, .. } = self.state;
        Layout::new(&Needs {
            screen,
            focus: (focus, self.slot(focus)),
            home,
            panes: self.useful().map(|kind| (kind.id, kind.slot)).collect(),
            has_pass_bar: self.state.stage.is_some(),
            rows_in_focus: self.length(focus),
        })
    }

    fn say(&mut self, message: impl Into<String>) {
        self.message = Some((message.into(), Tone::Plain));
    }

    fn announce(&mut self, change: Change) {
        for Mounted { pane, cursor, .. } in &mut self.panes {
            pane.notice(&self.state, cursor, &change);
        }
    }

    fn serve(&mut self, requests: impl IntoIterator<Item = Request>) -> Result<()> {
        for request in requests {
            match request {
                Request::Do(action) => drop(self.act(action)?),
                Request::Focus(pane) => self.set_focus(pane),
                Request::Dismiss => self.state.focus = self.lasting_focus(),
                Request::MoveTo(row) => self.move_to(self.state.focus, row)?,
                Request::Select(place) => self.select(place)?,
                Request::Reveal(place) => self.select_revealed(place)?,
                Request::Follow => self.follow()?,
                Request::Remember => self.remember(self.visit()),
                Request::Jump(place) | Request::JumpInFinal(place) => {
                    self.remember(self.visit());
                    if matches!(request, Request::JumpInFinal(Place::Instruction(_))) {
                        self.set_stage(None);
                    }
                    self.arrive(place)?;
                }
                Request::Ask(question) => self.announce(Change::Asked(question)),
                Request::Say(message, tone) => self.message = Some((message, tone)),
            }
        }
        Ok(())
    }
}
