//! The instructions of a module, as a list that can be filtered and highlighted.

use super::selection::entities;
use crate::{
    Inspector, Result,
    query::{Edit, Matches, Stage},
    tui::place::Place,
};
use mxray_format::model::{Class, EntityId, InstructionId, ModuleId};
use std::collections::HashMap;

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
            return Self::unchanged(inspector, inspector.program().get(module)?.instructions);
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
        Self::unchanged(inspector, inspector.program().get(ModuleId(0))?.instructions.take(512))
    }

    /// The lines of a dispatch's body; none for any other instruction.
    pub fn body(inspector: &Inspector, dispatch: InstructionId) -> Result<Self> {
        match inspector.program().get(dispatch)?.submodules.first() {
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
        let instruction = inspector.program().get(id)?;
        let entry =
            Entry { id, class: inspector.class_of(&instruction), nodes: entities(&instruction), change };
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
