//! Questions whose answer is somewhere to go. One answer is a jump; several are offered in a list.

use super::{
    app::App,
    details::{entity_row, link_row},
    layout::Pane,
    row::{Row, cell},
    selection::{Place, Selection},
    supply::job,
    theme::Tone,
};
use crate::{Error, Inspector, Result, text};
use mxray_format::model::{Class, EntityId, InstructionId, ModuleId, ModuleKind};

pub enum Question {
    Nodes,
    Inputs,
    Users,
    Modules,
    Submodules(InstructionId),
    /// An index, an address or a name, as typed.
    Find(String),
}

pub struct Choices {
    pub title: &'static str,
    pub rows: Vec<Row>,
}

impl App {
    pub fn ask(&mut self, question: Question) {
        let selection = self.selection.clone();
        self.questions += 1;
        self.tasks.choices.want(self.questions, || {
            job(&self.inspector, move |inspector| Asker { inspector, selection }.answer(question))
        });
    }

    pub fn offer_choices(&mut self) -> Result<()> {
        match self.tasks.choices.answer().cloned() {
            Some(Ok(choices)) => match choices.rows[..] {
                [Row { place: Some(place), .. }] => return self.jump(place),
                _ => {
                    self.cursors.remove(&Pane::Choices);
                    self.focus = Pane::Choices;
                }
            },
            Some(Err(reason)) => {
                self.message = Some((reason.replace("\n  ", " "), Tone::Warning));
                self.focus = self.visit().focus;
            }
            None => {}
        }
        Ok(())
    }
}

struct Asker<'a> {
    inspector: &'a Inspector,
    selection: Selection,
}

impl Asker<'_> {
    fn answer(&self, question: Question) -> Result<Choices> {
        let inspector = self.inspector;
        let no_nodes = inspector.explain_no_nodes();
        let (title, rows, otherwise) = match question {
            Question::Nodes => {
                let Selection { nodes, legend, .. } = &self.selection;
                let rows = self.entities(if nodes.is_empty() { legend } else { nodes })?;
                ("Nodes", rows, no_nodes.as_deref().unwrap_or("this stands for no node"))
            }
            Question::Inputs => {
                ("Inputs", self.neighbours(Inspector::producers, Inspector::inputs)?, "this has no inputs")
            }
            Question::Users => {
                ("Users", self.neighbours(Inspector::consumers, Inspector::users)?, "nothing uses this")
            }
            Question::Modules => {
                let modules = (0..inspector.program().module_count()).map(ModuleId);
                let rows = Some(self.modules(modules)?).filter(|rows| rows.len() > 1);
                ("Modules", rows.unwrap_or_default(), "the program has no module but main")
            }
            Question::Submodules(id) => {
                let modules = inspector.program().get(id)?.submodules;
                ("Submodules", self.modules(modules.into_iter())?, "its modules are empty")
            }
            Question::Find(words) => ("Go to", self.find(&words)?, "nothing matches"),
        };
        if rows.is_empty() { Err(Error::NoMatch(otherwise.into())) } else { Ok(Choices { title, rows }) }
    }

    /// A node's neighbours are nodes; those of anything else are instructions.
    fn neighbours(
        &self,
        of_node: impl Fn(&Inspector, EntityId) -> Result<Vec<EntityId>>,
        of_instruction: impl Fn(&Inspector, InstructionId) -> Result<Vec<InstructionId>>,
    ) -> Result<Vec<Row>> {
        let selection = &self.selection;
        if let Some(Place::Node(node)) = selection.place {
            let nodes = of_node(self.inspector, node)?;
            // Without its model, a MIGraphX program's nodes have no edges.
            if !nodes.is_empty() {
                return self.entities(&nodes);
            }
        }
        let Some(id) = selection.lines.first().copied().or(selection.instruction) else {
            return Ok(Vec::new());
        };
        let mut found = of_instruction(self.inspector, id)?;
        // What was computed is usually of more interest than the weights.
        let is_constant = |id| {
            self.inspector
                .program()
                .get(id)
                .is_ok_and(|found| self.inspector.class_of(&found) == Class::Constant)
        };
        found.sort_by_cached_key(|&id| is_constant(id));
        found.into_iter().map(|id| link_row(self.inspector, id)).collect()
    }

    fn entities(&self, ids: &[EntityId]) -> Result<Vec<Row>> {
        ids.iter().map(|&id| entity_row(self.inspector, id, &self.selection.legend)).collect()
    }

    fn modules(&self, ids: impl Iterator<Item = ModuleId>) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for id in ids {
            rows.extend(module_row(self.inspector, id)?);
        }
        Ok(rows)
    }

    fn find(&self, words: &str) -> Result<Vec<Row>> {
        let inspector = self.inspector;
        let address = match self.selection.instruction {
            Some(dispatch) if words.starts_with("0x") || words.starts_with('+') => {
                inspector.find_address(&format!("@{dispatch}+{}", words.trim_start_matches('+')))
            }
            _ => inspector.find_address(words),
        };
        let instruction = || link_row(inspector, inspector.find_instruction(words)?).map(|row| vec![row]);
        let nodes = || self.entities(&inspector.find_nodes(words)?);
        match address {
            Ok(address) => {
                let row = |&id| Ok(link_row(inspector, id)?.at(Place::Machine(id, address.offset)));
                address.dispatches.iter().map(row).collect()
            }
            Err(Error::Malformed(_)) if words.starts_with(['@', '%']) || words.parse::<u64>().is_ok() => {
                instruction().or_else(|error| nodes().or(Err(error)))
            }
            Err(Error::Malformed(_)) => {
                nodes().or_else(|error| self.dispatches_of(words).or_else(|_| instruction()).or(Err(error)))
            }
            Err(error) => nodes().or(Err(error)),
        }
    }

    fn dispatches_of(&self, kernel: &str) -> Result<Vec<Row>> {
        let dispatches = self.inspector.find_address(&format!("{kernel}+0"))?.dispatches;
        dispatches.into_iter().map(|id| link_row(self.inspector, id)).collect()
    }
}

/// A link to where a module's work starts; `None` for a kernel's body or an empty module.
pub fn module_row(inspector: &Inspector, id: ModuleId) -> Result<Option<Row>> {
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
    let cells = [cell(&module.name, Tone::Plain), cell(count, Tone::Faint)];
    Ok(Some(Row::new(cells).at(Place::Instruction(entrance)).named(module.name)))
}
