//! Removing what a program does not need in order to run.

use crate::*;
use std::collections::HashMap;

impl Draft {
    /// Removes symbols, tensor names, the source graph, history and attachments. The build id stays,
    /// and so do the names of the inputs and outputs. Code objects are left as they are.
    pub fn strip(&mut self) {
        self.forget_history();
        self.entities.clear();
        self.tensors.clear();
        self.attachments.clear();
        self.meta.model_metadata.clear();
        self.meta.stripped = true;
        for kernel in &mut self.kernels {
            kernel.lines.clear();
        }
        for instruction in &mut self.instructions {
            instruction.origins.clear();
            let is_input = instruction.module == ModuleId(0) && instruction.op == op::PARAMETER;
            // MIGraphX's labels are not symbols: its logs use them.
            if self.meta.dialect == Dialect::Mxray && !is_input {
                instruction.results.iter_mut().for_each(|result| result.name.clear());
            }
        }
        self.drop_unused_blobs();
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

    fn drop_unused_blobs(&mut self) {
        let old = std::mem::take(&mut self.blobs);
        let constants = self.instructions.iter_mut().filter_map(|instruction| instruction.data.as_mut());
        let code = self.kernels.iter_mut().flat_map(|kernel| &mut kernel.code).map(|code| &mut code.blob);
        let mut new_ids = HashMap::new();
        for id in constants.chain(code) {
            let Some(blob) = old.get(id.index()) else { continue };
            *id = *new_ids.entry(*id).or_insert_with(|| {
                self.blobs.push(blob.clone());
                BlobId::at(self.blobs.len() - 1)
            });
        }
    }
}
