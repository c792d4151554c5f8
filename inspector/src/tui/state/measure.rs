//! An amount for each node, and what that comes to in each scope.

use crate::query::{Child, ScopeTree};

#[derive(Debug, Default)]
pub struct Measure<T = u64> {
    nodes: Vec<T>,
    scopes: Vec<T>,
    /// Only of amounts that add up.
    largest_node: T,
}

impl<T: Copy + Default> Measure<T> {
    /// A scope has what `join` makes of all that it holds.
    pub fn gathered(tree: &ScopeTree, nodes: Vec<T>, join: impl Fn(T, T) -> T) -> Self {
        Self { scopes: tree.gather(&nodes, join), largest_node: T::default(), nodes }
    }

    pub fn of(&self, child: Child) -> T {
        let amount = match child {
            Child::Scope(scope) => self.scopes.get(scope),
            Child::Node(node) => self.nodes.get(node.index()),
        };
        amount.copied().unwrap_or_default()
    }
}

impl Measure {
    /// A scope has the sum of all that it holds.
    pub fn new(tree: &ScopeTree, nodes: Vec<u64>) -> Self {
        let largest_node = nodes.iter().copied().max().unwrap_or(0);
        Self { largest_node, ..Self::gathered(tree, nodes, u64::saturating_add) }
    }

    /// What an amount is compared with: the largest node's, or for a scope the whole.
    pub fn scale(&self, child: Child) -> u64 {
        match child {
            Child::Node(_) => self.largest_node,
            Child::Scope(_) => self.of(Child::Scope(0)),
        }
    }
}
