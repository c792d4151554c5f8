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
    pub(crate) fn names_an_input(&self) -> bool {
        !(self.dims.is_empty()
            && self.shapes.is_empty()
            && self.constants.is_empty()
            && self.samples.is_empty())
    }
}
