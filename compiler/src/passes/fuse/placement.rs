//! Decides for each instruction whether it becomes indexing, work in a kernel, or neither.

use super::Fusion;
use super::sharing::{passed_scalars, scalar};
use crate::ir::{Binary, DType, Graph, InstructionId, Kind, Op, Unary, View, result_of};
use crate::passes::MAX_COPIED_ORIGINS;
use crate::passes::attention::Attention;
use rustc_hash::{FxHashMap, FxHashSet};

/// A longer chain of views is stored part way, so that copying it into its readers stays cheap.
const MAX_INLINE_CHAIN: u32 = 12;
/// The same for decoding a quantised weight, with its scales and zero points, and for a mask.
const MAX_DECODING: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Copied into each kernel that reads it.
    Inline,
    /// Computed by one kernel.
    Member,
    /// Stays in its module, with memory of its own or another's.
    Outside,
}

pub struct Placements(FxHashMap<InstructionId, Placement>);

impl Placements {
    pub fn of(graph: &Graph, order: &[InstructionId], attentions: &[Attention], fusion: Fusion) -> Self {
        let mut placements = Self(FxHashMap::default());
        let passed = passed_scalars(graph, order);
        // The instructions and origins that would be copied with each inline one.
        let mut chains_of: FxHashMap<_, (u32, usize)> = FxHashMap::default();
        // The inline ones that read nothing but constants, and whether a variable is in each.
        let mut formulas = FxHashMap::default();
        let attended = FxHashSet::from_iter(attentions.iter().flat_map(Attention::members));
        let unstored = [
            widenings(graph, order),
            masks(graph, attentions),
            scaled_views(graph, attentions),
            padded_terms(graph, order),
        ];
        let decodings = decodings(graph, order);
        for &id in order {
            let instruction = &graph[id];
            let is_given =
                |id: InstructionId| formulas.contains_key(&id) || graph[id].op.as_constant().is_some();
            let is_formula = instruction.inputs.iter().all(|input| is_given(input.instruction));
            let is_free = is_formula
                && (instruction.extents().any(|extent| extent.is_free())
                    || instruction
                        .inputs
                        .iter()
                        .any(|input| formulas.get(&input.instruction) == Some(&true)));
            let chains = instruction.inputs.iter().filter_map(|input| chains_of.get(&input.instruction));
            let (length, origins) =
                chains.fold((1, instruction.origins.len()), |sum, chain| (sum.0 + chain.0, sum.1 + chain.1));
            let is_kept = || {
                (fusion.store_all && !graph[result_of(id)].name.is_empty())
                    || (origins > MAX_COPIED_ORIGINS && instruction.use_count() > 1)
            };
            let placement = match &instruction.op {
                _ if scalar(graph, id).is_some() && !passed.contains(&id) && !is_kept() => Placement::Inline,
                op if !op.is_pure() || op.as_constant().is_some() => Placement::Outside,
                _ if attended.contains(&id) => Placement::Member,
                _ if (decodings.contains(&id) && is_formula
                    || unstored.iter().any(|set| set.contains(&id)))
                    && length <= MAX_DECODING
                    && !is_kept() =>
                {
                    Placement::Inline
                }
                // With fixed shapes it would have been folded, and needed no kernel either.
                _ if is_free && is_quick(graph, id) && length <= MAX_INLINE_CHAIN && !is_kept() => {
                    Placement::Inline
                }
                op if !matches!(op.kind(), Kind::Indexing | Kind::Positional) => Placement::Member,
                Op::View(View::Reshape { .. }) if placements.ends_a_node(graph, id) => Placement::Member,
                _ if is_kept() || length > MAX_INLINE_CHAIN => stored(graph, id),
                _ => Placement::Inline,
            };
            if placement == Placement::Inline {
                chains_of.insert(id, (length, origins));
                formulas.extend(is_formula.then_some((id, is_free)));
            }
            placements.0.insert(id, placement);
        }
        // What stays outside needs its operands in memory. A constant is there in any case.
        for &id in order.iter().rev() {
            if placements.get(id) == Placement::Outside {
                for producer in graph[id].inputs.iter().map(|input| input.instruction) {
                    if placements.get(producer) == Placement::Inline
                        && graph[producer].op.as_constant().is_none()
                    {
                        placements.0.insert(producer, stored(graph, producer));
                    }
                }
            }
        }
        placements
    }

    /// Whether a reshape only gives a node's result its shape. It then belongs to that node's kernel,
    /// which so stores the tensor under its name, and not to the kernels that read it.
    fn ends_a_node(&self, graph: &Graph, reshape: InstructionId) -> bool {
        let operand = graph[reshape].inputs[0];
        self.get(operand.instruction) == Placement::Member
            && graph[operand].name.is_empty()
            && !graph[result_of(reshape)].name.is_empty()
    }

    /// A dispatch, made since, is outside.
    pub fn get(&self, id: InstructionId) -> Placement {
        self.0.get(&id).copied().unwrap_or(Placement::Outside)
    }
}

/// The quick steps that make a weight of constant codes, and those that only prepare their other operands.
fn decodings(graph: &Graph, order: &[InstructionId]) -> FxHashSet<InstructionId> {
    let (mut constant, mut decodings) = (FxHashSet::default(), FxHashSet::default());
    for &id in order {
        let (op, inputs) = (&graph[id].op, &graph[id].inputs);
        let is_cheap = op.is_pure()
            && (is_quick(graph, id)
                || !matches!(op.kind(), Kind::Pointwise | Kind::Reduction | Kind::Contraction));
        if is_cheap && inputs.iter().all(|input| constant.contains(&input.instruction)) {
            constant.insert(id);
            let holds_codes = op.as_constant().is_some_and(|array| array.shape.holds_codes());
            decodings.extend(
                (holds_codes || inputs.iter().any(|input| decodings.contains(&input.instruction)))
                    .then_some(id),
            );
        }
    }
    for &id in order.iter().rev().filter(|id| constant.contains(id)) {
        if graph.users(id).all(|user| decodings.contains(&user)) {
            decodings.insert(id);
        }
    }
    decodings
}

/// The steps that decode codes for products alone, which can take them as they load them.
fn widenings(graph: &Graph, order: &[InstructionId]) -> FxHashSet<InstructionId> {
    let mut widenings = FxHashSet::default();
    for &id in order {
        let Some(&first) = graph[id].inputs.first() else { continue };
        let (follows, from) = (widenings.contains(&first.instruction), graph.shape(first).dtype);
        widenings.extend(Some(id).filter(|_| match graph[id].op {
            Op::Convert { to } => follows || (from.bits() <= 8 && from != DType::Bool && to.bits() > 8),
            Op::Binary(Binary::Sub | Binary::Mul) | Op::View(_) => follows,
            _ => false,
        }));
    }
    for id in order.iter().rev() {
        if widenings.contains(id)
            && !graph.users(*id).all(|user| graph[user].op.is_contraction() || widenings.contains(&user))
        {
            widenings.remove(id);
        }
    }
    widenings
}

/// The quick steps that make a value for each query and key, which would take memory for each of those.
fn masks(graph: &Graph, attentions: &[Attention]) -> FxHashSet<InstructionId> {
    let mut masks = FxHashSet::default();
    for found in attentions {
        let keys = found.extents(graph)[2];
        let mut pending = Vec::from_iter(found.scoring[1..].iter().flat_map(|&id| &graph[id].inputs));
        while let Some(&value) = pending.pop() {
            let (id, op) = (value.instruction, &graph[value.instruction].op);
            let is_square =
                matches!(graph.shape(value).dims[..], [.., rows, columns] if rows != 1 && columns == keys);
            let is_cheap =
                op.only_indexes() || (is_square && (is_quick(graph, id) || matches!(op, Op::Pad { .. })));
            if is_cheap && !found.scoring.contains(&id) && masks.insert(id) {
                pending.extend(&graph[id].inputs);
            }
        }
    }
    masks
}

/// Where an export scales its queries or keys just before their product. Storing those would copy a whole cache, once for each
/// head that shares it.
fn scaled_views(graph: &Graph, attentions: &[Attention]) -> FxHashSet<InstructionId> {
    let is_scaled_view = |&id: &InstructionId| match (&graph[id].op, &graph[id].inputs[..]) {
        (Op::Binary(Binary::Mul), &[view, scale]) => {
            graph[view.instruction].op.is_view()
                && graph.shape(scale).elements() == 1
                && graph[id].use_count() == 1
        }
        _ => false,
    };
    let factors = attentions.iter().flat_map(|found| &graph[found.scoring[0]].inputs);
    factors.map(|factor| factor.instruction).filter(is_scaled_view).collect()
}

/// The pointwise work on the terms of a reduction that is divided into unequal parts. Padding keeps it from joining that
/// reduction's group, but each term is still computed once.
fn padded_terms(graph: &Graph, order: &[InstructionId]) -> FxHashSet<InstructionId> {
    let own_operands = |id: InstructionId| {
        let is_own = move |operand: &InstructionId| graph.users(*operand).all(|user| user == id);
        graph[id].inputs.iter().map(|input| input.instruction).filter(is_own)
    };
    let reductions = order.iter().copied().filter(|&id| matches!(graph[id].op, Op::Reduce { .. }));
    let parts = reductions.flat_map(own_operands).filter(|&id| graph[id].op.is_reshape());
    let pads = parts.flat_map(own_operands).filter(|&id| matches!(graph[id].op, Op::Pad { .. }));
    let (mut pending, mut terms) = (Vec::from_iter(pads), FxHashSet::default());
    while let Some(id) = pending.pop() {
        let count = |id| graph.shape(result_of(id)).elements();
        let is_term = |&operand: &InstructionId| {
            (graph[operand].op.is_pointwise() || graph[operand].op.is_reshape())
                && (count(operand) == count(id) || !graph[id].op.is_pointwise())
        };
        pending.extend(own_operands(id).filter(is_term).filter(|&operand| terms.insert(operand)));
    }
    terms
}

/// Whether it costs little to do again for each element that is read.
fn is_quick(graph: &Graph, id: InstructionId) -> bool {
    match graph[id].op {
        Op::Unary(Unary::Neg | Unary::Abs | Unary::Not | Unary::Floor | Unary::Ceil) => true,
        Op::Unary(_) | Op::Binary(Binary::Pow) => graph.shape(result_of(id)).elements() == 1,
        ref op => matches!(op.kind(), Kind::Pointwise | Kind::Copying),
    }
}

/// Where indexing goes if its result must be in memory: only a reshape needs no copy.
fn stored(graph: &Graph, id: InstructionId) -> Placement {
    match graph[id].op {
        Op::View(View::Reshape { .. }) if graph.shape(graph[id].inputs[0]).strides.is_empty() => {
            Placement::Outside
        }
        _ => Placement::Member,
    }
}
