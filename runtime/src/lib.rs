//! Runs programs, on the host or through HIP, and can stop between dispatches.
//!
//! An [`Execution`] checks a program and its inputs, loads them onto a [`Device`] and runs until it
//! is told to stop. **It executes the machine code in the program**, so run only what you trust.

mod arrays;
mod device;
mod error;
mod execution;
mod finite;
mod hip;
mod host;
mod inputs;
mod machine;
pub mod npy;
mod plan;
mod profile;
mod references;

pub use arrays::{coordinates, packed};
pub use device::Device;
pub use error::{Error, Result};
pub use execution::{Execution, Settings, Stop};
pub use finite::{Cause, NonFinite};
pub use machine::Reading;
pub use plan::check_runnable;
pub use references::{Comparison, Difference, Divergence, References};
