//! All that there is to say about what is selected, as rows that link to one another.

mod instruction;
mod node;

pub use instruction::statistics;

use super::{
    Session,
    outline::Sums,
    row::{Cell, Row, cell, path},
    selection::Place,
    theme::{Tag, Tone},
};
use crate::{
    Inspector, Result,
    query::{ScopeTree, Stage, Symbol},
};
use mxray_format::{Attributes, Class, EntityId, EntityKind, InstructionId};
use std::sync::Arc;

/// The width of the column that names each fact.
const LABEL_WIDTH: usize = 9;

/// What the details depend on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    pub place: Place,
    pub pass: Option<usize>,
    pub target: String,
    pub has_sums: bool,
}

/// What the details are made from.
pub struct Sources {
    /// Inspects the program that is shown.
    pub inspector: Inspector,
    /// Inspects the final program, with its history.
    pub whole: Inspector,
    pub stage: Option<Arc<Stage>>,
    pub session: Arc<Session>,
    pub legend: Vec<EntityId>,
    pub scopes: Option<(Arc<ScopeTree>, Arc<Sums>)>,
}

#[derive(Debug, Default)]
pub struct Details {
    pub title: String,
    pub rows: Vec<Row>,
    /// How many rows come before a constant's statistics.
    pub lead: usize,
    /// Whether the statistics of the selected instruction belong here.
    pub shows_constant: bool,
}

impl Details {
    pub fn of(subject: &Subject, sources: &Sources) -> Result<Self> {
        let mut details = Self::default();
        match subject.place {
            Place::Node(node) => details.add_node(node, subject, sources)?,
            Place::Scope(scope) => details.add_scope(scope, sources),
            Place::Instruction(id) => details.add_instruction(id, &sources.inspector, sources)?,
            Place::Retired(id) => {
                let Some(stage) = &sources.stage else { return Ok(details) };
                details.add_instruction(id, &stage.before, sources)?;
                details.title.push_str(", as it was before this pass");
                // The instructions that it names have other ids now.
                details
                    .rows
                    .iter_mut()
                    .for_each(|row| row.place = row.place.filter(|place| matches!(place, Place::Node(_))));
                details.shows_constant = false;
            }
            Place::Machine(dispatch, offset) => details.add_machine(dispatch, offset, sources)?,
        }
        Ok(details)
    }

    fn fact(&mut self, label: &str, value: impl Into<String>) {
        self.rows.push(fact(label, value));
    }

    /// Adds rows under one label, which stands beside the first.
    fn list(&mut self, label: &str, rows: impl IntoIterator<Item = Row>) {
        for (at, mut row) in rows.into_iter().enumerate() {
            row.cells.insert(0, label_cell(if at == 0 { label } else { "" }));
            self.rows.push(row);
        }
    }

    fn attributes(&mut self, attributes: &Attributes) {
        let row = |(key, value): &(String, _)| Row::new([cell(format!("{key} = {value}"), Tone::Plain)]);
        self.list("with", attributes.iter().map(row));
    }
}

fn label_cell(label: &str) -> Cell {
    cell(label, Tone::Faint).left(LABEL_WIDTH)
}

fn fact(label: &str, value: impl Into<String>) -> Row {
    let value = value.into();
    Row::new([label_cell(label), cell(&value, Tone::Plain)]).named(value)
}

/// A link to a source entity, with its tag if it is a node of the selected kernel.
pub fn entity_row(inspector: &Inspector, id: EntityId, legend: &[EntityId]) -> Result<Row> {
    let entity = inspector.program().entity(id)?;
    let (name, tag) = (entity.symbol(id), legend.binary_search(&id).ok().map(Tag));
    let kind = match entity.kind {
        EntityKind::Node if name.contains(&entity.op_type) => entity.fate.name().to_owned(),
        EntityKind::Node => format!("{} {}", entity.op_type, entity.fate.name()),
        kind => kind.name().to_owned(),
    };
    let cells = [path(&*name, tag.map_or(Tone::Plain, Tone::Node)), cell(kind, Tone::Faint)];
    Ok(Row::new(cells).at(Place::Node(id)).tagged(tag).named(name))
}

/// A link to an instruction: its label, what it stands for and what it is.
pub fn link_row(inspector: &Inspector, id: InstructionId) -> Result<Row> {
    let row = inspector.instruction(id)?;
    let tensor = row.instruction.results.first().map_or("", |result| &result.name);
    let stands_for = match row.class {
        Class::Kernel | Class::Control => super::listing::describe(inspector, &row)?,
        _ if tensor.is_empty() || tensor == row.label => Symbol::summary(super::listing::first_symbols(&row)),
        _ => tensor.to_owned(),
    };
    let mut cells = vec![cell(&row.label, Tone::Accent)];
    cells.extend((!stands_for.is_empty()).then(|| path(stands_for, Tone::Plain)));
    cells.extend([cell(row.title(), Tone::Faint), cell(row.shapes(), Tone::Faint).needs(90)]);
    Ok(Row::new(cells).at(Place::Instruction(id)).named(&row.label))
}
