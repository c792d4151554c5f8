//! What the scratch arena holds while the program runs.

use super::Inspector;
use crate::{Error, Result};
use mxray_format::{
    migraphx,
    model::{Class, Instruction, InstructionId, ModuleId, TensorType, Value},
};
use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

/// A piece of the arena or memory of its own, and the steps during which it holds something that is needed.
struct Buffer {
    /// The result that has its place.
    owner: Value,
    /// The first kernel that MIGraphX hands it to be filled.
    writer: Option<InstructionId>,
    /// `None` outside the arena, where the values of free shapes are.
    start: Option<u64>,
    bytes: u64,
    steps: Option<(usize, usize)>,
}

/// A value in the scratch arena.
pub(crate) struct Tenant {
    pub maker: InstructionId,
    pub name: String,
    pub shape: TensorType,
    pub range: Range<u64>,
    /// The first and the last instruction that touch it.
    pub life: Option<(InstructionId, InstructionId)>,
    /// The instruction that allocates its arena, of which a MIGraphX program may have several.
    pub arena: Option<InstructionId>,
}

impl Inspector {
    /// Each kernel, branch and loop in the order in which they finish, with the bytes of scratch in
    /// use meanwhile. Every submodule is counted as running once, and each free length at its greatest.
    pub fn scratch_over_run(&self) -> Result<Vec<(InstructionId, u64)>> {
        let (steps, buffers) = self.buffers_over_run()?;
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

    /// The values that hold a byte of the arena, in the order of a run.
    pub(crate) fn tenants(&self, offset: u64) -> Result<Vec<Tenant>> {
        let (steps, mut buffers) = self.buffers_over_run()?;
        buffers.retain(|buffer| {
            buffer
                .start
                .and_then(|start| offset.checked_sub(start))
                .is_some_and(|within| within < buffer.bytes)
        });
        buffers.sort_by_key(|buffer| (buffer.steps.is_none(), buffer.steps));
        if buffers.is_empty() {
            return Err(Error::NoMatch(match self.program.facts().scratch_bytes {
                0 => "the program has no scratch arena".into(),
                size if offset >= size => {
                    format!("{offset} is past the end of the scratch arena, which has {size} bytes")
                }
                _ => format!("no value lives at byte {offset} of the scratch arena: it is padding"),
            }));
        }
        let tenant = |buffer: Buffer| {
            let value = buffer.writer.map_or(buffer.owner, |instruction| Value { instruction, result: 0 });
            let owner = self.record(buffer.owner.instruction)?;
            let operand = owner.inputs.first().map(|it| it.instruction);
            // A loop fills its body's parameters, also those that nothing reads.
            let filler =
                self.program.get(owner.module)?.owner.filter(|_| self.class_of(&owner) == Class::Parameter);
            let touched =
                buffer.steps.and_then(|(first, last)| Some((*steps.get(first)?, *steps.get(last)?)));
            let start = buffer.start.unwrap_or_default();
            Ok(Tenant {
                maker: value.instruction,
                name: self.value_name(value)?,
                shape: self.output_of(buffer.owner)?.shape,
                range: start..start.saturating_add(buffer.bytes),
                life: filler.map(|id| (id, id)).or(touched),
                arena: operand.filter(|_| self.is_migraphx()),
            })
        };
        buffers.into_iter().map(tenant).collect()
    }

    /// The steps of a run, and the buffers that they use.
    fn buffers_over_run(&self) -> Result<(Vec<InstructionId>, Vec<Buffer>)> {
        let (mut steps, mut buffers) = (Vec::new(), Vec::<Buffer>::new());
        let has_variables = !self.program.facts().variables.is_empty();
        let mut buffer_of = HashMap::<Value, usize>::new();
        self.in_finishing_order(|id, instruction| {
            let shown = self.aliased(instruction).and_then(|value| buffer_of.get(&value)).copied();
            let own = (0..).map(|result| Value { instruction: id, result }).take(instruction.results.len());
            for (value, result) in own.clone().zip(&instruction.results) {
                if result.scratch.is_some() || has_variables && instruction.launch.is_some() {
                    buffer_of.insert(value, buffers.len());
                    buffers.push(Buffer {
                        owner: value,
                        writer: None,
                        start: result.scratch,
                        bytes: result.shape.bytes(),
                        steps: None,
                    });
                } else {
                    buffer_of.extend(shown.map(|buffer| (value, buffer)));
                }
            }
            let works = matches!(self.class_of(instruction), Class::Kernel | Class::Control);
            if let Some(filled) = shown.filter(|_| works) {
                buffers[filled].writer.get_or_insert(id);
            }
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
        Ok((steps, buffers))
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
