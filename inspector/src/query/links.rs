//! The links that the file stores in one direction only.

use super::{Inspector, get_or_try_init};
use crate::Result;
use mxray_format::model::{BlobId, InstructionId, KernelId};
use std::ops::Range;

pub(super) struct Links {
    /// For each instruction, the position of its last use.
    last_uses: Vec<Option<u32>>,
    uses: Vec<Use>,
    /// Each kernel with one of its dispatches, sorted.
    pub dispatches: Vec<(KernelId, InstructionId)>,
    /// Each instruction that has data, in order.
    pub constants: Vec<(InstructionId, BlobId)>,
}

/// An operand of an instruction.
struct Use {
    user: InstructionId,
    slot: u32,
    /// The position of the use of the same instruction before this one.
    previous: Option<u32>,
}

impl Links {
    /// The instructions that have this one as an operand, in order, each with the first such slot.
    pub fn uses(&self, id: InstructionId) -> Vec<(InstructionId, usize)> {
        let at = |position: Option<u32>| position.map(|position| &self.uses[position as usize]);
        let last = at(self.last_uses.get(id.index()).copied().flatten());
        let backwards = std::iter::successors(last, |later| at(later.previous));
        let mut uses: Vec<_> = backwards.map(|found| (found.user, found.slot as usize)).collect();
        uses.reverse();
        uses.dedup_by_key(|&mut (user, _)| user);
        uses
    }

    pub fn dispatches_of(&self, kernel: KernelId) -> impl Iterator<Item = InstructionId> {
        let rest = &self.dispatches[self.dispatches.partition_point(|pair| pair.0 < kernel)..];
        rest.iter().take_while(move |pair| pair.0 == kernel).map(|pair| pair.1)
    }

    pub fn constants_in(&self, ids: Range<u32>) -> impl Iterator<Item = InstructionId> {
        let rest = &self.constants[self.constants.partition_point(|(id, _)| id.0 < ids.start)..];
        rest.iter().map(|&(id, _)| id).take_while(move |id| id.0 < ids.end)
    }
}

impl Inspector {
    /// The first call reads what every instruction refers to.
    pub(super) fn links(&self) -> Result<&Links> {
        get_or_try_init(&self.indexes.links, || {
            let mut last_uses = vec![None; self.program.instruction_count() as usize];
            let (mut uses, mut dispatches, mut constants) = (Vec::new(), Vec::new(), Vec::new());
            self.program.visit_references(|user, operands, kernel, data| {
                for (slot, operand) in (0..).zip(operands) {
                    let previous = last_uses[operand.index()].replace(uses.len() as u32);
                    uses.push(Use { user, slot, previous });
                }
                dispatches.extend(kernel.map(|kernel| (kernel, user)));
                constants.extend(data.map(|blob| (user, blob)));
            })?;
            dispatches.sort_unstable();
            Ok(Links { last_uses, uses, dispatches, constants })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use mxray_format::Program;

    #[test]
    fn links_agree_with_the_decoded_instructions() {
        for name in ["v1/add_exp", "v2/control", "v2/encoder"] {
            let path = format!("{}/../fixtures/frozen/{name}.mxray", env!("CARGO_MANIFEST_DIR"));
            let inspector = Inspector::new(Program::open(path).unwrap());
            let decoded = inspector.instruction_ids().map(|id| (id, inspector.program.get(id).unwrap()));
            let (links, all) = (inspector.links().unwrap(), Vec::from_iter(decoded));
            for (id, instruction) in &all {
                let uses = all.iter().filter_map(|(user, other)| {
                    Some((*user, other.inputs.iter().position(|value| value.instruction == *id)?))
                });
                assert_eq!(links.uses(*id), Vec::from_iter(uses));
                let is_listed = |kernel| links.dispatches_of(kernel).any(|dispatch| dispatch == *id);
                assert!(instruction.launch.as_ref().is_none_or(|launch| is_listed(launch.kernel())));
                assert_eq!(links.constants_in(id.0..id.0 + 1).next(), instruction.data.map(|_| *id));
            }
            assert_eq!(links.dispatches.len() as u32, inspector.program.dispatch_count());
        }
    }
}
