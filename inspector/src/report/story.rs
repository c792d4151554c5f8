//! What happened to a node.

use super::{Printer, json};
use crate::{
    Inspector, Result,
    document::story::Teller,
    query::{Account, Holding, Step},
};
use mxray_format::model::{EntityId, InstructionId};
use serde_json::{Value, json};

/// A node's way from the model through each rewrite to kernels and machine code.
pub fn story(printer: &mut Printer, inspector: &Inspector, id: EntityId) -> Result<()> {
    let account = inspector.account(id)?;
    if printer.is_json() {
        return printer.json(story_json(inspector, &account)?);
    }
    let story = Teller::for_page(inspector).node(&account)?;
    printer.document(&story.page(inspector.target()))?;
    story.damage.map_or(Ok(()), Err)
}

fn story_json(inspector: &Inspector, story: &Account) -> Result<Value> {
    let (id, entity) = (story.node.id, &story.node.entity);
    let tensor = |row: &Holding| {
        json!({
            "name": row.tensor.name,
            "shape": row.tensor.shape.as_ref().map(ToString::to_string),
            "instruction": row.holder.map(|holder| holder.0),
            "stored": row.holder.is_some() && row.fused_into.is_none(),
        })
    };
    let operators =
        |list: &[(InstructionId, String)]| list.iter().map(|(_, op)| op.as_str()).collect::<Value>();
    let step = |step: &Step| json!({ "pass": step.pass, "rule": step.rule, "took": operators(&step.took), "made": operators(&step.made) });
    let mut places = Vec::new();
    for (row, lines) in &story.places {
        let ranges = match inspector.ranges_of_lines(row, lines.iter().map(|line| line.id)) {
            Err(crate::Error::Code(_)) => None,
            ranges => ranges?,
        };
        let more = json!({
            "role": row.symbol(id).map(|symbol| symbol.role.name()),
            "body": json::indices(lines.iter().map(|line| &line.id)),
            "ranges": ranges.map(|ranges| ranges.into_iter().map(|range| json!([range.start, range.end])).collect::<Value>()),
        });
        places.push(json::instruction(row, more));
    }
    Ok(json!({
        "id": id.0,
        "name": entity.name,
        "op_type": entity.op_type,
        "fate": entity.fate_name(),
        "instructions": json::indices(&story.node.instructions),
        "symbol": story.node.symbol,
        "inferred": inspector.is_inferred(&story.node)?,
        "pass": story.decided_by.as_ref().map(|(pass, _)| pass),
        "kind": entity.kind.name(),
        "attributes": json::attributes(&entity.attributes),
        "inputs": story.inputs.iter().map(tensor).collect::<Value>(),
        "outputs": story.outputs.iter().map(tensor).collect::<Value>(),
        "callers": story.callers.iter().map(|(node, graph)| json!({ "node": node, "graph": graph })).collect::<Value>(),
        "history": story.steps.iter().map(step).collect::<Value>(),
        "places": places,
        "users": json::indices(story.users.iter()),
        "target": json::known(inspector.target()),
        "source": json::source(&story.source),
        "extents": entity.extents(),
        "obstacle": entity.obstacle(),
    }))
}
