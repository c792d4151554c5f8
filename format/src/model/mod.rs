//! What a program consists of, whichever file it came from.

mod attribute;
mod blob;
mod code;
mod history;
mod ids;
mod named;
pub mod op;
mod shape;
mod source;

pub use attribute::{Attribute, Attributes};
pub use blob::{Blob, BlobSource};
pub use code::{Code, Instruction, Kernel, Launch, Module, ModuleKind, Output, Value};
pub use history::{Life, PastInput, Rewrite};
pub use ids::{BlobId, EntityId, InstructionId, KernelId, ModuleId, RewriteId, TensorId};
pub(crate) use named::named_enum;
pub use shape::{Array, DType, Shape};
pub use source::{Entity, EntityKind, Fate, Origin, Role, Tensor};

/// A whole program in memory, free to edit. Each id is a position in the list of its kind.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    /// Who made the program, from what and how.
    pub meta: Meta,
    /// The main module first.
    pub modules: Vec<Module>,
    /// Those of the final program, module by module in execution order; then the retired ones.
    pub instructions: Vec<Instruction>,
    /// Distinct kernels.
    pub kernels: Vec<Kernel>,
    /// Weights, code objects and attachments. Equal ones are written once.
    pub blobs: Vec<Blob>,
    /// The source graph: all nodes, then initializers, inputs and outputs.
    pub entities: Vec<Entity>,
    /// The source graph's tensors.
    pub tensors: Vec<Tensor>,
    /// Every rewrite, in order; the first is the import. Empty where history is not known.
    pub rewrites: Vec<Rewrite>,
    /// Files kept inside the program.
    pub attachments: Vec<Attachment>,
    /// Optional sections that this version does not know, to be written back as they are.
    pub extensions: Vec<Extension>,
}

impl Draft {
    /// The number of instructions in the final program.
    pub(crate) fn instruction_count(&self) -> usize {
        self.modules.iter().map(|module| module.instructions.end as usize).max().unwrap_or(0)
    }
}

/// An optional section of a program file, which readers that do not know it skip.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extension {
    /// Up to 16 printable ASCII characters.
    pub name: String,
    /// Its contents.
    pub data: crate::Bytes,
}

/// Facts about a program as a whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    /// The compiler and its version, such as `mxray 0.1.0` or `MIGraphX 2.15.0`.
    pub producer: String,
    /// Whose operators the instructions use.
    pub dialect: Dialect,
    /// The LLVM that made the code; empty if none did or it is not known.
    pub llvm: String,
    /// `gfx942`, `host` and the like, in the order asked for.
    pub targets: Vec<String>,
    /// The options that shaped the program, as name and value.
    pub options: Vec<(String, String)>,
    /// The graph's inputs, in order.
    pub inputs: Vec<(String, Shape)>,
    /// The graph's outputs, in order.
    pub outputs: Vec<(String, Shape)>,
    /// The model's file name, without a folder.
    pub model_name: String,
    /// The model's hash, in hexadecimal; empty if not known.
    pub model_hash: String,
    /// The model's producer, opsets, doc string and metadata, as key and value.
    pub model_metadata: Vec<(String, String)>,
    /// Identifies the build, in hexadecimal. The writer derives it from the contents if empty.
    pub build_id: String,
    /// The size of the scratch arena in bytes.
    pub scratch_bytes: u64,
    /// The passes that ran, in order, also those that changed nothing; the first is `import`.
    pub passes: Vec<String>,
    /// Whether symbols, source graph, history and DWARF were removed.
    pub stripped: bool,
}

named_enum! {
    /// A family of operators.
    Dialect {
        /// Those of [`op`], with primitives in kernel bodies.
        #[default]
        Mxray = "mxray",
        /// MIGraphX's, whose results keep its labels (`@13`) as their names.
        Migraphx = "migraphx",
    }
}

/// A file kept inside a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attachment {
    /// What it is for.
    pub kind: AttachmentKind,
    /// Its file name, without a folder.
    pub name: String,
    /// Its contents.
    pub blob: BlobId,
}

named_enum! {
    /// What an attachment is for.
    AttachmentKind {
        /// The text that the code objects' DWARF names.
        #[default]
        Listing = "listing",
        /// What a converted file held beyond these tables, so that it can be written back.
        Foreign = "foreign",
    }
}
