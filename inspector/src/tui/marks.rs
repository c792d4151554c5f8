//! Which rows belong to the selection, and the tags of their nodes.

use super::{app::App, selection::Place, theme::Tag};
use crate::query::{Child, Purpose, Symbol};
use mxray_format::model::{EntityId, InstructionId, Role};
use std::collections::HashMap;

/// What is worked out once for each selection, since a row may have any number of nodes behind it.
#[derive(Default)]
pub struct Marks {
    /// For each scope, whether a selected node lies inside it.
    scopes: Vec<bool>,
    /// By the first body line that they belong to, the marks of machine instructions.
    code: HashMap<InstructionId, Mark>,
}

#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub is_linked: bool,
    pub tag: Option<Tag>,
}

impl Marks {
    pub fn holds_selection(&self, scope: usize) -> bool {
        self.scopes.get(scope) == Some(&true)
    }

    pub fn of(&self, purpose: &Purpose) -> Mark {
        purpose.lines.first().and_then(|line| self.code.get(line)).copied().unwrap_or_default()
    }
}

impl App {
    /// Works out the marks for the selection.
    pub fn mark(&mut self) {
        let nodes = self.selection.nodes.iter().map(|&node| Child::Node(node));
        let scopes = self.outline.as_ref().map(|outline| outline.scopes_around(nodes)).unwrap_or_default();
        let mut code = HashMap::new();
        let purposes =
            self.assembly().into_iter().flat_map(|code| code.rows.iter().map(|row| code.purpose(row)));
        for Purpose { lines, symbols } in purposes {
            let Some(&first) = lines.first() else { continue };
            code.entry(first).or_insert_with(|| Mark {
                is_linked: self.selection.lines.iter().any(|line| lines.binary_search(line).is_ok())
                    || self.selects_any(symbols, |symbol| symbol.entity),
                tag: self.tag_among(symbols),
            });
        }
        self.marks = Marks { scopes, code };
    }

    /// Whether the user selected the node of one of these, which are in order, or a scope around it.
    pub fn selects_any<T>(&self, items: &[T], node_of: impl Fn(&T) -> EntityId) -> bool {
        match (self.selection.place, &self.outline) {
            (Some(Place::Node(selected)), _) => items.binary_search_by_key(&selected, node_of).is_ok(),
            (Some(Place::Scope(scope)), Some(outline)) => {
                items.iter().any(|item| outline.is_inside(Child::Node(node_of(item)), scope))
            }
            _ => false,
        }
    }

    pub fn tag(&self, node: EntityId) -> Option<Tag> {
        self.selection.legend.binary_search(&node).ok().map(Tag)
    }

    /// The tag of a row with these nodes: the selected one's, else that of the one that it computes.
    pub fn tag_among(&self, symbols: &[Symbol]) -> Option<Tag> {
        let main = symbols.iter().min_by_key(|symbol| {
            (self.selection.place != Some(Place::Node(symbol.entity)), symbol.role != Role::Computes)
        });
        self.tag(main?.entity)
    }
}
