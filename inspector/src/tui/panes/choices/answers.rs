//! The places that answer a question.

use crate::{
    Error, Inspector, Result,
    document::story::mention,
    query::{Asking, Found},
    tui::{
        list::{Row, entry_row},
        pane::Question,
        place::Place,
        state::Selection,
    },
};
use mxray_format::model::{Class, EntityId, InstructionId, ModuleId};

pub struct Answers {
    pub title: &'static str,
    pub rows: Vec<Row>,
}

pub struct Asker<'a> {
    pub inspector: &'a Inspector,
    pub selection: Selection,
}

impl Asker<'_> {
    pub fn answer(&self, question: Question) -> Result<Answers> {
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
        if rows.is_empty() { Err(Error::NoMatch(otherwise.into())) } else { Ok(Answers { title, rows }) }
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
        ids.iter()
            .map(|&id| Ok(entry_row(&mention::entity(self.inspector, id)?, &self.selection.legend)))
            .collect()
    }

    fn modules(&self, ids: impl Iterator<Item = ModuleId>) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for id in ids {
            rows.extend(mention::module(self.inspector, id)?.map(|entry| entry_row(&entry, &[])));
        }
        Ok(rows)
    }

    fn find(&self, words: &str) -> Result<Vec<Row>> {
        let inspector = self.inspector;
        let is_offset = words.starts_with("0x") || words.starts_with('+');
        let found = match self.selection.instruction.filter(|_| is_offset) {
            // A node may have a name that looks like an offset.
            Some(dispatch) => inspector
                .resolve(&format!("@{dispatch}+{}", words.trim_start_matches('+')), Asking::Address)
                .or_else(|error| inspector.resolve(words, Asking::Place).or(Err(error)))?,
            None => inspector.resolve(words, Asking::Place)?,
        };
        match found {
            Found::Nodes(nodes) => self.entities(&nodes),
            Found::Instruction(id) => Ok(vec![link_row(inspector, id)?]),
            Found::Dispatches(ids) => ids.into_iter().map(|id| link_row(inspector, id)).collect(),
            Found::Address(address) => {
                let row = |&id| Ok(link_row(inspector, id)?.at(Place::Machine(id, address.offset)));
                address.dispatches.iter().map(row).collect()
            }
            Found::Tensors(_) | Found::Value(_) => Ok(Vec::new()),
        }
    }
}

fn link_row(inspector: &Inspector, id: InstructionId) -> Result<Row> {
    Ok(entry_row(&mention::instruction(inspector, id)?, &[]))
}
