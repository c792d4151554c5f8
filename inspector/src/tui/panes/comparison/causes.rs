//! The places where a comparison finds errors past their tolerance, in the order of its ranking.

use super::{ID, NEXT_CAUSE, NO_COMPARISON};
use crate::{
    Inspector, text,
    tui::{
        keymap::{Action, Direction, Keymap},
        list::{Tone, round_from},
        pane::Request,
        place::Place,
        state::State,
    },
};
use itertools::Itertools;
use mxray_runtime::run::ComparedTensor;

const NO_CAUSE: &str = "no node is past its tolerance";

pub struct Causes {
    places: Vec<Place>,
    /// The one that was visited last, so that looking around does not start the round again.
    visited: usize,
}

impl Causes {
    pub fn of(inspector: &Inspector) -> Self {
        let causes = ranked(inspector).filter(|tensor| tensor.is_cause());
        Self { places: causes.map(|tensor| place_of(inspector, tensor)).unique().collect(), visited: 0 }
    }

    pub fn step(&mut self, state: &State, direction: Direction) -> Vec<Request> {
        if self.places.is_empty() {
            let reason = if state.session.inspector.compared().is_some() { NO_CAUSE } else { NO_COMPARISON };
            return vec![Request::Say(reason.into(), Tone::Plain)];
        }
        let selected = self.places.iter().position(|&place| Some(place) == state.selection.place);
        let from = selected.unwrap_or(self.visited);
        self.visited = round_from(from, direction, self.places.len()).nth(1).unwrap_or(from);
        let position = format!("cause {} of {}", self.visited + 1, self.places.len());
        vec![Request::JumpInFinal(self.places[self.visited]), Request::Say(position, Tone::Plain)]
    }
}

/// Where a session with a comparison opens: on the top cause, or else on the largest local error.
pub fn start(inspector: &Inspector) -> Option<Place> {
    ranked(inspector).next().map(|tensor| place_of(inspector, tensor))
}

/// What such a session says first.
pub fn greeting(inspector: &Inspector, keymap: &Keymap) -> Option<String> {
    let passes = inspector.compared()?.comparison.passes();
    let verdict = match Causes::of(inspector).places.len() {
        0 if passes => NO_CAUSE.into(),
        0 => "small errors add up in an output".into(),
        1 => "this is the only cause".into(),
        count => format!("{}: {} goes to the next", text::counted(count, "cause"), keymap.key(NEXT_CAUSE)),
    };
    Some(format!("{verdict}; {} shows the report", keymap.key(Action::Show(ID))))
}

fn ranked(inspector: &Inspector) -> impl Iterator<Item = &ComparedTensor> {
    inspector.compared().into_iter().flat_map(|compared| compared.comparison.ranked())
}

fn place_of(inspector: &Inspector, tensor: &ComparedTensor) -> Place {
    let node = inspector.maker(tensor.tensor).ok().and_then(|(_, node)| node);
    node.map_or(Place::Instruction(tensor.value.instruction), Place::Node)
}
