//! A program flattened into steps over places in memory.
//!
//! Branches and loops become jumps, so where a run stands is one number and it can stop anywhere.
//! Making a plan checks everything that a device relies on: after that, every place is in bounds.
//!
//! A value of a fixed shape lies in the arena. Any other lies in a buffer, which grows to the size that a run needs.

mod buffers;
mod control;
mod counts;
mod lower;
mod variables;
mod work;

use crate::{Error, Result};
use mxray_format::{
    Program,
    model::{BlobId, Dialect, Dim, InstructionId, KernelId, TensorType, Value},
};
use std::{collections::HashMap, fmt::Display};

pub(crate) use counts::{Count, Counts};
pub(crate) use lower::lower;
pub(crate) use variables::{Binding, Check, Measure};
pub(crate) use work::{Dispatch, Memory, Place, Work};

/// Refuses a program that no device could run, with the reason.
pub fn check_runnable(program: &Program) -> Result<()> {
    let facts = program.facts();
    if facts.dialect != Dialect::Mxray {
        return Err(Error::Unsupported(
            "a program from MIGraphX cannot run here, because its operators call into MIGraphX and ROCm's \
             libraries; run the ONNX model that it was compiled from"
                .into(),
        ));
    }
    facts.inputs.iter().chain(&facts.outputs).try_for_each(|(name, shape)| check_type(name, shape))?;
    facts.without_weights.map_or(Ok(()), |_| Err(mxray_format::Error::WithoutWeights.into()))
}

/// Refuses a type that a file can hold, but a plan cannot.
fn check_type(holder: impl Display, shape: &TensorType) -> Result<()> {
    match shape.strides() {
        Some(_) if !shape.is_fixed() => Err(Error::Unsupported(format!(
            "this mxray runs no free dimensions with strides, and {holder} is {shape}"
        ))),
        _ => Ok(()),
    }
}

#[derive(Default)]
pub(crate) struct Plan {
    pub steps: Vec<Step>,
    /// The copies from outputs to inputs between two replays.
    pub feeds: Vec<Work<Count>>,
    /// The position of each of those outputs, and of its input.
    pub fed: Vec<(usize, usize)>,
    pub counts: Counts,
    /// For each value in a buffer, the one of the device's that it shares with others.
    pub homes: Vec<usize>,
    pub loops: Vec<Loop>,
    /// The size of the arena: scratch, inputs and room to stage copies.
    pub arena_bytes: u64,
    pub constants: Vec<Constant>,
    pub kernels: Vec<KernelId>,
    pub inputs: Vec<Stored>,
    pub outputs: Vec<Stored>,
    /// Every value of a graph module.
    pub values: HashMap<Value, Stored>,
}

pub(crate) struct Constant {
    pub blob: BlobId,
    pub alignment: u64,
}

/// A value in memory.
#[derive(Clone)]
pub(crate) struct Stored {
    pub place: Place<Count>,
    /// The most bytes that there are in that place.
    pub room: u64,
    pub shape: TensorType,
    /// The step after which it is there; `None` if it is from the start.
    pub written_by: Option<usize>,
}

pub(crate) enum Step {
    Work(Work<Count>),
    Check(Box<Check>),
    Measure(Box<Measure>),
    /// Writes the next random `u64` of a stream.
    Draw {
        stream: u64,
        key: Memory,
    },
    /// Comes before the copies of a branch or a loop whose shapes are free.
    Bind(Box<Binding>),
    /// Goes on if the condition is set, else to the step `otherwise`.
    Branch {
        condition: Memory,
        otherwise: usize,
    },
    Jump(usize),
    /// Starts this one of [`Plan::loops`].
    Enter(usize),
    /// Begins the loop's next iteration, or leaves it.
    Test(usize),
    /// Ends an iteration of the loop by stacking its slices.
    Stack(usize),
    /// Does nothing. The results of a branch or loop are complete here.
    Join,
}

pub(crate) struct Loop {
    pub instruction: InstructionId,
    pub trips: Memory,
    /// Where the body reads the iteration's number.
    pub iteration: Memory,
    pub condition: Memory,
    /// Each slice, and where its stack starts.
    pub slices: Vec<(Place<Count>, Memory)>,
    /// The lengths of the slices, and those that they have in their stacks.
    pub stacking: Binding,
    /// The number of iterations that the stacks hold, if there are any.
    pub length: Option<Dim>,
    /// The variables that get their values from the loop, which may include that number.
    pub sets: Vec<String>,
    /// The step before the body.
    pub test: usize,
    /// The step after the body.
    pub exit: usize,
}

impl Plan {
    /// For each step, whether a loop repeats it.
    pub fn steps_in_loops(&self) -> Vec<bool> {
        let mut in_loops = vec![false; self.steps.len()];
        self.loops.iter().for_each(|body| in_loops[body.test..body.exit].fill(true));
        in_loops
    }

    pub fn is_loop(&self, id: InstructionId) -> bool {
        self.loops.iter().any(|body| body.instruction == id)
    }
}

impl Stored {
    pub fn is_constant(&self) -> bool {
        matches!(self.place.memory, Memory::Constant(_))
    }
}

impl Step {
    pub fn work(&self) -> Option<&Work<Count>> {
        if let Self::Work(work) = self { Some(work) } else { None }
    }

    pub fn dispatch(&self) -> Option<&Dispatch<Count>> {
        if let Self::Work(Work::Dispatch(dispatch)) = self { Some(dispatch) } else { None }
    }
}
