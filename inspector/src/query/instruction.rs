//! Instructions, with the names that make them readable.

use super::Inspector;
use crate::{Result, text};
use mxray_format::{
    Attribute, Class, Dialect, EntityId, Instruction, InstructionId, ModuleId, ModuleKind, Origin, Role,
    Shape,
};
use std::ops::Range;

/// An instruction as every view shows it.
#[derive(Clone, Debug)]
pub struct InstructionRow {
    /// Its index in the file.
    pub id: InstructionId,
    /// Its record.
    pub instruction: Instruction,
    /// What it is for.
    pub class: Class,
    /// `@` and its index or, in a MIGraphX program, MIGraphX's own label.
    pub label: String,
    /// The symbol of the kernel that it launches.
    pub kernel: Option<String>,
    /// The source entities that it stands for, in id order, each once.
    pub symbols: Vec<Symbol>,
}

/// A source entity that an instruction stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// The entity.
    pub entity: EntityId,
    /// Its name, or `OpType#id`.
    pub name: String,
    /// In what way the instruction stands for it.
    pub role: Role,
    /// Whether that was worked out afterwards, not recorded by the compiler.
    pub inferred: bool,
}

impl Symbol {
    /// The names in short, and marked if any is inferred: `/layer.0/{Add, Relu} (inferred)`.
    pub fn summary(symbols: &[Self]) -> String {
        let names: Vec<&str> = symbols.iter().map(|symbol| symbol.name.as_str()).collect();
        let mark = if symbols.iter().any(|symbol| symbol.inferred) { " (inferred)" } else { "" };
        text::abbreviate(&names) + mark
    }
}

impl InstructionRow {
    /// Its kernel's symbol or, if it launches none, its operator.
    pub fn title(&self) -> &str {
        match (&self.kernel, self.attribute("name")) {
            (Some(kernel), _) => kernel,
            (None, Some(Attribute::Text(wrapped))) if self.instruction.op == "ref::op" => wrapped,
            (None, _) => &self.instruction.op,
        }
    }

    /// The shapes of its results, as text.
    pub fn shapes(&self) -> String {
        let shapes = self.instruction.results.iter().map(|result| result.shape.to_string());
        shapes.collect::<Vec<_>>().join(", ")
    }

    /// The shape of its first result.
    pub fn shape(&self) -> Option<&Shape> {
        self.instruction.results.first().map(|result| &result.shape)
    }

    /// Whether it stands for this entity.
    pub fn names(&self, entity: EntityId) -> bool {
        self.symbols.iter().any(|symbol| symbol.entity == entity)
    }

    pub(super) fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.instruction.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }
}

impl Inspector {
    /// An instruction, final or retired.
    pub fn instruction(&self, id: InstructionId) -> Result<InstructionRow> {
        let instruction = self.program.instruction(id)?;
        let kernel = instruction.launch.map(|launch| self.program.kernel(launch.kernel)).transpose()?;
        let own_label = instruction.results.first().filter(|_| self.is_migraphx()).map(|result| &result.name);
        Ok(InstructionRow {
            id,
            class: self.class(&instruction),
            label: own_label.filter(|label| !label.is_empty()).cloned().unwrap_or_else(|| format!("@{id}")),
            kernel: kernel.map(|kernel| kernel.symbol),
            symbols: self.symbols(&instruction.origins)?,
            instruction,
        })
    }

    /// What an instruction is for.
    pub fn class(&self, instruction: &Instruction) -> Class {
        Class::of(instruction, self.program.meta().dialect)
    }

    /// The entities of some origins, in id order, each once.
    pub fn symbols(&self, origins: &[Origin]) -> Result<Vec<Symbol>> {
        let mut origins = origins.to_vec();
        origins.sort_by_key(|origin| (origin.entity, origin.inferred, origin.role));
        origins.dedup_by_key(|origin| origin.entity);
        let symbol = |Origin { entity, role, inferred, .. }| {
            Ok(Symbol { entity, name: self.program.symbol(entity)?, role, inferred })
        };
        origins.into_iter().map(symbol).collect()
    }

    /// The lines of a dispatch's body; none for any other instruction, or in a MIGraphX program.
    pub fn body(&self, instruction: &Instruction) -> Result<Vec<InstructionId>> {
        let (Some(_), Some(&body)) = (instruction.launch, instruction.submodules.first()) else {
            return Ok(Vec::new());
        };
        Ok(self.program.module(body)?.instructions.map(InstructionId).collect())
    }

    /// The dispatch whose body this module is.
    pub fn dispatch_of_body(&self, module: ModuleId) -> Result<Option<InstructionId>> {
        let module = self.program.module(module)?;
        Ok(module.owner.filter(|_| module.kind == ModuleKind::Body))
    }

    /// The dispatch that an instruction is a line of or, outside a body, the instruction itself.
    pub fn outermost(&self, id: InstructionId) -> Result<InstructionId> {
        Ok(self.dispatch_of_body(self.program.instruction(id)?.module)?.unwrap_or(id))
    }

    /// The instructions outside kernel bodies, module by module. Reads every module.
    pub fn graph_instructions(&self) -> Result<Vec<InstructionId>> {
        let mut ids = Vec::new();
        for id in (0..self.program.module_count()).map(ModuleId) {
            let module = self.program.module(id)?;
            if module.kind == ModuleKind::Graph {
                ids.extend(module.instructions.map(InstructionId));
            }
        }
        Ok(ids)
    }

    /// The bytes of the scratch arena that each result has to itself.
    pub fn scratch_ranges(&self, row: &InstructionRow) -> Result<Vec<Range<u64>>> {
        let range = |start: u64, shape: &Shape| start..start.saturating_add(shape.bytes());
        if !self.is_migraphx() {
            let results = row.instruction.results.iter();
            return Ok(results.filter_map(|result| Some(range(result.scratch?, &result.shape))).collect());
        }
        // MIGraphX hands a kernel its place as an operand, made by `load`.
        let buffer = match self.output_operand(row).and_then(|slot| row.instruction.inputs.get(slot)) {
            Some(buffer) => &self.instruction(buffer.instruction)?,
            None => row,
        };
        Ok(match (buffer.instruction.op.as_str(), buffer.attribute("offset"), buffer.shape()) {
            ("load", Some(&Attribute::Int(offset)), Some(shape)) => {
                u64::try_from(offset).map(|start| range(start, shape)).into_iter().collect()
            }
            _ => Vec::new(),
        })
    }

    /// The position of the operand that a MIGraphX GPU operator writes its result into.
    pub(super) fn output_operand(&self, row: &InstructionRow) -> Option<usize> {
        let on_gpu =
            self.is_migraphx() && row.class == Class::Kernel && row.instruction.op.starts_with("gpu::");
        let count = row.instruction.inputs.len() as i128;
        let slot = match row.attribute("output_arg") {
            Some(&Attribute::Int(slot)) if slot >= 0 => slot,
            Some(&Attribute::Int(from_end)) => count + from_end,
            _ => count - 1,
        };
        (on_gpu && (0..count).contains(&slot)).then_some(slot as usize)
    }

    pub(super) fn is_migraphx(&self) -> bool {
        self.program.meta().dialect == Dialect::Migraphx
    }
}
