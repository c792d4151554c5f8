//! Evaluates what depends on constants alone, and works out what depends on variables as well. A whole expression
//! becomes one instruction in one rewrite, so history stays linear in the length of a chain.

use crate::eval::{self, Contents, Term};
use crate::ir::{Array, DType, Graph, InstructionId, IrError, Layout, Op, Rewriter, View, result_of};
use mxray_format::model::Role;
use rustc_hash::{FxHashMap, FxHashSet};

/// A result up to this many bytes is folded even if that grows the file or copies a mapped weight.
const SMALL_BYTES: u64 = 256 << 10;
/// A reduction or contraction that reads more elements than this is left to a kernel.
const MAX_STEPS: u64 = 1 << 24;

pub fn run(rewriter: &mut Rewriter) -> Result<(), IrError> {
    if !rewriter.variables().list().is_empty() {
        fold_extents(rewriter)?;
    }
    let mut shared = FxHashMap::default();
    let mut coded = FxHashSet::default();
    let foresee = |graph: &Graph, id, layouts: &_| folded_layout(graph, id, layouts, &mut coded);
    for id in frontier(rewriter, foresee, |id, layout| !is_free_in_a_kernel(rewriter, id, layout)) {
        let expression = rewriter.operands_first([id], |_| true);
        let array = evaluate(rewriter, &expression, &mut shared)?;
        let mut patch = rewriter.patch("evaluate");
        let constant = patch.derive(&expression, Op::Constant(array), &[])?;
        patch.replace(result_of(id), constant)?;
    }
    Ok(())
}

/// Replaces each list that follows from extents by its elements: a constant, or one `extents`.
fn fold_extents(rewriter: &mut Rewriter) -> Result<(), IrError> {
    let (mut contents, mut from_extents) = (Contents::default(), FxHashSet::default());
    let known_terms = |graph: &Graph, id: InstructionId, lists: &FxHashMap<_, _>| {
        let operands = || graph[id].inputs.iter().map(|input| input.instruction);
        if !graph[id].op.is_pure() || !operands().all(|operand| lists.contains_key(&operand)) {
            return None;
        }
        let is_derived = operands().any(|operand| from_extents.contains(&operand));
        from_extents.extend((is_derived || matches!(graph[id].op, Op::Extents { .. })).then_some(id));
        let terms = contents.of(graph, result_of(id)).filter(|terms| !terms.contains(&Term::Unknown))?;
        let (shape, is_scalar_of_extents) = (
            graph.shape(result_of(id)),
            graph[id].op.is_reshape() && operands().all(|it| graph[it].inputs.is_empty()),
        );
        let op = match terms.iter().map(|term| term.number()).collect::<Option<Vec<_>>>() {
            Some(numbers) => Some(Op::Constant(eval::array_of(shape.dtype, shape.fixed()?.dims, numbers))),
            None if shape.dtype != DType::I64 || is_scalar_of_extents => None,
            None => terms
                .iter()
                .map(|term| term.extent())
                .collect::<Option<_>>()
                .map(|values| Op::Extents { values }),
        };
        Some(op.filter(|_| is_derived))
    };
    let mut replacements = Vec::new();
    let ids = frontier(rewriter, known_terms, |_, op: &Option<Op>| {
        op.clone().map(|op| replacements.push(op)).is_some()
    });
    for (id, op) in ids.into_iter().zip(replacements.into_iter().rev()) {
        let (expression, dims) =
            (rewriter.operands_first([id], |_| true), rewriter.shape(result_of(id)).dims.clone());
        let mut patch = rewriter.patch("work-out");
        let mut list = patch.derive(&expression, op, &[])?;
        if patch.shape(list).dims != dims {
            list = patch.derive(&[id], Op::View(View::Reshape { dims }), &[list])?;
        }
        patch.replace(result_of(id), list)?;
    }
    Ok(())
}

/// The expressions whose values are needed at run time, in order. `foresee` tells what an instruction would fold
/// to, given that of those before it, and `is_worth_it` is asked from the last to the first.
fn frontier<T>(
    graph: &Graph,
    mut foresee: impl FnMut(&Graph, InstructionId, &FxHashMap<InstructionId, T>) -> Option<T>,
    mut is_worth_it: impl FnMut(InstructionId, &T) -> bool,
) -> Vec<InstructionId> {
    let (order, mut folded, mut origin_counts) =
        (graph.top_level(), FxHashMap::default(), FxHashMap::default());
    for &id in &order {
        if let Some(outcome) = foresee(graph, id, &folded)
            && let Some(count) = origin_count(graph, id, &origin_counts)
        {
            folded.insert(id, outcome);
            origin_counts.insert(id, count);
        }
    }
    let (mut needed, mut frontier) = (FxHashSet::default(), Vec::new());
    for &id in order.iter().rev() {
        match folded.get(&id) {
            Some(_) if !needed.contains(&id) || graph[id].op.as_constant().is_some() => {}
            Some(outcome) if is_worth_it(id, outcome) => frontier.push(id),
            _ => needed.extend(graph[id].inputs.iter().map(|input| input.instruction)),
        }
    }
    frontier.reverse();
    frontier
}

/// The layout that an instruction's value would have, if it can be folded at a fair price. `coded` are those that
/// come from a quantised weight.
fn folded_layout(
    graph: &Graph,
    id: InstructionId,
    layouts: &FxHashMap<InstructionId, Layout>,
    coded: &mut FxHashSet<InstructionId>,
) -> Option<Layout> {
    let instruction = Some(&graph[id]).filter(|instruction| instruction.op.is_pure())?;
    let (op, result) = (&instruction.op, &instruction.results[0].shape.fixed()?);
    if op.as_constant().is_some() {
        coded.extend(result.holds_codes().then_some(id));
        return Some(result.clone());
    } else if op.extents().iter().any(|extent| extent.is_free()) {
        return None;
    }
    let operands: Vec<_> =
        instruction.inputs.iter().map(|input| layouts.get(&input.instruction)).collect::<Option<_>>()?;
    let layout = eval::layout(op, &operands, result);
    let is_coded = instruction.inputs.iter().any(|input| coded.contains(&input.instruction));
    coded.extend(is_coded.then_some(id));
    let largest =
        operands.iter().map(|operand| operand.bytes()).fold(if is_coded { 0 } else { SMALL_BYTES }, u64::max);
    let steps = eval::steps_per_element(op, &operands);
    let is_quick = steps <= 1 || steps.saturating_mul(layout.elements()) <= MAX_STEPS;
    (layout.bytes() <= largest && is_quick).then_some(layout)
}

/// About how many origins the folded value would have, unless too many would be copied into it.
fn origin_count(graph: &Graph, id: InstructionId, counts: &FxHashMap<InstructionId, usize>) -> Option<usize> {
    let (mut moved, mut copied) = (graph[id].origins.len(), 0);
    for operand in graph[id].inputs.iter().map(|input| input.instruction) {
        if graph[operand].use_count() == 1 {
            moved += counts[&operand];
        } else {
            copied = counts[&operand].max(copied);
        }
    }
    (copied <= super::MAX_COPIED_ORIGINS).then_some(moved + copied)
}

/// Indexing costs a kernel nothing. Left alone, it keeps a weight mapped and under its own name.
fn is_free_in_a_kernel(graph: &Graph, id: InstructionId, layout: &Layout) -> bool {
    let instruction = &graph[id];
    let assists = !instruction.origins.is_empty()
        && instruction.origins.iter().all(|origin| origin.role == Role::Inserted);
    match &instruction.op {
        Op::Iota { .. } => graph[result_of(id)].name.is_empty(),
        Op::View(View::Reshape { .. }) => assists,
        op => op.is_view() && (assists || layout.bytes() > SMALL_BYTES || layout.holds_codes()),
    }
}

/// The value of the last instruction. `shared` keeps those that another expression may need.
fn evaluate(
    graph: &Graph,
    expression: &[InstructionId],
    shared: &mut FxHashMap<InstructionId, Array>,
) -> Result<Array, IrError> {
    let mut last = None;
    for &id in expression {
        let instruction = &graph[id];
        last = Some(id);
        if shared.contains_key(&id) {
            continue;
        }
        let operands: Vec<_> = instruction.inputs.iter().map(|input| &shared[&input.instruction]).collect();
        let array = eval::evaluate(&instruction.op, &operands, &instruction.results[0].shape)?;
        for input in instruction.inputs.iter().filter(|input| graph[input.instruction].use_count() == 1) {
            shared.remove(&input.instruction);
        }
        shared.insert(id, array);
    }
    last.and_then(|id| shared.remove(&id)).ok_or_else(|| IrError::Invalid("an expression is empty".into()))
}
