//! Folding and ordering the tree, and leaving it for a node's instruction.

use super::{
    ID,
    outline::{Order, Outline},
};
use crate::{
    query::Child,
    tui::{
        keymap::{Action, Binding, Group, bind},
        list::Tone,
        pane::Request,
        panes::details,
        place::Place,
        state::{Quantity, State},
    },
};

pub const FOLD: Action = Action::Own(ID, "fold");
pub const FOLD_ALL: Action = Action::Own(ID, "fold all");
pub const SORT: Action = Action::Own(ID, "sort");
/// The second half of [`Action::Origin`], once a node is selected.
const TO_INSTRUCTION: Action = Action::Own(ID, "to instruction");

pub const KEYS: &[Binding] = &[
    bind(Group::Show, "Space", FOLD, "fold", "fold or unfold the scope"),
    bind(Group::Show, "z", FOLD_ALL, "fold all", "fold every scope at this depth, or unfold all"),
    bind(Group::Show, "s", SORT, "sort", "order the nodes as in the model, by bytes or by heat"),
];

/// `row` is under the cursor.
pub fn act(outline: Option<&mut Outline>, state: &State, row: usize, action: Action) -> Option<Vec<Request>> {
    let child = outline.as_ref().and_then(|outline| outline.rows().get(row).copied());
    match action {
        Action::Left | Action::Right if state.focus == ID => {
            sideways(outline?, child?, action == Action::Left)
        }
        FOLD if state.focus == ID => toggle_fold(outline?, child?),
        FOLD_ALL => {
            let selection = outline.zip(child).map(|(outline, child)| toggle_all_folds(outline, child));
            Some([Request::Focus(ID)].into_iter().chain(selection).collect())
        }
        SORT => {
            next_order(outline?, state.heat);
            Some(vec![Request::Focus(ID), Request::Follow])
        }
        Action::Origin if state.home == ID => Some(match state.selection.place {
            Some(Place::Node(_) | Place::Scope(_)) => vec![to_instruction(state)],
            _ => vec![Request::Focus(ID), Request::MoveTo(row), Request::Do(TO_INSTRUCTION)],
        }),
        TO_INSTRUCTION => Some(vec![to_instruction(state)]),
        _ => None,
    }
}

/// Folds, unfolds or goes outwards; `None` if there is nothing left but to leave the pane.
fn sideways(outline: &mut Outline, child: Child, folds: bool) -> Option<Vec<Request>> {
    match (child, outline.scopes.parent(child)) {
        (Child::Scope(scope), _) if outline.is_open(scope) == folds => toggle_fold(outline, child),
        (_, Some(parent)) if folds && parent != 0 => Some(vec![Request::Select(Place::Scope(parent))]),
        _ => None,
    }
}

fn toggle_fold(outline: &mut Outline, child: Child) -> Option<Vec<Request>> {
    let scope = Some(scope_at(outline, child)).filter(|&scope| scope != 0)?;
    outline.set_open(scope, !outline.is_open(scope));
    Some(vec![Request::Select(Place::Scope(scope))])
}

fn toggle_all_folds(outline: &mut Outline, child: Child) -> Request {
    let scope = scope_at(outline, child);
    let depth = if outline.is_open(scope) { outline.scopes.tree.scopes[scope].depth } else { usize::MAX };
    outline.open_above(depth);
    Request::Select(if scope == 0 { child.into() } else { Place::Scope(scope) })
}

/// A scope itself, or the scope around a node.
fn scope_at(outline: &Outline, child: Child) -> usize {
    match child {
        Child::Scope(scope) => scope,
        Child::Node(_) => outline.scopes.parent(child).unwrap_or(0),
    }
}

fn next_order(outline: &mut Outline, heat: Option<Quantity>) {
    outline.order = match outline.order {
        Order::Model => Order::Bytes,
        Order::Bytes => heat.map_or(Order::Model, Order::Heat),
        Order::Heat(_) => Order::Model,
    };
    outline.rebuild();
}

fn to_instruction(state: &State) -> Request {
    match state.selection.instruction {
        Some(id) => Request::Jump(Place::Instruction(id)),
        None => {
            let key = state.keymap.key(details::ENLARGE);
            Request::Say(format!("no instruction stands for this; {key} tells its story"), Tone::Plain)
        }
    }
}
