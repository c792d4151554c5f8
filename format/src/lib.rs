//! Program files: compiled AMDGPU programs with a debug symbol on every instruction.
//!
//! Producers fill a [`Draft`]. Consumers read a [`Program`], which decodes one record at a time.

mod atomic;
mod class;
mod container;
mod error;
mod kind;
mod limits;
mod mapping;
mod model;
pub mod mxr;
mod order;
mod program;
mod snapshot;
mod strip;
mod tables;
pub mod text;
mod verify;

pub use atomic::write_file;
pub use bytes::Bytes;
pub use class::Class;
pub use container::{Layout, Section, SectionKind, Storage, VERSION, WriteOptions};
pub use error::{Error, ErrorKind, Result};
pub use kind::FileKind;
pub use mapping::map_file;
pub use model::*;
pub use program::Program;
pub use snapshot::Snapshot;
