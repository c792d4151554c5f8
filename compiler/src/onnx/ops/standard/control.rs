//! If, Loop and Scan.
//!
//! If and Loop are tried in each way that [`Attempt`] lists, so that their shapes are fixed wherever they can be.

use super::{LATEST, Row, general, inlinable};
use crate::ir::{DType, Extent, Shape, dims};
use crate::onnx::lower::{
    Attempt, Cx, Fault, Item, Result, Subgraph, Val, demand, ensure, invalid, normalize_axis, unsupported,
};
use mxray_format::model::Variable;

pub const ROWS: &[Row] = &[
    inlinable("If", 1..=LATEST, conditional),
    inlinable("Loop", 1..=LATEST, |cx| {
        if cx.attempt().inlines() { unrolled_loop(cx) } else { rolled_loop(cx).map(items) }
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
    let (condition, branches) =
        (cx.input(0)?.single()?, [cx.subgraph("then_branch")?, cx.subgraph("else_branch")?]);
    if cx.attempt().inlines() || condition.known().is_some() {
        cx.mark_evaluated();
        return branches[usize::from(!is_true(condition)?)].inline(Vec::new());
    }
    if *cx.attempt() == Attempt::Fixed {
        let [then, otherwise] = branches.map(Subgraph::branch);
        let (then, otherwise) = (then?, otherwise?);
        return match then.returns == otherwise.returns {
            true => cx.conditional(condition, [then, otherwise]).map(items),
            false => Err(Fault::Varies("its branches differ in shape".into())),
        };
    }
    let [then, otherwise] = branches.map(Subgraph::try_branch);
    let submodules = match (then?, otherwise?) {
        (Ok(then), Ok(otherwise)) => [then, otherwise],
        (Err(broken), Ok(otherwise)) => [branches[0].failing(broken, &otherwise)?, otherwise],
        (Ok(then), Err(broken)) => {
            let otherwise = branches[1].failing(broken, &then)?;
            [then, otherwise]
        }
        (Err(broken), Err(_)) => return Err(branches[0].blame(broken)),
    };
    cx.conditional(condition, submodules).map(items)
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
fn control_dims(body: Subgraph, position: usize) -> Vec<Extent> {
    if body.declares_vector(position) { dims![1] } else { Vec::new() }
}

fn rolled_loop(cx: &Cx) -> Result<Vec<Val<'_>>> {
    let (body, carried) = loop_parts(cx)?;
    let carried: Result<Vec<_>> = carried.into_iter().map(Item::tensor).collect();
    let carried = carried.map_err(|_| Fault::Varies("it carries a sequence".into()))?;
    let growing = if let Attempt::Free(growing) = cx.attempt() { Some(growing) } else { None };
    let (mut shapes, mut sets): (Vec<_>, Vec<_>) =
        (carried.iter().map(|value| value.shape()).collect(), Vec::new());
    for &[at, axis] in growing.into_iter().flatten() {
        if let Some(dim) = shapes.get_mut(at).and_then(|shape| shape.dims.get_mut(axis)) {
            *dim = *sets.push_mut(cx.variable("carried", Variable::LIMIT));
        }
    }
    let has_stacks = body.output_count() > 1 + carried.len();
    let planned = if has_stacks { planned_trips(cx)? } else { Some(Extent::ZERO) };
    let trips = cx.optional(0).map_or_else(|| cx.full(DType::I64, &[], i64::MAX), Ok)?;
    let condition = cx.optional(1).map_or_else(|| cx.full(DType::Bool, &[], 1), Ok)?;
    let control =
        [Shape::new(DType::I64, control_dims(body, 0)), Shape::new(DType::Bool, control_dims(body, 1))];
    let parameters = || control.into_iter().chain(shapes.clone()).map(|shape| cx.parameter(shape)).collect();
    let mut goes_on = body.passes_through(1, 0);
    let submodule = body.submodule(|| {
        let returns = body.call(2 + carried.len(), parameters)?;
        goes_on = goes_on || has_stacks && returns[0].known().is_some_and(|flag| flag.data[..] == [1]);
        Ok(returns)
    })?;

    let changes = changed_lengths(&shapes, &submodule.returns[1..], &sets);
    let length = match (planned.filter(|&length| length == 0 || goes_on), growing) {
        (_, Some(_)) if !changes.is_empty() => return Err(Fault::Grows(changes)),
        (Some(length), _) => length,
        (None, Some(_)) => {
            *sets.push_mut(cx.variable("iterations", trips.formula()?.map_or(Variable::LIMIT, Extent::most)))
        }
        (None, None) => {
            return Err(Fault::Varies("its condition decides how long its scan outputs are".into()));
        }
    };
    cx.run_loop([trips, condition], &carried, submodule, length, sets)
}

/// How often a loop runs unless its body stops it, if no data decides that.
fn planned_trips(cx: &Cx) -> Result<Option<Extent>> {
    let starts = cx.optional(1).map_or(Ok(Some(Extent::ONE)), Val::formula)?;
    if starts == Some(Extent::ZERO) {
        return Ok(starts);
    }
    let trips = cx.optional(0).map_or(Ok(None), Val::formula)?;
    Ok(starts.zip(trips).map(|(starts, trips)| starts * trips.max(0)))
}

/// Each carried value's position with each axis on which the body may change its length, unless that is `known`.
fn changed_lengths(taken: &[Shape], given: &[Shape], known: &[Extent]) -> Vec<[usize; 2]> {
    let of_value = |(at, (taken, given)): (usize, (&Shape, &Shape))| {
        let axes = taken.dims.iter().zip(&given.dims).enumerate();
        Vec::from_iter(
            axes.filter(|(_, (old, new))| old != new && !known.contains(old)).map(|(axis, _)| [at, axis]),
        )
    };
    taken.iter().zip(given).enumerate().flat_map(of_value).collect()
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
    for (x, &axis) in scanned.iter().zip(&axes) {
        demand!(cx, x.dims()[axis].equals(length), "the scan inputs differ in length");
    }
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
