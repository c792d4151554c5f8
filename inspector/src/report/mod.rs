//! The answers to queries, as text for people and as JSON for scripts.
//!
//! Every report writes through a [`Printer`], which is what keeps a model's names from reaching the
//! terminal raw. One that builds a whole document can also be a screen of the interface.

mod address;
pub(crate) mod comparison;
mod cut;
mod diagnosis;
pub(crate) mod diff;
mod dot;
mod dump;
pub(crate) mod elements;
mod extract;
mod findings;
mod finite;
mod fit;
mod fleet;
mod info;
mod instruction;
mod isa;
mod json;
mod migraphx;
mod printer;
pub(crate) mod profile;
mod ranking;
mod scratch;
pub(crate) mod size;
mod slowdowns;
mod story;
mod verified;

pub use address::address;
pub use comparison::comparison;
pub use cut::cut;
pub use diagnosis::diagnosis;
pub use diff::{diff, folded_diff};
pub use dot::dot;
pub use dump::{map, nodes, symbols};
pub use extract::extracted;
pub(crate) use findings::moment;
pub use findings::{Verdict, finding, outputs};
pub use fleet::fleet;
pub use info::{Listed, Subject, describe, info, list};
pub use instruction::instruction;
pub use isa::isa;
pub use migraphx::migraphx;
pub use printer::{Printer, Style};
pub use profile::{analysis, chrome, folded, profile};
pub use scratch::scratch;
pub use size::size;
pub use slowdowns::slowdowns;
pub use story::story;
pub use verified::verified;
