//! What a run's checks found, and what it made, in the model's own terms.

use super::{Printer, comparison, elements::summary, json};
use crate::{
    Inspector, Result,
    document::{Document, Table},
    query::Statistics,
    text::{self, counted},
};
use mxray_format::{
    Setting,
    model::{Array, EntityId, InstructionId, Role, Value},
};
use mxray_runtime::{
    Cause, NonFinite, arrays,
    run::{BadIndices, HalfRange, Run, Stop},
};
use serde_json::json;

/// The most rows of a list, and the most elements of an output that JSON holds.
const LISTED: usize = 15;
const LISTED_ELEMENTS: u64 = 1024;

/// Whether a check found a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It did not, though it may have had something to say.
    Passed,
    /// It did.
    Failed,
}

/// What a check found, if that is why a run stopped.
pub fn finding(printer: &mut Printer, inspector: &Inspector, run: &Run, stop: &Stop) -> Result<Verdict> {
    let fails = match stop {
        Stop::NonFinite(found) => {
            non_finite(printer, inspector, run, found).map(|()| found.cause == Cause::FiniteOperands)
        }
        Stop::BadIndices(found) => bad_indices(printer, inspector, run, found).map(|()| true),
        Stop::HalfRange(found) => half_range(printer, inspector, found).map(|()| !found.tensors.is_empty()),
        Stop::Compared(found) if found.passes() && !printer.is_json() => {
            printer.compose(|document| comparison::passed(document, found)).map(|()| false)
        }
        Stop::Compared(found) => {
            comparison::comparison(printer, inspector, found, LISTED).map(|()| !found.passes())
        }
        _ => Ok(false),
    };
    Ok(if fails? { Verdict::Failed } else { Verdict::Passed })
}

/// A line about each output of a run.
pub fn outputs(printer: &mut Printer, inspector: &Inspector, outputs: &[Array]) -> Result<()> {
    for ((name, _), array) in inspector.program().facts().outputs.iter().zip(outputs) {
        if !printer.is_json() {
            printer.line(summary(name, array)?)?;
            continue;
        }
        let elements =
            (array.shape.elements() <= LISTED_ELEMENTS).then(|| arrays::packed(array)).transpose()?;
        printer.json(json!({
            "kind": "output",
            "name": name,
            "shape": array.shape.to_string(),
            "dims": array.shape.extents(),
            "statistics": Statistics::of_array(array).as_ref().map(json::statistics),
            "values": elements.as_ref().map(json::elements),
        }))?;
    }
    Ok(())
}

/// The nodes that make a value: those of its line in the kernel's body or, if no line is known, all of the kernel's.
fn makers(inspector: &Inspector, run: &Run, value: Value) -> Result<Vec<EntityId>> {
    let line = if run.can_recompute() { inspector.line_of(value)? } else { value };
    let origins = inspector.program().get(line.instruction)?.origins;
    let nodes = origins
        .iter()
        .filter(|origin| origin.role != Role::Inserted && origin.entity.0 < inspector.program().node_count());
    let mut nodes = Vec::from_iter(nodes.map(|origin| origin.entity));
    nodes.dedup();
    Ok(nodes)
}

fn symbols(inspector: &Inspector, nodes: &[EntityId]) -> Result<Vec<String>> {
    Ok(nodes.iter().map(|&node| inspector.program().symbol(node)).collect::<Result<_, _>>()?)
}

/// The replay and the iterations under way, each after a comma; empty if there is only one.
pub(crate) fn moment(run: &Run) -> String {
    let (replay, replays) = run.replay();
    let replay = (replays > 1).then(|| format!(", replay {replay} of {replays}"));
    let iterations = run.iterations().into_iter();
    replay
        .into_iter()
        .chain(iterations.map(|(id, iteration)| format!(", iteration {iteration} of @{id}")))
        .collect()
}

fn dispatch(inspector: &Inspector, run: &Run, id: InstructionId) -> Result<String> {
    let row = inspector.row(id)?;
    Ok(format!("{} {}{}", row.label, row.title(), moment(run)))
}

fn non_finite(printer: &mut Printer, inspector: &Inspector, run: &Run, found: &NonFinite) -> Result<()> {
    let NonFinite { value, nans, infinities, first, cause } = found;
    let (id, nodes) =
        (inspector.outermost(value.instruction)?, symbols(inspector, &makers(inspector, run, *value)?)?);
    let (name, shape) =
        (inspector.value_name(*value)?, run.sizes().settle_shape(&inspector.output_of(*value)?.shape));
    let (key, words) = match *cause {
        Cause::FiniteOperands => ("finite", "finite inputs".into()),
        Cause::Infinities => ("infinities", "inputs that were infinite already".into()),
        Cause::Given(operand) => ("given", format!("the NaN in {}", inspector.value_name(operand)?)),
    };
    let is_recomputed = id != value.instruction;
    let document = || {
        let made = match (nans, infinities) {
            (_, 0) => "NaN",
            (0, _) => "infinity",
            _ => "NaN and infinity",
        };
        let (mut document, mut table) = (Document::default(), Table::plain());
        let who = if nodes.is_empty() { format!("@{id}") } else { nodes.join(", ") };
        document.heading(format_args!("{who} made {made} from {words}"));
        table.field("dispatch", dispatch(inspector, run, id)?);
        table.field(
            "result",
            format_args!("{name} {shape}: {nans} NaN, {infinities} infinite, the first at {first:?}"),
        );
        document.table(2, table);
        if is_recomputed {
            document.aside(
                "  The kernel never stores this tensor, so it was computed again from the kernel's operands.",
            );
        } else if nodes.len() > 1 && !run.can_recompute() {
            let setting = inspector.wording().name(Setting::NoFuse);
            document.aside(format_args!(
                "  These nodes are fused; a program compiled with {setting} tells them apart."
            ));
        }
        Ok(document)
    };
    let as_json = || {
        Ok(json!({
            "kind": "non_finite",
            "fails": *cause == Cause::FiniteOperands,
            "symbols": nodes,
            "index": id.0,
            "replay": run.replay().0,
            "tensor": name,
            "shape": shape.to_string(),
            "recomputed": is_recomputed,
            "from": key,
            "nans": nans,
            "infinities": infinities,
            "first": first,
        }))
    };
    printer.report(document, as_json)
}

fn bad_indices(printer: &mut Printer, inspector: &Inspector, run: &Run, found: &BadIndices) -> Result<()> {
    let BadIndices { tensors: [indices, data], count, first, index, axis, length, .. } = found;
    let node = inspector.program().symbol(found.node)?;
    let document = || {
        let (mut document, mut table) = (Document::default(), Table::plain());
        document.heading(format_args!(
            "{node} was given the index {index}, where axis {axis} of {data} has {length}"
        ));
        table.field("dispatch", dispatch(inspector, run, found.dispatch)?);
        table.field("indices", format_args!("{indices}: {count} out of range, the first at {first:?}"));
        document.table(2, table);
        Ok(document)
    };
    let as_json = || {
        Ok(json!({
            "kind": "bad_indices",
            "fails": true,
            "symbols": [node],
            "index": found.dispatch.0,
            "replay": run.replay().0,
            "tensor": indices,
            "into": data,
            "count": count,
            "first": first,
            "value": index,
            "axis": axis,
            "length": length,
        }))
    };
    printer.report(document, as_json)
}

/// Converters take nodes by name, so one that has none cannot be on the list.
fn half_range(printer: &mut Printer, inspector: &Inspector, found: &HalfRange) -> Result<()> {
    let program = inspector.program();
    let names = found.nodes.iter().map(|&node| Ok(program.get(node)?.name)).collect::<Result<Vec<_>>>()?;
    let (unnamed, names): (Vec<_>, Vec<_>) = names.into_iter().partition(String::is_empty);
    let document = || {
        let (mut document, all) = (Document::default(), counted(found.checked, "tensor"));
        let mut table = Table::new(&["", ">largest", ">typical", "~node"]);
        for tensor in found.tensors.iter().take(LISTED) {
            let fault = if tensor.overflows > 0 {
                format!("{} overflow", tensor.overflows)
            } else {
                "underflows".into()
            };
            let [largest, typical] = [tensor.largest, tensor.typical].map(text::number);
            table.row([fault, largest, typical, inspector.maker(tensor.tensor)?.0]);
        }
        if found.tensors.len() > LISTED {
            table.row(["", "", "", &format!("({} more)", found.tensors.len() - LISTED)]);
        }
        if found.tensors.is_empty() {
            document.line(format_args!("f16 can hold each of {all}"));
            return Ok(document);
        }
        document.section(format_args!("f16 cannot hold {} of {all}", found.tensors.len()), table);
        document.heading(format_args!(
            "Keep {} in f32, as a converter's node_block_list",
            counted(names.len(), "node")
        ));
        document.line(json!(names));
        if !unnamed.is_empty() {
            document.line(format_args!("Name the model's nodes first: {} more have no name.", unnamed.len()));
        }
        Ok(document)
    };
    let as_json = || {
        let tensors = found.tensors.iter().map(|it| {
            let (name, node) = inspector.maker(it.tensor)?;
            Ok(json!({
                "tensor": program.get(it.tensor)?.name,
                "symbols": Vec::from_iter(node.map(|_| name)),
                "overflows": it.overflows,
                "largest": it.largest,
                "typical": it.typical,
            }))
        });
        Ok(json!({
            "kind": "f16_range",
            "fails": !found.tensors.is_empty(),
            "node_block_list": names,
            "unnamed_nodes": unnamed.len(),
            "checked": found.checked,
            "tensors": tensors.collect::<Result<Vec<_>>>()?,
        }))
    };
    printer.report(document, as_json)
}
