//! Program files: compiled AMDGPU programs with a debug symbol on every instruction.
//!
//! Consumers read a [`Program`], which maps its file and decodes one record at a time, so opening
//! costs the same whatever the file's size. This prints the ONNX nodes behind each kernel launch:
//!
//! ```no_run
//! use mxray_format::{InstructionId, Program};
//!
//! let program = Program::open("model.mxray")?;
//! for id in (0..program.instruction_count()).map(InstructionId) {
//!     let instruction = program.instruction(id)?;
//!     let Some(launch) = instruction.launch else { continue };
//!     let symbols = instruction.origins.iter().map(|origin| program.symbol(origin.entity));
//!     let nodes = symbols.collect::<Result<Vec<_>, _>>()?;
//!     println!("{id} {}: {}", program.kernel(launch.kernel)?.symbol, nodes.join(", "));
//! }
//! # Ok::<(), mxray_format::Error>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | go from a node to its instructions | [`Program::entities_named`], [`Program::instructions_of`] |
//! | see the program after a pass | [`Program::after_pass`] |
//! | check every byte | [`Program::verify`] |
//! | make or edit a program | [`Draft`], [`Program::to_draft`], [`Draft::save`] |
//! | print or parse one | [`text`] |
//! | read a MIGraphX file | [`FileKind::of`], [`mxr::read`], [`Program::from_draft`] |
//!
//! No record comes from bytes whose checksum has not been checked, and a bad file gives an [`Error`].
//! `SPEC.md` in the repository gives the format byte for byte.
//!
//! The crate selects rkyv's `little_endian`, `aligned` and `pointer_width_32` features, because they
//! decide the bytes of a file. It cannot share a build with a crate that selects their opposites.

mod atomic;
mod batches;
mod class;
mod container;
mod error;
mod gpus;
pub mod inputs;
mod kind;
mod limits;
mod lost_page;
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

pub use atomic::{STANDARD_OUTPUT, write_file};
pub use bytes::Bytes;
pub use class::Class;
pub use container::{Layout, Section, SectionKind, Storage, VERSION, WriteOptions};
pub use error::{Error, ErrorKind, Result};
pub use gpus::gpu_of;
pub use kind::FileKind;
pub use mapping::{map_file, scan};
pub use model::*;
pub use program::Program;
pub use snapshot::Snapshot;
