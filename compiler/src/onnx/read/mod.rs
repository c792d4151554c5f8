//! Decodes a model, resolves its names into one list of nodes, and gives its inputs their shapes.

mod census;
pub mod data;
mod file;
mod inputs;
mod literal;
mod node;
mod partition;
pub mod proto;
mod slots;
mod source;
mod symbols;
mod types;

pub use inputs::{Input, Inputs};
pub use node::{AttributeValue, Node};
pub use partition::{Partition, partitions};
pub use slots::Parts;
pub use source::Source;
pub use types::{element_code, element_type};
