//! The nodes as a tree that can be folded, filtered and ordered.

use crate::{
    query::{Child, Matches},
    tui::{
        list::Reading,
        state::{Quantity, Scopes},
    },
};
use mxray_format::model::EntityId;
use std::{cmp::Reverse, iter::successors, sync::Arc};

/// At first, whole levels of the tree are open as long as they take no more rows than this.
const OPEN_ROWS: usize = 40;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Model,
    Bytes,
    Heat(Quantity),
}

/// The rows of the tree as it is folded, filtered and ordered.
pub struct Outline {
    pub scopes: Scopes,
    pub order: Order,
    /// For each scope, whether the user has it open.
    opened: Vec<bool>,
    /// Scopes that are open only while they hold the selection.
    revealed: Vec<usize>,
    /// If set, those scopes show just these of their idle nodes, in order.
    essential: Option<Vec<EntityId>>,
    /// The folded Constants, and scopes of nothing else, that have a row because they are selected.
    summoned: Vec<Child>,
    /// The nodes that pass the filter, and for each scope how many of them it holds.
    filter: Option<(Arc<Matches>, Vec<u64>)>,
    /// Which scopes were open before there was a filter.
    opened_unfiltered: Vec<bool>,
    rows: Vec<Child>,
}

impl Outline {
    pub fn new(scopes: Scopes) -> Self {
        let (tree, mut rows_by_depth) = (&scopes.tree, Vec::new());
        for scope in &tree.scopes {
            rows_by_depth.resize(rows_by_depth.len().max(scope.depth + 1), 0);
            rows_by_depth[scope.depth] += scope.children.len();
        }
        let fits = |depth: usize| rows_by_depth[..=depth].iter().sum::<usize>() <= OPEN_ROWS;
        let opened: Vec<bool> = tree.scopes.iter().map(|scope| fits(scope.depth)).collect();
        let mut outline = Self {
            scopes,
            order: Order::Model,
            opened_unfiltered: opened.clone(),
            opened,
            revealed: Vec::new(),
            essential: None,
            summoned: Vec::new(),
            filter: None,
            rows: Vec::new(),
        };
        outline.rebuild();
        outline
    }

    pub fn rows(&self) -> &[Child] {
        &self.rows
    }

    /// The row of a node or scope or, if that is folded away, of the scope that hides it.
    pub fn position(&self, child: Child) -> Option<usize> {
        let around = self.scopes.parent(child).into_iter().flat_map(|scope| self.scopes.tree.outwards(scope));
        let hiding = around.filter(|&scope| !self.is_open(scope)).last().map_or(child, Child::Scope);
        self.rows.iter().position(|&row| row == hiding)
    }

    pub fn is_open(&self, scope: usize) -> bool {
        scope == 0 || self.opened[scope] || self.revealed.binary_search(&scope).is_ok()
    }

    pub fn set_open(&mut self, scope: usize, is_open: bool) {
        self.opened[scope] = is_open;
        self.revealed.retain(|&revealed| revealed != scope);
        self.rebuild();
    }

    /// Opens the scopes less deep than `depth`, and closes the others.
    pub fn open_above(&mut self, depth: usize) {
        self.opened = self.scopes.tree.scopes.iter().map(|scope| scope.depth < depth).collect();
        self.revealed.clear();
        self.rebuild();
    }

    /// Opens the scopes around these, and closes those that the last call opened.
    pub fn reveal(&mut self, children: impl Iterator<Item = Child>) {
        let is_around = self.scopes.around(children);
        let revealed: Vec<usize> =
            (1..is_around.len()).filter(|&scope| is_around[scope] && !self.opened[scope]).collect();
        if revealed != self.revealed {
            self.revealed = revealed;
            self.rebuild();
        }
    }

    /// Gives a row to those of these that are too minor for one, until the next call.
    pub fn summon(&mut self, children: &[Child]) {
        let outwards = |&child| successors(Some(child), |&child| self.scopes.parent(child).map(Child::Scope));
        let mut summoned: Vec<_> =
            children.iter().flat_map(|child| outwards(child).take_while(|&it| self.is_minor(it))).collect();
        summoned.sort_unstable_by_key(sort_key);
        if summoned != self.summoned {
            self.summoned = summoned;
            self.rebuild();
        }
    }

    /// Leaves out of the revealed scopes their idle nodes, but for these; or, for `None`, nothing.
    pub fn abridge(&mut self, essential: Option<Vec<EntityId>>) {
        if std::mem::replace(&mut self.essential, essential) != self.essential && !self.revealed.is_empty() {
            self.rebuild();
        }
    }

    /// Shows only these nodes, all unfolded; or, for `None`, every node, folded as before.
    pub fn set_filter(&mut self, matches: Option<Arc<Matches>>) {
        if self.filter.is_none() {
            self.opened_unfiltered.clone_from(&self.opened);
        }
        self.opened =
            if matches.is_some() { vec![true; self.opened.len()] } else { self.opened_unfiltered.clone() };
        self.filter = matches.map(|matches| {
            let passing: Vec<u64> = matches.entities.iter().map(|&passes| passes.into()).collect();
            (matches, self.scopes.tree.sums(&passing))
        });
        self.rebuild();
    }

    pub fn passes(&self, child: Child) -> bool {
        self.filter.as_ref().is_none_or(|(matches, counts)| match child {
            Child::Scope(scope) => counts[scope] > 0,
            Child::Node(node) => matches.entities[node.index()],
        })
    }

    /// How many nodes pass the filter.
    pub fn node_count(&self) -> usize {
        self.filter.as_ref().map_or(self.scopes.tree.scope_of.len(), |(_, counts)| counts[0] as usize)
    }

    pub fn rebuild(&mut self) {
        let (mut rows, mut pending) = (Vec::new(), vec![Child::Scope(0)]);
        while let Some(child) = pending.pop() {
            if child != Child::Scope(0) {
                rows.push(child);
            }
            if let Child::Scope(scope) = child
                && self.is_open(scope)
            {
                let start = pending.len();
                let is_whole = !self.is_abridged(scope);
                let has_row = |&&child: &&Child| {
                    self.passes(child) && !self.is_left_out(child) && (is_whole || self.is_essential(child))
                };
                pending.extend(self.scopes.tree.scopes[scope].children.iter().filter(has_row));
                if self.order != Order::Model {
                    pending[start..].sort_by_key(|&child| Reverse(self.rank(child)));
                }
                pending[start..].reverse();
            }
        }
        self.rows = rows;
    }

    /// The greater it is, the earlier a row comes in its scope.
    fn rank(&self, child: Child) -> u64 {
        let sums = &self.scopes.sums;
        match self.order {
            Order::Model => 0,
            Order::Bytes => sums.bytes.of(child),
            Order::Heat(quantity) => sums.heat.reading(quantity, child).map_or(0, Reading::rank),
        }
    }

    pub fn is_abridged(&self, scope: usize) -> bool {
        self.essential.is_some() && !self.opened[scope] && self.revealed.binary_search(&scope).is_ok()
    }

    /// Whether it is a folded Constant, or holds nothing else. Exporters write one for each literal.
    fn is_minor(&self, child: Child) -> bool {
        self.scopes.sums.notable.as_ref().is_some_and(|notable| notable.of(child) == 0)
    }

    fn is_left_out(&self, child: Child) -> bool {
        self.filter.is_none()
            && self.is_minor(child)
            && self.summoned.binary_search_by_key(&sort_key(&child), sort_key).is_err()
    }

    fn is_essential(&self, child: Child) -> bool {
        let (Child::Node(node), Some(essential)) = (child, &self.essential) else { return true };
        self.scopes.sums.is_idle.get(node.index()) != Some(&true) || essential.binary_search(&node).is_ok()
    }
}

fn sort_key(child: &Child) -> (bool, usize) {
    match *child {
        Child::Scope(scope) => (false, scope),
        Child::Node(node) => (true, node.index()),
    }
}
