//! Facts about a program as a whole.

use super::dim::Variable;
use super::named::named_enum;
use super::tensor::TensorType;

/// Facts about a program as a whole.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Facts {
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
    pub inputs: Vec<(String, TensorType)>,
    /// The graph's outputs, in order.
    pub outputs: Vec<(String, TensorType)>,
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
    /// The counts that each run decides.
    pub variables: Vec<Variable>,
    /// What it lacks, if its weights were removed.
    pub without_weights: Option<WithoutWeights>,
}

/// What a program lacks, and the file that it was when it was whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WithoutWeights {
    /// The bytes of all the weights that are absent.
    pub bytes: u64,
    /// The version of that file, if it was a `.mxray`; `None` if it was MIGraphX's.
    pub version: Option<u32>,
    /// Whether its weights were compressed.
    pub compressed: bool,
}

named_enum! {
    /// A family of operators.
    Dialect {
        /// Those of [`op`](super::op), with primitives in kernel bodies.
        #[default]
        Mxray = "mxray",
        /// MIGraphX's, whose results keep its labels (`@13`) as their names.
        Migraphx = "migraphx",
    }
}
