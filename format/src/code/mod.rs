//! Code objects: ELF files for an AMD GPU or a CPU, with their metadata and DWARF. None of it needs LLVM.
//!
//! ```no_run
//! use mxray_format::code::Object;
//!
//! let bytes = mxray_format::map_file("kernel.hsaco".as_ref())?;
//! let object = Object::parse(&bytes)?;
//! let entry = object.function("add_exp_0")?.address;
//! println!("{}: {:?}", object.processor()?.name(), object.lines()?.line_at(entry));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bare;
pub(crate) mod bundle;
mod catalog;
mod descriptor;
mod elf;
mod functions;
mod legacy;
mod lines;
mod metadata;
mod object;
mod occupancy;
mod processor;
mod source_folder;
mod strip;

pub use bare::{FUNCTION, read};
pub use catalog::Catalog;
pub use elf::Damage;
pub use functions::Function;
pub use lines::{Line, LineTable};
pub use metadata::{KernelArgument, KernelMetadata};
pub use object::Object;
pub use occupancy::{Occupancy, Resource};
pub use processor::Processor;
pub(crate) use processor::{HEADER_BYTES, gpu_in_header, gpu_names, is_for_a_gpu};
