//! Selecting and jumping, and bringing every pane's cursor along.

use super::{
    app::{App, Visit},
    keymap::Direction,
    layout::Pane,
    listing::Entry,
    selection::{Context, Place, Selection},
};
use crate::{Result, query::Child};
use mxray_format::model::EntityId;

impl App {
    pub fn select(&mut self, place: Place) -> Result<()> {
        self.selection.place = Some(place);
        self.follow()
    }

    /// Moves a pane's cursor. In a linked pane that selects the row.
    pub fn move_to(&mut self, pane: Pane, row: usize) -> Result<()> {
        self.cursor_mut(pane).row = row;
        match self.row(pane, row)?.place {
            Some(place) if pane.is_linked() => self.select(place),
            _ => Ok(()),
        }
    }

    pub fn set_focus(&mut self, pane: Pane) {
        if !pane.is_linked() {
            self.focus = pane;
        } else if self.tabs().contains(&pane) {
            (self.focus, self.home) = (pane, pane);
        }
    }

    /// Gives a pane the focus, and selects the row under its cursor.
    pub fn enter(&mut self, pane: Pane) -> Result<()> {
        self.set_focus(pane);
        self.move_to(pane, self.cursor(pane).row)
    }

    /// Goes to a place in its own pane, so that `back` returns.
    pub fn jump(&mut self, place: Place) -> Result<()> {
        self.remember();
        self.arrive(place)
    }

    pub fn arrive(&mut self, place: Place) -> Result<()> {
        let pane = match place {
            Place::Node(_) | Place::Scope(_) if self.child_at(place).is_some() => Pane::Nodes,
            Place::Instruction(id) if self.inspector.outermost(id)? != id => Pane::Body,
            Place::Machine(..) => Pane::Assembly,
            _ => Pane::Instructions,
        };
        self.set_focus(pane);
        self.select_revealed(place)
    }

    /// Selects a place, and opens the scopes around it or drops the filter that hides it.
    pub fn select_revealed(&mut self, place: Place) -> Result<()> {
        let child = self.child_at(place);
        if child.zip(self.outline.as_ref()).is_some_and(|(child, outline)| !outline.passes(child)) {
            self.set_filter(String::new());
        }
        if let (Some(child), Some(outline)) = (child, &mut self.outline) {
            outline.reveal([child].into_iter());
        }
        self.select(place)
    }

    pub fn remember(&mut self) {
        self.back.push(self.visit());
        self.forward.clear();
    }

    pub fn travel(&mut self, direction: Direction) -> Result<()> {
        let here = self.visit();
        let (from, to) = match direction {
            Direction::Backward => (&mut self.back, &mut self.forward),
            Direction::Forward => (&mut self.forward, &mut self.back),
        };
        let Some(visit) = from.pop() else {
            self.say("no more jumps that way");
            return Ok(());
        };
        to.push(here);
        self.restore(visit)
    }

    pub fn visit(&self) -> Visit {
        // Choices and details belong to a moment that has passed when we return.
        let focus = if self.focus.fills_screen() { self.focus } else { self.home };
        let Selection { place, instruction, .. } = self.selection;
        Visit { place, instruction, stage: self.stage.clone(), focus, home: self.home }
    }

    pub fn restore(&mut self, visit: Visit) -> Result<()> {
        (self.focus, self.home) = (visit.focus, visit.home);
        self.set_stage(visit.stage);
        if self.selection.instruction != visit.instruction {
            self.tasks.forget_instruction();
            self.selection.instruction = visit.instruction;
        }
        visit.place.map_or(Ok(()), |place| self.select_revealed(place))
    }

    /// Works out the selection from its place, and puts each cursor on its part of it.
    /// Doing so again changes nothing, unless a task has brought more to link.
    pub fn follow(&mut self) -> Result<()> {
        let first = || self.entry(Pane::Instructions, 0).map(Entry::place);
        let Some(place) = self.selection.place.or_else(first) else { return Ok(()) };
        let previous = self.selection.instruction;
        let representative = match (place, &self.outline) {
            (Place::Scope(scope), Some(outline)) => outline.representative(&self.inspector, scope),
            _ => None,
        };
        let context = Context {
            inspector: &self.inspector,
            stage: self.stage.as_deref(),
            previous,
            assembly: self.assembly(),
            representative,
        };
        self.selection = Selection::of(place, &context)?;
        if self.selection.instruction != previous {
            self.tasks.forget_instruction();
            self.cursors.retain(|pane, _| !matches!(pane, Pane::Body | Pane::Assembly));
        }
        self.module = self.selection.module.unwrap_or(self.module);
        self.mark();
        self.follow_in_nodes(place);
        self.follow_in_instructions(place);
        self.follow_in_kernel(place);
        Ok(())
    }

    /// Decides which instructions of the listing have a row.
    pub fn choose_shown(&mut self) {
        let (kernels_only, matches) = (self.shows_kernels_only(), self.tasks.filter.latest());
        let entries = self.listing.entries.iter().enumerate();
        let shown = entries.filter(|(_, entry)| {
            (entry.does_work() || !kernels_only) && matches.is_none_or(|matches| entry.is_among(matches))
        });
        self.shown = shown.map(|(position, _)| position).collect();
        (self.pinned, self.is_list_new) = (None, true);
    }

    fn child_at(&self, place: Place) -> Option<Child> {
        match place {
            Place::Node(node) if node.0 < self.inspector.program().node_count() => Some(Child::Node(node)),
            Place::Scope(scope) => Some(Child::Scope(scope)),
            _ => None,
        }
    }

    fn follow_in_nodes(&mut self, place: Place) {
        let (own, node_count) = (self.child_at(place), self.inspector.program().node_count());
        let (selection, was_at) = (&self.selection, self.child(self.cursor(Pane::Nodes).row));
        let nodes = |nodes: &[EntityId]| -> Vec<Child> {
            nodes.iter().filter(|node| node.0 < node_count).map(|&node| Child::Node(node)).collect()
        };
        let linked = own.map_or_else(|| nodes(&selection.nodes), |child| vec![child]);
        let Some(outline) = &mut self.outline else {
            if let Some(&Child::Node(node)) = linked.first() {
                self.cursor_mut(Pane::Nodes).row = node.index();
            }
            return;
        };
        let length_before = outline.rows().len();
        // While the user is elsewhere, the nodes that matter should fit in view together.
        let mut essential = [&selection.nodes[..], &selection.legend].concat();
        essential.sort();
        outline.abridge((self.home != Pane::Nodes).then_some(essential));
        if own.is_none() {
            // The whole kernel's nodes stay open while the user moves within it.
            outline.reveal(nodes(&selection.legend).into_iter().chain(linked.iter().copied()));
        }
        let mut passing = linked.into_iter().filter(|&child| outline.passes(child));
        let Some(first_child) = passing.next() else { return };
        let Some(first) = outline.position(first_child) else { return };
        let last = passing.next_back().and_then(|child| outline.position(child)).unwrap_or(first);
        let has_shifted = outline.rows().len() != length_before;
        let height = self.layout().height(Pane::Nodes);
        let cursor = self.cursor_mut(Pane::Nodes);
        if has_shifted && was_at == Some(first_child) {
            cursor.shift(first);
        }
        cursor.jump(first, height);
        if own.is_none() {
            cursor.reveal(first.min(last)..first.max(last) + 1, height);
        }
    }

    fn follow_in_instructions(&mut self, place: Place) {
        let listed = self.selection.instruction.map_or(place, Place::Instruction);
        let Some(position) = self.listing.position(listed) else { return };
        if let Some(pinned) = self.pinned.take() {
            self.shown.retain(|&shown| shown != pinned);
        }
        let row = self.shown.binary_search(&position).unwrap_or_else(|row| {
            self.shown.insert(row, position);
            self.pinned = Some(position);
            row
        });
        let has_shifted = std::mem::take(&mut self.is_list_new);
        let height = self.layout().height(Pane::Instructions);
        let cursor = self.cursor_mut(Pane::Instructions);
        if has_shifted {
            cursor.shift(row);
        }
        cursor.jump(row, height);
    }

    fn follow_in_kernel(&mut self, place: Place) {
        for pane in [Pane::Body, Pane::Assembly] {
            let own = match (pane, place) {
                (Pane::Assembly, Place::Machine(_, offset)) => {
                    self.assembly().and_then(|code| code.position_of(offset))
                }
                (Pane::Body, _) => self.tasks.body.value().and_then(|body| body.position(place)),
                _ => None,
            };
            let (rows, now) = (0..self.length(pane), self.cursor(pane).row);
            let stays = Some(now).filter(|&row| self.is_linked(pane, row) && (row > 0 || self.focus == pane));
            // Parameters and the prologue come first, but what computes is of more interest.
            let computes = |&row: &usize| match pane {
                Pane::Body => self.entry(pane, row).is_some_and(Entry::does_work),
                _ => self.machine_tag(row).is_some(),
            };
            let first_linked =
                || rows.clone().filter(|&row| self.is_linked(pane, row)).min_by_key(|row| !computes(row));
            let first_working = || rows.clone().find(computes).filter(|_| !self.cursors.contains_key(&pane));
            if let Some(row) = own.or(stays).or_else(first_linked).or_else(first_working) {
                let height = self.layout().height(pane);
                self.cursor_mut(pane).lead_with(row, height);
            }
        }
    }
}
