//! All that there is to say about what is selected.

mod compared;
mod passage;
mod story;

use crate::{
    Result,
    tui::{
        keymap::{Action, Group, PaneId, bind},
        list::{Cursor, Row},
        pane::{Canvas, Change, Kind, Pane, Request, Slot, draw_cells},
        place::Place,
        state::{InstructionKey, State},
        task::{Task, job},
    },
};
use passage::COLUMN;
use ratatui::layout::{Constraint, Layout as Split, Position, Rect};
use story::{Sources, Subject, Told};

pub const ID: PaneId = PaneId("Details");
pub const ENLARGE: Action = Action::Show(ID);

pub const PANE: Kind = Kind {
    keys: &[bind(Group::Show, "d", ENLARGE, "details", "enlarge the details and move in them")],
    ..Kind::new(ID, Slot::Bottom, |state| Box::new(Details { story: state.task(), statistics: state.task() }))
};

struct Details {
    story: Task<Subject, Told>,
    /// Apart from the story, since they read all of a constant.
    statistics: Task<InstructionKey, Vec<Row>>,
}

impl Details {
    fn parts(&self) -> [&[Row]; 3] {
        let Some(story) = self.story.value() else { return Default::default() };
        let (lead, rest) = story.rows.split_at(story.lead);
        let statistics = self.statistics.value().filter(|_| story.shows_constant);
        [lead, statistics.map_or(&[], |rows| rows), rest]
    }
}

impl Pane for Details {
    fn length(&self, _: &State) -> usize {
        self.parts().iter().map(|rows| rows.len()).sum()
    }

    fn row(&self, _: &State, at: usize) -> Result<Option<Row>> {
        Ok(self.parts().into_iter().flatten().nth(at).cloned())
    }

    fn why_empty(&self, _: &State) -> String {
        self.story.excuse().unwrap_or_default()
    }

    fn subtitle(&self, _: &State, _: Cursor) -> Vec<Option<String>> {
        vec![self.story.value().map(|story| story.title.clone())]
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect) {
        if canvas.has_focus {
            return canvas.list(area);
        }
        let columns =
            Split::horizontal(vec![Constraint::Fill(1); (area.width / COLUMN).max(1).into()]).split(area);
        let mut lines: Vec<Rect> = columns.iter().flat_map(|column| column.rows()).collect();
        if canvas.length > lines.len()
            && let Some(last) = lines.pop()
        {
            let more = format!(
                "   … {} more: press {}",
                canvas.length - lines.len(),
                canvas.state.keymap.key(ENLARGE)
            );
            draw_cells(&Row::note(more), canvas.state.theme, last, canvas.buffer);
        }
        (0..canvas.length).zip(lines).for_each(|(at, line)| canvas.row(at, line));
    }

    fn open(&mut self, state: &State, place: Place) -> Result<Vec<Request>> {
        // A node's story speaks of the final program, whichever is shown.
        let is_of_node = matches!(state.selection.place, Some(Place::Node(_)));
        Ok(vec![if is_of_node { Request::JumpInFinal(place) } else { Request::Jump(place) }])
    }

    fn click(&self, state: &State, _: Rect, _: Position) -> Option<Vec<Request>> {
        (state.focus != ID).then(|| vec![Request::Focus(ID)])
    }

    fn notice(&mut self, _: &State, _: &mut Cursor, change: &Change) {
        if matches!(change, Change::Program | Change::Instruction) {
            self.statistics.forget();
        }
    }

    fn request(&mut self, state: &State) {
        if let Some(id) = state.selection.instruction {
            self.statistics.want((id, state.shown_pass()), || {
                job(&state.inspector, move |inspector| story::statistics(inspector, id))
            });
        }
        if let Some(subject) = Subject::of(state, state.focus == ID) {
            self.story.want(subject.clone(), || {
                let sources = Sources::of(state);
                move || Told::of(&subject, &sources)
            });
        }
    }

    fn receive(&mut self, _: &State, cursor: &mut Cursor) -> Vec<Request> {
        self.statistics.receive();
        if self.story.receive() {
            *cursor = Cursor::default();
        }
        Vec::new()
    }

    fn is_busy(&self) -> bool {
        self.story.is_busy() || self.statistics.is_busy()
    }
}
