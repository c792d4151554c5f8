//! Where an instruction's data comes from and goes to, looking through views.

use super::Inspector;
use crate::Result;
use mxray_format::model::{Class, Instruction, InstructionId, KernelId, Value};
use std::{
    collections::{HashMap, HashSet},
    sync::{Mutex, PoisonError},
};

/// A chain of more views than this is walked once, not for each of its users.
const LONG_CHAIN: usize = 16;

/// Where the long chains of views end.
#[derive(Default)]
pub(super) struct Shortcuts(Mutex<HashMap<(InstructionId, Joins), Value>>);

/// What a walk along views does at one that shows several operands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Joins {
    Stop,
    FollowFirst,
}

impl Inspector {
    /// The instructions whose data this one reads, through any views, in operand order. Buffers
    /// that it only writes are left out.
    pub fn inputs(&self, id: InstructionId) -> Result<Vec<InstructionId>> {
        self.inputs_of_any(&[id])
    }

    /// The instructions that read this one's results, through any views, in program order.
    /// The first call reads every operand.
    pub fn users(&self, id: InstructionId) -> Result<Vec<InstructionId>> {
        self.users_of_any(&[id])
    }

    /// The [inputs](Self::inputs) of several instructions, each once.
    pub(crate) fn inputs_of_any(&self, ids: &[InstructionId]) -> Result<Vec<InstructionId>> {
        let mut start = Vec::new();
        for &id in ids {
            start.extend(self.read_operands(&*self.record(id)?).map(|value| value.instruction));
        }
        self.through_views(start, |_, view| {
            viewed(view).iter().map(|&value| Ok(self.past_views(value, Joins::Stop)?.instruction)).collect()
        })
    }

    /// The [users](Self::users) of several instructions, each once.
    pub(crate) fn users_of_any(&self, ids: &[InstructionId]) -> Result<Vec<InstructionId>> {
        let start = ids.iter().map(|&id| self.direct_users(id)).collect::<Result<Vec<_>>>()?;
        let mut users = self.through_views(start.concat(), |view, _| self.direct_users(view))?;
        users.sort();
        Ok(users)
    }

    /// The instructions that have one of this one's results as an operand. The first call reads
    /// every operand.
    pub fn direct_users(&self, id: InstructionId) -> Result<Vec<InstructionId>> {
        Ok(self.uses(id)?.into_iter().map(|(user, _)| user).collect())
    }

    /// The [direct users](Self::direct_users), each with the first slot in which it has this one.
    pub(super) fn uses(&self, id: InstructionId) -> Result<Vec<(InstructionId, usize)>> {
        let mut uses = Vec::new();
        for (user, slot) in self.links()?.uses(id) {
            let is_read =
                |user: &Instruction| self.class_of(user) != Class::View || slot < viewed(user).len();
            if slot == 0 || is_read(&*self.record(user)?) {
                uses.push((user, slot));
            }
        }
        Ok(uses)
    }

    /// The dispatches of a kernel. The first call reads every launch.
    pub fn dispatches(&self, kernel: KernelId) -> Result<Vec<InstructionId>> {
        Ok(self.links()?.dispatches_of(kernel).collect())
    }

    /// The value whose memory this one shows: itself, unless it is a view.
    pub fn source(&self, value: Value) -> Result<Value> {
        self.past_views(value, Joins::FollowFirst)
    }

    /// An instruction's operands, without the buffer that it only writes.
    pub(super) fn read_operands(&self, instruction: &Instruction) -> impl Iterator<Item = Value> {
        let (output, slots) = (self.output_operand(instruction), instruction.inputs.iter().enumerate());
        slots.filter(move |&(slot, _)| Some(slot) != output).map(|(_, &value)| value)
    }

    fn past_views(&self, mut value: Value, joins: Joins) -> Result<Value> {
        let shortcuts = || self.indexes.shortcuts.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut passed = Vec::new();
        // Bounded, so that a cycle in an invalid file cannot hang us.
        for _ in self.instruction_ids() {
            let (id, view) = (value.instruction, self.record(value.instruction)?);
            let operand = match viewed(&view) {
                _ if self.class_of(&view) != Class::View => break,
                [_, _, ..] if joins == Joins::Stop => break,
                [] => break,
                [first, ..] => *first,
            };
            value = shortcuts().get(&(id, joins)).copied().unwrap_or(operand);
            passed.push(id);
        }
        if passed.len() > LONG_CHAIN {
            shortcuts().extend(passed.into_iter().map(|id| ((id, joins), value)));
        }
        Ok(value)
    }

    /// Replaces each view among `pending` by what lies `beyond` it, and drops buffers and repeats.
    fn through_views(
        &self,
        mut pending: Vec<InstructionId>,
        beyond: impl Fn(InstructionId, &Instruction) -> Result<Vec<InstructionId>>,
    ) -> Result<Vec<InstructionId>> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        pending.reverse();
        while let Some(id) = pending.pop() {
            if seen.insert(id) {
                let instruction = self.record(id)?;
                match self.class_of(&instruction) {
                    Class::View => pending.extend(beyond(id, &instruction)?.into_iter().rev()),
                    Class::Buffer => {}
                    _ => found.push(id),
                }
            }
        }
        Ok(found)
    }
}

/// The operands whose data a view shows. Others only lend it their shape, but for MIGraphX's
/// `identity`, which joins the kernels that wrote the parts of a concatenation.
fn viewed(view: &Instruction) -> &[Value] {
    if view.op == "identity" { &view.inputs } else { view.inputs.get(..1).unwrap_or_default() }
}
