//! What a pane can ask for, and what it is told.

use crate::tui::{
    keymap::{Action, PaneId},
    list::Tone,
    place::Place,
};
use mxray_format::model::InstructionId;

/// Requests are served in order, until one fails.
#[derive(Debug, PartialEq, Eq)]
pub enum Request {
    Do(Action),
    Focus(PaneId),
    /// Takes the focus from a pane that is only a passing help.
    Dismiss,
    /// Moves the cursor of the pane that has the focus.
    MoveTo(usize),
    Select(Place),
    /// Selects a place, and opens the scopes around it or lifts the filter that hides it.
    Reveal(Place),
    /// Has each pane follow the selection again, since there are other rows now.
    Follow,
    /// Notes where the user is, for `back`.
    Remember,
    /// Goes to a place in its own pane, so that `back` returns.
    Jump(Place),
    /// The same for a place in the final program, whichever is shown.
    JumpInFinal(Place),
    Ask(Question),
    Say(String, Tone),
}

/// A question whose answer is somewhere to go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    Nodes,
    Inputs,
    Users,
    Modules,
    Submodules(InstructionId),
    /// An index, an address or a name, as typed.
    Find(String),
}

#[derive(Debug)]
pub enum Change {
    /// The program of another pass is shown, in which ids mean something else.
    Program,
    /// Another instruction's body and code are shown.
    Instruction,
    Target,
    /// Heat stands for another quantity.
    Heat,
    Listing,
    /// The tree of scopes has come, or its sums.
    Scopes,
    /// The filter has new matches, or is lifted.
    Filter,
    /// This is about to be selected, and should not be folded away.
    Revealing(Place),
    Asked(Question),
}
