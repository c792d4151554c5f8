//! Program files: compiled AMDGPU programs with a debug symbol on every instruction.
//!
//! Consumers read a [`Program`], which maps its file and decodes one record at a time, so opening
//! costs the same whatever the file's size. This prints the ONNX nodes behind each kernel launch:
//!
//! ```no_run
//! use mxray_format::{Program, model::InstructionId};
//!
//! let program = Program::open("model.mxray")?;
//! for id in (0..program.instruction_count()).map(InstructionId) {
//!     let instruction = program.get(id)?;
//!     let Some(launch) = instruction.launch else { continue };
//!     let symbols = instruction.origins.iter().map(|origin| program.symbol(origin.entity));
//!     let nodes = symbols.collect::<Result<Vec<_>, _>>()?;
//!     println!("{id} {}: {}", program.get(launch.kernel())?.symbol, nodes.join(", "));
//! }
//! # Ok::<(), mxray_format::Error>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | go from a node to its instructions | [`Program::entities_named`], [`Program::instructions_of`] |
//! | see the program after a pass | [`Program::after_pass`] |
//! | check every byte | [`Program::verify`] |
//! | make or edit a program | [`model::Builder`], [`Program::to_builder`], [`Program::build`] |
//! | look into a kernel's code object | [`code`] |
//! | print or parse one | [`text`] |
//! | read a MIGraphX file or print, or a bare code object | [`Content::of`], [`migraphx::read`], [`migraphx::read_print`], [`code::read`] |
//!
//! The records are in [`model`]. [`Draft`], [`Shape`], [`mxr`] and the other records at this level are the first
//! release's, which stay for the programs that use them.
//!
//! No record comes from bytes whose checksum has not been checked, and a bad file gives an [`Error`].
//! `SPEC.md` in the repository gives the format byte for byte.
//!
//! The crate selects rkyv's `little_endian`, `aligned` and `pointer_width_32` features, because they
//! decide the bytes of a file. It cannot share a build with a crate that selects their opposites.

pub mod code;
mod compat;
mod container;
mod decoding;
mod error;
mod files;
mod kind;
mod limits;
pub mod migraphx;
pub mod model;
mod order;
mod program;
mod recovered;
mod section;
mod snapshot;
mod strip;
mod tables;
pub mod text;
mod verify;
mod version;
mod weights;
mod wording;
mod words;

pub use bytes::Bytes;
pub use container::{Layout, Section, Storage, WriteOptions};
pub use decoding::{DecodedText, decode_name, decode_text};
pub use error::{Category, Error, ErrorKind, Result};
pub use files::{
    STANDARD_OUTPUT, Unpacked, gunzip, inputs, map_file, map_unpacked, read_through, scan, write_file,
};
pub use kind::{Content, FileKind};
pub use program::{Program, RecordId};
pub use recovered::Recovered;
pub use section::SectionKind;
pub use snapshot::Snapshot;
pub use version::VERSION;
pub use wording::{Setting, Wording};

// The first release's paths.
#[allow(clippy::disallowed_types)]
pub use compat::{Array, DType, Draft, Instruction, Kernel, Launch, Meta, Output, Shape, Tensor, mxr, op};
pub use model::{
    Attachment, AttachmentKind, Attribute, Attributes, Blob, BlobId, BlobSource, Class, Code, Dialect,
    Entity, EntityId, EntityKind, Extension, Fate, InstructionId, KernelId, Life, Module, ModuleId,
    ModuleKind, Origin, PastInput, Rewrite, RewriteId, Role, TensorId, Value,
};
