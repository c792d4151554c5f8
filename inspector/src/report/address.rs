//! What is at a program counter: addr2line for models.

use super::{Printer, isa, json};
use crate::{
    Error, Inspector, Result,
    document::{
        Document, Table,
        story::{self, Teller, Topic},
    },
    query::{Address, Assembly, MachineRow, NamedRow},
};
use serde_json::json;

/// Machine instructions shown on each side of an address.
const CONTEXT: usize = 3;

/// The machine instruction at an address, and its nodes in each dispatch that runs it.
pub fn address(printer: &mut Printer, inspector: &Inspector, address: &Address) -> Result<()> {
    let (mut shown_code, mut found) = (None, false);
    for &id in &address.dispatches {
        let dispatch = inspector.row(id)?;
        let Some(assembly) = inspector.assembly_of(&dispatch)? else { continue };
        let Some(position) = assembly.position_of(address.offset) else { continue };
        let row = &assembly.rows[position];
        found = true;
        if printer.is_json() {
            let more = json!({
                "label": dispatch.label,
                "dispatch_symbols": json::names(&dispatch.symbols),
                "arguments": json::arguments(&inspector.arguments_of(&dispatch)?),
                "nodes": json::nodes(inspector, &assembly.purpose(row).symbols)?,
            });
            printer.json(json::merged(isa::machine_json(&dispatch, &assembly, row), more))?;
            continue;
        }
        let mut document = Document::default();
        if shown_code.replace(assembly.code.fingerprint) != Some(assembly.code.fingerprint) {
            document.heading(format_args!(
                "{}+{:#x} on {}",
                dispatch.title(),
                address.offset,
                inspector.target()
            ));
            surroundings(&mut document, &assembly, position);
        }
        meaning(&mut document, inspector, &dispatch, &assembly, row)?;
        printer.document(&document)?;
    }
    let in_padding = || Error::NoMatch(format!("{:#x} is in the padding after the code", address.offset));
    found.then_some(()).ok_or_else(in_padding)
}

pub(super) fn surroundings(document: &mut Document, assembly: &Assembly, position: usize) {
    let rows = assembly.rows.iter().enumerate();
    for (at, row) in rows.take(position + CONTEXT + 1).skip(position.saturating_sub(CONTEXT)) {
        let line = isa::machine_line(row, "");
        if at == position {
            document.line(format_args!("> {line}"));
        } else {
            document.aside(format_args!("  {line}"));
        }
    }
}

/// What a machine instruction is for in one dispatch.
pub(super) fn meaning(
    document: &mut Document,
    inspector: &Inspector,
    dispatch: &NamedRow,
    assembly: &Assembly,
    row: &MachineRow,
) -> Result<()> {
    let purpose = assembly.purpose(row);
    let is_exact = !purpose.lines.is_empty();
    let has_lines = !dispatch.instruction.submodules.is_empty() && !inspector.program().facts().stripped;
    let mut facts = Table::plain();
    if has_lines && !is_exact {
        facts.field("line", "none: it serves the kernel as a whole, as the prologue and index arithmetic do");
    }
    facts.field("line", isa::line_of(inspector, dispatch, assembly, row)?);
    let (key, symbols) =
        if is_exact { ("nodes", &purpose.symbols) } else { ("kernel's nodes", &dispatch.symbols) };
    facts.fields(key, story::table(Topic::Nodes, &Teller::for_page(inspector).nodes(symbols)?).nested());
    facts.field("launch", inspector.launch_size(&dispatch.instruction));
    let arguments = story::arguments(&inspector.arguments_of(dispatch)?);
    facts.fields("arguments", story::table(Topic::Arguments, &arguments).nested());
    document.section(format_args!("In {}", dispatch.label), facts);
    Ok(())
}
