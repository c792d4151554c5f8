//! Finds the model's weights among a program's literals, which have lost their names.

use super::graph::Graph;
use crate::Result;
use half::f16;
use mxray_format::model::{Array, Builder, Element, EntityId, InstructionId, TensorId};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::{convert::identity, iter::Sum};

/// What comparing the literals with the weights has shown.
pub struct Findings {
    /// What each literal of more than one element holds. One that could be any of several equal weights
    /// has several matches; one that joins the weights of sibling nodes has them all in one match.
    pub matches: HashMap<InstructionId, Vec<Vec<TensorId>>>,
    literals: HashMap<InstructionId, Fingerprint>,
    weights: HashMap<TensorId, Fingerprint>,
}

impl Findings {
    /// Whether a literal has as many positive and negative values as a weight, as it does after scaling.
    pub fn has_signs_of(&self, literal: InstructionId, weight: TensorId) -> bool {
        let signs = |print: &Fingerprint| (print.count, print.negatives);
        self.literals.get(&literal).map(signs) == self.weights.get(&weight).map(signs)
    }
}

/// Data that more weights than this have in common tells nothing.
const MAX_EQUAL: usize = 64;

/// The sum of a hash of each value. Its mean is the same for any order of the values, any number of
/// repeats and any type that holds them, so it survives transposing, broadcasting and converting.
#[derive(Clone, Copy, Default)]
struct Fingerprint {
    sum: u128,
    count: u64,
    negatives: u64,
}

impl Fingerprint {
    fn of(element: Element, data: &[u8], round: impl Fn(f64) -> f64) -> Self {
        let one = |value: f64| {
            let bits = round(value).to_bits();
            let mixed = (bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let hash = (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            Self { sum: hash.into(), count: 1, negatives: bits >> 63 }
        };
        let values = data.chunks_exact(element.bytes() as usize).filter_map(|bytes| element.read(bytes));
        match element {
            // Most weights are of this type, and go several times faster without asking for it each time.
            Element::F32 => {
                data.as_chunks().0.iter().map(|&bytes| one(f32::from_le_bytes(bytes).into())).sum()
            }
            _ => values.map(one).sum(),
        }
    }

    fn mean(self) -> Option<u128> {
        self.sum.checked_div(self.count.into())
    }
}

impl Sum for Fingerprint {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |all, part| Self {
            sum: all.sum + part.sum,
            count: all.count + part.count,
            negatives: all.negatives + part.negatives,
        })
    }
}

fn to_nearest_half(value: f64) -> f64 {
    f16::from_f64(value).into()
}

fn to_half_towards_zero(value: f64) -> f64 {
    let nearest = f16::from_f64(value);
    let overshoots = f64::from(nearest).abs() > value.abs();
    f16::from_bits(nearest.to_bits() - u16::from(overshoots)).into()
}

pub fn find(program: &Builder, graph: &Graph) -> Result<Findings> {
    let (mut literals, mut has_halves) = (HashMap::new(), false);
    for (at, instruction) in program.instructions().iter().enumerate() {
        let (Some(blob), Some(result)) = (instruction.data, instruction.results.first()) else { continue };
        let batches = program.blobs()[blob.index()].batches()?;
        let print = batches
            .map(|batch| Ok(Fingerprint::of(result.shape.element(), &batch?, identity)))
            .sum::<Result<Fingerprint>>()?;
        literals.extend((print.count > 1).then_some((InstructionId::at(at), print)));
        has_halves |= result.shape.element() == Element::F16;
    }

    let tensors: BTreeSet<_> = graph.ids().flat_map(|id| graph.facts(id).weights.clone()).collect();
    let groups: Vec<_> = tensors.iter().map(|&tensor| vec![tensor]).chain(siblings(graph)).collect();
    let weights = fingerprints(graph, &tensors, identity);
    let is_single = |tensor| graph.model.constants[tensor].shape.element() == Element::F32;
    let halved = match has_halves && tensors.iter().any(is_single) {
        true => vec![
            fingerprints(graph, &tensors, to_nearest_half),
            fingerprints(graph, &tensors, to_half_towards_zero),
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
    round: impl Fn(f64) -> f64,
) -> HashMap<TensorId, Fingerprint> {
    let print = |array: &Array| Fingerprint::of(array.shape.element(), &array.data, &round);
    tensors.iter().map(|&tensor| (tensor, print(&graph.model.constants[&tensor]))).collect()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_round_both_ways() {
        // Halves between 2048 and 4096 are 2 apart.
        assert_eq!([2051.5, -2051.5, 2050.0].map(to_nearest_half), [2052.0, -2052.0, 2050.0]);
        assert_eq!(
            [2051.5, -2051.5, 2050.0, 1e9].map(to_half_towards_zero),
            [2050.0, -2050.0, 2050.0, 65504.0]
        );
    }

    #[test]
    fn a_fingerprint_is_blind_to_order_repeats_and_type() {
        let mean = |element, data: &[u8]| Fingerprint::of(element, data, identity).mean();
        let floats = [3.0f32, 1.0, 2.0, 2.0, 1.0, 3.0].map(f32::to_le_bytes).concat();
        assert_eq!(mean(Element::F32, &floats), mean(Element::U8, &[1, 2, 3]));
        assert_ne!(mean(Element::U8, &[2, 2, 2]), mean(Element::U8, &[1, 2, 3]));
    }
}
