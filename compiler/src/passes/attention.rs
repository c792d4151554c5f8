//! Recognises attention among primitives, whichever nodes it came from: a product, pointwise work on its scores, a softmax
//! over their last axis, and a product with that. Nothing else may use what lies between.

use crate::eval::{self, Scalar};
use crate::ir::{
    Binary, Compare, DType, Extent, Graph, InstructionId, Op, Reduction, Unary, Value, View, as_matrices,
    result_of,
};

/// A tile of queries, keys and values must fit in LDS.
const MAX_HEAD_SIZE: u64 = 256;
/// The most steps from the first product to the scores.
const MAX_STEPS: usize = 24;
/// Brings the parts of the keys from behind the queries to before them.
pub const PARTS_FIRST: [usize; 4] = [0, 2, 1, 3];

pub struct Attention {
    /// From the first product to the scores.
    pub scoring: Vec<InstructionId>,
    /// The greatest score of a row, each less that, its exponential, and the sum of those.
    pub softmax: [InstructionId; 4],
    /// From the exponentials to the second product's operand.
    pub tail: Vec<InstructionId>,
    /// What the tail's conditions need.
    conditions: Vec<InstructionId>,
    pub weighing: InstructionId,
    /// Where the keys are divided into parts: the greatest score, made finite. That and the sum are then results too, and the
    /// weights are not divided.
    pub floor: Option<InstructionId>,
}

impl Attention {
    pub fn ending_at(graph: &Graph, weighing: InstructionId) -> Option<Self> {
        let (Op::Dot { .. }, &[mut weights, _]) = (&graph[weighing].op, &graph[weighing].inputs[..]) else {
            return None;
        };
        let (mut tail, mut guards) = (Vec::new(), Vec::new());
        while !matches!(graph[weights.instruction].op, Op::Unary(Unary::Exp)) {
            let id = Some(weights.instruction).filter(|_| tail.len() < MAX_STEPS)?;
            weights = match (&graph[id].op, &graph[id].inputs[..]) {
                (&Op::Convert { to }, &[from]) if is_matrix_type(to) => from,
                (Op::View(View::Reshape { .. }), &[from]) if keeps_rows(graph, id, from) => from,
                (Op::Select, &[condition, zero, from])
                    if is(graph, zero, 0.0) && keeps_rows(graph, id, from) =>
                {
                    guards.push((condition, from));
                    from
                }
                (Op::Binary(Binary::Div), &[from, _])
                    if graph[from.instruction].op == Op::Unary(Unary::Exp) =>
                {
                    from
                }
                _ => return None,
            };
            tail.insert(0, id);
        }
        let (exponential, shift) = (weights.instruction, graph[weights.instruction].inputs[0].instruction);
        let [scores, greatest] = operands(graph, shift, Binary::Sub)?;
        let division = tail.first().and_then(|&id| operands(graph, id, Binary::Div));
        let (peak, total, floor) = match division {
            Some([_, total]) => (greatest.instruction, total.instruction, None),
            None => {
                let [peak, least] = operands(graph, greatest.instruction, Binary::Max)?;
                let total =
                    graph.users(exponential).find(|&user| matches!(graph[user].op, Op::Reduce { .. }))?;
                (is(graph, least, f32::MIN.into()) && guards.is_empty()).then_some(())?;
                (peak.instruction, total, Some(greatest.instruction))
            }
        };
        let mut conditions = Vec::new();
        for (condition, guarded) in guards {
            conditions.extend(void_rows(graph, condition, guarded, scores)?);
        }
        let is_softmax = graph.shape(scores).dtype == DType::F32
            && reduces_rows(graph, peak, Reduction::Max, scores)
            && reduces_rows(graph, total, Reduction::Sum, weights)
            && graph.shape(weights).dims == graph.shape(scores).dims;
        let scoring = if floor.is_some() { in_parts(graph, scores) } else { from_product(graph, scores, 0) };
        let softmax = [peak, shift, exponential, total];
        let found =
            Self { scoring: scoring.filter(|_| is_softmax)?, softmax, tail, conditions, weighing, floor };
        (found.is_closed(graph) && found.fits_tiles(graph)).then_some(found)
    }

    pub fn members(&self) -> Vec<InstructionId> {
        let mut members =
            [&self.scoring[..], &self.softmax, &self.tail, &self.conditions, &[self.weighing]].concat();
        members.extend(self.floor);
        members.sort_unstable();
        members.dedup();
        members
    }

    /// The members whose results others may use.
    pub fn results(&self) -> Vec<InstructionId> {
        self.floor.iter().flat_map(|&floor| [floor, self.softmax[3]]).chain([self.weighing]).collect()
    }

    /// The batches of the first product, and the queries and the keys of each.
    pub fn extents(&self, graph: &Graph) -> [Extent; 3] {
        let [batches, queries, keys, _] = product(graph, self.scoring[0]);
        [batches, queries, keys]
    }

    fn is_closed(&self, graph: &Graph) -> bool {
        let (members, results) = (self.members(), self.results());
        members.iter().all(|id| results.contains(id) || graph.users(*id).all(|user| members.contains(&user)))
            && members.iter().all(|id| !graph[self.weighing].inputs[1..].contains(&result_of(*id)))
    }

    fn fits_tiles(&self, graph: &Graph) -> bool {
        let [[batches, queries, _, head], [all, rows, size, _]] =
            [self.scoring[0], self.weighing].map(|id| product(graph, id));
        let scores = &graph.shape(graph[self.softmax[0]].inputs[0]).dims;
        let parts = if self.floor.is_some() { scores[1] } else { Extent::ONE };
        let mut factors = [self.scoring[0], self.weighing].into_iter().flat_map(|id| &graph[id].inputs);
        (batches * parts, queries) == (all, rows)
            && [head, size]
                .iter()
                .all(|size| size.fixed().is_some_and(|size| (1..=MAX_HEAD_SIZE).contains(&size)))
            && factors.all(|&factor| is_matrix_type(graph.shape(factor).dtype))
    }
}

/// The batches of a `dot`, and the rows, the columns and the depth of each.
pub fn product(graph: &Graph, dot: InstructionId) -> [Extent; 4] {
    let [left, right] = [0, 1].map(|slot| &graph.shape(graph[dot].inputs[slot]).dims[..]);
    as_matrices(left, right, &graph.shape(result_of(dot)).dims)
}

fn is_matrix_type(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::BF16 | DType::F32)
}

fn is(graph: &Graph, value: Value, number: f64) -> bool {
    graph.constant(value).and_then(eval::splat).map(Scalar::as_f64) == Some(number)
}

fn operands(graph: &Graph, id: InstructionId, binary: Binary) -> Option<[Value; 2]> {
    graph[id].inputs[..].try_into().ok().filter(|_| graph[id].op == Op::Binary(binary))
}

/// Whether each element of an operand stays where it is, in rows of the same length.
fn keeps_rows(graph: &Graph, id: InstructionId, operand: Value) -> bool {
    let (from, to) = (graph.shape(operand), graph.shape(result_of(id)));
    from.elements() == to.elements() && from.dims.last() == to.dims.last()
}

fn reduces_rows(graph: &Graph, id: InstructionId, kind: Reduction, operand: Value) -> bool {
    let axes = Vec::from_iter(graph.shape(operand).dims.len().checked_sub(1));
    graph[id].op == Op::Reduce { kind, axes } && graph[id].inputs == [operand]
}

/// The instructions of a condition that holds in the rows without a softmax: their weights are NaN, or their greatest score −∞.
fn void_rows(graph: &Graph, condition: Value, weights: Value, scores: Value) -> Option<Vec<InstructionId>> {
    let id = condition.instruction;
    let (Op::Compare(compare), &[tested, other]) = (&graph[id].op, &graph[id].inputs[..]) else {
        return None;
    };
    let source = &graph[tested.instruction];
    let is_widened = source.op == Op::Convert { to: DType::F32 } && source.inputs == [weights];
    let holds = match compare {
        Compare::Ne => tested == other && (tested == weights || is_widened),
        Compare::Eq => {
            is(graph, other, f64::NEG_INFINITY)
                && reduces_rows(graph, tested.instruction, Reduction::Max, scores)
                && graph.shape(weights).dims == graph.shape(scores).dims
                && graph.shape(condition).dims == graph.shape(tested).dims
        }
        _ => false,
    };
    holds.then(|| vec![tested.instruction, id])
}

/// The steps from a `dot` to a value, which each keep its elements in their places.
fn from_product(graph: &Graph, value: Value, steps: usize) -> Option<Vec<InstructionId>> {
    let (id, op) = (value.instruction, &graph[value.instruction].op);
    if let Op::Dot { .. } = op {
        return Some(vec![id]);
    } else if steps == MAX_STEPS || !(op.is_pointwise() || op.is_reshape()) {
        return None;
    }
    let is_own = |input: &&Value| graph[input.instruction].use_count() == 1 && keeps_rows(graph, id, **input);
    let mut path =
        graph[id].inputs.iter().filter(is_own).find_map(|&input| from_product(graph, input, steps + 1))?;
    path.push(id);
    Some(path)
}

/// The same for scores `[batches, parts, queries, keys]`, whose last part may be padded.
fn in_parts(graph: &Graph, scores: Value) -> Option<Vec<InstructionId>> {
    let turned = Some(scores.instruction)
        .filter(|&id| graph[id].op == Op::View(View::Transpose { perm: PARTS_FIRST.into() }))?;
    let parted = Some(graph[turned].inputs[0].instruction).filter(|&id| graph[id].op.is_reshape())?;
    let (mut whole, dims) = (graph[parted].inputs[0], &graph.shape(result_of(parted)).dims);
    let mut steps = vec![parted, turned];
    (graph.shape(whole).dims == [dims[0], dims[1], dims[2] * dims[3]]).then_some(())?;
    if let Op::Pad { low, high, gaps } = &graph[whole.instruction].op {
        (low.iter().chain(&high[..2]).all(|&length| length == 0) && gaps == &[0; 3]).then_some(())?;
        steps.insert(0, whole.instruction);
        whole = graph[whole.instruction].inputs[0];
    }
    let path = from_product(graph, whole, 0).filter(|path| product(graph, path[0])[..2] == dims[..2])?;
    Some([path, steps].concat())
}
