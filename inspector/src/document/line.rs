//! A line of a document, once it is laid out.

use mxray_format::model::{EntityId, InstructionId};

#[derive(Debug, Default)]
pub struct Line {
    /// A table's cells, padded so that a space between each two lines them up; or a whole line.
    pub cells: Vec<String>,
    pub emphasis: Option<Emphasis>,
    pub link: Option<Link>,
    /// Its amount, and the largest one in its table.
    pub amount: Option<(u64, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emphasis {
    Heading,
    Aside,
}

/// What a line is about, and so where it leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Node(EntityId),
    /// The scope at this position in the tree.
    Scope(usize),
    Instruction(InstructionId),
}
