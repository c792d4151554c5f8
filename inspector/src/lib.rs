//! Questions about a program, and the ways to show their answers.
//!
//! An [`Inspector`] answers the questions in [`query`]. Every view is a rendering of those answers.

pub mod attach;
pub mod debugger;
mod error;
mod parallel;
pub mod query;
pub mod report;
pub mod text;
pub mod tui;

pub use error::{Error, Result};
pub use query::Inspector;
