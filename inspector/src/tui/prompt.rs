//! The line that the user types into, and the searching and filtering that follow each letter.

use super::{
    app::{App, Visit},
    choices::Question,
    cursor::round_from,
    keymap::Direction,
    layout::Pane,
    listing::Entry,
    selection::Place,
    theme::Tone,
};
use crate::{
    Result,
    query::{Child, Filter},
};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use mxray_format::model::EntityId;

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
    /// The pane that is searched, and the row or node at which the search starts.
    start: (Pane, usize),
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
    pub fn open_prompt(&mut self, purpose: Purpose) {
        if purpose == Purpose::Filter && !matches!(self.focus, Pane::Nodes | Pane::Instructions) {
            self.set_focus(if self.home == Pane::Nodes { Pane::Nodes } else { Pane::Instructions });
        }
        let text = if purpose == Purpose::Filter { self.filter.clone() } else { String::new() };
        let (before, start) = ((self.visit(), self.filter.clone()), (self.focus, self.search_position()));
        self.prompt = Some(Prompt { purpose, text, before, start });
    }

    pub fn edit_prompt(&mut self, key: KeyEvent) -> Result<()> {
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
    pub fn paste(&mut self, pasted: &str) -> Result<()> {
        if self.prompt.is_none() {
            self.open_prompt(Purpose::GoTo);
        }
        self.prompt.iter_mut().for_each(|prompt| prompt.text.push_str(pasted.trim()));
        self.apply_prompt();
        Ok(())
    }

    fn apply_prompt(&mut self) {
        let Some(prompt) = &self.prompt else { return };
        match prompt.purpose {
            Purpose::Search => {
                self.search.clone_from(&prompt.text);
                self.seeking = Some((prompt.start.1, Direction::Forward));
            }
            Purpose::Filter => self.set_filter(prompt.text.clone()),
            Purpose::GoTo => {}
        }
    }

    fn accept_prompt(&mut self) -> Result<()> {
        let Some(Prompt { purpose, text, before, .. }) = self.prompt.take() else { return Ok(()) };
        match purpose {
            Purpose::GoTo if !text.trim().is_empty() => self.ask(Question::Find(text.trim().to_owned())),
            Purpose::Search if self.focus.is_linked() => {
                self.back.push(before.0);
                self.forward.clear();
            }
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
            (self.search, self.seeking) = Default::default();
        }
        if !pane.is_linked() {
            return self.move_to(pane, row);
        }
        self.set_filter(filter);
        self.restore(visit)
    }

    pub fn set_filter(&mut self, words: String) {
        let is_lifted = Filter::parse(&words) == Filter::default();
        self.filter = words;
        if is_lifted && self.tasks.filter.latest().is_some() {
            self.tasks.filter.forget();
            self.apply_filter();
        }
    }

    pub fn apply_filter(&mut self) {
        if let Some(outline) = &mut self.outline {
            outline.set_filter(self.tasks.filter.latest().cloned());
        }
        self.choose_shown();
    }

    /// If the filter has hidden the selection, selects the first row that it lets through.
    pub fn select_within_filter(&mut self) -> Result<()> {
        let Some(matches) =
            self.tasks.filter.value().filter(|_| self.stage.is_none() || self.prompt.is_some())
        else {
            return Ok(());
        };
        let first = if self.home == Pane::Nodes {
            let passes = |node: &EntityId| matches.entities.get(node.index()) == Some(&true);
            let mut nodes = self.selection.nodes.iter().copied().chain(self.inspector.node_ids());
            nodes.find(passes).map(Place::Node)
        } else if self.selection.instruction.is_some_and(|id| matches.instructions.contains(&id)) {
            None
        } else {
            self.entry(Pane::Instructions, 0).map(Entry::place)
        };
        first.map_or(Ok(()), |place| self.select(place))
    }

    pub fn next_match(&mut self, direction: Direction) {
        if self.search.is_empty() {
            return self.open_prompt(Purpose::Search);
        }
        let next = round_from(self.search_position(), direction, self.search_length()).nth(1);
        self.seeking = Some((next.unwrap_or(0), direction));
    }

    /// Goes to the match that is sought, once the matches are known.
    pub fn seek(&mut self) -> Result<()> {
        let pane = self.focus;
        let waits = matches!(pane, Pane::Nodes | Pane::Instructions)
            && (self.tasks.search.is_busy() || self.tasks.listing.is_busy());
        let Some((start, direction)) = self.seeking.take_if(|_| !waits) else { return Ok(()) };
        let filter = Filter::parse(&self.search);
        if filter == Filter::default() {
            return Ok(());
        }
        let found = round_from(start, direction, self.search_length()).find(|&at| match pane {
            Pane::Nodes => self.is_node_found(EntityId::at(at)),
            _ => self.is_found(pane, at, &filter),
        });
        match found {
            Some(at) if pane == Pane::Nodes => return self.select_revealed(Place::Node(EntityId::at(at))),
            Some(row) => return self.move_to(pane, row),
            None => self.message = Some((self.explain_no_match(), Tone::Warning)),
        }
        Ok(())
    }

    /// Whether the search matches a row.
    pub fn is_found(&self, pane: Pane, at: usize, search: &Filter) -> bool {
        match pane {
            Pane::Nodes => matches!(self.child(at), Some(Child::Node(node)) if self.is_node_found(node)),
            Pane::Instructions => {
                let known = self.tasks.search.value().zip(self.entry(pane, at));
                known.is_some_and(|(matches, entry)| entry.is_among(matches))
            }
            _ => self.row(pane, at).is_ok_and(|row| search.accepts_text(&row.text())),
        }
    }

    fn is_node_found(&self, node: EntityId) -> bool {
        self.tasks.search.value().is_some_and(|matches| matches.entities[node.index()])
            && self.outline.as_ref().is_none_or(|outline| outline.passes(Child::Node(node)))
    }

    fn explain_no_match(&self) -> String {
        let matches = self.tasks.search.value().filter(|_| self.focus == Pane::Instructions);
        match matches {
            Some(matches) if !matches.instructions.is_empty() => "only hidden instructions match".into(),
            Some(matches) if matches.entities.contains(&true) => "only nodes match".into(),
            _ => "no match".into(),
        }
    }

    /// Nodes are searched by id, so that those in folded scopes are found too.
    fn search_length(&self) -> usize {
        match self.focus {
            Pane::Nodes => self.inspector.program().node_count() as usize,
            pane => self.length(pane),
        }
    }

    fn search_position(&self) -> usize {
        let row = self.cursor(self.focus).row;
        match (self.focus, self.child(row), &self.outline) {
            (Pane::Nodes, Some(Child::Node(node)), _) => node.index(),
            (Pane::Nodes, Some(Child::Scope(scope)), Some(outline)) => {
                outline.first_node(scope).map_or(0, EntityId::index)
            }
            _ => row,
        }
    }
}
