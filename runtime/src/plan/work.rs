//! What a device does without the host having to look at any result. In a plan its sizes are counts, and a device
//! is given numbers.

use mxray_format::model::InstructionId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    /// At this offset in the arena.
    Arena(u64),
    /// At the start of this one of [`Plan::constants`](super::Plan::constants).
    Constant(usize),
    /// In this buffer, at this offset. A plan numbers one for each value, and a device its [homes](super::Plan::homes).
    Buffer(usize, u64),
}

/// A range of a device's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place<Size = u64> {
    pub memory: Memory,
    pub bytes: Size,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Work<Size = u64> {
    Dispatch(Dispatch<Size>),
    /// The two ranges are as long, and do not overlap.
    Copy {
        from: Place<Size>,
        to: Place<Size>,
    },
}

#[derive(Clone, PartialEq)]
pub(crate) struct Dispatch<Size = u64> {
    pub instruction: InstructionId,
    /// Its kernel, as a position in [`Plan::kernels`](super::Plan::kernels).
    pub kernel: usize,
    /// Work-items in all: fewer than 2^32 workgroups.
    pub grid: Size,
    pub workgroup: u32,
    /// As much of each operand and then of each result as the kernel uses.
    pub arguments: Vec<Place<Size>>,
    /// How many of the arguments are operands.
    pub operands: usize,
    pub scalars: Vec<Size>,
}

impl Memory {
    pub fn further(self, bytes: u64) -> Self {
        match self {
            Self::Arena(offset) => Self::Arena(offset + bytes),
            Self::Buffer(buffer, offset) => Self::Buffer(buffer, offset.saturating_add(bytes)),
            constant => constant,
        }
    }
}

impl<Size> Work<Size> {
    pub fn places(&self) -> Vec<&Place<Size>> {
        match self {
            Self::Dispatch(dispatch) => dispatch.arguments.iter().collect(),
            Self::Copy { from, to } => vec![from, to],
        }
    }
}

impl Dispatch {
    pub fn workgroups(&self) -> u32 {
        self.grid.div_ceil(self.workgroup.into()) as u32
    }
}
