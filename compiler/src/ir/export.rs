//! Turns the compiler's program, history included, into the tables of a file.

use super::{Graph, Instruction};
use mxray_format::{self as format, Blob, BlobId, Draft, InstructionId, ModuleId, PastInput, Value};

/// Retired constants up to this many bytes keep their data, so that history shows their values.
const MAX_RETIRED_DATA: usize = 64;

/// The file's id for each of the compiler's instructions.
pub struct Numbering(Vec<InstructionId>);

impl Numbering {
    pub fn instruction(&self, id: InstructionId) -> InstructionId {
        self.0[id.index()]
    }

    fn value(&self, value: Value) -> Value {
        Value { instruction: self.instruction(value.instruction), ..value }
    }

    fn all(&self, ids: &[InstructionId]) -> Vec<InstructionId> {
        ids.iter().map(|&id| self.instruction(id)).collect()
    }
}

impl Graph {
    /// Adds the program to a draft that so far holds the source graph. Kernels are left to add.
    pub fn export(&self, draft: &mut Draft) -> Numbering {
        let sequence = self.export_modules(draft);
        let mut numbering = Numbering(vec![InstructionId(0); sequence.len()]);
        for (position, id) in sequence.iter().enumerate() {
            numbering.0[id.index()] = InstructionId::at(position);
        }
        draft.instructions.reserve_exact(sequence.len());
        for id in sequence {
            for module in &self[id].submodules {
                draft.modules[module.index()].owner = Some(numbering.instruction(id));
            }
            let data = self[id]
                .op
                .as_constant()
                .filter(|array| self[id].is_live() || array.data.len() <= MAX_RETIRED_DATA);
            let data = data.map(|array| {
                draft.blobs.push(Blob::new(array.data.clone()));
                BlobId::at(draft.blobs.len() - 1)
            });
            draft.instructions.push(format::Instruction { data, ..record(&self[id], &numbering) });
        }
        let rewrite = |rewrite: &format::Rewrite| format::Rewrite {
            took: numbering.all(&rewrite.took),
            made: numbering.all(&rewrite.made),
            ..rewrite.clone()
        };
        draft.rewrites = self.rewrites.iter().map(rewrite).collect();
        let fates = self.fates(draft.entities.len());
        for (entity, (fate, step)) in draft.entities.iter_mut().zip(fates) {
            (entity.fate, entity.decided_by) = (fate, Some(step));
        }
        for (tensor, value) in self.tensor_values() {
            draft.tensors[tensor.index()].value = Some(numbering.value(value));
        }
        draft.meta.passes = self.passes.clone();
        draft.meta.scratch_bytes = self.scratch_bytes;
        numbering
    }

    /// Gives all instructions in the file's order: the live ones module by module, then the rest.
    fn export_modules(&self, draft: &mut Draft) -> Vec<InstructionId> {
        let mut sequence = Vec::with_capacity(self.instructions.len());
        for (at, module) in self.modules.iter().enumerate() {
            let start = sequence.len() as u32;
            sequence.extend(self.order(ModuleId::at(at)));
            let (name, kind) = (module.name.clone(), module.kind);
            draft.modules.push(format::Module {
                name,
                kind,
                instructions: start..sequence.len() as u32,
                owner: None,
            });
        }
        sequence
            .extend((0..self.instructions.len()).map(InstructionId::at).filter(|&id| !self[id].is_live()));
        sequence
    }
}

fn record(instruction: &Instruction, numbering: &Numbering) -> format::Instruction {
    let past = |past: &PastInput| PastInput { value: numbering.value(past.value), ..*past };
    format::Instruction {
        module: instruction.module,
        op: instruction.op.name().into(),
        attributes: instruction.op.attributes(),
        inputs: instruction.inputs.iter().map(|&input| numbering.value(input)).collect(),
        results: instruction.results.clone(),
        submodules: instruction.submodules.clone(),
        origins: instruction.origins.clone(),
        life: format::Life {
            past_inputs: instruction.life.past_inputs.iter().map(past).collect(),
            ..instruction.life
        },
        ..format::Instruction::default()
    }
}
