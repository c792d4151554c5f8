//! Names of instructions and their results. A file numbers them in another order.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstructionId(u32);

impl InstructionId {
    pub(super) fn at(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One result of one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value {
    pub instruction: InstructionId,
    pub result: u32,
}

/// The first result of an instruction.
pub fn result_of(instruction: InstructionId) -> Value {
    Value { instruction, result: 0 }
}
