//! Where an instruction's data comes from and goes to, looking through views.

use super::{Inspector, get_or_try_init};
use crate::Result;
use mxray_format::{Class, Instruction, InstructionId, KernelId, Value};
use std::collections::HashSet;

/// The links that the file stores in one direction only, sorted.
pub(super) struct Links {
    /// Each instruction with one of its users.
    users: Vec<(InstructionId, InstructionId)>,
    /// Each kernel with one of its dispatches.
    dispatches: Vec<(KernelId, InstructionId)>,
}

impl Inspector {
    /// The instructions whose data this one reads, through any views, in operand order. Buffers
    /// that it only writes are left out.
    pub fn inputs(&self, id: InstructionId) -> Result<Vec<InstructionId>> {
        let row = self.instruction(id)?;
        let output = self.output_operand(&row);
        let read = row.instruction.inputs.iter().enumerate().filter(|&(slot, _)| Some(slot) != output);
        let start = read.map(|(_, value)| value.instruction).collect();
        self.through_views(start, |_, view| Ok(viewed(view).iter().map(|value| value.instruction).collect()))
    }

    /// The instructions that read this one's results, through any views, in program order.
    /// The first call reads every instruction.
    pub fn users(&self, id: InstructionId) -> Result<Vec<InstructionId>> {
        let mut users = self.through_views(self.direct_users(id)?, |view, _| self.direct_users(view))?;
        users.sort();
        Ok(users)
    }

    /// The instructions that have one of this one's results as an operand. The first call reads
    /// every instruction.
    pub fn direct_users(&self, id: InstructionId) -> Result<Vec<InstructionId>> {
        Ok(paired_with(&self.links()?.users, id))
    }

    /// The dispatches of a kernel. The first call reads every instruction.
    pub fn dispatches(&self, kernel: KernelId) -> Result<Vec<InstructionId>> {
        Ok(paired_with(&self.links()?.dispatches, kernel))
    }

    /// The value whose memory this one shows: itself, unless it is a view.
    pub fn source(&self, mut value: Value) -> Result<Value> {
        // Bounded, so that a cycle in an invalid file cannot hang us.
        for _ in self.instruction_ids() {
            let instruction = self.program.instruction(value.instruction)?;
            match instruction.inputs.first() {
                Some(&operand) if self.class(&instruction) == Class::View => value = operand,
                _ => break,
            }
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
                let instruction = self.program.instruction(id)?;
                match self.class(&instruction) {
                    Class::View => pending.extend(beyond(id, &instruction)?.into_iter().rev()),
                    Class::Buffer => {}
                    _ => found.push(id),
                }
            }
        }
        Ok(found)
    }

    fn links(&self) -> Result<&Links> {
        get_or_try_init(&self.indexes.links, || {
            let (mut users, mut dispatches) = (Vec::new(), Vec::new());
            for id in self.instruction_ids() {
                let instruction = self.program.instruction(id)?;
                let is_view = self.class(&instruction) == Class::View;
                let read = if is_view { viewed(&instruction) } else { &instruction.inputs };
                users.extend(read.iter().map(|value| (value.instruction, id)));
                dispatches.extend(instruction.launch.map(|launch| (launch.kernel, id)));
            }
            users.sort_unstable();
            users.dedup();
            dispatches.sort_unstable();
            Ok(Links { users, dispatches })
        })
    }
}

/// The operands whose data a view shows. Others only lend it their shape, but for MIGraphX's
/// `identity`, which joins the kernels that wrote the parts of a concatenation.
fn viewed(view: &Instruction) -> &[Value] {
    if view.op == "identity" { &view.inputs } else { view.inputs.get(..1).unwrap_or_default() }
}

fn paired_with<K: Ord + Copy>(pairs: &[(K, InstructionId)], key: K) -> Vec<InstructionId> {
    let first = pairs.partition_point(|pair| pair.0 < key);
    pairs[first..].iter().take_while(|pair| pair.0 == key).map(|pair| pair.1).collect()
}
