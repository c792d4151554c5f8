//! A report as lines that know what they are about, for an interface that links to it.

use mxray_format::model::{EntityId, InstructionId};

/// A line of a report.
#[derive(Debug, Default)]
pub(crate) struct Line {
    /// A table's cells, padded to line up; or a whole line.
    pub cells: Vec<String>,
    pub emphasis: Option<Emphasis>,
    pub subject: Option<Subject>,
    /// Its amount, and the largest one in its table.
    pub amount: Option<(u64, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Emphasis {
    Heading,
    Aside,
}

/// What a line is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    Node(EntityId),
    /// The scope at this position in the tree.
    Scope(usize),
    Instruction(InstructionId),
}
