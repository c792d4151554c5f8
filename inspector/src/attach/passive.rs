//! Origins for the instructions that only pass data on: views, copies and the return. They follow from
//! those of the instructions that use them.

use super::class;
use super::graph::{Graph, MAX_RUN, Operand};
use super::held::{Held, MAX_TRACKED, origin, read_operands};
use super::recipes::Words;
use mxray_format::{
    migraphx,
    model::{Builder, Class, EntityId, EntityKind, Origin, Role},
};
use std::collections::BTreeSet;

pub fn place(program: &Builder, graph: &Graph, held: &[Held], origins: &mut [Vec<Origin>]) {
    let main = &program.instructions()[..program.modules()[0].instructions.end as usize];
    if let Some(at) = main.iter().rposition(|instruction| instruction.op == migraphx::op::RETURN) {
        let is_output = |&id: &EntityId| graph.entity(id).kind == EntityKind::Output;
        origins[at] = graph.ids().filter(is_output).map(|id| origin(id, Role::Computes)).collect();
    }

    // For each instruction, the nodes of the nearest instructions after it that are not passive.
    let mut consumers = vec![BTreeSet::new(); program.instructions().len()];
    for (at, instruction) in program.instructions().iter().enumerate().rev() {
        let mut passed = std::mem::take(&mut consumers[at]);
        if held[at].passive {
            origins[at] = match class(instruction) {
                Class::View => of_view(program, at, graph, &held[at], &passed),
                _ => of_copy(graph, &held[at], &passed),
            };
        } else {
            passed = origins[at].iter().map(|origin| origin.entity).collect();
        }
        for operand in read_operands(instruction) {
            consumers[operand.index()].extend(passed.iter().take(MAX_RUN));
        }
    }
}

/// The consumers' operands that this value carries. Among very many, none is sought.
fn carried<'g>(
    graph: &'g Graph,
    held: &Held,
    consumers: &BTreeSet<EntityId>,
) -> Vec<(EntityId, &'g Operand)> {
    let searched = consumers.iter().filter(|&&node| graph.facts(node).operands.len() <= MAX_TRACKED);
    let operands = searched.flat_map(|&node| graph.facts(node).operands.iter().map(move |it| (node, it)));
    let is_held = |source| {
        let absorbed = std::iter::successors(Some(source), |&node| graph.absorbed_from(node));
        absorbed
            .take(MAX_RUN)
            .take_while(|node| !consumers.contains(node))
            .any(|node| held.nodes.contains(&node))
    };
    operands.filter(|(_, operand)| is_held(operand.source)).collect()
}

/// The source's view of the same kind on the way to a consumer, if there is no doubt which.
fn of_view(
    program: &Builder,
    at: usize,
    graph: &Graph,
    held: &Held,
    consumers: &BTreeSet<EntityId>,
) -> Vec<Origin> {
    let instruction = &program.instructions()[at];
    let words = Words::of(instruction);
    let views = carried(graph, held, consumers).into_iter().flat_map(|(_, operand)| &operand.views).copied();
    let mut views: BTreeSet<_> =
        views.filter(|&view| words.touch(&graph.entity(view).op_type, graph.facts(view).recipe)).collect();
    if views.len() > 1 {
        views.retain(|&view| graph.dims(view) == Some(instruction.results[0].shape.extents()));
    }
    views.iter().filter(|_| views.len() == 1).map(|&view| origin(view, Role::Computes)).collect()
}

/// A copy makes the source's views real, or else serves the node that reads it.
fn of_copy(graph: &Graph, held: &Held, consumers: &BTreeSet<EntityId>) -> Vec<Origin> {
    let carried = carried(graph, held, consumers);
    let mut nodes: BTreeSet<_> = carried.iter().flat_map(|(_, operand)| &operand.views).copied().collect();
    if nodes.is_empty() {
        nodes.extend(carried.iter().map(|&(node, _)| node));
    }
    if nodes.is_empty() {
        nodes.clone_from(consumers);
    }
    nodes.into_iter().map(|node| origin(node, Role::Inserted)).collect()
}
