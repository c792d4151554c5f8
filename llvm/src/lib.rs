//! Finds and drives LLVM and its linker.
//!
//! [`Llvm`] compiles IR text and disassembles machine code. LLVM ends its process on some inputs, so it is
//! loaded only into workers: the running executable started again, or the command given to [`set_worker`].
//! That program must call [`serve_if_worker`] first.
//!
//! ```no_run
//! use mxray_format::code::Object;
//! use mxray_llvm::{Job, Llvm, Target};
//!
//! # fn main() -> mxray_llvm::Result<()> {
//! mxray_llvm::serve_if_worker();
//! let llvm = Llvm::get()?;
//! let ir = "define amdgpu_kernel void @nothing() { ret void }";
//! let job = Job { ir, target: &Target::parse("gfx942")?, optimize: true };
//! let elf = llvm.compile(&[job], || {}).remove(0)?;
//! let function = Object::parse(&elf)?.function("nothing")?;
//! assert_eq!(llvm.instructions_of(&function)?[0].text, "s_endpgm");
//! # Ok(()) }
//! ```
//!
//! Code objects are read by [`mxray_format::code`]. [`CodeObject`] and its records are the first release's, which
//! stay for the programs that use them.

mod compat;
mod compile;
mod disassemble;
mod error;
mod instruction;
mod locate;
mod pool;
mod target;
mod worker;

pub use compile::Job;
pub use error::{Error, Result};
pub use instruction::MachineInstruction;
pub use locate::set_packaged_llvm;
pub use pool::{Llvm, stop_workers};
pub use target::Target;
pub use worker::{serve_if_worker, set_worker};

// The first release's paths.
#[allow(clippy::disallowed_types)]
pub use compat::{CodeObject, KernelArgument, KernelMetadata, Line, LineTable, MachineCode, strip_dwarf};
