//! Opens, compiles, checks, converts and runs programs for AMD GPUs. The `mxray` command is built on this.
//!
//! Everything starts from a [`Context`]. This compiles a model, asks which instructions do a node's work, and
//! runs it:
//!
//! ```no_run
//! use mxray::{Context, OpenOptions};
//!
//! fn main() -> mxray::Result<()> {
//!     mxray::serve_if_worker();
//!     let context = Context::new().with_observer(|notice: &str| eprintln!("note: {notice}"));
//!     let options = OpenOptions::default();
//!
//!     let compiled = context.compile("cnn.onnx", &options.compile)?;
//!     context.save(&compiled, "cnn.mxray", false)?;
//!
//!     let inspector = context.open("cnn.mxray", &options)?.inspector();
//!     for node in inspector.find_nodes("/pool/*")? {
//!         println!("{:?}", inspector.node(node)?.instructions);
//!     }
//!
//!     let mut loaded = context.load("cnn.mxray", &options)?;
//!     for file in ["cat.npy", "dog.npy"] {
//!         let outputs = loaded.run(&[("image".into(), mxray::read_array(file)?)])?;
//!         println!("{}", outputs[0].shape);
//!     }
//!     Ok(())
//! }
//! ```
//!
//! Nothing is printed: notices and progress go to an [`Observer`], and each [`Error`] has a [`Category`].
//! LLVM runs in worker processes, which are copies of this program, so its `main` starts with
//! [`serve_if_worker`]. One that cannot, such as an interpreter, calls [`set_worker`].
//!
//! The default feature `command` builds the command. A library needs none of it.

// The command uses the library as any other program would.
#[cfg(feature = "command")]
extern crate self as mxray;

mod arrays;
mod attach;
#[cfg(feature = "command")]
#[allow(clippy::field_reassign_with_default)]
pub mod command;
mod compare;
mod compile;
mod context;
mod cut;
mod devices;
mod error;
mod fleet;
mod interpreter;
mod load;
mod migrate;
mod open;
mod partition;
mod save;
mod session;
mod source;
mod strip;
mod verify;
mod view;
mod weights;

pub use arrays::{read_array, read_array_named, read_arrays, write_arrays};
pub use attach::{Compared, Model};
pub use compare::{CompareOptions, Reference, Side, holds_tensors};
pub use context::{Context, Observer, Progress};
pub use cut::{Cut, CutOptions, Cutter};
pub use devices::DeviceKind;
pub use error::{Error, Result};
pub use load::Runnable;
pub use migrate::{Format, MigrateOptions, Migration};
pub use open::{OpenOptions, Opened};
pub use session::{Item, Session, SessionOptions};
pub use source::Source;
pub use strip::StripOptions;
pub use verify::Verified;
pub use view::{Selection, View};

pub use mxray_compiler::{
    Axis, DebugSource, ImportOptions, Interface, Options as CompileOptions, Port, Wording as CompilerWording,
};
pub use mxray_format::{Bytes, Category, Content, FileKind, Program, Setting, Wording, inputs, model};
pub use mxray_inspector::{
    Inspector,
    attach::{Comparison, Fit, Verdict, Weight},
    query, report,
};
pub use mxray_llvm::{serve_if_worker, set_packaged_llvm, set_worker, stop_workers};
pub use mxray_runtime::{
    Device, References,
    arrays::{packed, widened},
    run,
};
