//! What a log points at.

use super::{Printer, address, isa, json};
use crate::{
    Error, Inspector, Result,
    document::{
        Document, Link, Table,
        story::{self, Teller, Topic},
    },
    query::{Assembly, Diagnosis, Finding, Halt, MachineRow, NamedRow, Suspect, Symbol},
    text::counted,
};
use serde_json::{Value, json};

/// The rows of a list. JSON has all.
const MOST_ROWS: usize = 20;
/// The suspects that are told of in full.
const MOST_STORIES: usize = 3;
/// The accesses that are shown before a memory fault's PC.
const MOST_ACCESSES: usize = 8;

/// The suspects of a log, likeliest first, with their machine instructions and nodes.
pub fn diagnosis(printer: &mut Printer, inspector: &Inspector, diagnosis: &Diagnosis) -> Result<()> {
    let suspects = &diagnosis.suspects;
    if printer.is_json() {
        return suspects.iter().try_for_each(|it| printer.json(suspect_json(inspector, diagnosis, it)?));
    }
    printer.document(&overview(inspector, diagnosis)?)?;
    let is_weak = |suspect: &Suspect| matches!(suspect.finding, Finding::Launched | Finding::NearFault);
    let told = suspects.iter().enumerate().filter(|&(at, suspect)| at == 0 || !is_weak(suspect));
    for (_, suspect) in told.take(MOST_STORIES) {
        tell(printer, inspector, suspect)?;
    }
    let mut advice = Table::plain();
    diagnosis.advice.iter().for_each(|words| advice.row([words]));
    let is_open = suspects.iter().any(|suspect| !suspect.is_certain);
    printer.compose(|document| document.section(if is_open { "To decide" } else { "To learn more" }, advice))
}

fn overview(inspector: &Inspector, diagnosis: &Diagnosis) -> Result<Document> {
    let mut document = Document::default();
    for fault in diagnosis.faults.iter().take(MOST_STORIES) {
        let mut facts = Table::plain();
        facts.field("process", &fault.writer);
        facts.field("reason", &fault.reason);
        facts.fields(
            "address",
            fault.address.map(|address| format!("{address:#x}")).into_iter().chain(fault.place.clone()),
        );
        document.section("Fault", facts);
    }
    if let Some(more) = diagnosis.faults.len().checked_sub(MOST_STORIES).filter(|&more| more > 0) {
        document.aside(format_args!("  and in {}", counted(more, "other process")));
    }

    let suspects = &diagnosis.suspects;
    let has_writers = suspects.iter().any(|suspect| suspect.writer != suspects[0].writer);
    let mut table = Table::new(&["", "~", "", "", "~"]);
    for suspect in suspects.iter().take(MOST_ROWS) {
        let row = inspector.row(suspect.id)?;
        let place = suspect.offset().map(|offset| format!("+{offset:#x}")).unwrap_or_default();
        let writer = if has_writers { suspect.writer.clone() } else { String::new() };
        let mut evidence = suspect.evidence.iter().cloned();
        let first = evidence.next().unwrap_or_default();
        table.row([row.label.clone(), format!("{}{place}", row.title()), writer, first, row.summary()]);
        table.about(Link::Instruction(row.id), 0);
        evidence.for_each(|more| table.row(["", "", "", &more]));
    }
    document.section(if suspects.len() == 1 { "Suspect" } else { "Suspects, likeliest first" }, table);
    if suspects.len() > MOST_ROWS {
        document.aside(format_args!("  and {} more", suspects.len() - MOST_ROWS));
    }
    Ok(document)
}

/// Without LLVM, or with damaged code, there is still the instruction.
fn assembly(inspector: &Inspector, row: &NamedRow, suspect: &Suspect) -> Result<Option<(Assembly, usize)>> {
    let Some(offset) = suspect.offset() else { return Ok(None) };
    match inspector.assembly_of(row) {
        Err(Error::Code(_)) => Ok(None),
        assembly => Ok(assembly?.and_then(|assembly| assembly.position_of(offset).map(|at| (assembly, at)))),
    }
}

fn tell(printer: &mut Printer, inspector: &Inspector, suspect: &Suspect) -> Result<()> {
    let (row, teller) = (inspector.row(suspect.id)?, Teller::for_page(inspector));
    let mut document = Document::default();
    waves(&mut document, &row, &suspect.halts);
    let Some((assembly, position)) = assembly(inspector, &row, suspect)? else {
        if let Some(halt) = suspect.halts.iter().find(|halt| !halt.purpose.lines.is_empty()) {
            let nodes = story::table(Topic::Nodes, &teller.nodes(&halt.purpose.symbols)?);
            document.section(format_args!("Nodes of that line in {}", row.label), nodes);
        }
        printer.document(&document)?;
        return printer
            .document(&teller.instruction(&inspector.particulars(row.id)?, None)?.page(inspector.target()));
    };
    let machine = &assembly.rows[position];
    document.heading(format_args!("{}+{:#x} on {}", row.title(), machine.offset, inspector.target()));
    address::surroundings(&mut document, &assembly, position);
    if suspect.finding == Finding::MemoryFault {
        document.heading("Accesses before it");
        document
            .aside("  A memory fault's PC lies after the access: a wave runs on until the fault arrives.");
        for access in accesses(&assembly, position) {
            document.line(format_args!(
                "  {}",
                isa::machine_line(access, &isa::note(inspector, &row, &assembly, access)?)
            ));
        }
    }
    address::meaning(&mut document, inspector, &row, &assembly, machine)?;
    printer.document(&document)
}

fn waves(document: &mut Document, row: &NamedRow, halts: &[Halt]) {
    let mut table = Table::new(&[">waves", "at", "reason", "machine instruction", "~nodes"]);
    for halt in halts.iter().take(MOST_ROWS) {
        let place = match (halt.offset, &halt.callee, halt.line) {
            (Some(offset), ..) => format!("{offset:#06x}"),
            (_, Some(callee), _) => format!("in {callee}"),
            (.., Some(line)) => format!("line {line}"),
            _ => "unknown".into(),
        };
        let nodes = if halt.purpose.lines.is_empty() {
            String::new()
        } else {
            Symbol::summary(&halt.purpose.symbols)
        };
        table.row([halt.waves.to_string(), place, halt.cause.clone(), halt.text.clone(), nodes]);
    }
    document.section(format_args!("Waves in {}", row.heading()), table);
    if halts.len() > MOST_ROWS {
        document.aside(format_args!("  and at {}", counted(halts.len() - MOST_ROWS, "more place")));
    }
}

/// The last machine instructions before a position that reach memory through an address, in their order.
fn accesses(assembly: &Assembly, position: usize) -> Vec<&MachineRow> {
    const SPACES: [&str; 7] = ["global_", "flat_", "buffer_", "tbuffer_", "scratch_", "image_", "s_"];
    let is_access = |row: &&MachineRow| {
        let mnemonic = row.text.split(' ').next().unwrap_or_default();
        SPACES.iter().any(|space| mnemonic.starts_with(space))
            && ["_load", "_store", "_atomic"].iter().any(|kind| mnemonic.contains(kind))
    };
    let mut found: Vec<_> =
        assembly.rows[..position].iter().rev().filter(is_access).take(MOST_ACCESSES).collect();
    found.reverse();
    found
}

fn suspect_json(inspector: &Inspector, diagnosis: &Diagnosis, suspect: &Suspect) -> Result<Value> {
    let row = inspector.row(suspect.id)?;
    let main = suspect.halts.iter().find(|halt| halt.offset.is_some()).or(suspect.halts.first());
    let exact = main.map(|halt| &halt.purpose).filter(|purpose| !purpose.lines.is_empty());
    let halt = |halt: &Halt| {
        json!({
            "offset": halt.offset,
            "waves": halt.waves,
            "reason": json::known(&halt.cause),
            "asm": json::known(&halt.text),
            "line": halt.line,
            "function": halt.callee,
            "symbols": json::names(&halt.purpose.symbols),
        })
    };
    let code =
        if suspect.finding == Finding::MemoryFault { assembly(inspector, &row, suspect)? } else { None };
    let accesses = code.iter().flat_map(|(assembly, position)| {
        accesses(assembly, *position).into_iter().map(|access| isa::machine_json(&row, assembly, access))
    });
    let fault = diagnosis.faults.iter().find(|fault| fault.writer == suspect.writer);
    let more = json!({
        "finding": suspect.finding.name(),
        "offset": suspect.offset(),
        "asm": main.map(|halt| json::known(&halt.text)),
        "certain": suspect.is_certain,
        "evidence": Vec::from_iter(&suspect.evidence),
        "nodes": json::nodes(inspector, exact.map_or(&row.symbols, |purpose| &purpose.symbols))?,
        "waves": suspect.halts.iter().map(|halt| halt.waves).sum::<u64>(),
        "pcs": suspect.halts.iter().map(halt).collect::<Value>(),
        "accesses": accesses.collect::<Value>(),
        "argument": suspect.argument,
        "fault": fault.map(|fault| json!({
            "reason": fault.reason,
            "address": fault.address.map(|address| format!("{address:#x}")),
            "place": fault.place,
        })),
        "process": json::known(&suspect.writer),
        "advice": Vec::from_iter(&diagnosis.advice),
    });
    Ok(json::instruction(&row, more))
}
