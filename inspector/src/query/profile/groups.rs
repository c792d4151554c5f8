//! Time over all the nodes of one operator, and over all the layers of one kind.

use super::times::Profile;
use crate::Result;
use crate::query::{Child, Inspector, Scope, ScopeTree};
use mxray_format::model::EntityId;
use std::collections::{BTreeMap, HashMap};

/// The nodes of one operator, or without nodes the instructions of one name.
pub(crate) struct Operator {
    pub name: String,
    pub time: u64,
    pub count: usize,
}

/// The tree of scopes, in which those that differ only in a number are one, such as `layers.*`.
pub(crate) struct Layers {
    pub tree: ScopeTree,
    /// How many scopes each stands for.
    pub counts: Vec<usize>,
}

impl Inspector {
    /// Longest first.
    pub(crate) fn time_by_operator(&self, profile: &Profile) -> Result<Vec<Operator>> {
        let mut sums = BTreeMap::<String, (u64, usize)>::new();
        let mut add = |name: &str, time: u64| {
            let sum = sums.entry(name.into()).or_default();
            *sum = (sum.0.saturating_add(time), sum.1 + 1);
        };
        for (at, &time) in profile.nodes.iter().enumerate().filter(|(_, time)| **time > 0) {
            let node = self.program.get(EntityId::at(at))?;
            // Without the model, exporters' names still end in the operator.
            let last = node.name.rsplit('/').next().unwrap_or_default();
            add(
                if node.op_type.is_empty() {
                    numbered(last).unwrap_or(last).trim_end_matches('_')
                } else {
                    &node.op_type
                },
                time,
            );
        }
        for (&id, timing) in
            profile.instructions.iter().filter(|(_, timing)| profile.nodes.is_empty() && timing.time > 0)
        {
            add(self.row(id)?.title(), timing.time);
        }
        let mut operators: Vec<_> =
            sums.into_iter().map(|(name, (time, count))| Operator { name, time, count }).collect();
        operators.sort_by_key(|operator| std::cmp::Reverse(operator.time));
        Ok(operators)
    }
}

/// What stands before the number in `layer.3`, `block_3` or `3`. In `fc1` the number is part of the name.
fn numbered(name: &str) -> Option<&str> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    (stem.len() < name.len() && (stem.is_empty() || stem.ends_with(['.', '_', '-']))).then_some(stem)
}

impl Layers {
    /// `None` if no scope repeats.
    pub fn of(tree: &ScopeTree) -> Option<Self> {
        let mut siblings = HashMap::<_, usize>::new();
        for scope in &tree.scopes {
            *siblings.entry((scope.parent, numbered(&scope.name))).or_default() += 1;
        }
        let (mut scopes, mut counts, mut folded) = (vec![Scope::default()], vec![1], vec![0]);
        let mut known = HashMap::new();
        for scope in &tree.scopes[1..] {
            let stem = numbered(&scope.name).filter(|&stem| siblings[&(scope.parent, Some(stem))] > 1);
            let (parent, name) =
                (folded[scope.parent?], stem.map_or(scope.name.clone(), |stem| format!("{stem}*")));
            let at = *known.entry((parent, name.clone())).or_insert(scopes.len());
            if at == scopes.len() {
                scopes[parent].children.push(Child::Scope(at));
                scopes.push(Scope { name, parent: Some(parent), depth: scope.depth, children: Vec::new() });
                counts.push(0);
            }
            counts[at] += 1;
            folded.push(at);
        }
        let scope_of = tree.scope_of.iter().map(|&scope| folded[scope]).collect();
        (scopes.len() < tree.scopes.len()).then_some(Self { tree: ScopeTree { scopes, scope_of }, counts })
    }
}
