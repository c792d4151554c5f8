//! Questions about a program, and the ways to show their answers.
//!
//! An [`Inspector`] answers the questions in [`query`]. Every view is a rendering of those answers.
//!
//! The feature `terminal`, which is on by default, adds what takes over a terminal: `tui`, and the debugger's prompt.

// Some questions are asked only from a terminal.
#![cfg_attr(not(feature = "terminal"), allow(dead_code, unused_imports))]

pub mod attach;
mod compat;
pub mod debugger;
mod document;
mod error;
mod evidence;
mod fingerprint;
mod parallel;
pub mod query;
pub mod report;
pub mod text;
#[cfg(feature = "terminal")]
pub mod tui;

pub use error::{Error, Result};
pub use query::Inspector;
