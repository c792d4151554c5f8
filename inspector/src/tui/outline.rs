//! The nodes as a foldable tree, with sums by scope.

use super::{
    Session,
    heat::heat_cell,
    row::{Row, cell, path},
    selection::Place,
    theme::Tone,
};
use crate::{
    Inspector, Result,
    query::{Child, Matches, ScopeTree},
    text,
};
use mxray_format::model::{EntityId, Fate};
use std::{cmp::Reverse, sync::Arc};

/// At first, whole levels of the tree are open as long as they take no more rows than this.
const OPEN_ROWS: usize = 40;

/// Deeper rows are not indented further, which would leave no room for their names.
const DEEPEST_INDENT: usize = 12;

/// An amount for each node, and its sum over each scope.
#[derive(Debug, Default)]
pub struct Measure {
    nodes: Vec<u64>,
    scopes: Vec<u64>,
    largest_node: u64,
}

impl Measure {
    pub fn new(tree: &ScopeTree, nodes: Vec<u64>) -> Self {
        Self { scopes: tree.sums(&nodes), largest_node: nodes.iter().copied().max().unwrap_or(0), nodes }
    }

    pub fn of(&self, child: Child) -> u64 {
        let amount = match child {
            Child::Scope(scope) => self.scopes.get(scope),
            Child::Node(node) => self.nodes.get(node.index()),
        };
        amount.copied().unwrap_or(0)
    }

    /// What an amount is compared with: the largest node's, or for a scope the whole.
    pub fn scale(&self, child: Child) -> u64 {
        match child {
            Child::Node(_) => self.largest_node,
            Child::Scope(_) => self.of(Child::Scope(0)),
        }
    }
}

/// What is summed by scope.
#[derive(Debug, Default)]
pub struct Sums {
    /// For each node, whether it is known to do nothing at run time.
    pub is_idle: Vec<bool>,
    pub kernels: Vec<u64>,
    pub bytes: Measure,
    /// In nanoseconds; `None` without a profile.
    pub time: Option<Measure>,
}

impl Sums {
    pub fn of(session: &Session, tree: &ScopeTree) -> Result<Self> {
        let fate = |node: EntityId| Ok(session.inspector.program().get(node)?.fate);
        let is_idle =
            |node| fate(node).map(|fate| !matches!(fate, Fate::Kernel | Fate::Opaque | Fate::Unknown));
        Ok(Self {
            is_idle: session.inspector.node_ids().map(is_idle).collect::<Result<_>>()?,
            kernels: session.inspector.kernels_by_scope(tree)?,
            bytes: Measure::new(tree, session.inspector.size(session.length)?.by_node()),
            time: session.profile.as_ref().map(|profile| Measure::new(tree, profile.nodes.clone())),
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Model,
    Bytes,
    Time,
}

/// The rows of the tree as it is folded, filtered and ordered.
pub struct Outline {
    pub tree: Arc<ScopeTree>,
    pub sums: Arc<Sums>,
    pub order: Order,
    /// For each scope, whether the user has it open.
    opened: Vec<bool>,
    /// Scopes that are open only while they hold the selection.
    revealed: Vec<usize>,
    /// If set, those scopes show just these of their idle nodes, in order.
    essential: Option<Vec<EntityId>>,
    /// The nodes that pass the filter, and for each scope how many of them it holds.
    filter: Option<(Arc<Matches>, Vec<u64>)>,
    /// Which scopes were open before there was a filter.
    opened_unfiltered: Vec<bool>,
    rows: Vec<Child>,
}

impl Outline {
    pub fn new(tree: Arc<ScopeTree>) -> Self {
        let mut rows_by_depth = Vec::new();
        for scope in &tree.scopes {
            rows_by_depth.resize(rows_by_depth.len().max(scope.depth + 1), 0);
            rows_by_depth[scope.depth] += scope.children.len();
        }
        let fits = |depth: usize| rows_by_depth[..=depth].iter().sum::<usize>() <= OPEN_ROWS;
        let opened: Vec<bool> = tree.scopes.iter().map(|scope| fits(scope.depth)).collect();
        let mut outline = Self {
            tree,
            sums: Arc::default(),
            order: Order::Model,
            opened_unfiltered: opened.clone(),
            opened,
            revealed: Vec::new(),
            essential: None,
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
        let around = self.parent(child).into_iter().flat_map(|scope| self.tree.outwards(scope));
        let hiding = around.filter(|&scope| !self.is_open(scope)).last().map_or(child, Child::Scope);
        self.rows.iter().position(|&row| row == hiding)
    }

    pub fn parent(&self, child: Child) -> Option<usize> {
        match child {
            Child::Scope(scope) => self.tree.scopes[scope].parent,
            Child::Node(node) => self.tree.scope_of.get(node.index()).copied(),
        }
    }

    pub fn is_inside(&self, child: Child, scope: usize) -> bool {
        self.parent(child).is_some_and(|parent| self.tree.outwards(parent).any(|around| around == scope))
    }

    /// The first node inside a scope, in the order of the model.
    pub fn first_node(&self, scope: usize) -> Option<EntityId> {
        self.nodes_inside(scope).next()
    }

    /// A node whose instruction shows what a scope does: if any of its first does work, that one.
    pub fn representative(&self, inspector: &Inspector, scope: usize) -> Option<EntityId> {
        let works = |&node: &EntityId| inspector.entity(node).is_ok_and(|node| node.fate == Fate::Kernel);
        self.nodes_inside(scope).take(256).find(works).or_else(|| self.first_node(scope))
    }

    fn nodes_inside(&self, scope: usize) -> impl Iterator<Item = EntityId> {
        let mut pending = vec![self.tree.scopes[scope].children.iter()];
        std::iter::from_fn(move || {
            loop {
                match pending.last_mut()?.next() {
                    Some(&Child::Node(node)) => return Some(node),
                    Some(&Child::Scope(inner)) => pending.push(self.tree.scopes[inner].children.iter()),
                    None => drop(pending.pop()),
                }
            }
        })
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
        self.opened = self.tree.scopes.iter().map(|scope| scope.depth < depth).collect();
        self.revealed.clear();
        self.rebuild();
    }

    /// For each scope, whether one of these lies inside it.
    pub fn scopes_around(&self, children: impl Iterator<Item = Child>) -> Vec<bool> {
        let mut is_around = vec![false; self.tree.scopes.len()];
        for parent in children.filter_map(|child| self.parent(child)) {
            // Those around a scope that is marked are marked too.
            _ = self.tree.outwards(parent).find(|&scope| std::mem::replace(&mut is_around[scope], true));
        }
        is_around
    }

    /// Opens the scopes around these, and closes those that the last call opened.
    pub fn reveal(&mut self, children: impl Iterator<Item = Child>) {
        let is_around = self.scopes_around(children);
        let revealed: Vec<usize> =
            (1..is_around.len()).filter(|&scope| is_around[scope] && !self.opened[scope]).collect();
        if revealed != self.revealed {
            self.revealed = revealed;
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
            (matches, self.tree.sums(&passing))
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
        self.filter.as_ref().map_or(self.tree.scope_of.len(), |(_, counts)| counts[0] as usize)
    }

    pub fn rebuild(&mut self) {
        let measure = match self.order {
            Order::Model => None,
            Order::Bytes => Some(&self.sums.bytes),
            Order::Time => self.sums.time.as_ref(),
        };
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
                let has_row = |&&child: &&Child| self.passes(child) && (is_whole || self.is_essential(child));
                pending.extend(self.tree.scopes[scope].children.iter().filter(has_row));
                if let Some(measure) = measure {
                    pending[start..].sort_by_key(|&child| Reverse(measure.of(child)));
                }
                pending[start..].reverse();
            }
        }
        self.rows = rows;
    }

    pub fn row(&self, inspector: &Inspector, child: Child) -> Result<Row> {
        let parent = self.parent(child).unwrap_or(0);
        let (mut row, arrow) = match child {
            Child::Node(node) => (node_row(inspector, node, parent != 0)?, ""),
            Child::Scope(scope) if self.is_abridged(scope) => (self.scope_row(scope), "▿"),
            Child::Scope(scope) => (self.scope_row(scope), if self.is_open(scope) { "▾" } else { "▸" }),
        };
        row.cells.insert(
            0,
            cell(arrow, Tone::Faint).right(self.tree.scopes[parent].depth.min(DEEPEST_INDENT) + 1),
        );
        let bytes = Some(self.sums.bytes.of(child)).filter(|&bytes| bytes > 0);
        let is_crowded = self.sums.time.is_some() && self.order != Order::Bytes;
        let bytes = cell(bytes.map(text::bytes).unwrap_or_default(), Tone::Faint);
        row.cells.push(bytes.right(7).needs(if is_crowded { 50 } else { 36 }));
        row.cells.extend(self.sums.time.iter().map(|time| heat_cell(time.of(child), time.scale(child))));
        Ok(row)
    }

    fn scope_row(&self, scope: usize) -> Row {
        let mut cells = vec![path(&self.tree.scopes[scope].name, Tone::Strong).share(1)];
        if let Some(&kernels) = self.sums.kernels.get(scope).filter(|&&kernels| kernels > 0) {
            let (long, short) = (text::counted(kernels as usize, "kernel"), format!("{kernels} kern"));
            cells.push(cell(&long, Tone::Plain).right(long.len()).needs(42));
            cells.push(cell(&short, Tone::Plain).right(short.len()).under(42));
        }
        Row::new(cells).at(Place::Scope(scope)).named(self.tree.path(scope))
    }

    fn is_abridged(&self, scope: usize) -> bool {
        self.essential.is_some() && !self.opened[scope] && self.revealed.binary_search(&scope).is_ok()
    }

    fn is_essential(&self, child: Child) -> bool {
        let (Child::Node(node), Some(essential)) = (child, &self.essential) else { return true };
        self.sums.is_idle.get(node.index()) != Some(&true) || essential.binary_search(&node).is_ok()
    }
}

/// A node with its fate. Inside its scope, the last part of its name is enough.
pub fn node_row(inspector: &Inspector, id: EntityId, is_in_scope: bool) -> Result<Row> {
    let node = inspector.entity(id)?;
    let symbol = node.symbol(id);
    let last_part = symbol.rsplit('/').next().filter(|part| !part.is_empty());
    let name = last_part.filter(|_| is_in_scope || symbol.rfind('/') == Some(0)).unwrap_or(&symbol);
    let operator = if name.contains(&node.op_type) { String::new() } else { format!(" {}", node.op_type) };
    let (name_tone, fate_tone) = match node.fate {
        Fate::Kernel => (Tone::Plain, Tone::Good),
        Fate::Opaque => (Tone::Plain, Tone::Bad),
        Fate::Unknown => (Tone::Plain, Tone::Faint),
        _ => (Tone::Faint, Tone::Faint),
    };
    let fate = node.fate.name();
    let cells =
        [path(format!("{name}{operator}"), name_tone).share(1), cell(fate, fate_tone).right(fate.len())];
    Ok(Row::new(cells).at(Place::Node(id)).named(symbol))
}
