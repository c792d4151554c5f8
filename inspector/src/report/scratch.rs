//! Which values live at a byte of the scratch arena, and when.

use super::{Printer, json};
use crate::{
    Inspector, Result,
    document::{Document, Link, Table},
    query::Tenant,
};
use mxray_format::model::InstructionId;
use serde_json::{Value, json};

/// The values that hold a byte of the scratch arena, in the order of a run.
pub fn scratch(printer: &mut Printer, inspector: &Inspector, offset: u64) -> Result<()> {
    let tenants = inspector.tenants(offset)?;
    if printer.is_json() {
        return tenants.iter().try_for_each(|tenant| printer.json(tenant_json(inspector, tenant, offset)?));
    }
    let label = |id: Option<InstructionId>| -> Result<String> {
        Ok(id
            .map(|id| inspector.row_in_brief(id))
            .transpose()?
            .map(|row| row.label.clone())
            .unwrap_or_default())
    };
    let has_arenas = tenants.iter().any(|tenant| tenant.arena != tenants[0].arena);
    let mut table = Table::new(&["from", "until", "arena", "bytes", "shape", "~value", "~made by", "~nodes"]);
    for tenant in &tenants {
        let (row, (first, last)) = (inspector.row(tenant.maker)?, tenant.life.unzip());
        let Tenant { range, name, shape, .. } = tenant;
        let arena = label(tenant.arena.filter(|_| has_arenas))?;
        let (bytes, shape) = (format!("{}..{}", range.start, range.end), shape.to_string());
        table.row([
            label(first)?,
            label(last)?,
            arena,
            bytes,
            shape,
            name.clone(),
            row.title().into(),
            row.summary(),
        ]);
        table.about(Link::Instruction(row.id), 0);
    }
    printer.compose(|document: &mut Document| {
        document.section(format_args!("Byte {offset} of the scratch arena"), table)
    })
}

fn tenant_json(inspector: &Inspector, tenant: &Tenant, offset: u64) -> Result<Value> {
    let more = json!({
        "name": tenant.name,
        "shape": tenant.shape.to_string(),
        "range": [tenant.range.start, tenant.range.end],
        "offset": offset - tenant.range.start,
        "first": tenant.life.map(|(first, _)| first.0),
        "last": tenant.life.map(|(_, last)| last.0),
        "arena": tenant.arena.map(|arena| arena.0),
    });
    Ok(json::instruction(&inspector.row(tenant.maker)?, more))
}
