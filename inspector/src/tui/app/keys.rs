//! What a key does if no pane takes it. Nothing here touches the terminal.

use super::{App, Mounted, prompt::Purpose};
use crate::{
    Result, text,
    tui::{
        keymap::{Action, Direction, Motion},
        list::{Tone, round_from},
        pane::{Change, Question},
        place::Place,
    },
};
use crossterm::event::{Event, KeyEventKind};
use ratatui::layout::Rect;

/// What only the event loop can do.
#[derive(Debug, PartialEq, Eq)]
pub enum Effect {
    Copy(String),
    Suspend,
    Quit,
}

impl App {
    pub fn handle(&mut self, event: Event) -> Option<Effect> {
        let outcome = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.message = None;
                match self.state.keymap.action_of(key) {
                    _ if self.prompt.is_some() => self.edit_prompt(key).map(|()| None),
                    Some(action) => self.act(action),
                    None => Ok(None),
                }
            }
            Event::Paste(text) => {
                self.paste(&text);
                Ok(None)
            }
            Event::Mouse(mouse) if self.prompt.is_none() => self.point(mouse).map(|()| None),
            Event::Resize(width, height) => {
                self.state.screen = Rect::new(0, 0, width, height);
                Ok(None)
            }
            _ => Ok(None),
        };
        if let Err(error) = &outcome {
            self.message = Some((error.to_string(), Tone::Bad));
        }
        self.refresh();
        outcome.ok().flatten()
    }

    pub(super) fn act(&mut self, action: Action) -> Result<Option<Effect>> {
        let mut panes = self.panes.iter_mut();
        if let Some(requests) =
            panes.find_map(|Mounted { pane, cursor, .. }| pane.act(&self.state, *cursor, action))
        {
            return self.serve(requests).map(|()| None);
        }
        match action {
            Action::Move(motion) => self.step(motion)?,
            Action::NextLinked(direction) => self.next_linked(direction)?,
            Action::NextPane(direction) => self.next_pane(direction, true),
            Action::Left => self.next_pane(Direction::Backward, false),
            Action::Right => self.next_pane(Direction::Forward, false),
            Action::Open => self.open()?,
            Action::Origin => self.announce(Change::Asked(Question::Nodes)),
            Action::Inputs => self.announce(Change::Asked(Question::Inputs)),
            Action::Users => self.announce(Change::Asked(Question::Users)),
            Action::Modules => self.announce(Change::Asked(Question::Modules)),
            Action::Travel(direction) => self.travel(direction)?,
            Action::GoTo => self.open_prompt(Purpose::GoTo),
            Action::Search => self.open_prompt(Purpose::Search),
            Action::Filter => self.open_prompt(Purpose::Filter),
            Action::NextMatch(direction) => self.next_match(direction),
            Action::Show(pane) if pane != self.state.focus => self.set_focus(pane),
            Action::Show(_) | Action::Program => self.state.focus = self.state.home,
            Action::Pass(direction) => self.step_pass(direction)?,
            Action::Target => self.next_target()?,
            Action::Heat => self.next_quantity()?,
            Action::Cancel => self.cancel()?,
            Action::Copy => return self.copy(),
            Action::Suspend => return Ok(Some(Effect::Suspend)),
            Action::Quit => return Ok(Some(Effect::Quit)),
            Action::Own(..) => {}
        }
        Ok(None)
    }

    pub(super) fn step(&mut self, motion: Motion) -> Result<()> {
        let pane = self.state.focus;
        self.move_to(pane, self.focused().cursor.after(motion, self.length(pane), self.layout().height(pane)))
    }

    pub(super) fn open(&mut self) -> Result<()> {
        let position = self.position(self.state.focus);
        let Mounted { kind, pane, cursor } = &self.panes[position];
        let Some(place) = pane.place(&self.state, cursor.row)? else { return Ok(()) };
        if kind.slot.is_linked() {
            self.select(place)?;
        }
        let requests = self.panes[position].pane.open(&self.state, place)?;
        self.serve(requests)
    }

    fn next_linked(&mut self, direction: Direction) -> Result<()> {
        let Mounted { pane, cursor, .. } = self.focused();
        let mut rows = round_from(cursor.row, direction, pane.length(&self.state)).skip(1);
        match rows.find(|&row| pane.is_linked(&self.state, row)) {
            Some(row) => return self.move_to(self.state.focus, row),
            None => self.say("no other row is highlighted"),
        }
        Ok(())
    }

    /// Moves the focus and keeps the selection, so that looking around loses nothing.
    fn next_pane(&mut self, direction: Direction, wraps: bool) {
        let tabs = self.tabs();
        let Some(at) = tabs.iter().position(|&pane| pane == self.state.focus) else {
            self.state.focus = self.state.home;
            return;
        };
        let next = round_from(at, direction, tabs.len()).nth(1).unwrap_or(at);
        if wraps || next.abs_diff(at) == 1 {
            self.set_focus(tabs[next]);
        }
    }

    fn next_target(&mut self) -> Result<()> {
        let inspector = &self.state.inspector;
        let targets = &inspector.program().facts().targets;
        let at = targets.iter().position(|target| target == inspector.target()).unwrap_or(0);
        let Some(next) = round_from(at, Direction::Forward, targets.len()).nth(1) else {
            self.say("the file has no other target; `compile --arch` takes several");
            return Ok(());
        };
        self.state.inspector = inspector.with_target(&targets[next])?;
        self.announce(Change::Target);
        // An offset means nothing in another target's code, but its line does.
        if let Some(Place::Machine(dispatch, _)) = self.state.selection.place {
            self.select(Place::Instruction(self.state.selection.lines.first().copied().unwrap_or(dispatch)))?;
        }
        Ok(())
    }

    /// Undoes one thing: an open pane, else the search, else the filter, else the pass.
    fn cancel(&mut self) -> Result<()> {
        if !self.focused().kind.slot.is_linked() {
            self.state.focus = self.state.home;
        } else if !self.state.search.is_empty() {
            self.state.search.clear();
        } else if !self.state.filter.is_empty() {
            self.set_filter(String::new());
            self.state.selection.place.map_or(Ok(()), |place| self.select_revealed(place))?;
        } else if self.state.stage.is_some() {
            self.show_stage(None)?;
        }
        Ok(())
    }

    fn copy(&mut self) -> Result<Option<Effect>> {
        let row = self.row(self.state.focus, self.focused().cursor.row)?;
        let name = if row.name.is_empty() { row.text() } else { row.name };
        if name.is_empty() {
            return Ok(None);
        }
        // What is copied is soon pasted into a terminal.
        let name = text::safe(&name).into_owned();
        self.say(format!(
            "copied {}",
            text::shorten(&name, usize::from(self.state.screen.width).saturating_sub(9))
        ));
        Ok(Some(Effect::Copy(name)))
    }
}
