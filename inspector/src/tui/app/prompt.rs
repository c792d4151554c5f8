//! The line that the user types into, and the searching and filtering that follow each letter.

use super::{App, Mounted, follow::Visit};
use crate::{
    Result,
    query::Filter,
    tui::{
        keymap::{Direction, PaneId},
        list::{Tone, round_from},
        pane::{Change, Question},
        place::Place,
    },
};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Search,
    Filter,
    GoTo,
}

pub struct Prompt {
    pub purpose: Purpose,
    pub text: String,
    /// What giving up restores.
    before: (Visit, String),
    /// The pane that is searched, and the position at which the search starts.
    start: (PaneId, usize),
}

impl Purpose {
    /// What stands before the text, and an example of it.
    pub fn words(self) -> (&'static str, &'static str) {
        const TERMS: &str = "layer.3  op:MatMul  type:f16  fate:folded  -word";
        match self {
            Self::Search => ("/", TERMS),
            Self::Filter => ("filter: ", TERMS),
            Self::GoTo => ("go to: ", "@41  KERNEL+0x1c4  @41+0x1c4  0x1c4  a name or a glob"),
        }
    }
}

impl App {
    pub(super) fn open_prompt(&mut self, purpose: Purpose) {
        if purpose == Purpose::Filter && !self.focused().kind.is_filtered {
            self.set_focus(self.filtered_pane());
        }
        let text = if purpose == Purpose::Filter { self.state.filter.clone() } else { String::new() };
        let (before, start) =
            ((self.visit(), self.state.filter.clone()), (self.state.focus, self.search_position().0));
        self.prompt = Some(Prompt { purpose, text, before, start });
    }

    pub(super) fn edit_prompt(&mut self, key: KeyEvent) -> Result<()> {
        let Some(Prompt { text, purpose, .. }) = &mut self.prompt else { return Ok(()) };
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Enter, _) => return self.accept_prompt(),
            (KeyCode::Esc, _) | (KeyCode::Char('c'), true) => return self.abandon_prompt(),
            (KeyCode::Backspace, _) if text.is_empty() && *purpose != Purpose::Filter => {
                return self.abandon_prompt();
            }
            (code @ (KeyCode::Down | KeyCode::Up), _) if *purpose == Purpose::Search => {
                self.next_match(if code == KeyCode::Up { Direction::Backward } else { Direction::Forward });
                return Ok(());
            }
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => drop(text.pop()),
            (KeyCode::Char('u'), true) => text.clear(),
            (KeyCode::Char('w'), true) => text.truncate(text.trim_end().rfind(' ').map_or(0, |at| at + 1)),
            (KeyCode::Char(letter), false) => text.push(letter),
            _ => return Ok(()),
        }
        self.apply_prompt();
        Ok(())
    }

    /// Pasted text goes into the prompt. With none open it is taken for a place to go to.
    pub(super) fn paste(&mut self, pasted: &str) {
        if self.prompt.is_none() {
            self.open_prompt(Purpose::GoTo);
        }
        self.prompt.iter_mut().for_each(|prompt| prompt.text.push_str(pasted.trim()));
        self.apply_prompt();
    }

    fn apply_prompt(&mut self) {
        let Some(prompt) = &self.prompt else { return };
        match prompt.purpose {
            Purpose::Search => {
                self.state.search.clone_from(&prompt.text);
                self.seeking = Some((prompt.start.1, Direction::Forward));
            }
            Purpose::Filter => self.set_filter(prompt.text.clone()),
            Purpose::GoTo => {}
        }
    }

    fn accept_prompt(&mut self) -> Result<()> {
        let Some(Prompt { purpose, text, before, .. }) = self.prompt.take() else { return Ok(()) };
        match purpose {
            Purpose::GoTo if !text.trim().is_empty() => {
                self.announce(Change::Asked(Question::Find(text.trim().to_owned())))
            }
            Purpose::Search if self.focused().kind.slot.is_linked() => self.remember(before.0),
            _ => {}
        }
        Ok(())
    }

    fn abandon_prompt(&mut self) -> Result<()> {
        let Some(Prompt { purpose, before: (visit, filter), start: (pane, row), .. }) = self.prompt.take()
        else {
            return Ok(());
        };
        if purpose == Purpose::Search {
            (self.state.search, self.seeking) = Default::default();
        }
        if !self.slot(pane).is_linked() {
            return self.move_to(pane, row);
        }
        self.set_filter(filter);
        self.restore(visit)
    }

    pub(super) fn set_filter(&mut self, words: String) {
        let is_lifted = Filter::parse(&words) == Filter::default();
        self.state.filter = words;
        if is_lifted && self.state.tasks.filter.latest().is_some() {
            self.state.tasks.filter.forget();
            self.announce(Change::Filter);
        }
    }

    /// If the filter has hidden the selection, the first place that it lets through.
    pub(super) fn place_within_filter(&self) -> Option<Place> {
        let matches = self
            .state
            .tasks
            .filter
            .value()
            .filter(|_| self.state.stage.is_none() || self.prompt.is_some())?;
        self.mounted(self.filtered_pane()).pane.place_among(&self.state, matches)
    }

    pub(super) fn next_match(&mut self, direction: Direction) {
        if self.state.search.is_empty() {
            return self.open_prompt(Purpose::Search);
        }
        let (position, length) = self.search_position();
        self.seeking = Some((round_from(position, direction, length).nth(1).unwrap_or(0), direction));
    }

    /// Goes to the match that is sought, once the matches are known.
    pub(super) fn seek(&mut self) -> Result<()> {
        let tasks = &self.state.tasks;
        let waits = self.focused().kind.is_filtered && (tasks.search.is_busy() || tasks.listing.is_busy());
        let Some((start, direction)) = self.seeking.take_if(|_| !waits) else { return Ok(()) };
        let (search, pane) = (Filter::parse(&self.state.search), &self.focused().pane);
        if search == Filter::default() {
            return Ok(());
        }
        match round_from(start, direction, self.search_position().1)
            .find_map(|at| pane.seek(&self.state, at, &search))
        {
            Some(request) => return self.serve([request]),
            None => self.message = Some((pane.why_not_found(&self.state).to_owned(), Tone::Warning)),
        }
        Ok(())
    }

    fn search_position(&self) -> (usize, usize) {
        let Mounted { pane, cursor, .. } = self.focused();
        pane.search_position(&self.state, cursor.row)
    }
}
