//! From records to the model.
//!
//! Whatever can be checked from a record and those that it names is checked here: ids are in
//! range, and operands, submodules and parents lead one way only. So no reader meets a cycle or a
//! dangling id, even in a file that was never verified.

use super::v1::{self, NO_SCRATCH, NONE};
use super::{Summary, Tables, pack, strings, v2, v3};
use crate::model::{
    Attachment, AttachmentKind, Attributes, BlobId, Code, Dialect, Dim, Element, Entity, EntityId,
    EntityKind, Fate, Geometry, Instruction, InstructionId, Kernel, KernelId, Launch, Life, Module, ModuleId,
    ModuleKind, Origin, Output, PastInput, Rewrite, RewriteId, Role, Schedule, Sizing, Tensor, TensorId,
    TensorType, Value,
};
use crate::{Error, Result, limits, tables};
use std::cell::Cell;
use std::ops::Range;

/// Decodes records, keeping count of the strings that this takes.
pub struct Reader<'a> {
    tables: &'a Tables,
    summary: &'a Summary,
    blobs: &'a dyn Blobs,
    referenced: Cell<u64>,
}

/// The blobs that records refer to, which lie outside the tables.
pub trait Blobs {
    fn count(&self) -> u32;
    fn size(&self, id: BlobId) -> Result<u64>;
}

/// What a value's label is made from.
pub struct ResultName<'a> {
    pub name: &'a str,
    pub namesakes: u32,
    /// The number of results that its instruction has.
    pub siblings: u32,
    /// Its instruction's place in the module.
    pub position: u32,
}

fn invalid<T>(problem: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(problem.into()))
}

fn below(id: u32, count: u32, what: &str) -> Result<u32> {
    if id < count { Ok(id) } else { invalid(format!("there is no {what} {id}")) }
}

fn optional<T>(id: u32, convert: impl FnOnce(u32) -> Result<T>) -> Result<Option<T>> {
    if id == NONE { Ok(None) } else { convert(id).map(Some) }
}

fn variant<T: Copy>(all: &[T], code: impl Into<u32>, what: &str) -> Result<T> {
    Ok(all[below(code.into(), all.len() as u32, what)? as usize])
}

/// Decodes record `id` of `count`, and names it in any complaint about its contents.
fn record<T>(what: &str, id: u32, count: u32, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    below(id, count, what)?;
    decode().map_err(|error| match error {
        Error::Invalid(problem) => Error::Invalid(format!("{what} {id}: {problem}")),
        other => other,
    })
}

impl<'a> Reader<'a> {
    pub fn new(tables: &'a Tables, summary: &'a Summary, blobs: &'a dyn Blobs) -> Self {
        Self { tables, summary, blobs, referenced: Cell::new(0) }
    }

    pub fn module(&self, id: ModuleId) -> Result<Module> {
        record("module", id.0, self.tables.modules.count(), || {
            let module = self.tables.modules.get(id.0)?;
            if module.start > module.end || module.end > self.summary.instructions {
                return invalid(format!("there are no instructions {} to {}", module.start, module.end));
            }
            let owner = optional(module.owner, |owner| self.instruction_id(owner))?;
            if let Some(owner) = owner {
                self.check_nesting(&self.module_of(owner.0)?, id.0)?;
            }
            Ok(Module {
                name: self.string(module.name)?,
                kind: variant(ModuleKind::ALL, module.kind, "kind of module")?,
                instructions: module.start..module.end,
                owner,
            })
        })
    }

    pub fn instruction(&self, id: InstructionId) -> Result<Instruction> {
        let tables = self.tables;
        record("instruction", id.0, tables.instructions.count(), || {
            let (previous, record) = tables.instructions.with_previous(id.0)?;
            let module = tables.modules.get(below(record.module, tables.modules.count(), "module")?)?;
            let is_current = id.0 < self.summary.instructions;
            if is_current && !(module.start..module.end).contains(&id.0) {
                return invalid(format!("it lies outside its module {}", record.module));
            }
            let operand = |operand: v1::Value| {
                let value = self.value(operand.instruction, operand.result)?;
                if is_current && !(module.start..id.0).contains(&operand.instruction) {
                    self.check_outer_operand(&module, operand.instruction)?;
                }
                Ok(value)
            };
            let submodule = |inner| self.check_nesting(&module, inner).map(|()| ModuleId(inner));
            let instruction = Instruction {
                module: ModuleId(record.module),
                op: self.string(record.op)?,
                attributes: self.attributes(record.attributes)?,
                inputs: tables.operands.list(previous.operands_end..record.operands_end, operand)?,
                results: tables
                    .results
                    .list(previous.results_end..record.results_end, |row| self.output(row))?,
                submodules: self.numbers(record.submodules, submodule)?,
                origins: tables
                    .origins
                    .list(previous.origins_end..record.origins_end, |row| self.origin(row))?,
                launch: optional(record.launch, |launch| self.launch(launch))?,
                data: optional(record.data, |blob| self.blob_id(blob))?,
                life: self.life(id, record.operands_end - previous.operands_end)?,
            };
            self.check_data(&instruction)?;
            Ok(instruction)
        })
    }

    pub fn visit_references(
        &self,
        mut visit: impl FnMut(InstructionId, &[InstructionId], Option<KernelId>, Option<BlobId>),
    ) -> Result<()> {
        let (count, mut start, mut operands) = (self.summary.instructions, 0, Vec::new());
        for id in 0..count {
            record("instruction", id, count, || {
                let record = self.tables.instructions.get(id)?;
                operands.clear();
                self.tables.operands.list(start..record.operands_end, |operand| {
                    operands.push(InstructionId(below(operand.instruction, count, "instruction")?));
                    Ok(())
                })?;
                start = record.operands_end;
                let kernel = optional(record.launch, |launch| Ok(self.launch(launch)?.kernel))?;
                visit(
                    InstructionId(id),
                    &operands,
                    kernel,
                    optional(record.data, |blob| self.blob_id(blob))?,
                );
                Ok(())
            })?;
        }
        Ok(())
    }

    pub fn result_name(&self, value: Value) -> Result<ResultName<'a>> {
        let results = self.results_of(value.instruction.0, value.result)?;
        let result = self.tables.results.get(results.start + value.result)?;
        Ok(ResultName {
            name: self.text(result.name)?,
            namesakes: result.namesakes,
            siblings: results.len() as u32,
            position: value.instruction.0.saturating_sub(self.module_of(value.instruction.0)?.start),
        })
    }

    pub fn kernel(&self, id: KernelId) -> Result<Kernel> {
        record("kernel", id.0, self.tables.kernels.count(), || {
            let (previous, kernel) = self.tables.kernels.with_previous(id.0)?;
            let code = |code: v1::Code| {
                Ok(Code { target: self.string(code.target)?, blob: self.blob_id(code.blob)? })
            };
            Ok(Kernel {
                symbol: self.string(kernel.symbol)?,
                code: self.tables.kernel_code.list(previous.code_end..kernel.code_end, code)?,
                lines: self.numbers(kernel.lines, Ok)?,
                argument_offsets: self.numbers(kernel.argument_offsets, Ok)?,
                schedules: self.schedules(id)?,
            })
        })
    }

    pub fn attachments(&self) -> Result<Vec<Attachment>> {
        self.tables.files.list(0..self.tables.files.count(), |file| {
            let kind = variant(AttachmentKind::ALL, file.kind, "kind of attachment")?;
            Ok(Attachment { kind, name: self.string(file.name)?, blob: self.blob_id(file.blob)? })
        })
    }

    /// What is said of the values of an absent blob.
    pub fn statistics(&self, id: BlobId) -> Result<Attributes> {
        record("blob", id.0, self.blobs.count(), || {
            self.attributes(self.tables.absences.get(id.0)?.statistics)
        })
    }

    pub fn entity(&self, id: EntityId) -> Result<Entity> {
        let tables = self.tables;
        record("entity", id.0, tables.entities.count(), || {
            let (previous, entity) = tables.entities.with_previous(id.0)?;
            let outputs_start = previous.ports_end.saturating_add(entity.input_count);
            let port = |port| optional(port, |id| below(id, tables.tensors.count(), "tensor").map(TensorId));
            let decision = if tables.decisions.count() == 0 { NONE } else { tables.decisions.get(id.0)? };
            let metadata = pack::to_pairs(self.attributes(entity.metadata)?);
            Ok(Entity {
                kind: variant(EntityKind::ALL, entity.kind, "kind of entity")?,
                name: self.string(entity.name)?,
                op_type: self.string(entity.op_type)?,
                domain: self.string(entity.domain)?,
                attributes: self.attributes(entity.attributes)?,
                inputs: tables.ports.list(previous.ports_end..outputs_start, port)?,
                outputs: tables.ports.list(outputs_start..entity.ports_end, port)?,
                parent: optional(entity.parent, |parent| {
                    below(parent, id.0, "earlier entity").map(EntityId)
                })?,
                parent_graph: self.string(entity.parent_graph)?,
                doc: self.string(entity.doc)?,
                metadata: metadata.map_or_else(|| invalid("its metadata is not text"), Ok)?,
                fate: variant(Fate::ALL, entity.fate, "fate")?,
                decided_by: optional(decision, |rewrite| self.rewrite_id(rewrite))?,
            })
        })
    }

    /// An entity with only its kind and what makes its symbol.
    pub fn entity_heading(&self, id: EntityId) -> Result<Entity> {
        record("entity", id.0, self.tables.entities.count(), || {
            let entity = self.tables.entities.get(id.0)?;
            let name = self.string(entity.name)?;
            let op_type = if name.is_empty() { self.string(entity.op_type)? } else { String::new() };
            Ok(Entity {
                kind: variant(EntityKind::ALL, entity.kind, "kind of entity")?,
                name,
                op_type,
                ..Entity::default()
            })
        })
    }

    pub fn uses(&self, id: EntityId) -> Result<Vec<InstructionId>> {
        record("entity", id.0, self.tables.entities.count(), || {
            let (previous, entity) = self.tables.entities.with_previous(id.0)?;
            self.tables.uses.list(previous.uses_end..entity.uses_end, |id| self.instruction_id(id))
        })
    }

    pub fn tensor(&self, id: TensorId) -> Result<Tensor> {
        record("tensor", id.0, self.tables.tensors.count(), || {
            let tensor = self.tables.tensors.get(id.0)?;
            Ok(Tensor {
                name: self.string(tensor.name)?,
                shape: (tensor.shape != 0).then(|| self.shape(tensor.shape)).transpose()?,
                producer: optional(tensor.producer, |producer| self.entity_id(producer))?,
                value: optional(tensor.instruction, |instruction| self.value(instruction, tensor.result))?,
            })
        })
    }

    pub fn rewrite(&self, id: RewriteId) -> Result<Rewrite> {
        record("rewrite", id.0, self.tables.rewrites.count(), || {
            let rewrite = self.tables.rewrites.get(id.0)?;
            Ok(Rewrite {
                pass: below(rewrite.pass, self.summary.facts.passes.len() as u32, "pass")?,
                rule: self.string(rewrite.rule)?,
                took: self.numbers(rewrite.took, |id| self.instruction_id(id))?,
                made: self.numbers(rewrite.made, |id| self.instruction_id(id))?,
            })
        })
    }

    /// The ids in `index` that have this name, where `name_of` gives an id's string.
    pub fn named(
        &self,
        index: &tables::Table<u32>,
        name: &str,
        name_of: impl Fn(u32) -> Result<u32>,
    ) -> Result<Vec<u32>> {
        let first_not = |is_before: fn(&[u8], &[u8]) -> bool| -> Result<u32> {
            let (mut low, mut high) = (0, index.count());
            while low < high {
                let middle = low.midpoint(high);
                let found = strings::item(&self.tables.strings, name_of(index.get(middle)?)?)?;
                if is_before(found, name.as_bytes()) { low = middle + 1 } else { high = middle }
            }
            Ok(low)
        };
        let matches = first_not(|found, name| found < name)?..first_not(|found, name| found <= name)?;
        index.list(matches, |id| name_of(id).map(|_| id))
    }

    fn output(&self, output: v2::Output) -> Result<Output> {
        Ok(Output {
            name: self.string(output.name)?,
            named_by: self.rewrite_id(output.named_by)?,
            shape: self.shape(output.shape)?,
            scratch: Some(output.scratch).filter(|&offset| offset != NO_SCRATCH),
        })
    }

    fn origin(&self, origin: v2::Origin) -> Result<Origin> {
        Ok(Origin {
            entity: self.entity_id(origin.entity)?,
            role: variant(Role::ALL, origin.role, "role")?,
            added_by: self.rewrite_id(origin.added_by)?,
            inferred: variant(&[false, true], origin.inferred, "truth value")?,
            call_site: optional(origin.call_site, |call| self.entity_id(call))?,
        })
    }

    fn launch(&self, index: u32) -> Result<Launch> {
        let v1::Launch { grid, workgroup, kernel } = self.tables.launches.get(index)?;
        let kernel = KernelId(below(kernel, self.tables.kernels.count(), "kernel")?);
        let mut launch = Launch::new(kernel, Geometry::new(grid, workgroup));
        if self.tables.launch_details.count() > 0 {
            let (previous, detail) = self.tables.launch_details.with_previous(index)?;
            launch.sizings =
                self.tables.sizings.list(previous.sizings_end..detail.sizings_end, |it| self.sizing(it))?;
            launch.scalars = self.dims(detail.scalars)?;
        }
        Ok(launch)
    }

    fn sizing(&self, sizing: v3::Sizing) -> Result<Sizing> {
        let geometry = Geometry::new(sizing.greatest_grid, sizing.workgroup);
        match <[Dim; 1]>::try_from(self.dims(sizing.grid)?) {
            Ok([grid]) if grid.fixed().is_none_or(|fixed| fixed == geometry.grid) => {
                Ok(Sizing { target: self.string(sizing.target)?, grid, geometry })
            }
            _ => invalid(format!("string {} is not its grid", sizing.grid)),
        }
    }

    fn schedules(&self, id: KernelId) -> Result<Vec<Schedule>> {
        if self.tables.kernel_details.count() == 0 {
            return Ok(Vec::new());
        }
        let (previous, detail) = self.tables.kernel_details.with_previous(id.0)?;
        self.tables.schedules.list(previous.schedules_end..detail.schedules_end, |it| self.schedule(it))
    }

    fn schedule(&self, schedule: v3::Schedule) -> Result<Schedule> {
        let Some(tile) = self.dims(schedule.tile)?.iter().map(Dim::fixed).collect() else {
            return invalid(format!("string {} is not a tile", schedule.tile));
        };
        Ok(Schedule {
            target: self.string(schedule.target)?,
            name: self.string(schedule.name)?,
            tile,
            details: self.string(schedule.details)?,
            reason: self.string(schedule.reason)?,
        })
    }

    fn life(&self, id: InstructionId, operands: u32) -> Result<Life> {
        if self.tables.lives.count() == 0 {
            return Ok(Life::default());
        }
        let (previous, life) = self.tables.lives.with_previous(id.0)?;
        let past = |past: v2::PastOperand| {
            Ok(PastInput {
                slot: below(past.slot, operands, "operand")?,
                value: self.value(past.instruction, past.result)?,
                ended_by: self.rewrite_id(past.ended_by)?,
            })
        };
        Ok(Life {
            made_by: self.rewrite_id(life.made_by)?,
            ended_by: optional(life.ended_by, |rewrite| self.rewrite_id(rewrite))?,
            rank: life.rank,
            past_inputs: self
                .tables
                .past_operands
                .list(previous.past_operands_end..life.past_operands_end, past)?,
        })
    }

    fn check_nesting(&self, outer: &v1::Module, inner: u32) -> Result<()> {
        let depth = self.tables.modules.get(below(inner, self.tables.modules.count(), "module")?)?.depth;
        if depth <= outer.depth || u32::from(depth) > limits::NESTING {
            return invalid(format!("module {inner} is in a cycle, or over {} levels deep", limits::NESTING));
        }
        Ok(())
    }

    /// An operand that is not earlier in its user's module must come from one further out.
    fn check_outer_operand(&self, module: &v1::Module, operand: u32) -> Result<()> {
        if operand >= self.summary.instructions || self.module_of(operand)?.depth >= module.depth {
            return invalid(format!("its operand {operand} does not come before it"));
        }
        Ok(())
    }

    /// MIGraphX has written constants that disagree with their shapes, and those are kept as they are.
    fn check_data(&self, instruction: &Instruction) -> Result<()> {
        let Some(blob) = instruction.data else { return Ok(()) };
        let [Output { shape, .. }] = instruction.results.as_slice() else {
            return invalid("it has data, but not exactly one result");
        };
        let size = self.blobs.size(blob)?;
        if self.summary.facts.dialect == Dialect::Mxray
            && shape.element != Element::OTHER
            && size != shape.bytes()
        {
            return invalid(format!("blob {blob} has {size} bytes, but {shape} takes {}", shape.bytes()));
        }
        Ok(())
    }

    fn module_of(&self, instruction: u32) -> Result<v1::Module> {
        self.tables.modules.get(self.tables.instructions.get(instruction)?.module)
    }

    /// The rows of an instruction's results, which must include `result`.
    fn results_of(&self, instruction: u32, result: u32) -> Result<Range<u32>> {
        let (previous, record) =
            self.tables.instructions.with_previous(self.instruction_id(instruction)?.0)?;
        let results = previous.results_end..record.results_end;
        if result as usize >= results.len() {
            return invalid(format!("instruction {instruction} has no result {result}"));
        }
        Ok(results)
    }

    fn value(&self, instruction: u32, result: u32) -> Result<Value> {
        self.results_of(instruction, result)
            .map(|_| Value { instruction: InstructionId(instruction), result })
    }

    fn instruction_id(&self, id: u32) -> Result<InstructionId> {
        below(id, self.tables.instructions.count(), "instruction").map(InstructionId)
    }

    fn entity_id(&self, id: u32) -> Result<EntityId> {
        below(id, self.tables.entities.count(), "entity").map(EntityId)
    }

    fn blob_id(&self, id: u32) -> Result<BlobId> {
        below(id, self.blobs.count(), "blob").map(BlobId)
    }

    /// A file without history still says 0, the import, where a record must name a rewrite.
    fn rewrite_id(&self, id: u32) -> Result<RewriteId> {
        below(id, self.tables.rewrites.count().max(1), "rewrite").map(RewriteId)
    }

    fn item(&self, offset: u32) -> Result<&'a [u8]> {
        let item = strings::item(&self.tables.strings, offset)?;
        self.referenced.update(|bytes| bytes + item.len() as u64);
        if self.referenced.get() > limits::referenced_bytes(self.tables.strings.size()) {
            return invalid("the strings that the tables name add up to more than the limit");
        }
        Ok(item)
    }

    fn text(&self, offset: u32) -> Result<&'a str> {
        str::from_utf8(self.item(offset)?).or_else(|_| invalid(format!("string {offset} is not UTF-8")))
    }

    fn string(&self, offset: u32) -> Result<String> {
        self.text(offset).map(str::to_owned)
    }

    fn numbers<T>(&self, offset: u32, convert: impl Fn(u32) -> Result<T>) -> Result<Vec<T>> {
        let (numbers, []) = self.item(offset)?.as_chunks() else {
            return invalid(format!("string {offset} is not a list of numbers"));
        };
        numbers.iter().map(|&number| convert(u32::from_le_bytes(number))).collect()
    }

    fn shape(&self, offset: u32) -> Result<TensorType> {
        pack::to_shape(self.item(offset)?)
            .map_or_else(|| invalid(format!("string {offset} is not a shape")), Ok)
    }

    fn dims(&self, offset: u32) -> Result<Vec<Dim>> {
        pack::to_dims(self.item(offset)?)
            .map_or_else(|| invalid(format!("string {offset} is not a list of counts")), Ok)
    }

    fn attributes(&self, offset: u32) -> Result<Attributes> {
        let attributes = pack::to_attributes(self.item(offset)?);
        attributes.map_or_else(|| invalid(format!("string {offset} is not a map of attributes")), Ok)
    }
}
