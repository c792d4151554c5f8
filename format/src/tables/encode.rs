//! From the model to the records of the newest version.

use super::v1::{self, NO_SCRATCH, NONE};
use super::{Rows, pack, strings::Strings, v2, v3};
use crate::model::{Builder, Dim, Instruction, Launch, Life};
use crate::{Error, Result, limits};
use std::collections::HashMap;

/// All records but those of the blobs.
pub fn encode(builder: &Builder) -> Result<Rows> {
    let mut encoder = Encoder { builder, rows: Rows::default(), strings: Strings::new() };
    encoder.modules()?;
    encoder.instructions()?;
    encoder.kernels()?;
    encoder.source()?;
    encoder.history()?;
    encoder.launch_details()?;
    encoder.absences()?;
    encoder.kernel_details()?;
    Ok(Rows { strings: encoder.strings.table, ..encoder.rows })
}

struct Encoder<'a> {
    builder: &'a Builder,
    rows: Rows,
    strings: Strings,
}

impl Encoder<'_> {
    fn modules(&mut self) -> Result<()> {
        for (module, depth) in self.builder.modules.iter().zip(module_depths(self.builder)?) {
            self.rows.modules.push(v1::Module {
                name: self.strings.text(&module.name)?,
                start: module.instructions.start,
                end: module.instructions.end,
                owner: module.owner.map_or(NONE, |owner| owner.0),
                kind: module.kind as u16,
                depth,
            });
        }
        Ok(())
    }

    fn instructions(&mut self) -> Result<()> {
        let Self { builder, rows, strings } = self;
        let mut namesakes = namesakes(builder);
        for instruction in &builder.instructions {
            let operands = instruction.inputs.iter();
            rows.operands.extend(
                operands.map(|value| v1::Value { instruction: value.instruction.0, result: value.result }),
            );
            for (result, namesakes) in instruction.results.iter().zip(&mut namesakes) {
                rows.results.push(v2::Output {
                    scratch: result.scratch.unwrap_or(NO_SCRATCH),
                    name: strings.text(&result.name)?,
                    shape: strings.shape(&result.shape)?,
                    namesakes,
                    named_by: result.named_by.0,
                });
            }
            rows.origins.extend(instruction.origins.iter().map(|origin| v2::Origin {
                entity: origin.entity.0,
                added_by: origin.added_by.0,
                call_site: origin.call_site.map_or(NONE, |call| call.0),
                role: origin.role as u16,
                inferred: origin.inferred.into(),
            }));
            let launch = instruction.launch.as_ref().map_or(NONE, |launch| {
                rows.launches.push(v1::Launch {
                    grid: launch.geometry.grid,
                    workgroup: launch.geometry.workgroup,
                    kernel: launch.kernel.0,
                });
                rows.launches.len() as u32 - 1
            });
            rows.instructions.push(v1::Instruction {
                module: instruction.module.0,
                op: strings.text(&instruction.op)?,
                attributes: strings.attributes(&instruction.attributes)?,
                submodules: strings.numbers(instruction.submodules.iter().map(|module| module.0))?,
                launch,
                data: instruction.data.map_or(NONE, |blob| blob.0),
                operands_end: rows.operands.len() as u32,
                results_end: rows.results.len() as u32,
                origins_end: rows.origins.len() as u32,
            });
        }
        Ok(())
    }

    fn kernels(&mut self) -> Result<()> {
        let Self { builder, rows, strings } = self;
        for kernel in &builder.kernels {
            for code in &kernel.code {
                rows.kernel_code.push(v1::Code { target: strings.text(&code.target)?, blob: code.blob.0 });
            }
            rows.kernels.push(v1::Kernel {
                symbol: strings.text(&kernel.symbol)?,
                lines: strings.numbers(kernel.lines.iter().copied())?,
                argument_offsets: strings.numbers(kernel.argument_offsets.iter().copied())?,
                code_end: rows.kernel_code.len() as u32,
            });
        }
        for file in &builder.attachments {
            rows.files.push(v1::Attachment {
                kind: file.kind as u32,
                name: strings.text(&file.name)?,
                blob: file.blob.0,
            });
        }
        Ok(())
    }

    fn source(&mut self) -> Result<()> {
        let Self { builder, rows, strings } = self;
        for (entity, uses) in builder.entities.iter().zip(uses_index(builder)?) {
            let ports = entity.inputs.iter().chain(&entity.outputs);
            rows.ports.extend(ports.map(|port| port.map_or(NONE, |tensor| tensor.0)));
            rows.uses.extend(uses);
            rows.entities.push(v1::Entity {
                name: strings.text(&entity.name)?,
                op_type: strings.text(&entity.op_type)?,
                domain: strings.text(&entity.domain)?,
                attributes: strings.attributes(&entity.attributes)?,
                doc: strings.text(&entity.doc)?,
                metadata: strings.attributes(&pack::from_pairs(&entity.metadata))?,
                parent: entity.parent.map_or(NONE, |parent| parent.0),
                parent_graph: strings.text(&entity.parent_graph)?,
                input_count: entity.inputs.len() as u32,
                ports_end: rows.ports.len() as u32,
                uses_end: rows.uses.len() as u32,
                kind: entity.kind as u16,
                fate: entity.fate as u16,
            });
        }
        for tensor in &builder.tensors {
            rows.tensors.push(v1::Tensor {
                name: strings.text(&tensor.name)?,
                shape: tensor.shape.as_ref().map_or(Ok(0), |shape| strings.shape(shape))?,
                producer: tensor.producer.map_or(NONE, |producer| producer.0),
                instruction: tensor.value.map_or(NONE, |value| value.instruction.0),
                result: tensor.value.map_or(0, |value| value.result),
            });
        }
        rows.entity_index = name_index(builder.entities.iter().map(|entity| entity.name.as_str()));
        rows.tensor_index = name_index(builder.tensors.iter().map(|tensor| tensor.name.as_str()));
        Ok(())
    }

    fn launch_details(&mut self) -> Result<()> {
        let Self { builder, rows, strings } = self;
        if builder.launches().all(Launch::is_plain) {
            return Ok(());
        }
        for launch in builder.launches() {
            for sizing in &launch.sizings {
                rows.sizings.push(v3::Sizing {
                    greatest_grid: sizing.geometry.grid,
                    workgroup: sizing.geometry.workgroup,
                    target: strings.text(&sizing.target)?,
                    grid: strings.dims(std::slice::from_ref(&sizing.grid))?,
                });
            }
            let (scalars, sizings_end) = (strings.dims(&launch.scalars)?, rows.sizings.len() as u32);
            rows.launch_details.push(v3::LaunchDetail { scalars, sizings_end });
        }
        Ok(())
    }

    fn kernel_details(&mut self) -> Result<()> {
        let Self { builder, rows, strings } = self;
        if !builder.has_schedules() {
            return Ok(());
        }
        for kernel in &builder.kernels {
            for schedule in &kernel.schedules {
                rows.schedules.push(v3::Schedule {
                    target: strings.text(&schedule.target)?,
                    name: strings.text(&schedule.name)?,
                    tile: strings.dims(&Vec::from_iter(schedule.tile.iter().copied().map(Dim::from)))?,
                    details: strings.text(&schedule.details)?,
                    reason: strings.text(&schedule.reason)?,
                });
            }
            rows.kernel_details.push(v3::KernelDetail { schedules_end: rows.schedules.len() as u32 });
        }
        Ok(())
    }

    fn absences(&mut self) -> Result<()> {
        let Self { builder, rows, strings } = self;
        if builder.blobs.iter().any(|blob| blob.absence().is_some()) {
            for blob in &builder.blobs {
                let statistics = blob.absence().map_or(Ok(0), |statistics| strings.attributes(statistics))?;
                rows.absences.push(v3::Absence { statistics });
            }
        }
        Ok(())
    }

    /// `lives` and `decisions` are left out where they would say nothing.
    fn history(&mut self) -> Result<()> {
        let Self { builder, rows, strings } = self;
        for rewrite in &builder.rewrites {
            rows.rewrites.push(v2::Rewrite {
                pass: rewrite.pass,
                rule: strings.text(&rewrite.rule)?,
                took: strings.numbers(rewrite.took.iter().map(|id| id.0))?,
                made: strings.numbers(rewrite.made.iter().map(|id| id.0))?,
            });
        }
        if builder.instructions.iter().any(|instruction| instruction.life != Life::default()) {
            for Instruction { life, .. } in &builder.instructions {
                rows.past_operands.extend(life.past_inputs.iter().map(|past| v2::PastOperand {
                    slot: past.slot,
                    instruction: past.value.instruction.0,
                    result: past.value.result,
                    ended_by: past.ended_by.0,
                }));
                rows.lives.push(v2::Life {
                    made_by: life.made_by.0,
                    ended_by: life.ended_by.map_or(NONE, |rewrite| rewrite.0),
                    rank: life.rank,
                    past_operands_end: rows.past_operands.len() as u32,
                });
            }
        }
        if builder.entities.iter().any(|entity| entity.decided_by.is_some()) {
            let decisions = builder.entities.iter().map(|entity| entity.decided_by);
            rows.decisions = decisions.map(|rewrite| rewrite.map_or(NONE, |rewrite| rewrite.0)).collect();
        }
        Ok(())
    }
}

/// For each result, how many earlier ones of its module have its name.
pub fn namesakes(builder: &Builder) -> impl Iterator<Item = u32> {
    let (current, mut seen) = (builder.instruction_count(), HashMap::new());
    let results = builder.instructions.iter().enumerate().flat_map(|(id, instruction)| {
        instruction.results.iter().map(move |result| (id, instruction.module, result.name.as_str()))
    });
    results.map(move |(id, module, name)| match id < current && !name.is_empty() {
        true => *seen.entry((module, name)).and_modify(|count| *count += 1).or_insert(0),
        false => 0,
    })
}

/// The positions of these names, sorted by name and then by position.
pub fn name_index<'a>(names: impl Iterator<Item = &'a str>) -> Vec<u32> {
    let mut sorted: Vec<(&str, u32)> = names.zip(0..).collect();
    sorted.sort_unstable();
    sorted.into_iter().map(|(_, position)| position).collect()
}

/// For each entity, the instructions that have it as an origin.
pub fn uses_index(builder: &Builder) -> Result<Vec<Vec<u32>>> {
    let mut index = vec![Vec::new(); builder.entities.len()];
    for (instruction, id) in builder.instructions.iter().zip(0..) {
        for origin in &instruction.origins {
            let uses = index.get_mut(origin.entity.index()).ok_or_else(|| {
                Error::Invalid(format!("instruction {id}: there is no entity {}", origin.entity))
            })?;
            if uses.last() != Some(&id) {
                uses.push(id);
            }
        }
    }
    Ok(index)
}

/// For each module, the least depth that puts it below those that run it or lend it values.
fn module_depths(builder: &Builder) -> Result<Vec<u16>> {
    let mut edges = Vec::new();
    for (id, instruction) in builder.instructions.iter().enumerate() {
        let (outer, inner) = (instruction.module, &instruction.submodules);
        if let Some(module) =
            inner.iter().chain([&outer]).find(|module| module.index() >= builder.modules.len())
        {
            return Err(Error::Invalid(format!("instruction {id}: there is no module {module}")));
        }
        edges.extend(inner.iter().map(|inner| (outer.index(), inner.index())));
        let sources =
            instruction.inputs.iter().filter_map(|input| builder.instructions.get(input.instruction.index()));
        let others = sources.map(|source| source.module).filter(|&module| module != outer);
        edges.extend(others.map(|other| (other.index(), outer.index())));
    }
    let mut depths = vec![0u16; builder.modules.len()];
    loop {
        let mut changed = false;
        for &(outer, inner) in &edges {
            if depths[inner] > depths[outer] {
                continue;
            } else if u32::from(depths[outer]) == limits::NESTING {
                let (name, limit) = (&builder.modules[inner].name, limits::NESTING);
                return Err(Error::Invalid(format!(
                    "module {name:?} runs itself, or is over {limit} levels deep"
                )));
            }
            depths[inner] = depths[outer] + 1;
            changed = true;
        }
        if !changed {
            return Ok(depths);
        }
    }
}
