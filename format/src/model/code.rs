//! Modules, instructions and kernels.

use super::{
    Attributes, BlobId, InstructionId, KernelId, Life, ModuleId, Origin, RewriteId, Shape, named_enum,
};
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

/// One result of one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value {
    /// The instruction that makes it.
    pub instruction: InstructionId,
    /// Which of its results.
    pub result: u32,
}

/// An operation of any dialect.
#[derive(Clone, Debug, Default, PartialEq)]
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

/// A result of an instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    /// The name of the tensor whose value it holds, or empty. Names may repeat.
    pub name: String,
    /// The rewrite that gave it the name.
    pub named_by: RewriteId,
    /// Its type and layout.
    pub shape: Shape,
    /// Its byte offset in the scratch arena, if it has memory of its own there.
    pub scratch: Option<u64>,
}

/// How a kernel is launched, on one axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// The kernel.
    pub kernel: KernelId,
    /// Work-items in all.
    pub grid: u64,
    /// Work-items in a workgroup.
    pub workgroup: u32,
}

/// Machine code that dispatches may share.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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
}

/// A kernel compiled for one target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Code {
    /// `gfx942`, `host` and the like.
    pub target: String,
    /// An ELF shared object.
    pub blob: BlobId,
}
