//! How the program came to be. The file's records of the same names say what the fields mean.

use super::ids::{InstructionId, Value};
use mxray_format::model::RewriteId;

#[derive(Clone, Debug, Default)]
pub struct Rewrite {
    pub pass: u32,
    pub rule: String,
    pub took: Vec<InstructionId>,
    pub made: Vec<InstructionId>,
}

#[derive(Clone, Debug, Default)]
pub struct Life {
    pub made_by: RewriteId,
    pub ended_by: Option<RewriteId>,
    /// A module runs by rank, but for operands, which always come before their users.
    pub rank: u32,
    pub past_inputs: Vec<PastInput>,
}

#[derive(Clone, Copy, Debug)]
pub struct PastInput {
    pub slot: u32,
    pub value: Value,
    pub ended_by: RewriteId,
}
