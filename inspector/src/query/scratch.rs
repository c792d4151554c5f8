//! How full the scratch arena is while the program runs.

use super::Inspector;
use crate::Result;
use mxray_format::{
    migraphx,
    model::{Class, Instruction, InstructionId, ModuleId, Value},
};
use std::collections::{HashMap, HashSet};

/// A piece of the arena, and the steps during which it holds something that is needed.
struct Buffer {
    bytes: u64,
    steps: Option<(usize, usize)>,
}

impl Inspector {
    /// Each kernel, branch and loop in the order in which they finish, with the bytes of scratch in
    /// use meanwhile. Every submodule is counted as running once.
    pub fn scratch_over_run(&self) -> Result<Vec<(InstructionId, u64)>> {
        let (mut steps, mut buffers) = (Vec::new(), Vec::<Buffer>::new());
        let mut buffer_of = HashMap::<Value, usize>::new();
        self.in_finishing_order(|id, instruction| {
            let shown = self.aliased(instruction).and_then(|value| buffer_of.get(&value)).copied();
            let own = (0..).map(|result| Value { instruction: id, result }).take(instruction.results.len());
            for (value, result) in own.clone().zip(&instruction.results) {
                if result.scratch.is_some() {
                    buffer_of.insert(value, buffers.len());
                    buffers.push(Buffer { bytes: result.shape.bytes(), steps: None });
                } else {
                    buffer_of.extend(shown.map(|buffer| (value, buffer)));
                }
            }
            let works = matches!(self.class_of(instruction), Class::Kernel | Class::Control);
            if works || self.class_of(instruction) == Class::Other {
                // A return keeps its operands until the last step.
                steps.extend(works.then_some(id));
                let now = steps.len().saturating_sub(1);
                for &at in
                    instruction.inputs.iter().copied().chain(own).filter_map(|value| buffer_of.get(&value))
                {
                    buffers[at].steps = Some((buffers[at].steps.map_or(now, |(first, _)| first), now));
                }
            }
        })?;

        let mut changes = vec![0i128; steps.len() + 2];
        for (bytes, (first, last)) in buffers.iter().filter_map(|buffer| Some((buffer.bytes, buffer.steps?)))
        {
            changes[first] += i128::from(bytes);
            changes[last + 1] -= i128::from(bytes);
        }
        let in_use = changes.into_iter().scan(0, |sum, change| {
            *sum += change;
            Some(u64::try_from(*sum).unwrap_or(u64::MAX))
        });
        Ok(steps.into_iter().zip(in_use).collect())
    }

    /// The operand whose memory an instruction's result is.
    fn aliased(&self, instruction: &Instruction) -> Option<Value> {
        let slot = match self.class_of(instruction) {
            Class::Control if self.is_migraphx() => instruction.inputs.len().checked_sub(1),
            _ if self.is_migraphx() => migraphx::op::aliased_input(instruction),
            class => (class == Class::View).then_some(0),
        };
        instruction.inputs.get(slot?).copied()
    }

    /// Visits the instructions outside kernel bodies, each after those of the submodules that it runs.
    fn in_finishing_order(&self, mut visit: impl FnMut(InstructionId, &Instruction)) -> Result<()> {
        enum Task {
            Enter(ModuleId),
            Start(InstructionId),
            Finish(InstructionId),
        }
        let mut entered = HashSet::new();
        let mut tasks = vec![Task::Enter(ModuleId(0))];
        while let Some(task) = tasks.pop() {
            match task {
                Task::Enter(module) if entered.insert(module) => {
                    let ids = self.program.get(module)?.instructions;
                    tasks.extend(ids.rev().map(InstructionId).map(Task::Start));
                }
                Task::Enter(_) => {}
                Task::Start(id) => {
                    let instruction = self.record(id)?;
                    tasks.push(Task::Finish(id));
                    if instruction.launch.is_none() {
                        tasks.extend(instruction.submodules.iter().copied().rev().map(Task::Enter));
                    }
                }
                Task::Finish(id) => visit(id, &*self.record(id)?),
            }
        }
        Ok(())
    }
}
