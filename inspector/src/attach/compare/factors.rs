//! The factors around a node, any of which a compiler may have multiplied into its constants.

use super::constants::Term;
use super::effect::{Effect, Flow};
use crate::attach::graph::Graph;
use mxray_format::model::{EntityId, TensorId};
use std::collections::{HashMap, HashSet};

/// Each doubles the forms that a weight can have.
const MAX_FACTORS: usize = 6;
/// The most nodes that are looked at on each side.
const MAX_VISITED: usize = 64;
/// A residual stream has no end, and no factor travels far along it.
const MAX_SUMS: usize = 2;

/// The nodes of a model, with what they do and who reads their results.
pub struct Network<'a> {
    pub graph: &'a Graph<'a>,
    effects: Vec<Effect>,
    readers: HashMap<TensorId, Vec<EntityId>>,
}

pub struct Factors<'a> {
    pub terms: Vec<&'a Term>,
    /// Whether there can be no others.
    pub is_complete: bool,
}

/// A node that is yet to be looked at, and what lay on the way to it.
#[derive(Clone, Copy)]
struct Reached {
    node: EntityId,
    sums: usize,
    only_numbers: bool,
    in_pieces: bool,
}

impl<'a> Network<'a> {
    pub fn new(graph: &'a Graph<'a>, effect: impl Fn(EntityId) -> Effect) -> Self {
        let mut readers = HashMap::<_, Vec<_>>::new();
        for id in graph.ids() {
            graph
                .entity(id)
                .inputs
                .iter()
                .flatten()
                .for_each(|&tensor| readers.entry(tensor).or_default().push(id));
        }
        Self { graph, effects: graph.ids().map(effect).collect(), readers }
    }

    pub fn effect(&self, node: EntityId) -> &Effect {
        &self.effects[node.index()]
    }

    /// The makers of its run-time operands.
    pub fn before(&self, node: EntityId) -> impl Iterator<Item = EntityId> {
        let makers =
            self.graph.entity(node).inputs.iter().flatten().filter_map(|&it| self.graph.producer(it));
        makers.filter(|&maker| !self.graph.facts(maker).constant)
    }

    pub fn after(&self, node: EntityId) -> impl Iterator<Item = EntityId> {
        let readers = self.graph.entity(node).outputs.iter().flatten().filter_map(|it| self.readers.get(it));
        readers.flatten().copied()
    }

    /// Whether its result goes out of a subgraph, to nodes that we cannot follow it to.
    pub fn leaves_subgraph(&self, node: EntityId) -> bool {
        self.graph.entity(node).parent.is_some() && self.after(node).next().is_none()
    }

    /// Its own, and those before and after it.
    pub fn factors_around(&self, node: EntityId) -> Factors<'_> {
        let own = self.effect(node);
        let mut found = Factors { terms: own.factors().collect(), is_complete: own.flow != Flow::Unknown };
        // Indices are not scaled.
        if own.flow != Flow::Stop && self.graph.entity(node).op_type != "Gather" {
            self.walk(node, false, &mut found);
        }
        self.walk(node, true, &mut found);
        found.is_complete &= found.terms.len() <= MAX_FACTORS;
        found.terms.truncate(MAX_FACTORS);
        found
    }

    fn walk<'s>(&'s self, start: EntityId, is_forwards: bool, found: &mut Factors<'s>) {
        let neighbours = |from: Reached| -> Vec<_> {
            let nodes: Vec<_> = match is_forwards {
                true => self.after(from.node).take(MAX_VISITED + 1).collect(),
                false => self.before(from.node).take(MAX_VISITED + 1).collect(),
            };
            nodes.into_iter().map(|node| Reached { node, ..from }).collect()
        };
        let start = Reached { node: start, sums: 0, only_numbers: false, in_pieces: false };
        let (mut pending, mut seen) = (neighbours(start), HashSet::new());
        found.is_complete &= !(is_forwards && self.leaves_subgraph(start.node));
        while let Some(mut at) = pending.pop() {
            let effect = self.effect(at.node);
            if seen.len() == MAX_VISITED || effect.flow == Flow::Unknown {
                found.is_complete = false;
                continue;
            } else if !seen.insert(at.node)
                || is_forwards && matches!(effect.flow, Flow::Stop | Flow::Product)
            {
                continue;
            }
            for term in effect.factors().filter(|term| !at.only_numbers || term.extents.is_empty()) {
                // It may be on some of a weight's rows and not on others.
                found.is_complete &= !at.in_pieces || at.only_numbers;
                found.terms.push(term);
            }
            match effect.flow {
                Flow::Through => {}
                Flow::Sum if is_forwards && at.sums < MAX_SUMS => at.sums += 1,
                Flow::Proportional => at.only_numbers = true,
                Flow::Pieces => at.in_pieces = true,
                _ => continue,
            }
            found.is_complete &= !(is_forwards && self.leaves_subgraph(at.node));
            pending.extend(neighbours(at));
        }
    }
}
