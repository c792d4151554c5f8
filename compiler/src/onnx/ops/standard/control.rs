//! If, Loop and Scan.
//!
//! Their subgraphs become submodules, which need every shape to be the same in each branch and each
//! iteration. Where it is not, they are decided while compiling: one branch is inlined, or the loop
//! is unrolled.

use super::{LATEST, Row, general, inlinable};
use crate::ir::{DType, Shape};
use crate::onnx::lower::{
    Cx, Fault, Item, Result, Subgraph, Val, ensure, invalid, normalize_axis, unsupported,
};

pub const ROWS: &[Row] = &[
    inlinable("If", 1..=LATEST, conditional),
    inlinable("Loop", 1..=LATEST, |cx| {
        if cx.must_inline() { unrolled_loop(cx) } else { rolled_loop(cx).map(items) }
    }),
    general("Scan", 8..=8, |cx| batched_scan(cx).map(items)),
    general("Scan", 9..=LATEST, |cx| scan(cx, &cx.all_inputs()?, "scan_input_directions").map(items)),
];

fn items(tensors: Vec<Val<'_>>) -> Vec<Item<'_>> {
    tensors.into_iter().map(Item::Tensor).collect()
}

fn is_true(condition: Val) -> Result<bool> {
    Ok(condition.int()? != 0)
}

fn conditional(cx: &Cx) -> Result<Vec<Item<'_>>> {
    let (condition, branches) = (cx.input(0)?, [cx.subgraph("then_branch")?, cx.subgraph("else_branch")?]);
    if cx.must_inline() || condition.known().is_some() {
        cx.mark_evaluated();
        return branches[usize::from(!is_true(condition)?)].inline(Vec::new());
    }
    let [then, otherwise] = branches.map(|branch| branch.submodule(|| branch.call(0, || Ok(Vec::new()))));
    cx.conditional(condition, [then?, otherwise?]).map(items)
}

/// A loop's body, and the values that it carries.
fn loop_parts(cx: &Cx) -> Result<(Subgraph<'_>, Vec<Item<'_>>)> {
    let (body, carried) = (cx.subgraph("body")?, cx.items_from(2)?);
    ensure!(
        body.output_count() > carried.len(),
        "the body must give a condition and {} value(s)",
        carried.len()
    );
    Ok((body, carried))
}

/// The shape that the body takes its iteration number or its condition in.
fn control_dims(body: Subgraph, position: usize) -> Vec<u64> {
    if body.declares_vector(position) { vec![1] } else { Vec::new() }
}

const OPEN_LENGTH: &str = "its condition decides how long its scan outputs are";

fn rolled_loop(cx: &Cx) -> Result<Vec<Val<'_>>> {
    let (body, carried) = loop_parts(cx)?;
    let carried: Result<Vec<_>> = carried.into_iter().map(Item::tensor).collect();
    let carried = carried.map_err(|_| Fault::Varies("it carries a sequence".into()))?;
    let stacks = body.output_count() > 1 + carried.len();
    let length = match cx.optional(0) {
        _ if !stacks || !cx.optional(1).map_or(Ok(true), is_true)? => 0,
        Some(trips) => trips.int()?.max(0) as u64,
        None => return Err(Fault::Varies(OPEN_LENGTH.into())),
    };
    let trips = cx.optional(0).map_or_else(|| cx.full(DType::I64, &[], i64::MAX), Ok)?;
    let condition = cx.optional(1).map_or_else(|| cx.full(DType::Bool, &[], 1), Ok)?;
    let control =
        [Shape::new(DType::I64, control_dims(body, 0)), Shape::new(DType::Bool, control_dims(body, 1))];
    let shapes = control.into_iter().chain(carried.iter().map(|value| value.shape()));
    let parameters = || shapes.map(|shape| cx.parameter(shape)).collect();
    let submodule = body.submodule(|| {
        let returns = body.call(2 + carried.len(), parameters)?;
        let goes_on =
            || body.passes_through(1, 0) || returns[0].known().is_some_and(|flag| flag.data[..] == [1]);
        if length == 0 || goes_on() { Ok(returns) } else { Err(Fault::Varies(OPEN_LENGTH.into())) }
    })?;
    cx.run_loop([trips, condition], &carried, submodule, length)
}

fn unrolled_loop(cx: &Cx) -> Result<Vec<Item<'_>>> {
    let (body, mut carried) = loop_parts(cx)?;
    let trips = cx.optional(0).map_or(Ok(i64::MAX), Val::int)?;
    let mut going = cx.optional(1).map_or(Ok(true), is_true)?;
    let mut slices = vec![Vec::new(); body.output_count() - 1 - carried.len()];
    let mut iteration = 0;
    while going && iteration < trips {
        let control = [
            cx.full(DType::I64, &control_dims(body, 0), iteration)?,
            cx.full(DType::Bool, &control_dims(body, 1), 1)?,
        ];
        let count = carried.len();
        let mut outputs = body.inline([items(control.into()), carried].concat())?.into_iter();
        going = outputs.next().map_or(Ok(false), |condition| is_true(condition.tensor()?))?;
        carried = outputs.by_ref().take(count).collect();
        for (stack, slice) in slices.iter_mut().zip(outputs) {
            stack.push(slice.tensor()?.unsqueeze(0)?);
        }
        iteration += 1;
    }
    cx.mark_evaluated();
    if iteration == 0 && !slices.is_empty() {
        return Err(unsupported!("it never runs, so its scan outputs have no shape"));
    }
    let stacks = slices.iter().map(|stack| cx.concat(stack, 0).map(Item::Tensor));
    carried.into_iter().map(Ok).chain(stacks).collect()
}

/// An attribute with an integer for each scan input or output, 0 by default.
fn for_each_scan(cx: &Cx, name: &str, count: usize) -> Result<Vec<i64>> {
    let list = cx.attr_or(name, vec![0; count])?;
    ensure!(list.len() == count, "attribute `{name}` must have {count} values, not {}", list.len());
    Ok(list)
}

/// `inputs` are the states and then the tensors to scan, each backwards if `directions` says so.
fn scan<'a>(cx: &'a Cx, inputs: &[Val<'a>], directions: &str) -> Result<Vec<Val<'a>>> {
    let (body, count): (_, usize) = (cx.subgraph("body")?, cx.attr("num_scan_inputs")?);
    ensure!((1..=inputs.len()).contains(&count), "it cannot scan {count} of its {} input(s)", inputs.len());
    let (states, scanned) = inputs.split_at(inputs.len() - count);
    let axes = scanned.iter().zip(for_each_scan(cx, "scan_input_axes", count)?).map(|(x, axis)| x.axis(axis));
    let (axes, directions) = (axes.collect::<Result<Vec<_>>>()?, for_each_scan(cx, directions, count)?);
    let length = scanned[0].dim(axes[0])?;
    ensure!(
        scanned.iter().zip(&axes).all(|(x, &axis)| x.dims()[axis] == length),
        "the scan inputs differ in length"
    );
    let stacked = body.output_count().checked_sub(states.len());
    let stacked = stacked.ok_or_else(|| invalid!("the body must give {} state(s)", states.len()))?;
    let mut results = cx.repeat(length, states, |iteration, states| {
        let element = |at: usize| {
            // An index of -1 is the last element.
            scanned[at].gather(axes[at], if directions[at] == 0 { iteration } else { !iteration })
        };
        body.call(inputs.len(), || states.iter().copied().map(Ok).chain((0..count).map(element)).collect())
    })?;
    let layouts = for_each_scan(cx, "scan_output_axes", stacked)?;
    let layouts = layouts.into_iter().zip(for_each_scan(cx, "scan_output_directions", stacked)?);
    for (stack, (axis, direction)) in results[states.len()..].iter_mut().zip(layouts) {
        let ordered = if direction == 0 { *stack } else { stack.reverse(0)? };
        *stack = ordered.move_axis(0, normalize_axis(axis, stack.rank())?)?;
    }
    Ok(results)
}

/// In opset 8 every input has a batch axis first, and each sample is scanned on its own.
fn batched_scan(cx: &Cx) -> Result<Vec<Val<'_>>> {
    if cx.optional(0).is_some() {
        return Err(unsupported!("`sequence_lens` is not supported"));
    }
    let inputs: Vec<_> = cx.items_from(1)?.into_iter().map(Item::tensor).collect::<Result<_>>()?;
    cx.repeat(cx.input(1)?.dim(0)?, &[], |sample, _| {
        scan(
            cx,
            &inputs.iter().map(|input| input.gather(0, sample)).collect::<Result<Vec<_>>>()?,
            "directions",
        )
    })
}
