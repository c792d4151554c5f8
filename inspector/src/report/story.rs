//! What happened to a node.

use super::{
    Printer, json,
    table::{Table, first_of, some_of},
};
use crate::{
    Inspector, Result,
    query::{Account, Holding, NamedRow, SourceLocation, Step, Symbol},
    text,
};
use mxray_format::model::{Attributes, Class, Dialect, EntityId, EntityKind, Fate, InstructionId, Role};
use serde_json::{Value, json};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

/// The longest that an attribute's value is shown.
const ATTRIBUTE_WIDTH: usize = 100;
/// What the story of each of an instruction's many nodes would repeat is cut to so many items.
const MOST_REPEATED: usize = 32;

/// A node's way from the model through each rewrite to kernels and machine code.
pub fn story(printer: &mut Printer, inspector: &Inspector, id: EntityId) -> Result<()> {
    let story = inspector.account(id)?;
    if printer.is_json() {
        return printer.json(story_json(inspector, &story)?);
    }
    let entity = &story.node.entity;
    let kind = match (entity.kind, &*entity.domain, &*entity.op_type) {
        (EntityKind::Node, _, "") => "a symbol of the file".into(),
        (EntityKind::Node, "", op_type) => format!("{op_type}, node {id}"),
        (EntityKind::Node, domain, op_type) => format!("{domain}.{op_type}, node {id}"),
        (kind, ..) => kind.name().into(),
    };
    printer.heading(format_args!("{}  ({kind})", story.node.symbol))?;
    let mut facts = Table::plain();
    facts.field("fate", fate(inspector, &story)?);
    facts.fields("inside", story.callers.iter().map(|(caller, graph)| format!("{graph} of {caller}")));
    facts.fields("attributes", attributes(&entity.attributes));
    facts.fields("reads", story.inputs.iter().map(described));
    for (at, output) in story.outputs.iter().enumerate() {
        facts.field(if at == 0 { "makes" } else { "" }, described(output) + &whereabouts(inspector, output)?);
    }
    facts.fields("doc", entity.doc.lines().filter(|_| story.source.stack.is_empty()));
    if inspector.program().rewrite_count() == 0 && inspector.program().facts().dialect == Dialect::Mxray {
        facts.field("history", "this file records none; compile the model again to have it");
    }
    printer.table(2, &facts)?;

    printer.section("History", &history(&story))?;
    if !story.places.is_empty() {
        printer.heading("Instructions")?;
    }
    for (row, lines) in &story.places {
        place(printer, inspector, id, row, lines)?;
    }
    users(printer, inspector, &story)?;
    printer.section("Source", &source(&story.source))
}

fn users(printer: &mut Printer, inspector: &Inspector, story: &Account) -> Result<()> {
    let crowded = story
        .places
        .iter()
        .map(|(row, _)| row)
        .find(|row| row.class == Class::Constant && row.symbols.len() > MOST_REPEATED);
    let shown = story.users.get(..MOST_REPEATED).filter(|_| crowded.is_some()).unwrap_or(&story.users);
    printer.section("Users", &rows(inspector, shown)?)?;
    match (story.users.len() - shown.len(), crowded) {
        (more @ 1.., Some(row)) => {
            printer.aside(format_args!("  and {more} more, which the trace of {} lists", row.label))
        }
        _ => Ok(()),
    }
}

/// Instructions, each with its shapes and nodes.
pub(super) fn rows(inspector: &Inspector, ids: &[InstructionId]) -> Result<Table> {
    let mut table = Table::new(&["", "~", "~", "~"]);
    for &id in ids {
        let row = inspector.shared_row(id)?;
        table.row([&row.label, row.title(), &shapes(&row, 1), &row.summary()]);
    }
    Ok(table)
}

fn shapes(row: &NamedRow, most: usize) -> String {
    let results = &row.instruction.results;
    first_of(&Vec::from_iter(results.iter().take(most).map(|result| &result.shape)), results.len())
}

/// The labels of the first few instructions, and how many more there are.
pub(super) fn labels(inspector: &Inspector, ids: &[InstructionId], most: usize) -> Result<String> {
    let shown = ids.iter().take(most).map(|&id| Ok(inspector.row_in_brief(id)?.label.clone()));
    Ok(first_of(&shown.collect::<Result<Vec<_>>>()?, ids.len()))
}

pub(super) fn attributes(attributes: &Attributes) -> impl Iterator<Item = String> {
    attributes
        .iter()
        .map(|(name, value)| format!("{name} = {}", text::shorten(&value.to_string(), ATTRIBUTE_WIDTH)))
}

fn fate(inspector: &Inspector, story: &Account) -> Result<String> {
    let entity = &story.node.entity;
    let meaning = match entity.fate {
        Fate::Unknown | Fate::Kernel if entity.kind != EntityKind::Node => return Ok(String::new()),
        Fate::Folded if entity.kind != EntityKind::Node => "a constant holds it",
        Fate::Kernel => "it does work at run time",
        Fate::View => "it became indexing",
        Fate::Folded => "it was evaluated while compiling",
        Fate::Merged => "it is a duplicate of another node",
        Fate::Removed => "it does nothing, or nothing uses it",
        Fate::Opaque => "it is not supported",
        Fate::Unknown => "the file does not say",
    };
    let how = match &story.decided_by {
        _ if inspector.is_inferred(&story.node)? => " (inferred)".into(),
        Some((pass, rule)) => format!(" (decided by {})", rewrite(pass, rule)),
        None => String::new(),
    };
    Ok(format!("{}: {meaning}{how}", entity.fate.name()))
}

/// `pass: rule`, or the pass alone where the rule adds nothing.
pub(super) fn rewrite(pass: &str, rule: &str) -> String {
    if rule.is_empty() || rule == pass { pass.into() } else { format!("{pass}: {rule}") }
}

fn described(row: &Holding) -> String {
    row.tensor.shape.as_ref().map_or(row.tensor.name.clone(), |shape| format!("{}  {shape}", row.tensor.name))
}

fn whereabouts(inspector: &Inspector, holding: &Holding) -> Result<String> {
    let row = |id: Option<InstructionId>| id.map(|id| inspector.shared_row(id)).transpose();
    Ok(match (row(holding.holder)?, row(holding.fused_into)?) {
        (Some(line), Some(dispatch)) => {
            format!("  never stored: it is {} inside {}", line.label, dispatch.label)
        }
        (Some(holder), None) => format!("  held by {}", holder.heading()),
        (None, _) => String::new(),
    })
}

/// A row for each run of rewrites by one rule, with what they took and made on balance.
fn history(story: &Account) -> Table {
    // The lines of a body are listed with their dispatch; here it is enough to say where they went.
    let mut names = HashMap::new();
    for (row, lines) in story.places.iter().filter(|(row, _)| row.kernel.is_some()) {
        let place = row.heading();
        let is_named = row.names(story.node.id);
        for line in lines {
            names.insert(line.id, (!is_named).then(|| format!("{} inside {place}", line.title())));
        }
        names.insert(row.id, Some(place));
    }
    let only_in = |own: &[&(InstructionId, String)], other: &[&(InstructionId, String)]| {
        let other: HashSet<_> = other.iter().map(|(id, _)| id).collect();
        let own = own.iter().filter(|(id, _)| !other.contains(id));
        some_of(own.filter_map(|(id, op)| names.get(id).map_or(Some(op), Option::as_ref)), 12)
    };

    let mut table = Table::plain();
    for run in story.steps.chunk_by(|a, b| (&a.pass, &a.rule) == (&b.pass, &b.rule)) {
        let took: Vec<_> = run.iter().flat_map(|step| &step.took).collect();
        let made: Vec<_> = run.iter().flat_map(|step| &step.made).collect();
        let change = match (only_in(&took, &made), only_in(&made, &took)) {
            (took, made) if took.is_empty() && made.is_empty() => continue,
            (took, made) if took.is_empty() => format!("+ {made}"),
            (took, made) if made.is_empty() => format!("- {took}"),
            (took, made) => format!("{took} → {made}"),
        };
        table.row([rewrite(&run[0].pass, &run[0].rule), change]);
    }
    table
}

fn place(
    printer: &mut Printer,
    inspector: &Inspector,
    node: EntityId,
    row: &NamedRow,
    lines: &[Arc<NamedRow>],
) -> Result<()> {
    printer.line(format_args!("  {}", standing(row, node)))?;
    let mut facts = Table::plain();
    facts.field("with", row.companions(node));
    facts.fields("body", lines.iter().map(|line| standing(line, node)));
    let code = match inspector.ranges_of_lines(row, lines.iter().map(|line| line.id)) {
        Ok(None) => String::new(),
        Ok(Some(ranges)) if ranges.is_empty() => {
            let works = lines.iter().any(|line| line.class == Class::Kernel);
            format!(
                "no machine instruction of its own{}",
                if works { ": LLVM merged it into others" } else { "" }
            )
        }
        Ok(Some(ranges)) => {
            let bytes = ranges.iter().map(|range| range.end - range.start).sum();
            let spans = ranges.iter().map(|range| format!("{:#x}..{:#x}", range.start, range.end));
            format!("{} at {}", text::bytes(bytes), some_of(spans, 6))
        }
        Err(crate::Error::Code(error)) => error.to_string(),
        Err(error) => return Err(error),
    };
    facts.field(inspector.target(), code);
    printer.table(6, &facts)
}

/// An instruction, and how it stands for a node.
fn standing(row: &NamedRow, node: EntityId) -> String {
    let role = row.symbol(node).map(role).unwrap_or_default();
    let parts = [row.heading(), shapes(row, MOST_REPEATED), role];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("  ")
}

/// A symbol's role, where that is not the obvious one.
pub(super) fn role(symbol: &Symbol) -> String {
    match symbol.role {
        _ if symbol.inferred => "(inferred)".into(),
        Role::Computes | Role::Unknown => String::new(),
        role => format!("({})", role.name()),
    }
}

fn source(source: &SourceLocation) -> Table {
    let mut table = Table::plain();
    table.row(source.module.iter().map(|module| format!("module {module}")));
    for frame in &source.stack {
        table.row([format!("{}:{} in {}", frame.file, frame.line, frame.function)]);
        table.row(Some(format!("  {}", frame.code)).filter(|_| !frame.code.is_empty()));
    }
    table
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
        "fate": entity.fate.name(),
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
    }))
}
