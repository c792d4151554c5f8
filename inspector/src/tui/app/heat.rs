//! Heat beside the rows of the linked panes, and the choice of what it stands for.

use super::App;
use crate::{
    Result,
    tui::{
        keymap::PaneId,
        list::Reading,
        pane::Change,
        panes::{body, instructions, nodes},
        place::Place,
        state::{Quantity, State},
    },
};

impl App {
    pub(super) fn next_quantity(&mut self) -> Result<()> {
        let all = Quantity::all_of(&self.state.session);
        let at = all.iter().position(|&quantity| Some(quantity) == self.state.heat).unwrap_or(0);
        let Some(&next) = all.iter().cycle().nth(at + 1).filter(|_| all.len() > 1) else {
            self.say("there are no errors to show; `compare --inspect` has them");
            return Ok(());
        };
        self.state.heat = Some(next);
        self.say(format!("heat is the {}", next.name()));
        self.announce(Change::Heat);
        self.follow()
    }
}

/// `None` in a pane that has no column for heat.
pub fn reading_at(state: &State, pane: PaneId, place: Place) -> Option<Reading> {
    match (pane, place, state.heat?) {
        (nodes::ID, _, quantity) => {
            state.scopes.as_ref()?.sums.heat.reading(quantity, state.child_at(place)?)
        }
        // A line of a body has an error of its own, but no time.
        (instructions::ID, Place::Instruction(id), quantity)
        | (body::ID, Place::Instruction(id), quantity @ Quantity::Error(_))
            if state.stage.is_none() =>
        {
            quantity.of_instruction(&state.session, id)
        }
        _ => None,
    }
}
