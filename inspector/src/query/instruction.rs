//! Instructions, with the names that make them readable.

use super::Inspector;
use crate::{Result, text};
use mxray_format::{
    migraphx,
    model::{
        Class, Dialect, Dim, EntityId, Geometry, Instruction, InstructionId, ModuleId, ModuleKind, Origin,
        Output, Role, TensorType,
    },
};
use std::ops::Range;

/// An instruction as every view shows it.
#[derive(Clone, Debug)]
pub struct NamedRow {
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
    /// How many of those are inferred, so that a summary need not go through them all.
    pub(crate) inferred: usize,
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
        Self::summary_of(symbols.iter(), symbols.len(), symbols.iter().any(|symbol| symbol.inferred))
    }

    /// The summary of `count` symbols, of which it looks only at those that it names.
    fn summary_of<'a>(symbols: impl Iterator<Item = &'a Self>, count: usize, is_inferred: bool) -> String {
        const MOST_NAMES: usize = 32;
        let names: Vec<&str> = symbols.take(MOST_NAMES).map(|symbol| symbol.name.as_str()).collect();
        let more = match count - names.len() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        let mark = if is_inferred { " (inferred)" } else { "" };
        format!("{}{more}{mark}", text::abbreviate(&names))
    }
}

impl NamedRow {
    /// Its kernel's symbol or, if it launches none, its operator.
    pub fn title(&self) -> &str {
        self.kernel.as_ref().unwrap_or(&self.instruction.op)
    }

    /// Its label and its title: `@13 add_exp`.
    pub fn heading(&self) -> String {
        format!("{} {}", self.label, self.title())
    }

    /// The [summary](Symbol::summary) of its symbols.
    pub fn summary(&self) -> String {
        Symbol::summary_of(self.symbols.iter(), self.symbols.len(), self.inferred > 0)
    }

    /// The [summary](Symbol::summary) of all its symbols but one.
    pub(crate) fn companions(&self, entity: EntityId) -> String {
        let own = self.symbol(entity);
        let others = self.symbols.iter().filter(|symbol| symbol.entity != entity);
        let is_inferred = self.inferred > usize::from(own.is_some_and(|own| own.inferred));
        Symbol::summary_of(others, self.symbols.len() - usize::from(own.is_some()), is_inferred)
    }

    /// The name of the tensor that it makes, unless that is just a label.
    pub(crate) fn tensor_name(&self) -> Option<&str> {
        let name = self.instruction.results.first()?.name.as_str();
        let is_label = name == self.label && self.class != Class::Parameter;
        (!name.is_empty() && !is_label).then_some(name)
    }

    /// The shapes of its results, as text.
    pub fn shapes(&self) -> String {
        spelled(self.instruction.results.iter().map(|result| &result.shape))
    }

    /// The shape of its first result.
    pub fn shape(&self) -> Option<&TensorType> {
        self.instruction.results.first().map(|result| &result.shape)
    }

    /// Whether it stands for this entity.
    pub fn names(&self, entity: EntityId) -> bool {
        self.symbol(entity).is_some()
    }

    /// How it stands for this entity, if it does.
    pub(crate) fn symbol(&self, entity: EntityId) -> Option<&Symbol> {
        self.symbols.get(self.symbols.binary_search_by_key(&entity, |symbol| symbol.entity).ok()?)
    }
}

pub(super) fn spelled<'a>(shapes: impl IntoIterator<Item = &'a TensorType>) -> String {
    shapes.into_iter().map(TensorType::to_string).collect::<Vec<_>>().join(", ")
}

impl Inspector {
    /// An instruction, final or retired.
    pub fn row(&self, id: InstructionId) -> Result<NamedRow> {
        self.row_of(id, self.program.get(id)?)
    }

    pub(super) fn row_of(&self, id: InstructionId, instruction: Instruction) -> Result<NamedRow> {
        let kernel = instruction.launch.as_ref().map(|launch| self.kernel(launch.kernel())).transpose()?;
        let own_label = instruction.results.first().filter(|_| self.is_migraphx()).map(|result| &result.name);
        let symbols = self.symbols(&instruction.origins)?;
        Ok(NamedRow {
            id,
            class: self.class_of(&instruction),
            label: own_label.filter(|label| !label.is_empty()).cloned().unwrap_or_else(|| format!("@{id}")),
            kernel: kernel.map(|kernel| kernel.symbol.clone()),
            inferred: symbols.iter().filter(|symbol| symbol.inferred).count(),
            symbols,
            instruction,
        })
    }

    /// What an instruction is for.
    pub fn class_of(&self, instruction: &Instruction) -> Class {
        instruction.class(self.program.facts().dialect)
    }

    /// How an instruction launches its kernel on the target, if it launches one and the file says. A bare code
    /// object does not.
    pub fn geometry(&self, instruction: &Instruction) -> Option<Geometry> {
        instruction.launch.as_ref().map(|launch| launch.on(&self.target)).filter(|size| size.workgroup() > 0)
    }

    /// The formula of its grid, if a run decides that. Its [`geometry`](Self::geometry) then has the greatest.
    pub fn varying_grid(&self, instruction: &Instruction) -> Option<Dim> {
        Some(instruction.launch.as_ref()?.grid_on(&self.target)).filter(|grid| grid.fixed().is_none())
    }

    /// `grid 1024, workgroup 256`; empty if it launches no kernel.
    pub(crate) fn launch_size(&self, instruction: &Instruction) -> String {
        let Some(size) = self.geometry(instruction) else { return String::new() };
        format!(
            "grid {}, workgroup {}",
            self.varying_grid(instruction).unwrap_or(size.grid().into()),
            size.workgroup()
        )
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
    pub fn body_of(&self, instruction: &Instruction) -> Result<Vec<InstructionId>> {
        Ok(self.body_range(instruction)?.map(InstructionId).collect())
    }

    pub(super) fn body_range(&self, instruction: &Instruction) -> Result<Range<u32>> {
        let (Some(_), Some(&body)) = (&instruction.launch, instruction.submodules.first()) else {
            return Ok(0..0);
        };
        Ok(self.program.get(body)?.instructions)
    }

    /// The dispatch whose body this module is.
    pub fn dispatch_of_body(&self, module: ModuleId) -> Result<Option<InstructionId>> {
        let module = self.program.get(module)?;
        Ok(module.owner.filter(|_| module.kind == ModuleKind::Body))
    }

    /// The dispatch that an instruction is a line of or, outside a body, the instruction itself.
    pub fn outermost(&self, id: InstructionId) -> Result<InstructionId> {
        Ok(self.dispatch_of_body(self.record(id)?.module)?.unwrap_or(id))
    }

    /// The instructions outside kernel bodies, module by module. Reads every module.
    pub fn graph_instructions(&self) -> Result<Vec<InstructionId>> {
        let mut ids = Vec::new();
        for id in (0..self.program.module_count()).map(ModuleId) {
            let module = self.program.get(id)?;
            if module.kind == ModuleKind::Graph {
                ids.extend(module.instructions.map(InstructionId));
            }
        }
        Ok(ids)
    }

    /// The bytes of the scratch arena that each result has to itself.
    pub fn scratch_of(&self, row: &NamedRow) -> Result<Vec<Range<u64>>> {
        // MIGraphX hands a kernel its place as an operand.
        let results = match self.output_operand(&row.instruction) {
            Some(slot) => &[self.output_of(row.instruction.inputs[slot])?],
            None => row.instruction.results.as_slice(),
        };
        let range =
            |result: &Output| result.scratch.map(|start| start..start.saturating_add(result.shape.bytes()));
        Ok(results.iter().filter_map(range).collect())
    }

    /// The position of the operand that a MIGraphX kernel or library call writes its result into.
    pub(super) fn output_operand(&self, instruction: &Instruction) -> Option<usize> {
        let writes_operand = self.is_migraphx() && self.class_of(instruction) == Class::Kernel;
        writes_operand.then(|| migraphx::op::aliased_input(instruction))?
    }

    pub(super) fn is_migraphx(&self) -> bool {
        self.program.facts().dialect == Dialect::Migraphx
    }
}
