//! Modules, instructions and kernels.

use super::attribute::Attributes;
use super::dim::Dim;
use super::history::Life;
use super::ids::{BlobId, InstructionId, KernelId, ModuleId, RewriteId, Value};
use super::named::named_enum;
use super::schedule::Schedule;
use super::source::Origin;
use super::tensor::TensorType;
use std::ops::Range;

/// A list of instructions with parameters and a result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    /// `main`, a subgraph's name, or one made for a kernel body.
    pub name: String,
    /// What it is for.
    pub kind: ModuleKind,
    /// The ids of its instructions in the final program.
    pub instructions: Range<u32>,
    /// The instruction that runs it.
    pub owner: Option<InstructionId>,
}

named_enum! {
    /// What a module is for.
    ModuleKind {
        /// The main graph, a branch or a loop's body: its instructions run one after another.
        #[default]
        Graph = "module",
        /// A kernel's body as one dispatch sees it, with that dispatch's tensor names and origins.
        /// Dispatches of one kernel have the same body but for those.
        Body = "body",
    }
}

/// An operation of any dialect.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Instruction {
    /// The module that holds it.
    pub module: ModuleId,
    /// The operator's name.
    pub op: String,
    /// The operator's settings.
    pub attributes: Attributes,
    /// Its operands, as they last stood.
    pub inputs: Vec<Value>,
    /// What it makes.
    pub results: Vec<Output>,
    /// The modules that it runs.
    pub submodules: Vec<ModuleId>,
    /// The source entities that it stands for, by id.
    pub origins: Vec<Origin>,
    /// The kernel that it launches.
    pub launch: Option<Launch>,
    /// A constant's data, laid out as its result's shape says.
    pub data: Option<BlobId>,
    /// When it came, changed and went.
    pub life: Life,
}

impl Instruction {
    /// An instruction that has nothing but its place and its operator so far.
    pub fn new(module: ModuleId, op: impl Into<String>) -> Self {
        Self { module, op: op.into(), ..Self::default() }
    }
}

/// A result of an instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// The name of the tensor whose value it holds, or empty. Names may repeat.
    pub name: String,
    /// The rewrite that gave it the name.
    pub named_by: RewriteId,
    /// Its type and layout.
    pub shape: TensorType,
    /// Its byte offset in the scratch arena, if it has memory of its own there.
    pub scratch: Option<u64>,
}

impl Output {
    /// A result with this name, which may be empty.
    pub fn new(name: impl Into<String>, shape: TensorType) -> Self {
        Self { name: name.into(), shape, ..Self::default() }
    }
}

/// Which kernel is launched, and how on each target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub(crate) kernel: KernelId,
    /// For the targets that no sizing is for.
    pub(crate) geometry: Geometry,
    pub(crate) sizings: Vec<Sizing>,
    pub(crate) scalars: Vec<Dim>,
}

/// How a kernel is launched on one target or, if that is empty, on all the others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Sizing {
    pub target: String,
    pub grid: Dim,
    /// With the greatest that the grid can be.
    pub geometry: Geometry,
}

impl Launch {
    /// A launch that is the same on every target.
    pub fn new(kernel: KernelId, geometry: Geometry) -> Self {
        Self { kernel, geometry, sizings: Vec::new(), scalars: Vec::new() }
    }

    /// The same, but with this grid on a target or, with `None`, on all that have none of their own.
    /// `geometry` has the greatest that the grid can be.
    pub fn with_grid(mut self, target: Option<&str>, grid: Dim, mut geometry: Geometry) -> Self {
        geometry.grid = grid.fixed().unwrap_or(geometry.grid);
        let target = target.unwrap_or_default();
        self.sizings.retain(|sizing| sizing.target != target);
        self.sizings.push(Sizing { target: target.into(), grid, geometry });
        self
    }

    /// The same with these [`scalars`](Self::scalars).
    pub fn with_scalars(self, scalars: Vec<Dim>) -> Self {
        Self { scalars, ..self }
    }

    /// The kernel.
    pub fn kernel(&self) -> KernelId {
        self.kernel
    }

    /// How it is launched on a target, such as `gfx942`. A grid that a run decides is at its greatest.
    pub fn on(&self, target: &str) -> Geometry {
        self.sizing(target).map_or(self.geometry, |sizing| sizing.geometry)
    }

    /// Its work-items in all, on a target.
    pub fn grid_on(&self, target: &str) -> Dim {
        self.sizing(target).map_or(self.geometry.grid.into(), |sizing| sizing.grid.clone())
    }

    /// The counts that the kernel takes by value, after its tensors.
    pub fn scalars(&self) -> &[Dim] {
        &self.scalars
    }

    /// Whether it is as [`new`](Self::new) makes it: with one fixed size, and no scalars.
    pub fn is_plain(&self) -> bool {
        self.sizings.is_empty() && self.scalars.is_empty()
    }

    fn sizing(&self, target: &str) -> Option<&Sizing> {
        let of = |target: &str| self.sizings.iter().find(|sizing| sizing.target == target);
        of(target).or_else(|| of(""))
    }
}

/// The work-items of a launch, on one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    pub(crate) grid: u64,
    pub(crate) workgroup: u32,
}

impl Geometry {
    /// `grid` work-items in all, in workgroups of `workgroup`.
    pub fn new(grid: u64, workgroup: u32) -> Self {
        Self { grid, workgroup }
    }

    /// Work-items in all.
    pub fn grid(self) -> u64 {
        self.grid
    }

    /// Work-items in a workgroup.
    pub fn workgroup(self) -> u32 {
        self.workgroup
    }
}

/// Machine code that dispatches may share.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// The entry point's symbol.
    pub symbol: String,
    /// One code object for each target.
    pub code: Vec<Code>,
    /// For each instruction of the body, the listing's line that DWARF gives its code, or 0.
    /// Code on any other line belongs to the kernel as a whole.
    pub lines: Vec<u32>,
    /// Each argument's offset in the kernarg segment; empty if only the code object says.
    pub argument_offsets: Vec<u32>,
    /// One for each target, if its compiler recorded them.
    pub schedules: Vec<Schedule>,
}

impl Kernel {
    /// A kernel that has no code so far.
    pub fn new(symbol: impl Into<String>) -> Self {
        Self { symbol: symbol.into(), ..Self::default() }
    }

    /// Its schedule on a target, if the file says.
    pub fn schedule_on(&self, target: &str) -> Option<&Schedule> {
        self.schedules.iter().find(|schedule| schedule.target == target)
    }
}

/// A kernel compiled for one target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Code {
    /// `gfx942`, `host` and the like.
    pub target: String,
    /// An ELF shared object.
    pub blob: BlobId,
}
