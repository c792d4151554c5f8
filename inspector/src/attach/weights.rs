//! Finds the model's weights among a program's literals, which have lost their names.

use super::graph::Graph;
use crate::Result;
use crate::fingerprint::{Fingerprint, to_half_towards_zero, to_nearest_half};
use mxray_format::model::{Array, Builder, Element, EntityId, InstructionId, TensorId};
use mxray_format::scan;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::convert::identity;
use std::sync::{Mutex, PoisonError};

/// What comparing the literals with the weights has shown.
pub struct Findings {
    /// What each literal of more than one element holds. One that could be any of several equal weights
    /// has several matches; one that joins the weights of sibling nodes has them all in one match.
    pub matches: HashMap<InstructionId, Vec<Vec<TensorId>>>,
    literals: HashMap<InstructionId, Fingerprint>,
    weights: HashMap<TensorId, Fingerprint>,
}

/// The fingerprints of a model's weights, by how they were rounded first.
#[derive(Debug, Default)]
pub struct Memory(Mutex<HashMap<(TensorId, Rounding), Fingerprint>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Rounding {
    None,
    NearestHalf,
    HalfTowardsZero,
}

impl Findings {
    /// The number of literals of more than one element, and how many of them are the model's weights.
    pub fn counts(&self) -> (usize, usize) {
        (self.matches.len(), self.matches.values().filter(|found| !found.is_empty()).count())
    }

    /// Whether a literal has as many positive and negative values as a weight, as it does after scaling.
    pub fn has_signs_of(&self, literal: InstructionId, weight: TensorId) -> bool {
        let signs = |print: &Fingerprint| (print.count, print.negatives);
        self.literals.get(&literal).map(signs) == self.weights.get(&weight).map(signs)
    }
}

/// Data that more weights than this have in common tells nothing.
const MAX_EQUAL: usize = 64;

pub fn find(program: &Builder, graph: &Graph) -> Result<Findings> {
    let (mut literals, mut has_halves) = (HashMap::new(), false);
    for (at, instruction) in program.instructions().iter().enumerate() {
        let (Some(blob), Some(result)) = (instruction.data, instruction.results.first()) else { continue };
        let print = Fingerprint::of_blob(result.shape.element(), &program[blob])?;
        literals.extend((print.count > 1).then_some((InstructionId::at(at), print)));
        has_halves |= result.shape.element() == Element::F16;
    }

    let tensors: BTreeSet<_> = graph.ids().flat_map(|id| graph.facts(id).weights.clone()).collect();
    let groups: Vec<_> = tensors.iter().map(|&tensor| vec![tensor]).chain(siblings(graph)).collect();
    let weights = fingerprints(graph, &tensors, Rounding::None);
    let is_single = |tensor| graph.model.constants[tensor].shape.element() == Element::F32;
    let halved = match has_halves && tensors.iter().any(is_single) {
        true => vec![
            fingerprints(graph, &tensors, Rounding::NearestHalf),
            fingerprints(graph, &tensors, Rounding::HalfTowardsZero),
        ],
        false => Vec::new(),
    };
    let mut index: HashMap<_, BTreeMap<_, _>> = HashMap::new();
    for prints in halved.iter().chain([&weights]) {
        for group in &groups {
            let joined: Fingerprint = group.iter().map(|tensor| prints[tensor]).sum();
            index.entry(joined.mean()).or_default().insert(group, joined.count);
        }
    }

    let matches = |print: &Fingerprint| {
        let equal = index.get(&print.mean()).filter(|equal| equal.len() <= MAX_EQUAL);
        let fitting = equal.into_iter().flatten().filter(|&(_, &count)| print.count.is_multiple_of(count));
        fitting.map(|(&group, _)| group.clone()).collect()
    };
    let matches = literals.iter().map(|(&id, print)| (id, matches(print))).collect();
    Ok(Findings { matches, literals, weights })
}

fn fingerprints(
    graph: &Graph,
    tensors: &BTreeSet<TensorId>,
    rounding: Rounding,
) -> HashMap<TensorId, Fingerprint> {
    let print = |Array { shape, data, .. }: &Array| {
        let mut parts = Vec::new();
        scan(data, |data| {
            parts.push(match rounding {
                Rounding::None => Fingerprint::of(shape.element(), data, identity),
                Rounding::NearestHalf => Fingerprint::of(shape.element(), data, to_nearest_half),
                Rounding::HalfTowardsZero => Fingerprint::of(shape.element(), data, to_half_towards_zero),
            })
        });
        parts.into_iter().sum()
    };
    let mut known = graph.model.prints.0.lock().unwrap_or_else(PoisonError::into_inner);
    let remembered = |&tensor| {
        (tensor, *known.entry((tensor, rounding)).or_insert_with(|| print(&graph.model.constants[&tensor])))
    };
    tensors.iter().map(remembered).collect()
}

/// The weights of nodes of one operator on one operand, which MIGraphX joins into one node.
fn siblings(graph: &Graph) -> impl Iterator<Item = Vec<TensorId>> {
    let mut groups: BTreeMap<(EntityId, &str), Vec<TensorId>> = BTreeMap::new();
    for id in graph.ids() {
        let facts = graph.facts(id);
        if let ([operand], Some(&weight)) = (&facts.operands[..], facts.weights.first()) {
            groups.entry((operand.source, &graph.entity(id).op_type)).or_default().push(weight);
        }
    }
    groups.into_values().filter(|group| group.len() > 1)
}
