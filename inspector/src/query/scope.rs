//! The nodes as a tree of name scopes, and sums over it.

use super::{Inspector, node::module_path};
use crate::Result;
use mxray_format::model::{Class, Entity, EntityId};
use std::collections::HashMap;

/// Deeper names keep the rest of their path, so that no name can make the tree costly to walk.
const MAX_DEPTH: usize = 32;

/// The nodes, grouped by the scopes in their names (`/encoder/layer.3/…`) or, failing that, by the
/// PyTorch modules in their metadata.
#[derive(Clone, Debug)]
pub struct ScopeTree {
    /// The root first; a scope comes before those inside it.
    pub scopes: Vec<Scope>,
    /// For each node, the position of the scope that holds it directly.
    pub scope_of: Vec<usize>,
}

/// A group of nodes.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The last part of its path; empty for the root.
    pub name: String,
    /// The position of the scope that holds it.
    pub parent: Option<usize>,
    /// 0 for the root.
    pub depth: usize,
    /// What it holds directly, in the order of the model.
    pub children: Vec<Child>,
}

/// A member of a [`Scope`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Child {
    /// The scope at this position.
    Scope(usize),
    /// A node.
    Node(EntityId),
}

impl ScopeTree {
    /// The names of a scope and of those around it, outermost first, without the root.
    pub fn names(&self, scope: usize) -> Vec<&str> {
        let mut names: Vec<_> = self.outwards(scope).map(|at| self.scopes[at].name.as_str()).collect();
        names.pop();
        names.reverse();
        names
    }

    /// A scope's path: `/encoder/layer.3`, or `/` for the root.
    pub fn path(&self, scope: usize) -> String {
        format!("/{}", self.names(scope).join("/"))
    }

    /// A scope, then each one around it, up to the root.
    pub fn outwards(&self, scope: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(scope), |&at| self.scopes[at].parent)
    }

    /// For each scope, the sum of `per_node` over all the nodes inside it, at any depth.
    pub fn sums(&self, per_node: &[u64]) -> Vec<u64> {
        self.gather(per_node, u64::saturating_add)
    }

    /// The same for amounts that `join` in another way.
    pub(crate) fn gather<T: Copy + Default>(&self, per_node: &[T], join: impl Fn(T, T) -> T) -> Vec<T> {
        let mut totals = vec![T::default(); self.scopes.len()];
        for (&scope, &amount) in self.scope_of.iter().zip(per_node) {
            totals[scope] = join(totals[scope], amount);
        }
        for (at, scope) in self.scopes.iter().enumerate().rev() {
            if let Some(parent) = scope.parent {
                totals[parent] = join(totals[parent], totals[at]);
            }
        }
        totals
    }
}

impl Inspector {
    /// The tree of scopes. Reads every node.
    pub fn scope_tree(&self) -> Result<ScopeTree> {
        let mut tree = ScopeTree { scopes: vec![Scope::default()], scope_of: Vec::new() };
        let mut known = HashMap::<(usize, String), usize>::new();
        for id in self.node_ids() {
            let node = self.program.get(id)?;
            let names = scope_names(&node);
            // A subgraph's node without a scope of its own stays beside the node that holds it.
            let beside = node.parent.filter(|_| names.is_empty());
            let mut at = beside.and_then(|parent| tree.scope_of.get(parent.index())).copied().unwrap_or(0);
            for name in names {
                let parent = at;
                at = *known.entry((parent, name)).or_insert_with_key(|(_, name)| {
                    let (position, depth) = (tree.scopes.len(), tree.scopes[parent].depth + 1);
                    tree.scopes.push(Scope {
                        name: name.clone(),
                        parent: Some(parent),
                        depth,
                        children: Vec::new(),
                    });
                    tree.scopes[parent].children.push(Child::Scope(position));
                    position
                });
            }
            tree.scopes[at].children.push(Child::Node(id));
            tree.scope_of.push(at);
        }
        Ok(tree)
    }

    /// For each scope, how many kernels and library calls work for a node inside it. One that works
    /// for two scopes counts in both, but not where it only reads through a view. Reads every
    /// instruction outside kernel bodies.
    pub fn kernels_by_scope(&self, tree: &ScopeTree) -> Result<Vec<u64>> {
        let mut counts = vec![0; tree.scopes.len()];
        let mut last_counted = vec![None; tree.scopes.len()];
        for id in self.graph_instructions()? {
            let instruction = self.program.get(id)?;
            if self.class_of(&instruction) != Class::Kernel {
                continue;
            }
            let bearers = self.cost_bearers(&instruction)?;
            let scopes = bearers.iter().filter_map(|node| tree.scope_of.get(node.index()));
            for scope in scopes.chain(&[0]).flat_map(|&scope| tree.outwards(scope)) {
                if last_counted[scope].replace(id) != Some(id) {
                    counts[scope] += 1;
                }
            }
        }
        Ok(counts)
    }
}

fn scope_names(node: &Entity) -> Vec<String> {
    if let Some((path, _)) = node.name.rsplit_once('/') {
        return path.splitn(MAX_DEPTH, '/').filter(|name| !name.is_empty()).map(str::to_owned).collect();
    }
    let mut names: Vec<String> = Vec::new();
    for part in module_path(node).into_iter().flat_map(|path| path.splitn(MAX_DEPTH, '.')) {
        match names.last_mut() {
            // `layer.3` is one scope, as the older exporter writes it.
            Some(list) if part.parse::<u32>().is_ok() => list.extend([".", part]),
            _ => names.push(part.to_owned()),
        }
    }
    names
}
