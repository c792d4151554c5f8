//! The model's nodes, as a tree of scopes.

mod keys;
mod outline;
mod rows;

use crate::{
    Result,
    query::{Child, Filter, Matches},
    tui::{
        keymap::{Action, Direction, PaneId},
        list::{Cursor, Row},
        pane::{Change, Kind, Pane, Request, Slot},
        place::Place,
        state::{Quantity, State},
    },
};
use keys::{FOLD, FOLD_ALL, KEYS, SORT};
use mxray_format::model::EntityId;
use outline::{Order, Outline};

pub const ID: PaneId = PaneId("Nodes");

pub const PANE: Kind = Kind {
    keys: KEYS,
    hints: &[
        Action::NextPane(Direction::Forward),
        Action::Open,
        Action::Search,
        Action::Filter,
        FOLD,
        FOLD_ALL,
        SORT,
    ],
    is_filtered: true,
    ..Kind::new(ID, Slot::Left, |_| Box::new(Nodes::default()))
};

#[derive(Default)]
struct Nodes {
    /// Until the tree is built, the nodes are a flat list.
    outline: Option<Outline>,
    /// For each scope, whether a selected node lies inside it.
    holds_selection: Vec<bool>,
    /// Whether the user was in this pane when it last followed the selection.
    was_home: bool,
}

impl Nodes {
    fn child(&self, state: &State, at: usize) -> Option<Child> {
        match &self.outline {
            Some(outline) => outline.rows().get(at).copied(),
            None => (at < self.length(state)).then(|| Child::Node(EntityId::at(at))),
        }
    }

    fn is_node_found(&self, state: &State, node: EntityId) -> bool {
        state.tasks.search.value().is_some_and(|matches| matches.entities[node.index()])
            && self.outline.as_ref().is_none_or(|outline| outline.passes(Child::Node(node)))
    }
}

impl Pane for Nodes {
    fn length(&self, state: &State) -> usize {
        self.outline.as_ref().map_or_else(|| node_count(state), |outline| outline.rows().len())
    }

    fn row(&self, state: &State, at: usize) -> Result<Option<Row>> {
        let Some(child) = self.child(state, at) else { return Ok(None) };
        let row = match (&self.outline, child) {
            (Some(outline), _) => rows::tree_row(&state.inspector, outline, child, state.heat.is_some())?,
            (None, Child::Node(node)) => rows::node_row(&state.inspector, node, false)?,
            (None, Child::Scope(_)) => return Ok(None),
        };
        Ok(Some(if let Child::Node(node) = child { row.tagged(state.tag(node)) } else { row }))
    }

    fn why_empty(&self, state: &State) -> String {
        state.tasks.tree.excuse().unwrap_or_else(|| "No node passes the filter.".into())
    }

    fn is_useful(&self, state: &State) -> bool {
        state.session.inspector.program().node_count() > 0
    }

    fn subtitle(&self, state: &State, cursor: Cursor) -> Vec<Option<String>> {
        let Some(outline) = &self.outline else { return Vec::new() };
        let order = match outline.order {
            Order::Model => None,
            Order::Bytes => Some("by bytes".to_owned()),
            Order::Heat(Quantity::Time { .. }) => Some("by time".to_owned()),
            Order::Heat(Quantity::Error(_)) => Some("by error".to_owned()),
        };
        // Once the top of the tree is out of view, so is the scope that the rows are in.
        let top = cursor.visible(self.length(state), 1).next().and_then(|top| self.child(state, top));
        let scope = top.and_then(|top| outline.scopes.parent(top)).filter(|&scope| scope != 0);
        vec![
            // First, since a long title loses its middle.
            state.heat_note(),
            Some(outline.node_count().to_string()),
            order,
            state.filter_note(),
            scope.map(|scope| outline.scopes.tree.path(scope)),
        ]
    }

    fn act(&mut self, state: &State, cursor: Cursor, action: Action) -> Option<Vec<Request>> {
        keys::act(self.outline.as_mut(), state, cursor.row, action)
    }

    fn open(&mut self, _: &State, place: Place) -> Result<Vec<Request>> {
        Ok(vec![Request::Do(if matches!(place, Place::Scope(_)) { FOLD } else { Action::Origin })])
    }

    fn is_linked(&self, state: &State, at: usize) -> bool {
        self.child(state, at).is_some_and(|child| match (child, &self.outline) {
            (Child::Node(node), _) => state.selection.has_node(node),
            (Child::Scope(scope), Some(outline)) if !outline.is_open(scope) => {
                self.holds_selection.get(scope) == Some(&true)
            }
            (Child::Scope(_), _) => false,
        })
    }

    fn holds(&self, state: &State, place: Place) -> Result<bool> {
        Ok(state.child_at(place).is_some())
    }

    fn follow(&mut self, state: &State, place: Place, cursor: &mut Cursor, height: usize) {
        let (selection, own, was_at) =
            (&state.selection, state.child_at(place), self.child(state, cursor.row));
        let nodes = |nodes: &[EntityId]| -> Vec<Child> {
            nodes.iter().filter_map(|&node| state.child_at(Place::Node(node))).collect()
        };
        let linked = own.map_or_else(|| nodes(&selection.nodes), |child| vec![child]);
        self.was_home = state.home == ID;
        let Some(outline) = &mut self.outline else {
            if let Some(&Child::Node(node)) = linked.first() {
                cursor.row = node.index();
            }
            return;
        };
        self.holds_selection = outline.scopes.around(selection.nodes.iter().map(|&node| Child::Node(node)));
        let length_before = outline.rows().len();
        // While the user is elsewhere, the nodes that matter should fit in view together.
        let mut essential = [&selection.nodes[..], &selection.legend].concat();
        essential.sort();
        outline.abridge((!self.was_home).then_some(essential));
        outline.summon(&linked);
        if own.is_none() {
            // The whole kernel's nodes stay open while the user moves within it.
            outline.reveal(nodes(&selection.legend).into_iter().chain(linked.iter().copied()));
        }
        let mut passing = linked.into_iter().filter(|&child| outline.passes(child));
        let Some(first_child) = passing.next() else { return };
        let Some(first) = outline.position(first_child) else { return };
        let last = passing.next_back().and_then(|child| outline.position(child)).unwrap_or(first);
        if outline.rows().len() != length_before && was_at == Some(first_child) {
            cursor.shift(first);
        }
        cursor.jump(first, height);
        if own.is_none() {
            cursor.reveal(first.min(last)..first.max(last) + 1, height);
        }
    }

    fn notice(&mut self, state: &State, _: &mut Cursor, change: &Change) {
        let matches = || state.tasks.filter.latest().cloned();
        match (change, &mut self.outline, &state.scopes) {
            (Change::Scopes, None, Some(scopes)) => {
                let outline = self.outline.insert(Outline::new(scopes.clone()));
                outline.set_filter(matches());
                // A node may have been selected before there was a tree.
                outline.reveal(state.selection.place.and_then(|place| state.child_at(place)).into_iter());
            }
            (Change::Scopes, Some(outline), Some(scopes)) => {
                outline.scopes = scopes.clone();
                outline.rebuild();
            }
            (Change::Heat, Some(outline), _) if matches!(outline.order, Order::Heat(_)) => {
                outline.order = state.heat.map_or(Order::Model, Order::Heat);
                outline.rebuild();
            }
            (Change::Filter, Some(outline), _) => outline.set_filter(matches()),
            (&Change::Revealing(place), Some(outline), _) if let Some(child) = state.child_at(place) => {
                outline.reveal([child].into_iter())
            }
            (Change::Program, ..) => self.holds_selection.clear(),
            _ => {}
        }
    }

    fn is_found(&self, state: &State, at: usize, _: &Filter) -> bool {
        matches!(self.child(state, at), Some(Child::Node(node)) if self.is_node_found(state, node))
    }

    /// Nodes are searched by id, so that those in folded scopes are found too.
    fn search_position(&self, state: &State, row: usize) -> (usize, usize) {
        let position = match (self.child(state, row), &state.scopes) {
            (Some(Child::Node(node)), _) => node.index(),
            (Some(Child::Scope(scope)), Some(scopes)) => scopes.first_node(scope).map_or(0, EntityId::index),
            _ => row,
        };
        (position, node_count(state))
    }

    fn seek(&self, state: &State, position: usize, _: &Filter) -> Option<Request> {
        let node = EntityId::at(position);
        self.is_node_found(state, node).then_some(Request::Reveal(Place::Node(node)))
    }

    fn is_filtered_out(&self, state: &State, place: Place) -> bool {
        state
            .child_at(place)
            .zip(self.outline.as_ref())
            .is_some_and(|(child, outline)| !outline.passes(child))
    }

    fn place_among(&self, state: &State, matches: &Matches) -> Option<Place> {
        let mut nodes = state.selection.nodes.iter().copied().chain(state.inspector.node_ids());
        nodes.find(|node| matches.entities.get(node.index()) == Some(&true)).map(Place::Node)
    }

    fn receive(&mut self, state: &State, _: &mut Cursor) -> Vec<Request> {
        // The tree shows more while the user is in it.
        let has_crossed = std::mem::replace(&mut self.was_home, state.home == ID) != self.was_home;
        Vec::from_iter(has_crossed.then_some(Request::Follow))
    }
}

fn node_count(state: &State) -> usize {
    state.inspector.program().node_count() as usize
}
