//! The program as it stood after a pass. History is a filter, not a replay.

use crate::model::{
    Builder, Dialect, Facts, Instruction, InstructionId, Life, Module, ModuleId, RewriteId, Value,
};
use crate::order::needs_first;
use crate::{Error, Layout, Program, Result, migraphx};

/// A program at an earlier moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// The program then. Its entities, tensors, kernels and blobs have the ids that they always had.
    pub program: Program,
    /// For each of its instructions, the id in the whole program.
    pub ids: Vec<InstructionId>,
}

impl Facts {
    /// A pass's position in [`passes`](Self::passes). Where it ran more than once, its name means
    /// the last run, and `name#2` the second.
    pub fn find_pass(&self, name: &str) -> Option<u32> {
        let runs = |name| self.passes.iter().enumerate().filter(move |(_, pass)| *pass == name);
        let numbered = || {
            let (name, run) = name.rsplit_once('#')?;
            runs(name).nth(run.parse::<usize>().ok()?.checked_sub(1)?)
        };
        runs(name).next_back().or_else(numbered).map(|(position, _)| position as u32)
    }
}

impl Program {
    /// The program after the pass at this position in [`Facts::passes`]. Scratch offsets and
    /// launches are there only after the last, but in MIGraphX's programs, whose operators state them.
    pub fn after_pass(&self, pass: u32) -> Result<Snapshot> {
        if self.rewrite_count() == 0 {
            let reason = match self.layout() {
                _ if self.facts().stripped => "it was stripped",
                _ if self.facts().dialect == Dialect::Migraphx => {
                    "MIGraphX records none but in its log under MIGRAPHX_TRACE_COMPILE=1"
                }
                Some(Layout { version: 1, .. }) => "format version 1 has none; compile the model again",
                _ => "none was recorded; compile the model again",
            };
            return Err(Error::Unsupported(format!("the program has no history: {reason}")));
        } else if pass as usize + 1 >= self.facts().passes.len() {
            let ids = (0..self.instruction_count()).map(InstructionId).collect();
            return Ok(Snapshot { program: self.clone(), ids });
        }
        let mut builder = self.to_builder()?;
        let rewrites = builder.rewrites.partition_point(|rewrite| rewrite.pass <= pass);
        let moment = RewriteId::at(rewrites.saturating_sub(1));
        let is_migraphx = builder.facts.dialect == Dialect::Migraphx;
        let main_length = builder.modules.first().map_or(0, |main| main.instructions.end as usize);
        let parameters_count =
            migraphx::parameters_count(builder.instructions.get(..main_length).unwrap_or_default());
        for instruction in &mut builder.instructions {
            rewind(instruction, moment);
            if !is_migraphx {
                instruction.launch = None;
                instruction.results.iter_mut().for_each(|result| result.scratch = None);
            }
        }
        let ids = keep_the_living(&mut builder, moment)?;
        builder.facts.passes.truncate(pass as usize + 1);
        builder.facts.scratch_bytes = 0;
        builder.forget_history();
        if is_migraphx {
            migraphx::earlier(&mut builder, parameters_count);
        }
        Ok(Snapshot { program: Self::build(builder)?, ids })
    }
}

fn rewind(instruction: &mut Instruction, moment: RewriteId) {
    // Newest first, so that the oldest operand still in use at that moment wins.
    for past in instruction.life.past_inputs.iter().rev().filter(|past| past.ended_by > moment) {
        instruction.inputs[past.slot as usize] = past.value;
    }
    instruction.origins.retain(|origin| origin.added_by <= moment);
    for result in &mut instruction.results {
        if result.named_by > moment {
            result.name.clear();
        }
    }
}

/// Keeps the modules and instructions that existed at `moment`, in their order then, and returns
/// the instructions' former ids.
fn keep_the_living(builder: &mut Builder, moment: RewriteId) -> Result<Vec<InstructionId>> {
    let mut all = std::mem::take(&mut builder.instructions);
    let mut members = vec![Vec::new(); builder.modules.len()];
    let is_alive = |life: &Life| life.made_by <= moment && life.ended_by.is_none_or(|end| end > moment);
    for (id, instruction) in all.iter().enumerate().filter(|(_, instruction)| is_alive(&instruction.life)) {
        members[instruction.module.index()].push(id);
    }
    for ids in &mut members {
        ids.sort_by_key(|&id| (all[id].life.rank, all[id].life.made_by));
    }
    let submodules =
        |module: usize| members[module].iter().flat_map(|&id| &all[id].submodules).map(|id| id.index());
    let mut modules = needs_first(members.len(), (0..members.len()).take(1), submodules);
    modules.sort_unstable();
    let operands = |id: usize| {
        let sources = all[id].inputs.iter().map(|input| input.instruction.index());
        let all = &all;
        sources.filter(move |&source| all[source].module == all[id].module && is_alive(&all[source].life))
    };
    let order =
        needs_first(all.len(), modules.iter().flat_map(|&module| members[module].iter().copied()), operands);

    let mut new_ids = vec![None; all.len()];
    order.iter().enumerate().for_each(|(new, &old)| new_ids[old] = Some(InstructionId::at(new)));
    let new_value = |value: Value| Some(Value { instruction: new_ids[value.instruction.index()]?, ..value });
    let new_module = |old: ModuleId| ModuleId::at(modules.partition_point(|&module| module < old.index()));
    let mut end = 0;
    let kept = modules.iter().map(|&module| {
        let start = end;
        end += members[module].len() as u32;
        Module { instructions: start..end, owner: None, ..builder.modules[module].clone() }
    });
    builder.modules = kept.collect();
    for &old in &order {
        let mut instruction = std::mem::take(&mut all[old]);
        for input in &mut instruction.inputs {
            let missing =
                || Error::Invalid(format!("instruction {old} outlives its operand in rewrite {moment}"));
            *input = new_value(*input).ok_or_else(missing)?;
        }
        instruction.module = new_module(instruction.module);
        for module in &mut instruction.submodules {
            *module = new_module(*module);
            builder.modules[module.index()].owner = new_ids[old];
        }
        builder.instructions.push(instruction);
    }
    for tensor in &mut builder.tensors {
        tensor.value = tensor.value.and_then(new_value);
    }
    Ok(order.into_iter().map(InstructionId::at).collect())
}
