//! Loading a program, and running it.
//!
//! A program is [`Loaded`] once. [`Loaded::run`] then takes it from inputs to outputs, and a [`Run`] does the
//! same in steps.

mod checking;
mod loaded;
mod options;
mod running;

pub use crate::checks::{BadIndices, HalfRange, OutOfRange};
pub use crate::compare::{ComparedTensor, Comparison, Difference, Histograms, Worst};
pub use crate::recompute::Interpreter;
pub use crate::stepper::{Interrupt, Reading};
pub use checking::Stop;
pub use loaded::Loaded;
pub use options::Options;
pub use running::Run;
