//! A program flattened into steps over fixed places in memory.
//!
//! Branches and loops become jumps, so where a run stands is one number and it can stop anywhere.
//! Making a plan checks everything that a device relies on: after that, every place is in bounds.

mod control;
mod lower;

use crate::{Error, Result};
use mxray_format::{
    Program,
    model::{BlobId, Dialect, Geometry, InstructionId, KernelId, TensorType, Value},
};
use std::{collections::HashMap, fmt::Display};

pub(crate) use lower::lower;

/// Refuses a program that no device could run, with the reason.
pub fn check_runnable(program: &Program) -> Result<()> {
    let facts = program.facts();
    if facts.dialect != Dialect::Mxray {
        return Err(Error::Unsupported(
            "a program from MIGraphX cannot run here, because its operators call into MIGraphX and ROCm's \
             libraries; run the ONNX model that it was compiled from"
                .into(),
        ));
    } else if let Some(variable) = facts.variables.first() {
        return Err(Error::Unsupported(format!(
            "this mxray runs only fixed shapes, and {} is free",
            variable.name
        )));
    }
    facts.inputs.iter().chain(&facts.outputs).try_for_each(|(name, shape)| check_type(name, shape))?;
    facts.without_weights.map_or(Ok(()), |_| Err(mxray_format::Error::WithoutWeights.into()))
}

/// Refuses a type that a file can hold, but a plan cannot.
fn check_type(holder: impl Display, shape: &TensorType) -> Result<()> {
    if shape.is_fixed() && !shape.element().is_narrow() {
        return Ok(());
    }
    Err(Error::Unsupported(format!(
        "this mxray runs neither free dimensions nor narrow element types, and {holder} is {shape}"
    )))
}

#[derive(Default)]
pub(crate) struct Plan {
    pub steps: Vec<Step>,
    /// The copies from outputs to inputs between two replays.
    pub feeds: Vec<Step>,
    pub loops: Vec<Loop>,
    /// The size of all writable memory: scratch, inputs and room to stage copies.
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

/// A range of a device's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub memory: Memory,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    /// At this offset in the arena.
    Arena(u64),
    /// At the start of this one of [`Plan::constants`].
    Constant(usize),
}

/// A value in memory.
#[derive(Clone)]
pub(crate) struct Stored {
    pub place: Place,
    pub shape: TensorType,
    /// The step after which it is there; `None` if it is from the start.
    pub written_by: Option<usize>,
}

pub(crate) enum Step {
    Work(Work),
    /// Goes on if the condition is set, else to the step `otherwise`.
    Branch {
        condition: Place,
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

/// What a device does without the host having to look at any result.
pub(crate) enum Work {
    Dispatch(Dispatch),
    /// To an offset in the arena. The two ranges do not overlap.
    Copy {
        from: Place,
        to: u64,
    },
}

pub(crate) struct Dispatch {
    pub instruction: InstructionId,
    pub geometry: Geometry,
    /// Its kernel, as a position in [`Plan::kernels`].
    pub kernel: usize,
    pub workgroups: u32,
    /// As much of each operand and then of each result as the kernel uses.
    pub arguments: Vec<Place>,
    /// How many of the arguments are operands.
    pub operands: usize,
}

pub(crate) struct Loop {
    pub instruction: InstructionId,
    pub trips: Place,
    /// Where in the arena the body reads the iteration's number.
    pub iteration: u64,
    pub condition: Place,
    /// Each slice, and where in the arena its stack starts.
    pub slices: Vec<(Place, u64)>,
    /// The number of iterations that the stacks have room for, if there are any.
    pub length: Option<u64>,
    /// The step before the body.
    pub test: usize,
    /// The step after the body.
    pub exit: usize,
}

impl Step {
    pub fn work(&self) -> Option<&Work> {
        if let Self::Work(work) = self { Some(work) } else { None }
    }

    pub fn dispatch(&self) -> Option<&Dispatch> {
        if let Self::Work(Work::Dispatch(dispatch)) = self { Some(dispatch) } else { None }
    }
}
