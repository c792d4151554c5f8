//! Turns the compiler's program, history included, into the records of a file.

use super::graph::{Graph, Instruction, Output};
use super::history::{Life, PastInput, Rewrite};
use super::ids::{InstructionId, Value};
use mxray_format::model::{self, Blob, Builder, Fate, ModuleId, Sizes};

/// Retired constants up to this many bytes keep their data, so that history shows their values.
const MAX_RETIRED_DATA: usize = 64;

/// The file's id for each of the compiler's instructions.
pub struct Numbering(Vec<model::InstructionId>);

impl Graph {
    /// Adds the program to a file that so far holds the source graph. Kernels are left to add.
    pub fn export(&self, file: &mut Builder) -> Numbering {
        let (sequence, sizes) = (self.export_modules(file), self.sizes());
        let mut numbering = Numbering(vec![model::InstructionId(0); sequence.len()]);
        for (position, id) in sequence.iter().enumerate() {
            numbering.0[id.index()] = model::InstructionId::at(position);
        }
        file.reserve_instructions(sequence.len());
        for id in sequence {
            for &module in &self[id].submodules {
                file[module].owner = Some(numbering.instruction(id));
            }
            let mut record = numbering.record(&self[id], &sizes);
            let constant = self[id].op.as_constant();
            let kept = constant.filter(|array| self[id].is_live() || array.data.len() <= MAX_RETIRED_DATA);
            record.data = kept.map(|array| file.add_blob(Blob::new(array.data.clone())));
            file.add_instruction(record);
        }
        for rewrite in &self.rewrites {
            file.add_rewrite(numbering.rewrite(rewrite));
        }
        let fates = self.fates(file.entities().len());
        for (entity, (fate, step)) in file.entities_mut().iter_mut().zip(fates) {
            (entity.fate, entity.decided_by) =
                (if entity.obstacle().is_some() { Fate::Opaque } else { fate }, Some(step));
        }
        for (&node, extents) in &self.worked_out {
            if file[node].fate == Fate::Folded {
                let extents: Vec<_> = extents.iter().map(ToString::to_string).collect();
                file[node].set_extents(format!("[{}]", extents.join(",")));
            }
        }
        for (tensor, value) in self.tensor_values() {
            file[tensor].value = Some(numbering.value(value));
        }
        file.facts_mut().passes = self.passes.clone();
        file.facts_mut().scratch_bytes = self.scratch_bytes;
        file.facts_mut().variables = self.variables.list().into();
        numbering
    }

    /// The ranges of the variables, as a file has them.
    pub fn sizes(&self) -> Sizes {
        Sizes::new(self.variables.list())
    }

    /// Gives all instructions in the file's order: the live ones module by module, then the rest.
    fn export_modules(&self, file: &mut Builder) -> Vec<InstructionId> {
        let mut sequence = Vec::with_capacity(self.instructions.len());
        for (at, module) in self.modules.iter().enumerate() {
            let start = sequence.len() as u32;
            sequence.extend(self.order(ModuleId::at(at)));
            let (name, kind, instructions) = (module.name.clone(), module.kind, start..sequence.len() as u32);
            file.add_module(model::Module { name, kind, instructions, owner: None });
        }
        sequence
            .extend((0..self.instructions.len()).map(InstructionId::at).filter(|&id| !self[id].is_live()));
        sequence
    }
}

impl Numbering {
    pub fn instruction(&self, id: InstructionId) -> model::InstructionId {
        self.0[id.index()]
    }

    fn value(&self, value: Value) -> model::Value {
        model::Value { instruction: self.instruction(value.instruction), result: value.result }
    }

    fn record(&self, instruction: &Instruction, sizes: &Sizes) -> model::Instruction {
        let mut record = model::Instruction::new(instruction.module, instruction.op.name());
        record.attributes = instruction.op.attributes();
        record.inputs = instruction.inputs.iter().map(|&input| self.value(input)).collect();
        record.results = instruction.results.iter().map(|result| output(result, sizes)).collect();
        record.submodules = instruction.submodules.clone();
        record.origins = instruction.origins.clone();
        record.life = self.life(&instruction.life);
        record
    }

    fn life(&self, &Life { made_by, ended_by, rank, ref past_inputs }: &Life) -> model::Life {
        let past = |&PastInput { slot, value, ended_by }| model::PastInput {
            slot,
            value: self.value(value),
            ended_by,
        };
        model::Life { made_by, ended_by, rank, past_inputs: past_inputs.iter().map(past).collect() }
    }

    fn rewrite(&self, Rewrite { pass, rule, took, made }: &Rewrite) -> model::Rewrite {
        let [took, made] = [took, made].map(|ids| ids.iter().map(|&id| self.instruction(id)).collect());
        model::Rewrite { pass: *pass, rule: rule.clone(), took, made }
    }
}

fn output(output: &Output, sizes: &Sizes) -> model::Output {
    let mut record = model::Output::new(&output.name, output.shape.stored(sizes));
    (record.named_by, record.scratch) = (output.named_by, output.scratch);
    record
}
