//! Compiles ONNX models to programs.

mod codegen;
mod compat;
mod driver;
mod error;
mod eval;
mod imported;
mod ir;
mod kernel;
mod line;
mod onnx;
mod options;
mod passes;
mod target;
mod textual;

pub use driver::{Built, build, build_from, cut};
pub use error::{Error, Result};
pub use line::evaluate;
pub use onnx::{
    Axis, Excerpt, Interface, Model, Partition, Port, interface, open_model, open_tensor, partitions,
    with_outputs,
};
pub use options::{DebugSource, ImportOptions, Options, Setting, Wording};
pub use textual::read_text;

// The first release's paths.
pub use compat::{Compiled, SourceModel, compile, read_model, read_tensor};
