//! The program after one pass, and what that pass changed.

use super::Inspector;
use crate::Result;
use mxray_format::{
    Snapshot,
    model::{InstructionId, ModuleId},
};
use std::collections::HashMap;

/// A program on both sides of a pass. Each side numbers its instructions as `dump --after` does.
pub(crate) struct Stage {
    /// The pass's position among the program's.
    pub pass: usize,
    pub after: Inspector,
    /// For the import, the same as `after`.
    pub before: Inspector,
    /// For each instruction of `before`, its id in `after` unless the pass retired it.
    survivors: Vec<Option<InstructionId>>,
}

/// What a pass did to an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Edit {
    Made,
    /// It has other operands or more origins.
    Altered,
    /// It is gone, so its id is one of [`Stage::before`].
    Retired,
}

impl Inspector {
    /// The program before and after the pass at this position. Reads all of it.
    pub(crate) fn stage(&self, pass: usize) -> Result<Stage> {
        let snapshot = |pass: usize| self.program.after_pass(pass as u32);
        let (before, after) = (snapshot(pass.saturating_sub(1))?, snapshot(pass)?);
        let living: HashMap<_, _> = after.ids.iter().zip((0..).map(InstructionId)).collect();
        let survivors = before.ids.iter().map(|id| living.get(id).copied()).collect();
        let inspect = |Snapshot { program, .. }| self.of_snapshot(program);
        Ok(Stage { pass, survivors, before: inspect(before), after: inspect(after) })
    }
}

impl Stage {
    /// The instructions of a module of `after`, with those that the pass retired where they stood.
    pub fn changes(&self, module: ModuleId) -> Result<Vec<(InstructionId, Option<Edit>)>> {
        let (before, after) = (self.before.program(), self.after.program());
        let ids = after.get(module)?.instructions;
        let survives_here = |survivor: &Option<InstructionId>| survivor.is_some_and(|id| ids.contains(&id.0));
        let former_module = match self.survivors.iter().position(survives_here) {
            Some(at) => before.get(before.get(InstructionId::at(at))?.module)?.instructions,
            None if module == ModuleId(0) => before.get(module)?.instructions,
            None => 0..0,
        };

        // A retired instruction is listed after the survivor that came before it.
        let (mut retired, mut former) = (HashMap::<Option<InstructionId>, Vec<_>>::new(), HashMap::new());
        let mut last_survivor = None;
        for id in former_module.map(InstructionId) {
            match self.survivors[id.index()] {
                Some(survivor) if ids.contains(&survivor.0) => {
                    former.insert(survivor, id);
                    last_survivor = Some(survivor);
                }
                _ => retired.entry(last_survivor).or_default().push((id, Some(Edit::Retired))),
            }
        }
        let mut changes = retired.remove(&None).unwrap_or_default();
        for id in ids.map(InstructionId) {
            let change = match former.get(&id) {
                Some(&old) => self.is_altered(old, id)?.then_some(Edit::Altered),
                None => Some(Edit::Made),
            };
            changes.push((id, change));
            changes.extend(retired.remove(&Some(id)).unwrap_or_default());
        }
        Ok(changes)
    }

    fn is_altered(&self, old: InstructionId, new: InstructionId) -> Result<bool> {
        let (old, new) = (self.before.program().get(old)?, self.after.program().get(new)?);
        let old_operands =
            old.inputs.iter().map(|value| (self.survivors[value.instruction.index()], value.result));
        let new_operands = new.inputs.iter().map(|value| (Some(value.instruction), value.result));
        Ok(old.origins.len() != new.origins.len() || !old_operands.eq(new_operands))
    }
}
