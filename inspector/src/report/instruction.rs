//! Why an instruction is there.

use super::{Printer, json};
use crate::{
    Inspector, Result,
    document::story::Teller,
    query::{Particulars, Statistics},
};
use mxray_format::model::InstructionId;
use serde_json::{Value, json};

/// An instruction with its nodes, arguments, body, inputs and users.
pub fn instruction(printer: &mut Printer, inspector: &Inspector, id: InstructionId) -> Result<()> {
    let mut particulars = inspector.particulars(id)?;
    particulars.damage.take().map_or(Ok(()), Err)?;
    let statistics = inspector.statistics(id)?;
    printer.report(
        || {
            Ok(Teller::for_page(inspector)
                .instruction(&particulars, statistics.as_ref())?
                .page(inspector.target()))
        },
        || instruction_json(inspector, &particulars, statistics.as_ref()),
    )
}

fn instruction_json(
    inspector: &Inspector,
    found: &Particulars,
    statistics: Option<&Statistics>,
) -> Result<Value> {
    let instruction = &found.row.instruction;
    let results = instruction.results.iter();
    let results =
        results.map(|result| json!({ "name": json::known(&result.name), "shape": result.shape.to_string() }));
    let scratch = found.scratch.iter().map(|range| json!([range.start, range.end]));
    let statistics = statistics.map(json::statistics);
    let scalars = inspector
        .scalars_of(&found.row)?
        .into_iter()
        .map(|(count, offset)| json!({ "value": count.to_string(), "kernarg_offset": offset }));
    let formula = inspector.varying_grid(instruction).map(|grid| grid.to_string());
    let code = found.code.as_ref().ok().and_then(Option::as_ref);
    let more = json!({
    "module": found.module,
    "class": found.row.class.name(),
    "dispatch": found.dispatch.as_ref().map(|dispatch| dispatch.id.0),
    "attributes": json::attributes(&instruction.attributes),
    "results": results.collect::<Value>(),
    "scratch": scratch.collect::<Value>(),
    "pass": found.made_by.as_ref().map(|(pass, _)| pass),
    "rule": found.made_by.as_ref().map(|(_, rule)| rule),
    "grid": inspector.geometry(instruction).filter(|_| formula.is_none()).map(|size| size.grid()),
    "grid_formula": formula,
    "workgroup": inspector.geometry(instruction).map(|size| size.workgroup()),
    "target": json::known(inspector.target()),
    "code": code.map(json::code),
    "schedule": inspector.schedule_of(instruction)?.as_ref().map(json::schedule),
    "occupancy": code.and_then(|code| inspector.occupancy(instruction, code)).as_ref().map(json::occupancy),
    "same_code": json::indices(&found.same_code),
    "arguments": json::arguments(&found.arguments),
    "scalars": scalars.collect::<Value>(),
    "body": json::indices(&found.body),
    "inputs": json::indices(&found.inputs),
    "users": json::indices(&found.users),
    "statistics": statistics,
    "nodes": json::nodes(inspector, &found.row.symbols)?,
    });
    Ok(json::instruction(&found.row, more))
}
