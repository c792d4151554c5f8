//! The machine code of dispatches, each machine instruction with its nodes.

use super::{Printer, json};
use crate::{
    Error, Inspector, Result,
    document::Table,
    query::{Assembly, MachineRow, NamedRow, Symbol},
};
use mxray_format::model::InstructionId;
use serde_json::{Value, json};
use std::collections::HashMap;

/// Most machine instructions fit; the few that are longer push their own note aside.
const ASSEMBLY_WIDTH: usize = 52;

const LEGEND: &str = "; Each note names the body line that LLVM kept for a machine instruction. \
                      Code without one serves the kernel as a whole.";

/// Disassembles those of `ids` that are dispatches, and gives the ones that could not be, with the
/// reason. Lacking LLVM is an error.
pub fn isa(
    printer: &mut Printer,
    inspector: &Inspector,
    ids: impl Iterator<Item = InstructionId>,
) -> Result<Vec<(String, Error)>> {
    let (mut failures, mut explained) = (Vec::new(), printer.is_json());
    let mut first_with_code = HashMap::new();
    for id in ids {
        let dispatch = inspector.row(id)?;
        match inspector.assembly_of(&dispatch) {
            Ok(Some(assembly)) if printer.is_json() => {
                assembly
                    .rows
                    .iter()
                    .try_for_each(|row| printer.json(machine_json(&dispatch, &assembly, row)))?;
            }
            Ok(Some(assembly)) => {
                if !explained
                    && !dispatch.instruction.submodules.is_empty()
                    && !inspector.program().facts().stripped
                {
                    printer.compose(|document| document.aside(LEGEND))?;
                    explained = true;
                }
                let first =
                    first_with_code.entry(assembly.code.fingerprint).or_insert(dispatch.label.clone());
                listing(
                    printer,
                    inspector,
                    &dispatch,
                    &assembly,
                    Some(&*first).filter(|first| **first != dispatch.label),
                )?;
            }
            Ok(None) => {}
            Err(Error::Code(error)) if error.is_unsupported() => return Err(error.into()),
            Err(error) => failures.push((dispatch.heading(), error)),
        }
    }
    Ok(failures)
}

fn listing(
    printer: &mut Printer,
    inspector: &Inspector,
    dispatch: &NamedRow,
    assembly: &Assembly,
    same_as: Option<&String>,
) -> Result<()> {
    let mut facts = Table::plain();
    facts.field("nodes", Symbol::summary(&dispatch.symbols));
    facts.field("launch", inspector.launch_size(&dispatch.instruction));
    let same = same_as.map(|label| format!("; the same code as {label}")).unwrap_or_default();
    facts.field(inspector.target(), assembly.code.summary() + &same);
    printer.compose(|document| document.section(dispatch.heading(), facts))?;
    let mut notes = HashMap::new();
    for row in assembly.rows.iter() {
        if !notes.contains_key(&row.line) {
            notes.insert(&row.line, note(inspector, dispatch, assembly, row)?);
        }
        printer.line(format_args!("  {}", machine_line(row, &notes[&row.line])))?;
    }
    Ok(())
}

pub(super) fn machine_line(row: &MachineRow, note: &str) -> String {
    let target = row.branch_target().map(|offset| format!(" <{offset:#06x}>")).unwrap_or_default();
    match note {
        "" => format!("{:#06x}  {}{target}", row.offset, row.text),
        _ => format!("{:#06x}  {:ASSEMBLY_WIDTH$} ; {note}", row.offset, format!("{}{target}", row.text)),
    }
}

/// A machine instruction's line and, if that is one of the body, its nodes.
pub(super) fn note(
    inspector: &Inspector,
    dispatch: &NamedRow,
    assembly: &Assembly,
    row: &MachineRow,
) -> Result<String> {
    let (line, purpose) = (line_of(inspector, dispatch, assembly, row)?, assembly.purpose(row));
    if purpose.lines.is_empty() || purpose.symbols.is_empty() {
        return Ok(line);
    }
    Ok(format!("{line}  {}", Symbol::summary(&purpose.symbols)))
}

/// A machine instruction's body line or, in a kernel without a body, its source line.
pub(super) fn line_of(
    inspector: &Inspector,
    dispatch: &NamedRow,
    assembly: &Assembly,
    row: &MachineRow,
) -> Result<String> {
    Ok(match (&assembly.purpose(row).lines[..], &row.line) {
        ([], Some((file, line))) if dispatch.instruction.submodules.is_empty() => format!("{file}:{line}"),
        ([], _) => String::new(),
        (&[line], _) => format!("@{line} {}", inspector.program().get(line)?.op),
        ([first, .., last], _) => format!("@{first}..@{last}"),
    })
}

pub(super) fn machine_json(dispatch: &NamedRow, assembly: &Assembly, row: &MachineRow) -> Value {
    let purpose = assembly.purpose(row);
    json!({
        "index": dispatch.id.0,
        "offset": row.offset,
        "asm": row.text,
        "symbols": json::names(&purpose.symbols),
        "inferred": json::any_inferred(&purpose.symbols),
        "kernel": dispatch.kernel,
        "size": row.bytes.len(),
        "body": json::indices(&purpose.lines),
        "file": row.line.as_ref().map(|(file, _)| file),
        "line": row.line.as_ref().map(|(_, line)| line),
    })
}
