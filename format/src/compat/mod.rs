//! The first release's types, whose fields and variants are all public and so can never grow.
//!
//! They keep working, as conversions to and from [`model`](crate::model), and nothing of ours uses them.
//! What they cannot express appears as [`DType::Other`] or as a [`Shape::spelling`].

#![allow(clippy::disallowed_types, clippy::disallowed_methods)]

pub mod mxr;
mod program;
mod records;
mod shape;
mod sizings;

pub use program::{op, parse};
pub use records::{Draft, Instruction, Kernel, Launch, Meta, Output, Tensor};
pub use shape::{Array, DType, Shape};
