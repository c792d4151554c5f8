//! How one story speaks of another's subject. A page spells it out; a pane gives its gist, and a link.

use super::{
    Teller,
    entry::{Entry, Voice},
};
use crate::{
    Inspector, Result,
    document::Link,
    query::{Gist, NamedRow, SourceLocation, Symbol},
    text::{self, first_of},
};
use mxray_format::model::{
    Attributes, Class, EntityId, EntityKind, Fate, InstructionId, ModuleId, ModuleKind, Role,
};

/// The longest that an attribute's value is shown.
const ATTRIBUTE_WIDTH: usize = 100;

impl Teller<'_> {
    pub(super) fn instructions(&self, ids: &[InstructionId]) -> Result<Vec<Entry>> {
        let mention = if self.is_browsed { instruction } else { instruction_in_full };
        ids.iter().map(|&id| mention(self.inspector, id)).collect()
    }

    pub fn nodes(&self, symbols: &[Symbol]) -> Result<Vec<Entry>> {
        let mention = if self.is_browsed { symbol } else { symbol_in_full };
        symbols.iter().map(|symbol| mention(self.inspector, symbol)).collect()
    }
}

/// Its label, what it stands for and what it is.
pub fn instruction(inspector: &Inspector, id: InstructionId) -> Result<Entry> {
    let row = inspector.row_in_brief(id)?;
    let Gist { lead, nodes } = inspector.gist(&row)?;
    let entry = Entry::new(&row.label, Voice::Accent)
        .and_any(if lead == row.label { "" } else { &lead }, Voice::Name);
    Ok(entry
        .and_any(nodes, Voice::Plain)
        .and(row.title(), Voice::FaintName)
        .to(Link::Instruction(id))
        .named(&row.label))
}

fn instruction_in_full(inspector: &Inspector, id: InstructionId) -> Result<Entry> {
    let row = inspector.shared_row(id)?;
    let entry = Entry::new(&row.label, Voice::Accent).and(row.title(), Voice::Name);
    Ok(entry.and(shapes(&row, 1), Voice::Faint).and(row.summary(), Voice::Name))
}

/// Its name, and what that does not say of its operator and its fate.
pub fn entity(inspector: &Inspector, id: EntityId) -> Result<Entry> {
    let entity = inspector.entity(id)?;
    let name = entity.symbol(id);
    let kind = match entity.kind {
        EntityKind::Node => {
            let operator = if name.contains(&entity.op_type) { "" } else { &entity.op_type };
            let goes_without_saying =
                matches!(entity.fate, Fate::Kernel | Fate::Unknown) && !entity.is_outside();
            let fate = if goes_without_saying { "" } else { entity.fate_name() };
            format!("{operator} {fate}")
        }
        kind => kind.name().to_owned(),
    };
    Ok(Entry::new(&name, Voice::Node(id)).and_any(kind.trim(), Voice::Faint).to(Link::Node(id)).named(name))
}

fn symbol(inspector: &Inspector, symbol: &Symbol) -> Result<Entry> {
    // That a node is folded is its fate, which has been said.
    let is_known = symbol.role == Role::Folded && !symbol.inferred;
    let entry = entity(inspector, symbol.entity)?;
    Ok(if is_known { entry } else { entry.and_any(role(symbol), role_voice(symbol)) })
}

/// It ends at the innermost line of Python that made it.
fn symbol_in_full(inspector: &Inspector, symbol: &Symbol) -> Result<Entry> {
    let entity = inspector.entity(symbol.entity)?;
    let source = SourceLocation::of(&entity);
    let frame = source.stack.last().map(|frame| format!("{}:{}  {}", frame.file, frame.line, frame.code));
    let place = source.module.into_iter().chain(frame).collect::<Vec<_>>().join("  ");
    let kind = if entity.kind == EntityKind::Node { &entity.op_type } else { entity.kind.name() };
    let entry = Entry::new(kind, Voice::Plain).and(role(symbol), role_voice(symbol));
    Ok(entry.and(&symbol.name, Voice::Node(symbol.entity)).and(place, Voice::Faint))
}

/// A link to where a module's work starts; `None` for a kernel's body or an empty module.
pub fn module(inspector: &Inspector, id: ModuleId) -> Result<Option<Entry>> {
    let module = inspector.program().get(id)?;
    if module.kind == ModuleKind::Body || module.instructions.is_empty() {
        return Ok(None);
    }
    let mut entrance = InstructionId(module.instructions.start);
    for id in module.instructions.clone().map(InstructionId) {
        if inspector.class_of(&inspector.program().get(id)?) == Class::Kernel {
            entrance = id;
            break;
        }
    }
    let count = text::counted(module.instructions.len(), "instruction");
    Ok(Some(Entry::plain(module.name).and(count, Voice::Faint).to(Link::Instruction(entrance))))
}

pub fn attributes(attributes: &Attributes) -> impl Iterator<Item = Entry> {
    attributes.iter().map(|(name, value)| {
        let value = value.to_string();
        Entry::plain(format!("{name} = {}", text::shorten(&value, ATTRIBUTE_WIDTH)))
            .named(format!("{name} = {value}"))
    })
}

pub fn shapes(row: &NamedRow, most: usize) -> String {
    let results = &row.instruction.results;
    first_of(&Vec::from_iter(results.iter().take(most).map(|result| &result.shape)), results.len())
}

/// The labels of the first few instructions, and how many more there are.
pub fn labels(inspector: &Inspector, ids: &[InstructionId], most: usize) -> Result<String> {
    let shown = ids.iter().take(most).map(|&id| Ok(inspector.row_in_brief(id)?.label.clone()));
    Ok(first_of(&shown.collect::<Result<Vec<_>>>()?, ids.len()))
}

/// `pass: rule`, or the pass alone where the rule adds nothing.
pub fn rewrite(pass: &str, rule: &str) -> String {
    if rule.is_empty() || rule == pass { pass.into() } else { format!("{pass}: {rule}") }
}

/// A symbol's role, where that is not the obvious one.
pub fn role(symbol: &Symbol) -> String {
    match symbol.role {
        _ if symbol.inferred => "(inferred)".into(),
        Role::Computes | Role::Unknown => String::new(),
        role => format!("({})", role.name()),
    }
}

pub fn role_voice(symbol: &Symbol) -> Voice {
    if symbol.inferred { Voice::Warning } else { Voice::Faint }
}
