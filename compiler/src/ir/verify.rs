//! Checks a program between passes:
//!
//! - each module ends with its only `return`, and uses live values of its own alone;
//! - each result has the shape that its primitive gives;
//! - a submodule's parameters and results fit its owner, which may set a variable where they differ;
//! - no origin is lost: an entity that ever had an instruction still has one, unless the rewriter
//!   recorded that its value was used up or its work needless.

use super::error::{IrError, ensure};
use super::extent::{Checks, dims};
use super::graph::Graph;
use super::ids::{InstructionId, Value};
use super::infer::infer;
use super::op::Op;
use super::tensor::{DType, Shape};
use mxray_format::model::{ModuleId, ModuleKind};
use rustc_hash::FxHashSet;

pub fn verify(graph: &Graph) -> Result<(), IrError> {
    for module in [ModuleKind::Graph, ModuleKind::Body].into_iter().flat_map(|kind| graph.live_modules(kind))
    {
        let order = graph.order(module);
        let first_return = order.iter().position(|&id| graph[id].op == Op::Return);
        ensure!(
            first_return == Some(order.len() - 1),
            "module {} must end with its only return",
            graph[module].name
        );
        for id in order {
            check_instruction(graph, module, id)
                .map_err(|error| IrError::Invalid(format!("{}: {error}", describe(graph, id))))?;
        }
    }
    check_origins(graph)
}

/// Names an instruction in a message.
pub(super) fn describe(graph: &Graph, id: InstructionId) -> String {
    match graph[id].results.first().filter(|result| !result.name.is_empty()) {
        Some(result) => format!("%{} = {}", result.name, graph[id].op.name()),
        None => format!("{} (instruction {})", graph[id].op.name(), id.index()),
    }
}

fn check_instruction(graph: &Graph, module: ModuleId, id: InstructionId) -> Result<(), IrError> {
    let instruction = &graph[id];
    ensure!(instruction.is_live() && instruction.module == module, "it is used where it does not exist");
    if !instruction.op.is_pure() {
        return check_control(graph, id);
    }
    let operands: Vec<_> = instruction.inputs.iter().map(|&input| graph.shape(input)).collect();
    let (expected, actual) =
        (infer(&instruction.op, &operands, &mut Checks::default())?, &instruction.results[0].shape);
    ensure!(expected == *actual, "its result is {expected}, not {actual}");
    Ok(())
}

pub(super) fn check_control(graph: &Graph, id: InstructionId) -> Result<(), IrError> {
    let instruction = &graph[id];
    let inputs = shapes(graph, &instruction.inputs);
    let results: Vec<_> = instruction.results.iter().map(|result| result.shape.clone()).collect();
    let same = |what: &str, actual: &[Shape], expected: &[Shape]| {
        ensure!(actual == expected, "the submodule {what} {}, not {}", list(actual), list(expected));
        Ok(())
    };
    let copies = |what: &str, from: &[Shape], to: &[Shape]| {
        let fits = |(from, to): (&Shape, &Shape)| {
            (from.dtype, from.dims.len()) == (to.dtype, to.dims.len())
                && from
                    .dims
                    .iter()
                    .zip(&to.dims)
                    .all(|(from, to)| from == to || instruction.sets.contains(to))
        };
        if from.len() == to.len() && from.iter().zip(to).all(fits) { Ok(()) } else { same(what, from, to) }
    };
    match (&instruction.op, &inputs[..], &instruction.submodules[..]) {
        (Op::If, [condition, captures @ ..], branches @ [_, _]) => {
            expect_one(condition, DType::Bool, "a condition")?;
            branches.iter().try_for_each(|&branch| {
                let (parameters, returns) = signature(graph, branch);
                same("takes", &parameters, captures).and(copies("returns", &returns, &results))
            })
        }
        (Op::Dispatch, _, &[body]) => {
            let (_, returns) = signature(graph, body);
            // A kernel is compiled for its arguments' strides as well.
            let lines = graph.order(body).into_iter().filter(|&line| graph[line].op == Op::Parameter);
            let parameters: Vec<_> = lines.map(|line| graph[line].results[0].shape.clone()).collect();
            let inputs: Vec<_> = instruction.inputs.iter().map(|&input| graph.shape(input).clone()).collect();
            same("takes", &parameters, &inputs).and(same("returns", &returns, &results))
        }
        (&Op::Loop { carried }, [trips, condition, rest @ ..], &[body])
            if carried <= rest.len().min(results.len()) =>
        {
            let (parameters, returns) = signature(graph, body);
            let ([iteration, going, taken @ ..], [next, given @ ..]) = (&parameters[..], &returns[..]) else {
                return Err(IrError::Invalid(
                    "a loop's body must take an iteration and a condition, and return a condition".into(),
                ));
            };
            [trips, iteration]
                .iter()
                .try_for_each(|count| expect_one(count, DType::I64, "a loop's count"))?;
            [condition, going, next]
                .iter()
                .try_for_each(|flag| expect_one(flag, DType::Bool, "a condition"))?;
            let slice =
                |stack: &Shape| Shape::new(stack.dtype, stack.dims.get(1..).map_or(dims![-1], Vec::from));
            let expected: Vec<_> =
                results[..carried].iter().cloned().chain(results[carried..].iter().map(slice)).collect();
            same("takes", taken, &[&results[..carried], &rest[carried..]].concat())?;
            copies("returns", given, &expected)?;
            copies("carries", &rest[..carried], &results[..carried])
        }
        (Op::Check(_), [], []) if results.is_empty() => Ok(()),
        (Op::Measure { variables }, [values], []) if results.is_empty() => {
            let fits = *values == Shape::new(DType::I64, dims![variables.len()]);
            ensure!(
                fits && variables.iter().all(|it| it.is_variable()),
                "it cannot set {variables:?} to {values}"
            );
            Ok(())
        }
        (Op::Parameter, [], []) if results.len() == 1 => Ok(()),
        (Op::Return, _, []) if results.is_empty() => Ok(()),
        (Op::Draw { .. }, [], []) if let [key] = &results[..] => expect_one(key, DType::U64, "a draw"),
        (Op::Opaque { .. }, _, []) => Ok(()),
        _ => Err(IrError::Invalid("it has the wrong number of operands, results or submodules".into())),
    }
}

fn shapes(graph: &Graph, values: &[Value]) -> Vec<Shape> {
    values.iter().map(|&value| graph.shape(value).packed()).collect()
}

/// What a module takes and returns.
fn signature(graph: &Graph, module: ModuleId) -> (Vec<Shape>, Vec<Shape>) {
    let order = graph.order(module);
    let parameters =
        order.iter().filter(|&&id| graph[id].op == Op::Parameter).flat_map(|&id| &graph[id].results);
    let returns = order.last().map(|&id| shapes(graph, &graph[id].inputs));
    (parameters.map(|result| result.shape.packed()).collect(), returns.unwrap_or_default())
}

fn check_origins(graph: &Graph) -> Result<(), IrError> {
    let (live, retired): (Vec<_>, Vec<_>) =
        graph.instructions.iter().partition(|instruction| instruction.is_live());
    let named: FxHashSet<_> =
        live.iter().flat_map(|instruction| &instruction.origins).map(|origin| origin.entity).collect();
    for entity in retired.iter().flat_map(|instruction| &instruction.origins).map(|origin| origin.entity) {
        let accounted = named.contains(&entity)
            || graph.evaluated.contains_key(&entity)
            || graph.dropped.contains_key(&entity);
        ensure!(accounted, "source entity {entity} lost its last instruction");
    }
    Ok(())
}

pub(super) fn expect_one(shape: &Shape, dtype: DType, what: &str) -> Result<(), IrError> {
    ensure!(shape.dtype == dtype && shape.elements() == 1, "{what} must be one {dtype}, not {shape}");
    Ok(())
}

pub(super) fn list(shapes: &[Shape]) -> String {
    format!("({})", shapes.iter().map(Shape::to_string).collect::<Vec<_>>().join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Rewriter, Unary, result_of};

    const NEGATED_EXP: &str = "%x = parameter : f32[2]\n%e = exp %x from E\n%n = neg %e from N\nreturn %n\n";

    /// Replaces both nodes by one instruction, of which the pass says only that it derives from `N`.
    fn carelessly_rewritten() -> (Graph, InstructionId) {
        let mut graph =
            Graph::lift(&mxray_format::text::read(NEGATED_EXP, ".".as_ref()).unwrap(), Ok).unwrap();
        let [x, negation] = [0, 2].map(InstructionId::at);
        let mut rewriter = Rewriter::new(&mut graph, "careless");
        let mut patch = rewriter.patch("rule");
        let new = patch.derive(&[negation], Op::Unary(Unary::Tanh), &[result_of(x)]).unwrap();
        patch.replace(result_of(negation), new).unwrap();
        (graph, new.instruction)
    }

    #[test]
    fn the_rewriter_carries_an_origin_that_a_pass_forgets() {
        let (graph, new) = carelessly_rewritten();
        assert_eq!(graph[new].origins.iter().map(|origin| origin.entity.0).collect::<Vec<_>>(), [0, 1]);
        assert_eq!(verify(&graph), Ok(()));
    }

    #[test]
    fn a_lost_origin_fails_verification() {
        let (mut graph, new) = carelessly_rewritten();
        graph.edit(new).origins.remove(0);
        assert_eq!(verify(&graph), Err(IrError::Invalid("source entity 0 lost its last instruction".into())));
    }
}
