//! Debugs a running program in the model's own terms.
#![allow(dead_code)]

mod elements;
mod findings;
mod position;

pub use findings::{Verdict, report_check, report_outputs};
