//! A line for each instruction, for each node, or for each pair of them.

use super::{Printer, Style, json};
use crate::{
    Inspector, Result,
    document::Table,
    query::{NamedRow, NodeRow, Symbol},
    text,
};
use mxray_format::model::{Class, EntityId, InstructionId, ModuleId};
use serde_json::json;
use std::collections::BTreeSet;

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

/// Each node with each instruction outside kernel bodies that works for it, or alone if none does.
///
/// With `only`, just the lines of those nodes and those instructions. Otherwise the kernels that name no node follow.
pub fn map(
    printer: &mut Printer,
    inspector: &Inspector,
    only: Option<(&BTreeSet<EntityId>, &BTreeSet<InstructionId>)>,
) -> Result<()> {
    let mut rows = Rows::new(printer, &["node", "op_type", ">index", "~kernel", "op", "fate"]);
    let (mut nodes, mut unnamed) =
        (only.map_or_else(|| inspector.node_ids().collect(), |it| it.0.clone()), Vec::new());
    let instructions = match only {
        Some((_, instructions)) => instructions.iter().copied().collect(),
        None => inspector.graph_instructions()?,
    };
    let is_node = |entity: &EntityId| entity.0 < inspector.program().node_count();
    for id in instructions {
        let record = inspector.record(id)?;
        let named = record.origins.iter().map(|origin| origin.entity);
        let mut named = named.filter(is_node).peekable();
        if named.peek().is_none() && (only.is_some() || inspector.class_of(&record) == Class::Kernel) {
            unnamed.push(id);
        }
        nodes.extend(named);
        // A constant that became part of a kernel is named only by its line there.
        for line in if only.is_some() { inspector.body_of(&record)? } else { Vec::new() } {
            nodes.extend(inspector.record(line)?.origins.iter().map(|origin| origin.entity).filter(is_node));
        }
    }
    for id in nodes {
        let node = inspector.node(id)?;
        let places = node.instructions.iter().map(|&it| inspector.outermost(it));
        let mut places = places.collect::<Result<BTreeSet<_>>>()?;
        if let Some((_, instructions)) = only.filter(|(nodes, _)| !nodes.contains(&id)) {
            places.retain(|place| instructions.contains(place));
        } else if places.is_empty() {
            pair(&mut rows, Some(&node), None)?;
        }
        for place in places {
            pair(&mut rows, Some(&node), Some(&*inspector.shared_row(place)?))?;
        }
    }
    for id in unnamed {
        pair(&mut rows, None, Some(&inspector.row(id)?))?;
    }
    rows.finish()
}

fn pair(rows: &mut Rows<6>, node: Option<&NodeRow>, row: Option<&NamedRow>) -> Result<()> {
    let inferred = node.zip(row).and_then(|(node, row)| row.symbol(node.id)).is_some_and(|it| it.inferred);
    let (symbol, op_type) = node.map(|node| (node.symbol.as_str(), node.entity.op_type.as_str())).unzip();
    let (fate, kernel) =
        (node.map(|node| node.entity.fate_name()), row.and_then(|row| row.kernel.as_deref()));
    let (index, op) = row.map(|row| (row.id.0, row.instruction.op.as_str())).unzip();
    if rows.printer.is_json() {
        return rows.printer.json(json!({
            "id": node.map(|node| node.id.0),
            "symbol": symbol,
            "op_type": op_type,
            "fate": fate,
            "index": index,
            "label": row.map(|row| &row.label),
            "op": op,
            "kernel": kernel,
            "inferred": inferred,
        }));
    }
    let index = index.map(|index| index.to_string());
    let mut cells =
        [symbol, op_type, index.as_deref(), kernel, op, fate].map(|it| field(it.unwrap_or_default()));
    cells[5].push_str(if inferred { INFERRED } else { "" });
    rows.add(cells)
}

const INFERRED: &str = "(inferred)";

fn marked(symbol: &Symbol) -> String {
    format!("{}{}", text::field(&symbol.name), if symbol.inferred { INFERRED } else { "" })
}

fn field(name: &str) -> String {
    if name.is_empty() { NOTHING.into() } else { text::field(name).into() }
}

/// Columns: aligned under a header on a terminal, else tab-separated and written as they come.
struct Rows<'a, 'b, const N: usize> {
    printer: &'a mut Printer<'b>,
    aligned: Option<Table>,
}

impl<'a, 'b, const N: usize> Rows<'a, 'b, N> {
    fn new(printer: &'a mut Printer<'b>, titles: &'static [&'static str; N]) -> Self {
        let aligned = matches!(printer.style(), Style::Terminal { .. }).then(|| Table::new(titles));
        Self { printer, aligned }
    }

    fn list(&self, items: impl Iterator<Item = String>) -> String {
        let list = items.collect::<Vec<_>>().join(if self.aligned.is_some() { ", " } else { "," });
        if list.is_empty() { NOTHING.into() } else { list }
    }

    fn add(&mut self, cells: [String; N]) -> Result<()> {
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
