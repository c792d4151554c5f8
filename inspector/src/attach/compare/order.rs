//! Whether a program reads the model's matrices in an order that the model allows. Two layers that have
//! changed places leave every weight in the file.

use super::expected::{Expected, Kind};
use super::search::Found;
use crate::attach::graph::Graph;
use mxray_format::model::{Builder, Class, InstructionId, TensorId};
use std::collections::HashMap;

/// A compiler may find that the result of one of these does not need some operand.
const SELECTING: [&str; 8] =
    ["Concat", "Where", "CastLike", "Shape", "If", "Loop", "SequenceConstruct", "SequenceInsert"];

/// Two weights of which the model needs the first before the second, and the program reads the second first.
pub fn inversion(
    program: &Builder,
    graph: &Graph,
    expected: &Expected,
    found: &Found,
) -> Option<[TensorId; 2]> {
    let matrices = || expected.uses.iter().filter(|used| used.kind == Kind::Matrix);
    let mut uses = HashMap::<_, usize>::new();
    matrices().flat_map(|used| &used.weights).for_each(|&weight| *uses.entry(weight).or_default() += 1);
    let times = times_of_use(program);
    let mut placed = HashMap::new();
    for used in matrices() {
        let literals = used.forms.clone().filter_map(|form| found.forms.get(&form)).flatten();
        let span = literals.map(|id| times[id.index()]).reduce(|a, b| Some(widened(a?, b?))).flatten();
        if let (Some(span), &[weight]) = (span, &used.weights[..])
            && uses[&weight] == 1
        {
            placed.insert(used.node, (span, weight));
        }
    }
    // For each node, the matrix before it that is read last.
    let mut latest = vec![None; graph.model.entities.len()];
    for id in graph.operands_first().into_iter().filter(|&id| !graph.facts(id).constant) {
        let entity = graph.entity(id);
        let makers = entity.inputs.iter().flatten().filter_map(|&tensor| graph.producer(tensor));
        let before = makers.filter_map(|maker| latest[maker.index()]).max();
        let before = before.filter(|_| !SELECTING.contains(&entity.op_type.as_str()));
        latest[id.index()] = match (before, placed.get(&id)) {
            (Some((time, first)), Some(&([_, last], second))) if last < time => return Some([first, second]),
            (_, Some(&([first, _], weight))) => before.max(Some((first, weight))),
            _ => before,
        };
    }
    None
}

fn widened(a: [InstructionId; 2], b: [InstructionId; 2]) -> [InstructionId; 2] {
    [a[0].min(b[0]), a[1].max(b[1])]
}

/// For each constant, the first and the last instruction that puts it together with an input. None is known
/// in a program of several modules, whose order in the file is not that of a run.
fn times_of_use(program: &Builder) -> Vec<Option<[InstructionId; 2]>> {
    let mut times = vec![None; program.instructions().len()];
    let [main] = program.modules() else { return times };
    let (ids, dialect) = (main.instructions.clone().map(InstructionId), program.facts().dialect);
    let mut varies = vec![false; times.len()];
    for id in ids.clone() {
        varies[id.index()] = program[id].class(dialect) == Class::Parameter
            || program[id].inputs.iter().any(|input| varies[input.instruction.index()]);
    }
    for id in ids.rev() {
        let Some(own) = (if varies[id.index()] { Some([id, id]) } else { times[id.index()] }) else {
            continue;
        };
        for input in &program[id].inputs {
            let time = &mut times[input.instruction.index()];
            *time = Some(time.map_or(own, |known| widened(known, own)));
        }
    }
    times
}
