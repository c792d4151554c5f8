//! How a program came to be.

use super::ids::{InstructionId, RewriteId, Value};

/// One change to the program.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rewrite {
    /// Its pass, as a position in [`Facts::passes`](super::Facts::passes).
    pub pass: u32,
    /// The rule that made the change.
    pub rule: String,
    /// The instructions that it retired.
    pub took: Vec<InstructionId>,
    /// The instructions that it added; left empty for the import.
    pub made: Vec<InstructionId>,
}

/// An instruction's place in history. The program after a pass is a filter on these.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Life {
    /// The rewrite that added it.
    pub made_by: RewriteId,
    /// The rewrite that retired it.
    pub ended_by: Option<RewriteId>,
    /// Orders a module at any moment: take its instructions by `(rank, made_by, id)`, and put before
    /// each, depth first, those of its operands that have no place yet.
    pub rank: u32,
    /// Operands that it no longer has, oldest first.
    pub past_inputs: Vec<PastInput>,
}

/// An operand that was replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PastInput {
    /// Its position among the operands.
    pub slot: u32,
    /// What it was.
    pub value: Value,
    /// The rewrite that replaced it.
    pub ended_by: RewriteId,
}
