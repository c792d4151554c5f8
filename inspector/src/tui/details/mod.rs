//! All that there is to say about what is selected, as rows that link to one another.

mod instruction;
mod node;

pub use instruction::statistics;

use super::{
    Session,
    outline::Sums,
    row::{Cell, Row, cell, path},
    selection::Place,
    summary::Summary,
    theme::{Tag, Tone},
};
use crate::{
    Inspector, Result,
    query::{ScopeTree, Stage},
};
use mxray_format::model::{Attributes, EntityId, EntityKind, Fate, InstructionId};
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
    /// The terminal's width.
    pub width: usize,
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
    /// The columns beside the labels.
    room: usize,
}

impl Details {
    pub fn of(subject: &Subject, sources: &Sources) -> Result<Self> {
        let mut details = Self { room: subject.width.saturating_sub(LABEL_WIDTH + 5), ..Self::default() };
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

    /// Adds a list of phrases that commas separate, on as many rows as it needs.
    fn phrases(&mut self, label: &str, phrases: &str) {
        let mut lines = vec![String::new()];
        for phrase in phrases.split_inclusive(", ") {
            match lines.last_mut().filter(|line| line.len() + phrase.len() <= self.room) {
                Some(line) => line.push_str(phrase),
                None => lines.push(phrase.to_owned()),
            }
        }
        self.list(label, lines.into_iter().map(|line| Row::new([cell(line, Tone::Plain)])));
    }

    fn attributes(&mut self, attributes: &Attributes) {
        let row = |(key, value): &(String, _)| Row::new([cell(format!("{key} = {value}"), Tone::Plain)]);
        self.list("with", attributes.iter().map(row));
    }
}

/// A pass with its rule, unless they have one name.
fn cause(pass: &str, rule: &str) -> String {
    if pass == rule { pass.to_owned() } else { format!("{pass} ({rule})") }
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
    let entity = inspector.entity(id)?;
    let (name, tag) = (entity.symbol(id), legend.binary_search(&id).ok().map(Tag));
    let kind = match entity.kind {
        EntityKind::Node => {
            let operator = if name.contains(&entity.op_type) { "" } else { &entity.op_type };
            let fate =
                if matches!(entity.fate, Fate::Kernel | Fate::Unknown) { "" } else { entity.fate.name() };
            format!("{operator} {fate}").trim().to_owned()
        }
        kind => kind.name().to_owned(),
    };
    let kind = (!kind.is_empty()).then(|| cell(kind, Tone::Faint));
    let cells = [path(&*name, tag.map_or(Tone::Plain, Tone::Node))].into_iter().chain(kind);
    Ok(Row::new(cells).at(Place::Node(id)).tagged(tag).named(name))
}

/// A link to an instruction: its label, what it stands for and what it is.
pub fn link_row(inspector: &Inspector, id: InstructionId) -> Result<Row> {
    let row = inspector.row_in_brief(id)?;
    let Summary { lead, nodes } = Summary::of(inspector, &row)?;
    let mut cells = vec![cell(&row.label, Tone::Accent)];
    cells.extend((!lead.is_empty() && lead != row.label).then(|| path(lead, Tone::Plain)));
    cells.extend((!nodes.is_empty()).then(|| cell(nodes, Tone::Plain)));
    cells.push(path(row.title(), Tone::Faint));
    Ok(Row::new(cells).at(Place::Instruction(id)).named(&row.label))
}
