//! Where the user can be.

use crate::{document::Link, query::Child};
use mxray_format::model::{EntityId, InstructionId};

/// Something that can be selected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// A node, or any other source entity.
    Node(EntityId),
    Scope(usize),
    /// An instruction of a graph, or a line of a body.
    Instruction(InstructionId),
    /// An instruction that the pass in view has retired, by its id before the pass.
    Retired(InstructionId),
    /// A byte of a dispatch's machine code.
    Machine(InstructionId, u64),
}

impl From<Child> for Place {
    fn from(child: Child) -> Self {
        match child {
            Child::Scope(scope) => Self::Scope(scope),
            Child::Node(node) => Self::Node(node),
        }
    }
}

impl From<Link> for Place {
    fn from(link: Link) -> Self {
        match link {
            Link::Node(node) => Self::Node(node),
            Link::Scope(scope) => Self::Scope(scope),
            Link::Instruction(id) => Self::Instruction(id),
        }
    }
}
