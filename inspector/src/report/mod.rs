//! The answers to queries, as text for people and as JSON for scripts.
//!
//! Every report writes through a [`Printer`], which is what keeps a model's names from reaching the
//! terminal raw.

mod address;
mod diff;
mod dot;
mod dump;
mod extract;
mod info;
mod instruction;
mod isa;
mod json;
mod lines;
mod migraphx;
mod printer;
mod profile;
mod ranking;
mod size;
mod story;
mod table;

pub use address::address;
pub use diff::diff;
pub use dot::dot;
pub use dump::{nodes, symbols};
pub use extract::extracted;
pub use info::{Listed, info, list};
pub use instruction::instruction;
pub use isa::isa;
pub(crate) use lines::{Emphasis, Line, Subject};
pub use migraphx::migraphx;
pub use printer::{Printer, Style};
pub use profile::{folded, profile};
pub use size::size;
pub use story::story;
