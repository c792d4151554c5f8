//! A line for each instruction, or for each node.

use super::{Printer, Style, json};
use crate::{
    Inspector, Result,
    document::Table,
    query::{NamedRow, Symbol},
    text,
};
use mxray_format::model::{EntityId, InstructionId, ModuleId};
use serde_json::json;

/// Stands for an empty field, so that `awk` finds every column.
const NOTHING: &str = "-";

/// Each instruction with its module, operator, kernel and symbols.
pub fn symbols(
    printer: &mut Printer,
    inspector: &Inspector,
    ids: impl Iterator<Item = InstructionId>,
) -> Result<()> {
    let mut rows = Rows::new(printer, &["module", ">index", "op", "~kernel", "symbols"]);
    let mut module: Option<(ModuleId, String)> = None;
    for id in ids {
        let row = inspector.row(id)?;
        let own = row.instruction.module;
        let (_, name) = match module.take().filter(|(known, _)| *known == own) {
            Some(known) => module.insert(known),
            None => module.insert((own, inspector.program().get(own)?.name)),
        };
        if rows.printer.is_json() {
            rows.printer.json(symbols_json(name, &row))?;
            continue;
        }
        let symbols = rows.list(row.symbols.iter().map(marked));
        let [module, op, kernel] =
            [name, &row.instruction.op, row.kernel.as_deref().unwrap_or_default()].map(field);
        rows.add([module, id.to_string(), op, kernel, symbols])?;
    }
    rows.finish()
}

fn symbols_json(module: &str, row: &NamedRow) -> serde_json::Value {
    let ids: Vec<u32> = row.symbols.iter().map(|symbol| symbol.entity.0).collect();
    let roles: Vec<&str> = row.symbols.iter().map(|symbol| symbol.role.name()).collect();
    let more = json!({ "ids": ids, "roles": roles, "class": row.class.name() });
    json::merged(json!({ "module": module }), json::instruction(row, more))
}

/// Each node with its fate and its instructions.
pub fn nodes(
    printer: &mut Printer,
    inspector: &Inspector,
    ids: impl Iterator<Item = EntityId>,
) -> Result<()> {
    let mut rows = Rows::new(printer, &[">id", "name", "op_type", "fate", "instructions"]);
    for id in ids {
        let node = inspector.node(id)?;
        let (entity, inferred) = (&node.entity, inspector.is_inferred(&node)?);
        if rows.printer.is_json() {
            let decided_by = entity.decided_by.map(|id| inspector.pass_and_rule(id)).transpose()?.flatten();
            let mut row = json!({
                "id": id.0,
                "name": entity.name,
                "op_type": entity.op_type,
                "fate": entity.fate_name(),
                "instructions": json::indices(&node.instructions),
                "symbol": node.symbol,
                "inferred": inferred,
                "pass": decided_by.map(|(pass, _)| pass),
                "parent": entity.parent.map(|parent| parent.0),
            });
            if let Some(obstacle) = entity.obstacle() {
                row["obstacle"] = obstacle.into();
            }
            rows.printer.json(row)?;
            continue;
        }
        let fate = format!("{}{}", entity.fate_name(), if inferred { INFERRED } else { "" });
        let instructions = rows.list(node.instructions.iter().map(InstructionId::to_string));
        rows.add([id.to_string(), field(&node.symbol), field(&entity.op_type), fate, instructions])?;
    }
    rows.finish()
}

const INFERRED: &str = "(inferred)";

fn marked(symbol: &Symbol) -> String {
    format!("{}{}", text::field(&symbol.name), if symbol.inferred { INFERRED } else { "" })
}

fn field(name: &str) -> String {
    if name.is_empty() { NOTHING.into() } else { text::field(name).into() }
}

/// Five columns: aligned under a header on a terminal, else tab-separated and written as they come.
struct Rows<'a, 'b> {
    printer: &'a mut Printer<'b>,
    aligned: Option<Table>,
}

impl<'a, 'b> Rows<'a, 'b> {
    fn new(printer: &'a mut Printer<'b>, titles: &'static [&'static str; 5]) -> Self {
        let aligned = matches!(printer.style(), Style::Terminal { .. }).then(|| Table::new(titles));
        Self { printer, aligned }
    }

    fn list(&self, items: impl Iterator<Item = String>) -> String {
        let list = items.collect::<Vec<_>>().join(if self.aligned.is_some() { ", " } else { "," });
        if list.is_empty() { NOTHING.into() } else { list }
    }

    fn add(&mut self, cells: [String; 5]) -> Result<()> {
        match &mut self.aligned {
            Some(table) => table.row(cells),
            None => self.printer.tab_separated(&cells)?,
        }
        Ok(())
    }

    fn finish(self) -> Result<()> {
        self.aligned.map_or(Ok(()), |table| self.printer.compose(|document| document.table(0, table)))
    }
}
