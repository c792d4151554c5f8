//! Evaluates what depends on constants alone. A whole expression becomes a constant in one rewrite,
//! so history stays linear in the length of a chain.

use crate::eval;
use crate::ir::{Array, Graph, InstructionId, IrError, Op, Rewriter, Shape, View, result_of};
use mxray_format::model::Role;
use rustc_hash::{FxHashMap, FxHashSet};

/// A result up to this many bytes is folded even if that grows the file or copies a mapped weight.
const SMALL_BYTES: u64 = 256 << 10;
/// A reduction or contraction that reads more elements than this is left to a kernel.
const MAX_STEPS: u64 = 1 << 24;

pub fn run(rewriter: &mut Rewriter) -> Result<(), IrError> {
    let order = rewriter.top_level();
    let mut shared = FxHashMap::default();
    for id in frontier(rewriter, &order) {
        let expression = rewriter.operands_first([id], |_| true);
        let array = evaluate(rewriter, &expression, &mut shared)?;
        let mut patch = rewriter.patch("evaluate");
        let constant = patch.derive(&expression, Op::Constant(array), &[])?;
        patch.replace(result_of(id), constant)?;
    }
    Ok(())
}

/// The constant expressions whose values are needed at run time, in order.
fn frontier(graph: &Graph, order: &[InstructionId]) -> Vec<InstructionId> {
    let (mut layouts, mut origin_counts) = (FxHashMap::default(), FxHashMap::default());
    for &id in order {
        if let Some(layout) = folded_layout(graph, id, &layouts)
            && let Some(count) = origin_count(graph, id, &origin_counts)
        {
            layouts.insert(id, layout);
            origin_counts.insert(id, count);
        }
    }
    let (mut needed, mut frontier) = (FxHashSet::default(), Vec::new());
    for &id in order.iter().rev() {
        match layouts.get(&id) {
            Some(_) if !needed.contains(&id) || graph[id].op.as_constant().is_some() => {}
            Some(layout) if !is_free_in_a_kernel(graph, id, layout) => frontier.push(id),
            _ => needed.extend(graph[id].inputs.iter().map(|input| input.instruction)),
        }
    }
    frontier.reverse();
    frontier
}

/// The layout that an instruction's value would have, if it can be folded at a fair price.
fn folded_layout(
    graph: &Graph,
    id: InstructionId,
    layouts: &FxHashMap<InstructionId, Shape>,
) -> Option<Shape> {
    let instruction = Some(&graph[id]).filter(|instruction| instruction.op.is_pure())?;
    let (op, result) = (&instruction.op, &instruction.results[0].shape);
    if op.as_constant().is_some() {
        return Some(result.clone());
    }
    let operands: Vec<_> =
        instruction.inputs.iter().map(|input| layouts.get(&input.instruction)).collect::<Option<_>>()?;
    let layout = eval::layout(op, &operands, result);
    let largest = operands.iter().map(|operand| operand.bytes()).fold(SMALL_BYTES, u64::max);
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
fn is_free_in_a_kernel(graph: &Graph, id: InstructionId, layout: &Shape) -> bool {
    let instruction = &graph[id];
    let assists = !instruction.origins.is_empty()
        && instruction.origins.iter().all(|origin| origin.role == Role::Inserted);
    match &instruction.op {
        Op::Iota { .. } => graph[result_of(id)].name.is_empty(),
        Op::View(View::Reshape { .. }) => assists,
        op => op.is_view() && (assists || layout.bytes() > SMALL_BYTES),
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
