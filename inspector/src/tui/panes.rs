//! What each pane holds, a row at a time.

use super::{
    app::App,
    heat::heat_cell,
    keymap::{Action, hint},
    layout::Pane,
    listing::Entry,
    outline::node_row,
    row::{Row, cell, path},
    selection::Place,
    summary::{instruction_row, label_width, line_row},
    task::Task,
    theme::{Tag, Tone},
};
use crate::{
    Result,
    query::{Assembly, Child, Edit, Purpose},
    text,
};
use mxray_format::model::{Class, EntityId};

impl App {
    pub fn length(&self, pane: Pane) -> usize {
        match pane {
            Pane::Nodes => match &self.outline {
                Some(outline) => outline.rows().len(),
                None => self.inspector.program().node_count() as usize,
            },
            Pane::Instructions => self.shown.len(),
            Pane::Body => self.tasks.body.value().map_or(0, |body| body.entries.len()),
            Pane::Assembly => self.assembly().map_or(0, |assembly| assembly.rows.len()),
            _ => self.ready_rows(pane).iter().map(|rows| rows.len()).sum(),
        }
    }

    /// A pane's row; an empty one past its end.
    pub fn row(&self, pane: Pane, at: usize) -> Result<Row> {
        let row = match pane {
            Pane::Nodes => self.child(at).map(|child| self.tree_row(child)),
            Pane::Instructions => self.entry(pane, at).map(|entry| self.instruction_row(entry)),
            Pane::Body => self.entry(pane, at).map(|entry| self.body_row(entry)),
            Pane::Assembly => self.machine_row(at).map(Ok),
            _ => self.ready_rows(pane).into_iter().flatten().nth(at).cloned().map(Ok),
        };
        Ok(row.transpose()?.unwrap_or_default())
    }

    /// Whether a row belongs to what is selected.
    pub fn is_linked(&self, pane: Pane, at: usize) -> bool {
        let selection = &self.selection;

        match pane {
            Pane::Nodes => self.child(at).is_some_and(|child| match (child, &self.outline) {
                (Child::Node(node), _) => selection.has_node(node),
                (Child::Scope(scope), Some(outline)) if !outline.is_open(scope) => {
                    self.marks.holds_selection(scope)
                }
                (Child::Scope(_), _) => false,
            }),
            Pane::Instructions => self.entry(pane, at).is_some_and(|entry| {
                selection.instruction.map(Place::Instruction).or(selection.place) == Some(entry.place())
                    || self.selects_any(&entry.nodes, |&node| node)
            }),
            Pane::Body => self.entry(pane, at).is_some_and(|entry| {
                selection.lines.contains(&entry.id) || self.selects_any(&entry.nodes, |&node| node)
            }),
            Pane::Assembly => self.purpose(at).is_some_and(|purpose| self.marks.of(purpose).is_linked),
            _ => false,
        }
    }

    /// Why a pane has no rows.
    pub fn why_empty(&self, pane: Pane) -> String {
        fn unfinished<K: Clone + PartialEq + Send + 'static, V: Send + Sync + 'static>(
            task: &Task<K, V>,
        ) -> Option<String> {
            if task.is_busy() { Some("…".into()) } else { task.answer()?.as_ref().err().cloned() }
        }
        let key = |action| hint(action).0;
        let tasks = &self.tasks;
        let unfinished = match pane {
            Pane::Nodes => unfinished(&tasks.tree),
            Pane::Instructions => unfinished(&tasks.listing),
            Pane::Body => unfinished(&tasks.body),
            Pane::Assembly => unfinished(&tasks.assembly),
            Pane::Details => unfinished(&tasks.details),
            _ => unfinished(&tasks.sheet),
        };
        unfinished.unwrap_or_else(|| match pane {
            Pane::Nodes => "No node passes the filter.".into(),
            Pane::Instructions if self.shows_kernels_only() => {
                format!("No kernels here. Press {} for all instructions.", key(Action::ShowAll))
            }
            Pane::Instructions => "No instructions here.".into(),
            Pane::Body => "No kernel body.".into(),
            Pane::Assembly if self.stage.is_some() => "Machine code comes after the last pass.".into(),
            Pane::Assembly => "No machine code.".into(),
            _ => String::new(),
        })
    }

    pub fn shows_kernels_only(&self) -> bool {
        !self.shows_all && self.stage.is_none()
    }

    pub fn child(&self, at: usize) -> Option<Child> {
        match &self.outline {
            Some(outline) => outline.rows().get(at).copied(),
            None => (at < self.length(Pane::Nodes)).then(|| Child::Node(EntityId::at(at))),
        }
    }

    pub fn entry(&self, pane: Pane, at: usize) -> Option<&Entry> {
        match pane {
            Pane::Instructions => self.listing.entries.get(*self.shown.get(at)?),
            Pane::Body => self.tasks.body.value()?.entries.get(at),
            _ => None,
        }
    }

    pub fn assembly(&self) -> Option<&Assembly> {
        self.tasks.assembly.value()?.as_ref().as_ref()
    }

    /// The tag of the node that a machine instruction works for, if the file says which.
    pub fn machine_tag(&self, at: usize) -> Option<Tag> {
        self.marks.of(self.purpose(at)?).tag
    }

    fn purpose(&self, at: usize) -> Option<&Purpose> {
        let assembly = self.assembly()?;
        Some(assembly.purpose(assembly.rows.get(at)?))
    }

    /// The rows of a pane whose rows a task makes.
    fn ready_rows(&self, pane: Pane) -> [&[Row]; 3] {
        let tasks = &self.tasks;
        let rows = match pane {
            Pane::Details => tasks.details.value().map(|details| {
                let (lead, rest) = details.rows.split_at(details.lead);
                let statistics = tasks.statistics.value().filter(|_| details.shows_constant);
                [lead, statistics.map_or(&[][..], |rows| rows), rest]
            }),
            Pane::Choices => tasks.choices.value().map(|choices| [&choices.rows[..], &[], &[]]),
            _ => tasks.sheet.value().map(|rows| [&rows[..], &[], &[]]),
        };
        rows.unwrap_or_default()
    }

    fn tree_row(&self, child: Child) -> Result<Row> {
        let row = match (&self.outline, child) {
            (Some(outline), _) => outline.row(&self.inspector, child)?,
            (None, Child::Node(node)) => node_row(&self.inspector, node, false)?,
            (None, Child::Scope(_)) => Row::default(),
        };
        Ok(if let Child::Node(node) = child { row.tagged(self.tag(node)) } else { row })
    }

    fn instruction_row(&self, entry: &Entry) -> Result<Row> {
        let before = self.stage.as_ref().filter(|_| entry.is_retired()).map(|stage| &stage.before);
        let inspector = before.unwrap_or(&self.inspector);
        let mut row = instruction_row(inspector, &*inspector.row_in_brief(entry.id)?)?.at(entry.place());
        if entry.is_retired() {
            row.cells[0] = cell("", Tone::Plain).left(label_width(&self.inspector));
        }
        if self.stage.is_some() {
            let (mark, tone) = change_mark(entry.change);
            if entry.change.is_some() {
                row.cells.iter_mut().for_each(|cell| cell.tone = tone);
            }
            row.cells.insert(0, cell(mark, tone).left(1));
        } else if let Some(profile) = &self.session.profile {
            let time = profile.instructions.get(&entry.id).map_or(0, |timing| timing.time);
            row.cells.push(heat_cell(time, self.longest_time));
        }
        Ok(row)
    }

    fn body_row(&self, entry: &Entry) -> Result<Row> {
        let line = self.inspector.row_in_brief(entry.id)?;
        let tag = self.tag_among(&line.symbols);
        let untagged = if entry.class == Class::Kernel { Tone::Plain } else { Tone::Faint };
        Ok(line_row(&self.inspector, &line, tag.map_or(untagged, Tone::Node))?.tagged(tag))
    }

    fn machine_row(&self, at: usize) -> Option<Row> {
        let (assembly, dispatch) = (self.assembly()?, self.selection.instruction?);
        let machine = assembly.rows.get(at)?;
        let purpose = assembly.purpose(machine);
        let tag = self.machine_tag(at);
        let tone = tag.map_or(Tone::Plain, Tone::Node);
        let (mnemonic, operands) =
            machine.text.split_once(char::is_whitespace).unwrap_or((&machine.text, ""));
        // Beside each run of instructions, what it is for.
        let starts_run = at == 0 || assembly.rows[at - 1].line != machine.line;
        let origin = match (purpose.symbols.first(), &machine.line) {
            _ if !starts_run => String::new(),
            (Some(symbol), _) if !purpose.lines.is_empty() => symbol.name.rsplit('/').next()?.to_owned(),
            (_, Some((file, line))) if !self.has_bodies() => format!("{file}:{line}"),
            _ => String::new(),
        };
        let digits = format!("{:x}", assembly.code.size).len();
        let mut row = Row::new([
            cell(format!("{:0digits$x}", machine.offset), Tone::Faint).left(digits),
            cell(mnemonic, tone).at_least(17),
            cell(operands.trim(), tone).share(1),
        ]);
        let origin_width = text::width(&origin).min(20);
        row.cells.extend((origin_width > 0).then(|| path(origin, Tone::Faint).right(origin_width).needs(58)));
        let name = format!("{}+{:#x}", assembly.code.symbol, machine.offset);
        Some(row.at(Place::Machine(dispatch, machine.offset)).tagged(tag).named(name))
    }
}

pub fn change_mark(change: Option<Edit>) -> (&'static str, Tone) {
    match change {
        Some(Edit::Made) => ("+", Tone::Good),
        Some(Edit::Altered) => ("~", Tone::Warning),
        Some(Edit::Retired) => ("-", Tone::Gone),
        None => ("", Tone::Plain),
    }
}
