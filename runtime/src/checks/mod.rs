//! What a run looks at after each dispatch. None of it needs more of a program's tensors than are live.

mod finite;
mod half;
mod indices;

pub(crate) use finite::check as check_finite;
pub use finite::{Cause, NonFinite};
pub(crate) use half::Halves;
pub use half::{HalfRange, OutOfRange};
pub use indices::BadIndices;
pub(crate) use indices::Indices;
