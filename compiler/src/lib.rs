//! Compiles ONNX models to programs.

mod codegen;
mod driver;
mod error;
mod eval;
mod imported;
mod ir;
mod onnx;
mod options;
mod passes;
mod textual;

pub use driver::{Compiled, compile};
pub use error::{Error, Result};
pub use onnx::{SourceModel, read_model, read_tensor};
pub use options::{DebugSource, ImportOptions, Options};
pub use textual::read_text;
