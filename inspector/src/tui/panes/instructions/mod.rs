//! One module's instructions and, after a pass, what that did to them.

use super::{assembly, body, details};
use crate::{
    Result,
    query::{Filter, Matches},
    tui::{
        keymap::{Action, Direction, Group, PaneId, bind},
        list::{Cursor, Row, Tone, cell, change_mark, instruction_row, label_width, round_from},
        pane::{Change, Kind, Pane, Question, Request, Slot},
        place::Place,
        state::{Entry, State},
    },
};
use mxray_format::model::op;

pub const ID: PaneId = PaneId("Instructions");
const SHOW_ALL: Action = Action::Own(ID, "show all");

pub const PANE: Kind = Kind {
    keys: &[bind(Group::Show, "a", SHOW_ALL, "all", "all instructions, or kernels only")],
    hints: &[
        Action::NextPane(Direction::Forward),
        Action::Open,
        Action::Origin,
        Action::Search,
        SHOW_ALL,
        Action::Filter,
    ],
    is_filtered: true,
    has_tags: false,
    ..Kind::new(ID, Slot::Middle, |state| Box::new(Instructions::new(state)))
};

#[derive(Default)]
struct Instructions {
    shows_all: bool,
    /// The positions in the listing that have a row, in order.
    shown: Vec<usize>,
    /// One of those that has a row only because it is selected.
    pinned: Option<usize>,
    /// Whether those positions have changed since the cursor was last put among them.
    is_list_new: bool,
}

impl Instructions {
    fn new(state: &State) -> Self {
        let has_work = state.inspector.program().kernel_count() > 0
            || state.listing.entries.iter().any(Entry::does_work);
        let mut pane = Self { shows_all: !has_work, ..Self::default() };
        pane.choose_shown(state);
        pane
    }

    fn choose_shown(&mut self, state: &State) {
        let (kernels_only, matches) = (self.shows_kernels_only(state), state.tasks.filter.latest());
        let shown = state.listing.entries.iter().enumerate().filter(|(_, entry)| {
            (entry.does_work() || !kernels_only) && matches.is_none_or(|matches| entry.is_among(matches))
        });
        self.shown = shown.map(|(position, _)| position).collect();
        (self.pinned, self.is_list_new) = (None, true);
    }

    fn shows_kernels_only(&self, state: &State) -> bool {
        !self.shows_all && state.stage.is_none()
    }

    fn entry<'a>(&self, state: &'a State, at: usize) -> Option<&'a Entry> {
        state.listing.entries.get(*self.shown.get(at)?)
    }

    fn next_change(&self, state: &State, cursor: Cursor, direction: Direction) -> Request {
        let mut rows = round_from(cursor.row, direction, self.shown.len()).skip(1);
        match rows.find(|&row| self.entry(state, row).is_some_and(|entry| entry.change.is_some())) {
            Some(row) => Request::MoveTo(row),
            None => Request::Say("this pass changed nothing else here".into(), Tone::Plain),
        }
    }
}

impl Pane for Instructions {
    fn length(&self, _: &State) -> usize {
        self.shown.len()
    }

    fn row(&self, state: &State, at: usize) -> Result<Option<Row>> {
        let Some(entry) = self.entry(state, at) else { return Ok(None) };
        let before = state.stage.as_ref().filter(|_| entry.is_retired()).map(|stage| &stage.before);
        let inspector = before.unwrap_or(&state.inspector);
        let mut row = instruction_row(inspector, &*inspector.row_in_brief(entry.id)?)?.at(entry.place());
        if entry.is_retired() {
            row.cells[0] = cell("", Tone::Plain).left(label_width(&state.inspector));
        }
        if state.stage.is_some() {
            let (mark, tone) = change_mark(entry.change);
            if entry.change.is_some() {
                row.cells.iter_mut().for_each(|cell| cell.tone = tone);
            }
            row.cells.insert(0, cell(mark, tone).left(1));
        }
        Ok(Some(row))
    }

    fn why_empty(&self, state: &State) -> String {
        state.tasks.listing.excuse().unwrap_or_else(|| match self.shows_kernels_only(state) {
            true => format!("No kernels here. Press {} for all instructions.", state.keymap.key(SHOW_ALL)),
            false => "No instructions here.".into(),
        })
    }

    fn subtitle(&self, state: &State, cursor: Cursor) -> Vec<Option<String>> {
        let module = state.inspector.program().get(state.module).ok().filter(|_| state.module.0 != 0);
        let which = if self.shows_kernels_only(state) { "kernels" } else { "all" };
        let position = format!("{which} {}", cursor.among(self.shown.len()));
        let heat = state.heat_note().filter(|_| state.stage.is_none());
        vec![module.map(|module| module.name), Some(position), heat, state.filter_note()]
    }

    fn act(&mut self, state: &State, cursor: Cursor, action: Action) -> Option<Vec<Request>> {
        match action {
            SHOW_ALL => {
                self.shows_all = !self.shows_all;
                self.choose_shown(state);
                Some(vec![Request::Follow])
            }
            Action::NextLinked(direction) if state.focus == ID && state.stage.is_some() => {
                Some(vec![self.next_change(state, cursor, direction)])
            }
            _ => None,
        }
    }

    fn open(&mut self, state: &State, place: Place) -> Result<Vec<Request>> {
        let Place::Instruction(id) = place else { return Ok(vec![Request::Do(Action::Origin)]) };
        let instruction = state.inspector.program().get(id)?;
        Ok(if instruction.launch.is_some() || instruction.op == op::DISPATCH {
            vec![Request::Remember, Request::Focus(if state.has_bodies() { body::ID } else { assembly::ID })]
        } else if instruction.submodules.is_empty() {
            vec![Request::Focus(details::ID)]
        } else {
            vec![Request::Ask(Question::Submodules(id))]
        })
    }

    fn place(&self, state: &State, at: usize) -> Result<Option<Place>> {
        Ok(self.entry(state, at).map(Entry::place))
    }

    fn is_linked(&self, state: &State, at: usize) -> bool {
        let selected = state.selection.instruction.map(Place::Instruction).or(state.selection.place);
        self.entry(state, at).is_some_and(|entry| {
            selected == Some(entry.place()) || state.selects_any(&entry.nodes, |&node| node)
        })
    }

    fn follow(&mut self, state: &State, place: Place, cursor: &mut Cursor, height: usize) {
        let listed = state.selection.instruction.map_or(place, Place::Instruction);
        let Some(position) = state.listing.position(listed) else { return };
        if let Some(pinned) = self.pinned.take() {
            self.shown.retain(|&shown| shown != pinned);
        }
        let row = self.shown.binary_search(&position).unwrap_or_else(|row| {
            self.shown.insert(row, position);
            self.pinned = Some(position);
            row
        });
        if std::mem::take(&mut self.is_list_new) {
            cursor.shift(row);
        }
        cursor.jump(row, height);
    }

    fn notice(&mut self, state: &State, _: &mut Cursor, change: &Change) {
        if matches!(change, Change::Program | Change::Listing | Change::Filter) {
            self.choose_shown(state);
        }
    }

    fn is_found(&self, state: &State, at: usize, _: &Filter) -> bool {
        state
            .tasks
            .search
            .value()
            .zip(self.entry(state, at))
            .is_some_and(|(matches, entry)| entry.is_among(matches))
    }

    fn why_not_found(&self, state: &State) -> &str {
        match state.tasks.search.value() {
            Some(matches) if !matches.instructions.is_empty() => "only hidden instructions match",
            Some(matches) if matches.entities.contains(&true) => "only nodes match",
            _ => "no match",
        }
    }

    fn place_among(&self, state: &State, matches: &Matches) -> Option<Place> {
        let passes = state.selection.instruction.is_some_and(|id| matches.instructions.contains(&id));
        self.entry(state, 0).filter(|_| !passes).map(Entry::place)
    }
}
