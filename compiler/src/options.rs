//! What the user can ask of the compiler.

use mxray_format::Array;

/// How to read a model's inputs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Values of symbolic dimensions.
    pub dims: Vec<(String, u64)>,
    /// Shapes of graph inputs.
    pub shapes: Vec<(String, Vec<u64>)>,
    /// Graph inputs to bind as constants.
    pub constants: Vec<(String, Array)>,
    /// Inputs that the program is about to run on. They give their shapes, and are bound as
    /// constants only where their values decide a shape or an axis.
    pub samples: Vec<(String, Array)>,
    /// Whether to keep unsupported nodes as opaque instructions.
    pub allow_unsupported: bool,
}

impl ImportOptions {
    pub(crate) fn binds_an_input(&self) -> bool {
        !(self.dims.is_empty() && self.shapes.is_empty() && self.constants.is_empty())
    }

    pub(crate) fn names_an_input(&self) -> bool {
        self.binds_an_input() || !self.samples.is_empty()
    }
}

/// How to compile.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// How to read the model's inputs.
    pub import: ImportOptions,
    /// `gfx942`, `host` and the like. With none, LLVM is not needed and kernels get no code.
    pub targets: Vec<String>,
    /// Whether to give each node kernels of its own, and store every tensor.
    pub no_fuse: bool,
    /// Whether to store every tensor and turn LLVM's optimiser off. A kernel may still do the work
    /// of several nodes, so that a debugger can step through them.
    pub unoptimized: bool,
    /// What DWARF lines point at.
    pub debug_source: DebugSource,
    /// The passes to run in place of the usual ones. With targets, `fuse` and `memory` follow.
    pub passes: Option<Vec<String>>,
}

/// A listing for DWARF lines to point at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DebugSource {
    /// The kernels' bodies. Only at this level can dispatches share a kernel.
    #[default]
    Kernel,
    /// The optimised program.
    Ir,
    /// The model, one node a line.
    Onnx,
}

impl DebugSource {
    /// The word for it on the command line and in a listing's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Ir => "ir",
            Self::Onnx => "onnx",
        }
    }
}
