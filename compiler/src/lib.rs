//! Compiles ONNX models to programs.
#![allow(dead_code, unused_imports)]

mod error;
mod eval;
mod imported;
mod ir;
mod onnx;
mod options;
mod passes;

pub use error::{Error, Result};
pub use onnx::{SourceModel, read_model, read_tensor};
pub use options::ImportOptions;
