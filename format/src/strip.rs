//! Removing what a program does not need in order to run.

use crate::Bytes;
use crate::model::{Blob, BlobId, Builder, Dialect, Instruction, Life, Module, ModuleId, RewriteId, op};
use std::collections::HashSet;

impl Builder {
    /// Removes symbols, tensor names, the source graph, history and attachments. The build id stays,
    /// and so do the names of the inputs and outputs. Code objects are left as they are.
    pub fn strip(&mut self) {
        self.forget_history();
        self.entities.clear();
        self.tensors.clear();
        self.attachments.clear();
        self.facts.model_metadata.clear();
        self.facts.stripped = true;
        // With its weights back it would no longer be the file that it came from.
        self.facts.without_weights.iter_mut().for_each(|lack| lack.version = Some(crate::VERSION));
        for kernel in &mut self.kernels {
            kernel.lines.clear();
        }
        for instruction in &mut self.instructions {
            instruction.origins.clear();
        }
        // MIGraphX's labels are not symbols: its logs use them.
        if self.facts.dialect == Dialect::Mxray {
            self.forget_names();
        }
        self.drop_unused_blobs();
        self.recount_absent_bytes();
    }

    fn forget_names(&mut self) {
        for (id, module) in self.modules.iter_mut().enumerate().skip(1) {
            module.name = format!("{}.{id}", module.kind.name());
        }
        let is_input =
            |instruction: &Instruction| instruction.module == ModuleId(0) && instruction.op == op::PARAMETER;
        for instruction in self.instructions.iter_mut().filter(|instruction| !is_input(instruction)) {
            instruction.results.iter_mut().for_each(|result| result.name.clear());
        }
    }

    /// Leaves the final program alone, as if it had been imported so.
    pub(crate) fn forget_history(&mut self) {
        let current = self.instruction_count();
        self.instructions.truncate(current);
        self.rewrites.clear();
        let is_kept = |module: &Module| module.owner.is_none_or(|owner| owner.index() < current);
        let mut next = 0;
        let renumber = |module| {
            next += u32::from(is_kept(module));
            ModuleId(next.saturating_sub(1))
        };
        let new_ids: Vec<_> = self.modules.iter().map(renumber).collect();
        self.modules.retain(is_kept);
        for instruction in &mut self.instructions {
            for module in instruction.submodules.iter_mut().chain([&mut instruction.module]) {
                *module = new_ids.get(module.index()).copied().unwrap_or(*module);
            }
            instruction.life = Life::default();
            instruction.results.iter_mut().for_each(|result| result.named_by = RewriteId(0));
            instruction.origins.iter_mut().for_each(|origin| origin.added_by = RewriteId(0));
        }
        for entity in &mut self.entities {
            entity.decided_by = None;
        }
    }

    /// They are emptied, not removed, since a text that points into this build knows blobs by id.
    fn drop_unused_blobs(&mut self) {
        let constants = self.instructions.iter().filter_map(|instruction| instruction.data);
        let code = self.kernels.iter().flat_map(|kernel| &kernel.code).map(|code| code.blob);
        let used: HashSet<_> = constants.chain(code).collect();
        for (blob, id) in self.blobs.iter_mut().zip(0..) {
            if !used.contains(&BlobId(id)) {
                *blob = Blob::new(Bytes::new());
            }
        }
    }
}
