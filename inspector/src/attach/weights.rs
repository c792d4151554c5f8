//! Finds the model's weights among a program's literals, which have lost their names.

use super::graph::Graph;
use crate::Result;
use half::f16;
use mxray_format::{DType, Draft, EntityId, InstructionId, TensorId};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// What each literal of more than one element holds. A literal that could be one of several equal
/// weights has several matches; one that joins the weights of sibling nodes has them all in one match.
pub type Matches = HashMap<InstructionId, Vec<Vec<TensorId>>>;

/// The sum of a hash of each value. Its mean is the same for any order of the values, any number of
/// repeats and any type that holds them, so it survives transposing, broadcasting and converting.
#[derive(Clone, Copy, Default)]
struct Fingerprint {
    sum: u128,
    count: u64,
}

impl Fingerprint {
    fn add(&mut self, dtype: DType, data: &[u8], round: Rounding) {
        for value in data.chunks_exact(dtype.size() as usize).filter_map(|element| dtype.read(element)) {
            let bits = round(value).to_bits();
            let mixed = (bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            self.sum += u128::from((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9));
            self.count += 1;
        }
    }

    fn join(self, other: Self) -> Self {
        Self { sum: self.sum + other.sum, count: self.count + other.count }
    }

    fn mean(self) -> Option<u128> {
        self.sum.checked_div(self.count.into())
    }
}

type Rounding = fn(f64) -> f64;

fn to_nearest_half(value: f64) -> f64 {
    f16::from_f64(value).into()
}

fn to_half_towards_zero(value: f64) -> f64 {
    let nearest = f16::from_f64(value);
    let overshoots = f64::from(nearest).abs() > value.abs();
    f16::from_bits(nearest.to_bits() - u16::from(overshoots)).into()
}

pub fn find(program: &Draft, graph: &Graph) -> Result<Matches> {
    let mut literals = Vec::new();
    for (at, instruction) in program.instructions.iter().enumerate() {
        let (Some(blob), Some(result)) = (instruction.data, instruction.results.first()) else { continue };
        let mut print = Fingerprint::default();
        print.add(result.shape.dtype, &program.blobs[blob.index()].bytes()?, |value| value);
        literals.extend((print.count > 1).then_some((InstructionId::at(at), result.shape.dtype, print)));
    }

    let weights: BTreeSet<_> = graph.ids().flat_map(|id| graph.facts(id).weights.clone()).collect();
    let was_halved = literals.iter().any(|literal| literal.1 == DType::F16)
        && weights.iter().any(|tensor| graph.model.constants[tensor].shape.dtype == DType::F32);
    let roundings: [Rounding; 3] = [|value| value, to_nearest_half, to_half_towards_zero];
    let mut index: HashMap<u128, BTreeMap<Vec<TensorId>, u64>> = HashMap::new();
    let groups: Vec<_> = weights.iter().map(|&weight| vec![weight]).chain(siblings(graph)).collect();
    for &round in &roundings[..if was_halved { 3 } else { 1 }] {
        let print = |tensor| {
            let (array, mut print) = (&graph.model.constants[tensor], Fingerprint::default());
            print.add(array.shape.dtype, &array.data, round);
            (tensor, print)
        };
        let prints: HashMap<_, _> = weights.iter().map(print).collect();
        for group in &groups {
            let joined =
                group.iter().map(|tensor| prints[tensor]).fold(Fingerprint::default(), Fingerprint::join);
            if let Some(mean) = joined.mean() {
                index.entry(mean).or_default().insert(group.clone(), joined.count);
            }
        }
    }

    let matches = |print: Fingerprint| {
        let equal = print.mean().and_then(|mean| index.get(&mean)).filter(|equal| equal.len() <= MAX_EQUAL);
        let fitting = equal.into_iter().flatten().filter(|&(_, &count)| print.count.is_multiple_of(count));
        fitting.map(|(group, _)| group.clone()).collect()
    };
    Ok(literals.into_iter().map(|(id, _, print)| (id, matches(print))).collect())
}

/// Data that more weights than this have in common tells nothing.
const MAX_EQUAL: usize = 64;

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
