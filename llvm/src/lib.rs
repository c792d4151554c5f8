//! Finds and drives LLVM and its linker, and reads the code objects that they make.
//!
//! [`Llvm`] compiles IR text and disassembles machine code. LLVM ends its process on some inputs, so it is
//! loaded only into workers: the running executable, started again. A program that uses [`Llvm`] must
//! therefore call [`serve_if_worker`] first. [`CodeObject`] and [`strip_dwarf`] need no LLVM.
//!
//! ```no_run
//! use mxray_llvm::{CodeObject, Job, Llvm, Target};
//!
//! # fn main() -> mxray_llvm::Result<()> {
//! mxray_llvm::serve_if_worker();
//! let llvm = Llvm::get()?;
//! let ir = "define amdgpu_kernel void @nothing() { ret void }";
//! let job = Job { ir, target: &Target::parse("gfx942")?, optimize: true };
//! let elf = llvm.compile(&[job], || {}).remove(0)?;
//! let code = CodeObject::parse(&elf)?.code("nothing")?;
//! assert_eq!(llvm.disassemble(&[code]).remove(0)?[0].text, "s_endpgm");
//! # Ok(()) }
//! ```

mod compile;
mod disassemble;
mod elf;
mod error;
mod locate;
mod pool;
mod target;
mod worker;

pub use compile::Job;
pub use disassemble::MachineInstruction;
pub use elf::{CodeObject, KernelArgument, KernelMetadata, Line, LineTable, MachineCode, strip_dwarf};
pub use error::{Error, Result};
pub use pool::{Llvm, stop_workers};
pub use target::Target;
pub use worker::serve_if_worker;
