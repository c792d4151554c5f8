//! Runs programs, on the host or through HIP, and can stop between dispatches.
//!
//! A program is [`Loaded`](run::Loaded) onto a [`Device`] once, and then [`run`] on any inputs. **That executes
//! the machine code in the program**, so run only what you trust.
//!
//! [`Execution`] and the types that it takes and gives are the first release's, which stay for the programs that
//! use them.

pub mod arrays;
mod backend;
mod checks;
mod compare;
mod compat;
mod device;
mod error;
mod hip;
mod host;
mod inputs;
pub mod npy;
pub mod npz;
mod numbers;
mod plan;
mod profile;
mod recompute;
pub mod run;
mod sightings;
mod stepper;

pub use checks::{Cause, NonFinite};
pub use compare::References;
pub use device::Device;
pub use error::{Error, Result};
pub use plan::check_runnable;

// The first release's paths.
pub use arrays::coordinates;
#[allow(clippy::disallowed_types)]
pub use compat::{Comparison, Difference, Divergence, Execution, Reading, Settings, Stop, packed};
