//! What each key and click does. Nothing here touches the terminal.

use super::{
    app::App,
    choices::Question,
    cursor::round_from,
    keymap::{Action, Direction, Motion, action_of, hint},
    layout::Pane,
    outline::Order,
    prompt::Purpose,
    selection::Place,
    theme::Tone,
};
use crate::{Result, query::Child};
use crossterm::event::{Event, KeyEventKind};
use mxray_format::model::op;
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
        let was_in_nodes = self.home == Pane::Nodes;
        let outcome = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.message = None;
                match action_of(key) {
                    _ if self.prompt.is_some() => self.edit_prompt(key).map(|()| None),
                    Some(action) => self.act(action),
                    None => Ok(None),
                }
            }
            Event::Paste(text) => self.paste(&text).map(|()| None),
            Event::Mouse(mouse) if self.prompt.is_none() => self.point(mouse).map(|()| None),
            Event::Resize(width, height) => {
                self.screen = Rect::new(0, 0, width, height);
                Ok(None)
            }
            _ => Ok(None),
        };
        // The tree shows more while the user is in it.
        let has_crossed = was_in_nodes != (self.home == Pane::Nodes);
        let outcome =
            outcome.and_then(|effect| if has_crossed { self.follow().map(|()| effect) } else { Ok(effect) });
        if let Err(error) = &outcome {
            self.message = Some((error.to_string(), Tone::Bad));
        }
        self.refresh();
        outcome.ok().flatten()
    }

    pub fn act(&mut self, action: Action) -> Result<Option<Effect>> {
        match action {
            Action::Move(motion) => self.step(motion)?,
            Action::NextLinked(direction) => self.next_linked(direction)?,
            Action::NextPane(direction) => self.next_pane(direction, true)?,
            Action::Left => self.sideways(Direction::Backward)?,
            Action::Right => self.sideways(Direction::Forward)?,
            Action::Fold => self.toggle_fold()?,
            Action::FoldAll => self.toggle_all_folds()?,
            Action::Open => self.open()?,
            Action::Origin => self.swap_sides()?,
            Action::Inputs => self.ask(Question::Inputs),
            Action::Users => self.ask(Question::Users),
            Action::Modules => self.ask(Question::Modules),
            Action::Travel(direction) => self.travel(direction)?,
            Action::GoTo => self.open_prompt(Purpose::GoTo),
            Action::Search => self.open_prompt(Purpose::Search),
            Action::Filter => self.open_prompt(Purpose::Filter),
            Action::NextMatch(direction) => self.next_match(direction),
            Action::ShowAll => self.toggle_all_instructions()?,
            Action::Details => self.toggle(Pane::Details),
            Action::Show(pane) => self.toggle(pane),
            Action::Program => self.focus = self.home,
            Action::Pass(direction) => self.step_pass(direction)?,
            Action::Target => self.next_target()?,
            Action::Sort => self.next_order()?,
            Action::Cancel => self.cancel()?,
            Action::Copy => return self.copy(),
            Action::Suspend => return Ok(Some(Effect::Suspend)),
            Action::Quit => return Ok(Some(Effect::Quit)),
        }
        Ok(None)
    }

    pub fn step(&mut self, motion: Motion) -> Result<()> {
        let pane = self.focus;
        self.move_to(pane, self.cursor(pane).after(motion, self.length(pane), self.layout().height(pane)))
    }

    fn toggle(&mut self, pane: Pane) {
        self.focus = if self.focus == pane { self.home } else { pane };
    }

    fn next_linked(&mut self, direction: Direction) -> Result<()> {
        let pane = self.focus;
        let seeks_changes = pane == Pane::Instructions && self.stage.is_some();
        let mut rows = round_from(self.cursor(pane).row, direction, self.length(pane)).skip(1);
        let found = rows.find(|&row| match self.entry(pane, row) {
            Some(entry) if seeks_changes => entry.change.is_some(),
            _ => self.is_linked(pane, row),
        });
        match found {
            Some(row) => return self.move_to(pane, row),
            None if seeks_changes => self.say("this pass changed nothing else here"),
            None => self.say("no other row is highlighted"),
        }
        Ok(())
    }

    /// Moves the focus and keeps the selection, so that looking around loses nothing.
    fn next_pane(&mut self, direction: Direction, wraps: bool) -> Result<()> {
        let tabs = self.tabs();
        let Some(at) = tabs.iter().position(|&pane| pane == self.focus) else {
            self.focus = self.home;
            return Ok(());
        };
        let next = round_from(at, direction, tabs.len()).nth(1).unwrap_or(at);
        if wraps || next.abs_diff(at) == 1 {
            self.set_focus(tabs[next]);
        }
        Ok(())
    }

    fn scope_under_cursor(&self) -> Option<usize> {
        match self.child(self.cursor(Pane::Nodes).row) {
            Some(Child::Scope(scope)) if self.focus == Pane::Nodes => Some(scope),
            _ => None,
        }
    }

    fn sideways(&mut self, direction: Direction) -> Result<()> {
        let (scope, child) = (self.scope_under_cursor(), self.child(self.cursor(Pane::Nodes).row));
        let (Pane::Nodes, Some(outline), Some(child)) = (self.focus, &self.outline, child) else {
            return self.next_pane(direction, false);
        };
        let folds = direction == Direction::Backward;
        match (scope, outline.parent(child)) {
            (Some(scope), _) if outline.is_open(scope) == folds => self.toggle_fold(),
            (_, Some(parent)) if folds && parent != 0 => self.select(Place::Scope(parent)),
            _ => self.next_pane(direction, false),
        }
    }

    /// Folds or unfolds the scope under the cursor or, on a node, folds the scope around it.
    fn toggle_fold(&mut self) -> Result<()> {
        let (scope, child) = (self.scope_under_cursor(), self.child(self.cursor(Pane::Nodes).row));
        let (Pane::Nodes, Some(outline), Some(child)) = (self.focus, &mut self.outline, child) else {
            return Ok(());
        };
        let Some(scope) = scope.or(outline.parent(child)).filter(|&scope| scope != 0) else { return Ok(()) };
        outline.set_open(scope, !outline.is_open(scope));
        self.select(Place::Scope(scope))
    }

    fn toggle_all_folds(&mut self) -> Result<()> {
        self.set_focus(Pane::Nodes);
        let (scope, child) = (self.scope_under_cursor(), self.child(self.cursor(Pane::Nodes).row));
        let (Some(outline), Some(child)) = (&mut self.outline, child) else { return Ok(()) };
        let scope = scope.or(outline.parent(child)).unwrap_or(0);
        let depth = if outline.is_open(scope) { outline.tree.scopes[scope].depth } else { usize::MAX };
        outline.open_above(depth);
        self.select(if scope == 0 { child.into() } else { Place::Scope(scope) })
    }

    pub fn open(&mut self) -> Result<()> {
        let pane = self.focus;
        let Some(place) = self.row(pane, self.cursor(pane).row)?.place else { return Ok(()) };
        if !pane.is_linked() {
            // Reports and stories speak of the final program, whichever is shown.
            let tells_story = pane == Pane::Details && matches!(self.selection.place, Some(Place::Node(_)));
            self.remember();
            if (pane.fills_screen() || tells_story) && matches!(place, Place::Instruction(_)) {
                self.set_stage(None);
            }
            return self.arrive(place);
        }
        self.select(place)?;
        match (pane, place) {
            (Pane::Nodes, Place::Scope(_)) => self.toggle_fold()?,
            (Pane::Instructions, Place::Instruction(id)) => {
                let instruction = self.inspector.program().get(id)?;
                if instruction.launch.is_some() || instruction.op == op::DISPATCH {
                    self.remember();
                    self.set_focus(if self.has_bodies() { Pane::Body } else { Pane::Assembly });
                } else if !instruction.submodules.is_empty() {
                    self.ask(Question::Submodules(id));
                } else {
                    self.focus = Pane::Details;
                }
            }
            (Pane::Body, _) => {
                self.remember();
                self.set_focus(Pane::Assembly);
            }
            _ => self.swap_sides()?,
        }
        Ok(())
    }

    /// Jumps from a node to its instruction, or from anything else to its nodes.
    fn swap_sides(&mut self) -> Result<()> {
        if self.home == Pane::Nodes {
            if !matches!(self.selection.place, Some(Place::Node(_) | Place::Scope(_))) {
                self.enter(Pane::Nodes)?;
            }
            match self.selection.instruction {
                Some(id) => self.jump(Place::Instruction(id))?,
                None => self.say(format!(
                    "no instruction stands for this; {} tells its story",
                    hint(Action::Details).0
                )),
            }
        } else {
            self.ask(Question::Nodes);
        }
        Ok(())
    }

    fn toggle_all_instructions(&mut self) -> Result<()> {
        self.shows_all = !self.shows_all;
        self.choose_shown();
        self.follow()
    }

    fn next_target(&mut self) -> Result<()> {
        let targets = &self.inspector.program().facts().targets;
        let at = targets.iter().position(|target| target == self.inspector.target()).unwrap_or(0);
        let Some(next) = round_from(at, Direction::Forward, targets.len()).nth(1) else {
            self.say("the file has no other target; `compile --arch` takes several");
            return Ok(());
        };
        self.inspector = self.inspector.with_target(&targets[next])?;
        self.cursors.remove(&Pane::Assembly);
        // An offset means nothing in another target's code, but its line does.
        if let Some(Place::Machine(dispatch, _)) = self.selection.place {
            self.select(Place::Instruction(self.selection.lines.first().copied().unwrap_or(dispatch)))?;
        }
        Ok(())
    }

    fn next_order(&mut self) -> Result<()> {
        let Some(outline) = &mut self.outline else { return Ok(()) };
        outline.order = match outline.order {
            Order::Model => Order::Bytes,
            Order::Bytes if self.session.profile.is_some() => Order::Time,
            Order::Bytes | Order::Time => Order::Model,
        };
        outline.rebuild();
        self.set_focus(Pane::Nodes);
        self.follow()
    }

    /// Undoes one thing: an open pane, else the search, else the filter, else the pass.
    fn cancel(&mut self) -> Result<()> {
        if !self.focus.is_linked() {
            self.focus = self.home;
        } else if !self.search.is_empty() {
            self.search.clear();
        } else if !self.filter.is_empty() {
            self.set_filter(String::new());
            self.selection.place.map_or(Ok(()), |place| self.select_revealed(place))?;
        } else if self.stage.is_some() {
            self.show_stage(None)?;
        }
        Ok(())
    }

    fn copy(&mut self) -> Result<Option<Effect>> {
        let row = self.row(self.focus, self.cursor(self.focus).row)?;
        let name = if row.name.is_empty() { row.text() } else { row.name };
        if name.is_empty() {
            return Ok(None);
        }
        // What is copied is soon pasted into a terminal.
        let name = crate::text::safe(&name).into_owned();
        self.say(format!(
            "copied {}",
            crate::text::shorten(&name, usize::from(self.screen.width).saturating_sub(9))
        ));
        Ok(Some(Effect::Copy(name)))
    }
}
