//! What was learnt by trying nodes and failing. That leaves stray instructions behind, so the model is then lowered
//! once more, without the attempts.

use super::context::{Attempt, Broken};
use crate::onnx::fault::Fault;
use mxray_format::model::EntityId;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Lessons {
    /// How to lower each node whose subgraphs did not work with fixed shapes, and why not.
    attempts: FxHashMap<EntityId, (Attempt, String)>,
    /// By graph, the branches that are not valid for the shapes that they get.
    broken: BTreeMap<usize, Broken>,
    abandoned: FxHashMap<EntityId, Fault>,
    changes: usize,
}

impl Lessons {
    /// It grows with each one.
    pub fn count(&self) -> usize {
        self.changes + self.abandoned.len()
    }

    pub fn attempt(&self, node: EntityId) -> (Attempt, String) {
        self.attempts.get(&node).cloned().unwrap_or((Attempt::Fixed, String::new()))
    }

    /// The branches inside the node get other shapes in the next attempt, and so another chance.
    pub fn try_again(
        &mut self,
        node: EntityId,
        attempt: Attempt,
        reason: String,
        is_inside: impl Fn(EntityId) -> bool,
    ) {
        self.attempts.insert(node, (attempt, reason));
        self.broken.retain(|_, broken| !is_inside(broken.node));
        self.changes += 1;
    }

    pub fn broken(&self) -> &BTreeMap<usize, Broken> {
        &self.broken
    }

    pub fn add_broken(&mut self, graph: usize, broken: Broken) {
        self.broken.insert(graph, broken);
        self.changes += 1;
    }

    pub fn abandoned(&self, node: EntityId) -> Option<Fault> {
        self.abandoned.get(&node).cloned()
    }

    /// Takes the nodes that were invalid for unsupported from now on.
    pub fn excuse(&mut self) {
        for fault in self.abandoned.values_mut() {
            if let Fault::Invalid(reason) = fault {
                *fault = Fault::Unsupported(std::mem::take(reason));
            }
        }
    }

    pub fn abandon(&mut self, failures: &[(EntityId, Fault)]) {
        self.abandoned.extend(failures.iter().cloned());
    }
}
