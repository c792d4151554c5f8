//! Program files: compiled AMDGPU programs with a debug symbol on every instruction.
//!
//! Producers fill a [`Draft`]. Consumers read a [`Program`], which decodes one record at a time.

mod class;
mod error;
mod mapping;
mod model;
pub mod mxr;
mod program;

pub use bytes::Bytes;
pub use class::Class;
pub use error::{Error, Result};
pub use mapping::map_file;
pub use model::*;
pub use program::Program;
