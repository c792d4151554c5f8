//! The answers to a question. One answer is a jump; several are offered in a list.

mod answers;

use crate::{
    Result,
    tui::{
        keymap::PaneId,
        list::{Cursor, Row, Tone},
        pane::{Change, Kind, Pane, Request, Slot},
        place::Place,
        state::State,
        task::{Task, job},
    },
};
use answers::{Answers, Asker};

pub const ID: PaneId = PaneId("Choices");

pub const PANE: Kind =
    Kind::new(ID, Slot::Popup, |state| Box::new(Choices { answers: state.task(), questions: 0 }));

struct Choices {
    answers: Task<u64, Answers>,
    /// How many have been asked.
    questions: u64,
}

impl Pane for Choices {
    fn length(&self, _: &State) -> usize {
        self.answers.value().map_or(0, |answers| answers.rows.len())
    }

    fn row(&self, _: &State, at: usize) -> Result<Option<Row>> {
        Ok(self.answers.value().and_then(|answers| answers.rows.get(at).cloned()))
    }

    fn why_empty(&self, _: &State) -> String {
        self.answers.excuse().unwrap_or_default()
    }

    fn name(&self) -> Option<&str> {
        self.answers.value().map(|answers| answers.title)
    }

    fn subtitle(&self, state: &State, cursor: Cursor) -> Vec<Option<String>> {
        vec![Some(cursor.among(self.length(state)))]
    }

    fn open(&mut self, _: &State, place: Place) -> Result<Vec<Request>> {
        Ok(vec![Request::Jump(place)])
    }

    fn notice(&mut self, state: &State, _: &mut Cursor, change: &Change) {
        match change {
            Change::Program => self.answers.forget(),
            Change::Asked(question) => {
                let (question, selection) = (question.clone(), state.selection.clone());
                self.questions += 1;
                self.answers.want(self.questions, || {
                    job(&state.inspector, move |inspector| Asker { inspector, selection }.answer(question))
                });
            }
            _ => {}
        }
    }

    fn receive(&mut self, _: &State, cursor: &mut Cursor) -> Vec<Request> {
        if !self.answers.receive() {
            return Vec::new();
        }
        match self.answers.answer() {
            Some(Ok(answers)) => match answers.rows[..] {
                [Row { place: Some(place), .. }] => vec![Request::Jump(place)],
                _ => {
                    *cursor = Cursor::default();
                    vec![Request::Focus(ID)]
                }
            },
            Some(Err(reason)) => {
                vec![Request::Say(reason.replace("\n  ", " "), Tone::Warning), Request::Dismiss]
            }
            None => Vec::new(),
        }
    }

    fn is_busy(&self) -> bool {
        self.answers.is_busy()
    }

    fn is_about_to_move(&self) -> bool {
        self.is_busy()
    }
}
