//! Stepping through the passes. Each has a program of its own, which the panes then show.

use super::{
    app::App,
    cursor::round_from,
    keymap::Direction,
    layout::Pane,
    selection::{Place, Selection},
    task::discard,
};
use crate::{Result, query::Stage};
use mxray_format::model::ModuleId;
use std::{
    mem::{replace, take},
    sync::Arc,
};

impl App {
    /// The pass after which the program is shown; `None` for the final program.
    pub fn shown_pass(&self) -> Option<usize> {
        self.stage.as_ref().map(|stage| stage.pass)
    }

    /// Steps round from the final program through each pass and back to it.
    pub fn step_pass(&mut self, direction: Direction) -> Result<()> {
        let program = self.session.inspector.program();
        let count = program.facts().passes.len();
        if program.rewrite_count() == 0 || count == 0 {
            self.say("this file has no history of its passes");
            return Ok(());
        }
        let next = round_from(self.wanted_pass.unwrap_or(count), direction, count + 1).nth(1);
        self.wanted_pass = next.filter(|&pass| pass < count);
        self.set_focus(if self.home == Pane::Nodes { Pane::Nodes } else { Pane::Instructions });
        if self.wanted_pass.is_none() { self.show_stage(None) } else { Ok(()) }
    }

    /// Instructions come and go between passes, so the selection becomes that of their node.
    pub fn show_stage(&mut self, stage: Option<Arc<Stage>>) -> Result<()> {
        let place = match self.selection.place {
            place @ Some(Place::Node(_) | Place::Scope(_)) => place,
            _ => {
                let instruction = self.selection.instruction.map(|id| self.inspector.program().get(id));
                let bearers = instruction.transpose()?.map(|found| self.inspector.cost_bearers(&found));
                let (bearers, nodes) = (bearers.transpose()?.unwrap_or_default(), &self.selection.nodes);
                let node = bearers.iter().find(|node| self.selection.has_node(**node));
                node.or(nodes.first()).or(bearers.first()).map(|&node| Place::Node(node))
            }
        };
        self.set_stage(stage);
        match place {
            Some(place) => self.select_revealed(place),
            None => self.follow(),
        }
    }

    /// Shows another program, with nothing selected.
    pub fn set_stage(&mut self, stage: Option<Arc<Stage>>) {
        self.wanted_pass = stage.as_ref().map(|stage| stage.pass);
        if self.wanted_pass == self.shown_pass() {
            return;
        }
        self.tasks.forget_program();
        let inspector = stage.as_ref().map_or_else(|| self.whole(), |stage| stage.after.clone());
        discard((
            replace(&mut self.inspector, inspector),
            replace(&mut self.stage, stage),
            take(&mut self.listing),
        ));
        (self.module, self.selection) = (ModuleId(0), Selection::default());
        self.mark();
        self.choose_shown();
        if !self.tabs().contains(&self.home) {
            self.set_focus(Pane::Instructions);
        }
    }
}
