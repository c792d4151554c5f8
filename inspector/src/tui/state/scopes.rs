//! The tree of the nodes' scopes, and what is summed over it.

use super::{heat::TreeHeat, measure::Measure};
use crate::{
    Inspector, Result,
    query::{Child, ScopeTree},
    tui::session::Session,
};
use mxray_format::model::{EntityId, Fate};
use std::sync::Arc;

#[derive(Clone)]
pub struct Scopes {
    pub tree: Arc<ScopeTree>,
    /// Empty until they are worked out.
    pub sums: Arc<Sums>,
}

impl Scopes {
    pub fn new(tree: Arc<ScopeTree>) -> Self {
        Self { tree, sums: Arc::default() }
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

    /// For each scope, whether one of these lies inside it.
    pub fn around(&self, children: impl Iterator<Item = Child>) -> Vec<bool> {
        let mut is_around = vec![false; self.tree.scopes.len()];
        for parent in children.filter_map(|child| self.parent(child)) {
            // Those around a scope that is marked are marked too.
            _ = self.tree.outwards(parent).find(|&scope| std::mem::replace(&mut is_around[scope], true));
        }
        is_around
    }
}

/// What is summed by scope.
#[derive(Debug, Default)]
pub struct Sums {
    /// For each node, whether it is known to do nothing at run time.
    pub is_idle: Vec<bool>,
    /// 1 for each node that is more than a folded Constant; `None` if there is no such node.
    pub notable: Option<Measure>,
    pub kernels: Vec<u64>,
    pub bytes: Measure,
    pub heat: TreeHeat,
}

impl Sums {
    pub fn of(session: &Session, tree: &ScopeTree) -> Result<Self> {
        let (mut is_idle, mut notable) = (Vec::new(), Vec::new());
        for id in session.inspector.node_ids() {
            let node = session.inspector.program().get(id)?;
            is_idle.push(!matches!(node.fate, Fate::Kernel | Fate::Opaque | Fate::Unknown));
            notable.push(u64::from(node.fate != Fate::Folded || node.op_type != "Constant"));
        }
        Ok(Self {
            is_idle,
            notable: notable.contains(&1).then(|| Measure::new(tree, notable)),
            kernels: session.inspector.kernels_by_scope(tree)?,
            bytes: Measure::new(tree, session.inspector.size(session.length)?.by_node()),
            heat: TreeHeat::of(session, tree),
        })
    }
}
