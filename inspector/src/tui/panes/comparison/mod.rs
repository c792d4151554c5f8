//! The report of `compare`, and the way from one cause to the next.

mod causes;
mod rows;

pub use causes::{greeting, start};

use crate::{
    Error, Result, report,
    tui::{
        keymap::{Action, Direction, Group, PaneId, bind},
        list::Row,
        pane::{Kind, Pane, Sheet, Slot, Sources, TOP},
        state::State,
    },
};
use causes::Causes;

pub const ID: PaneId = PaneId("Comparison");
pub const NEXT_CAUSE: Action = Action::Own(ID, "next cause");
const PREVIOUS_CAUSE: Action = Action::Own(ID, "previous cause");

pub const PANE: Kind = Kind {
    keys: &[
        bind(Group::Follow, "c", NEXT_CAUSE, "cause", "go to a comparison's next cause"),
        bind(Group::Follow, "C", PREVIOUS_CAUSE, "cause", "go to its previous cause"),
        bind(Group::Show, "5", Action::Show(ID), "errors", "where the accuracy goes"),
    ],
    ..Kind::new(ID, Slot::Screen, make)
};

const NO_COMPARISON: &str = "To see errors, start with: mxray compare REFERENCE CANDIDATE --inspect";

/// The columns of the frame and the marks.
const MARGIN: usize = 4;

fn make(state: &State) -> Box<dyn Pane> {
    let mut causes = Causes::of(&state.session.inspector);
    let sheet =
        Sheet::new(ID, state, report_rows).fitted().useful_if(state.session.inspector.compared().is_some());
    Box::new(sheet.with_keys(move |state, action| match action {
        NEXT_CAUSE => Some(causes.step(state, Direction::Forward)),
        PREVIOUS_CAUSE => Some(causes.step(state, Direction::Backward)),
        _ => None,
    }))
}

fn report_rows(Sources { inspector, width, .. }: &Sources) -> Result<Vec<Row>> {
    let compared = inspector.compared().ok_or_else(|| Error::NoMatch(NO_COMPARISON.into()))?;
    let columns = width.saturating_sub(MARGIN);
    let document = report::comparison::document(inspector, &compared.comparison, TOP, columns)?;
    let histograms = compared.comparison.ranked().first().map(|worst| &worst.histograms);
    Ok(rows::fitted(&document, histograms, columns))
}
