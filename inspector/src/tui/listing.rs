//! The instructions of a module, and their rows.

use super::{
    row::{Row, cell, path},
    selection::{Place, entities},
    theme::Tone,
};
use crate::{
    Inspector, Result,
    query::{Edit, InstructionRow, Matches, Stage, Symbol},
    text,
};
use mxray_format::{Class, EntityId, InstructionId, ModuleId};
use std::collections::HashMap;

/// No row has room for more nodes than this.
const NODES_IN_A_ROW: usize = 48;

/// A module's instructions, with what it takes to filter and highlight them without decoding any.
#[derive(Debug, Default)]
pub struct Listing {
    pub entries: Vec<Entry>,
    positions: HashMap<Place, usize>,
}

#[derive(Debug)]
pub struct Entry {
    pub id: InstructionId,
    pub class: Class,
    /// The entities that it stands for, in order.
    pub nodes: Vec<EntityId>,
    pub change: Option<Edit>,
}

impl Listing {
    /// A module's instructions and, in the program of a pass, what that changed.
    pub fn of_module(inspector: &Inspector, stage: Option<&Stage>, module: ModuleId) -> Result<Self> {
        let Some(stage) = stage else {
            return Self::unchanged(inspector, inspector.program().module(module)?.instructions);
        };
        let mut listing = Self::default();
        for (id, change) in stage.changes(module)? {
            listing.push(
                if change == Some(Edit::Retired) { &stage.before } else { inspector },
                id,
                change,
            )?;
        }
        Ok(listing)
    }

    /// The start of the main module, which costs the same for a program of any size.
    pub fn head(inspector: &Inspector) -> Result<Self> {
        Self::unchanged(inspector, inspector.program().module(ModuleId(0))?.instructions.take(512))
    }

    /// The lines of a dispatch's body; none for any other instruction.
    pub fn body(inspector: &Inspector, dispatch: InstructionId) -> Result<Self> {
        match inspector.program().instruction(dispatch)?.submodules.first() {
            Some(&body) if inspector.dispatch_of_body(body)?.is_some() => {
                Self::of_module(inspector, None, body)
            }
            _ => Ok(Self::default()),
        }
    }

    pub fn position(&self, place: Place) -> Option<usize> {
        self.positions.get(&place).copied()
    }

    /// The instructions that the program still has.
    pub fn living(&self) -> impl Iterator<Item = InstructionId> {
        self.entries.iter().filter(|entry| !entry.is_retired()).map(|entry| entry.id)
    }

    fn unchanged(inspector: &Inspector, mut ids: impl Iterator<Item = u32>) -> Result<Self> {
        let mut listing = Self::default();
        ids.try_for_each(|id| listing.push(inspector, InstructionId(id), None))?;
        Ok(listing)
    }

    fn push(&mut self, inspector: &Inspector, id: InstructionId, change: Option<Edit>) -> Result<()> {
        let instruction = inspector.program().instruction(id)?;
        let entry = Entry { id, class: inspector.class(&instruction), nodes: entities(&instruction), change };
        self.positions.insert(entry.place(), self.entries.len());
        self.entries.push(entry);
        Ok(())
    }
}

impl Entry {
    pub fn place(&self) -> Place {
        if self.is_retired() { Place::Retired(self.id) } else { Place::Instruction(self.id) }
    }

    pub fn is_retired(&self) -> bool {
        self.change == Some(Edit::Retired)
    }

    /// Whether it is shown when only kernels are.
    pub fn does_work(&self) -> bool {
        matches!(self.class, Class::Kernel | Class::Control)
    }

    pub fn is_among(&self, matches: &Matches) -> bool {
        match self.is_retired() {
            true => self.nodes.iter().any(|node| matches.entities.get(node.index()) == Some(&true)),
            false => matches.instructions.contains(&self.id),
        }
    }
}

/// An instruction of a graph. It leads with its nodes' scope, since kernel names repeat.
pub fn instruction_row(inspector: &Inspector, row: &InstructionRow) -> Result<Row> {
    let does_work = matches!(row.class, Class::Kernel | Class::Control);
    let tone = if does_work { Tone::Plain } else { Tone::Faint };
    let result = row.instruction.results.first().map_or("", |result| &result.name);
    let (scope, nodes) = scope_and_nodes(inspector, row)?;
    let label = cell(short_label(row), Tone::Faint).left(label_width(inspector));
    let mut cells = vec![label];
    if inspector.program().entity_count() == 0 {
        cells.push(cell(row.title(), tone).share(1));
    } else if does_work && !nodes.is_empty() {
        // Before there are kernels, an instruction's own operator says more than its nodes'.
        let is_primitive = row.kernel.is_none() && row.instruction.submodules.is_empty();
        let what = if is_primitive { format!("{} ← {nodes}", row.title()) } else { nodes };
        cells.extend([path(scope, tone).share(5), cell(what, Tone::Strong).share(4)]);
    } else {
        let is_label = |name: &str| name.is_empty() || name.contains('@');
        let lead = if is_label(result) { Symbol::summary(first_symbols(row)) } else { result.to_owned() };
        cells.extend([path(lead, tone).share(5), cell(row.title(), tone).share(4)]);
    }
    cells.push(cell(dims(row), Tone::Faint).left(18).needs(66));
    let name = row.kernel.as_deref().unwrap_or(if result.is_empty() { &row.label } else { result });
    Ok(Row::new(cells).at(Place::Instruction(row.id)).named(name))
}

/// A line of a kernel's body.
pub fn line_row(inspector: &Inspector, row: &InstructionRow, tone: Tone) -> Row {
    let operands: Vec<String> =
        row.instruction.inputs.iter().map(|value| format!("@{}", value.instruction)).collect();
    let name = row.instruction.results.first().map_or("", |result| &result.name);
    Row::new([
        cell(&row.label, Tone::Faint).left(label_width(inspector)),
        cell(format!("{} {}", row.title(), operands.join(" ")), tone).share(4),
        path(name, Tone::Faint).share(5),
        cell(dims(row), Tone::Faint).left(18).needs(66),
    ])
    .at(Place::Instruction(row.id))
    .named(name)
}

/// MIGraphX's labels also hold a module's or a parameter's name, which has a column of its own here.
pub fn short_label(row: &InstructionRow) -> &str {
    row.label.rfind('@').map_or("", |at| &row.label[at..])
}

pub fn label_width(inspector: &Inspector) -> usize {
    format!("@{}", inspector.program().instruction_count()).len()
}

pub fn first_symbols(row: &InstructionRow) -> &[Symbol] {
    &row.symbols[..row.symbols.len().min(NODES_IN_A_ROW)]
}

/// The results' types and dimensions. Strides are left to the details.
fn dims(row: &InstructionRow) -> String {
    match row.shape() {
        Some(shape) if row.instruction.results.len() == 1 && !shape.dims.is_empty() => {
            mxray_format::Shape::new(shape.dtype, shape.dims.clone()).to_string()
        }
        _ => row.shapes(),
    }
}

/// The scope that the working nodes share, and what they are: `/layer.0/attention`, `MatMul×3 Add×3`.
fn scope_and_nodes(inspector: &Inspector, row: &InstructionRow) -> Result<(String, String)> {
    let bearers = inspector.cost_bearers(&row.instruction)?;
    let mut names = Vec::new();
    let mut operators: Vec<(String, usize)> = Vec::new();
    for &id in bearers.iter().take(NODES_IN_A_ROW) {
        let node = inspector.program().entity(id)?;
        let name = node.symbol(id).into_owned();
        let last_part = name.rsplit('/').next().unwrap_or_default();
        let operator = if node.op_type.is_empty() { last_part } else { &node.op_type };
        match operators.iter_mut().find(|(known, _)| known == operator) {
            Some((_, count)) => *count += 1,
            None => operators.push((operator.to_owned(), 1)),
        }
        names.push(name);
    }
    let counted = |(operator, count): &(String, usize)| match count {
        1 => operator.clone(),
        _ => format!("{operator}×{count}"),
    };
    let mut nodes: Vec<String> = operators.iter().map(counted).collect();
    if row.symbols.iter().any(|symbol| symbol.inferred) {
        nodes.insert(0, "(inferred)".into());
    }
    Ok((shared_scope(&names).map_or_else(|| text::abbreviate(&names), str::to_owned), nodes.join(" ")))
}

fn shared_scope(names: &[String]) -> Option<&str> {
    let first = names.first()?;
    let scopes = first.rmatch_indices('/').filter(|&(at, _)| at > 0).map(|(at, _)| &first[..=at]);
    let mut shared = scopes.filter(|scope| names.iter().all(|name| name.starts_with(scope)));
    shared.next().map(|scope| scope.trim_matches('/'))
}

/// What a kernel is for, in a phrase: `layer.0/attention MatMul Add`.
pub fn describe(inspector: &Inspector, row: &InstructionRow) -> Result<String> {
    match &row.symbols[..] {
        [_] => Ok(Symbol::summary(&row.symbols)),
        _ => {
            scope_and_nodes(inspector, row).map(|(scope, nodes)| format!("{scope} {nodes}").trim().to_owned())
        }
    }
}
