//! What logs add to the records of a profile: faults, stopped waves, loaded code and memory.

use crate::evidence::records::{Kernel, Process, Site};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, VecDeque};

/// The evidence that a log holds of a crash, a hang or a NaN.
#[derive(Clone, Debug, Default)]
pub struct Log {
    pub(crate) incidents: Vec<Incident>,
    pub(crate) notes: Vec<String>,
}

impl Log {
    /// What could not be read, or was left out.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

/// What one process left.
#[derive(Clone, Debug, Default)]
pub(crate) struct Incident {
    /// What marks its lines, such as a rank; empty if nothing does.
    pub writer: String,
    /// The first, since others may follow from it.
    pub fault: Option<Fault>,
    /// Those with a cause first, and then by their number of waves.
    pub stops: Vec<Stop>,
    /// The kernels that were on the GPU when it was stopped.
    pub dispatches: Vec<Kernel>,
    pub launches: Launches,
    pub evaluation: Evaluation,
}

impl Incident {
    pub fn is_empty(&self) -> bool {
        self.fault.is_none()
            && self.stops.is_empty()
            && self.dispatches.is_empty()
            && self.launches.process.is_empty()
            && self.evaluation.process.is_empty()
    }

    /// Those that HIP launched, and those that were on the GPU at the end.
    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        let at_fault = self.fault.iter().filter_map(|fault| fault.kernel.as_ref());
        let stopped = self.stops.iter().map(|stop| &stop.kernel);
        self.launches.process.kernels.iter().chain(&self.dispatches).chain(at_fault).chain(stopped)
    }

    pub fn has_crashed(&self) -> bool {
        self.fault.is_some() || self.stops.iter().any(|stop| !stop.cause.is_empty())
    }
}

/// What the runtime says of an error on the GPU.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fault {
    /// That of the data, as a rule rounded down to its page.
    pub address: Option<u64>,
    pub reason: String,
    pub kernel: Option<Kernel>,
}

/// Waves that stopped at one place for one cause.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Stop {
    pub kernel: Kernel,
    /// The function that they are in, if it is not the kernel.
    pub callee: Option<String>,
    /// In the process's memory.
    pub pc: Option<u64>,
    pub site: Site,
    /// The agent's reason or the debugger's signal; empty if they were only halted along with others.
    pub cause: String,
    /// Whether this may as well be a thread of the host.
    pub is_doubtful: bool,
    pub waves: u64,
}

impl Stop {
    pub fn is_memory_fault(&self) -> bool {
        const CAUSES: [&str; 5] =
            ["MEMORY_VIOLATION", "APERTURE_VIOLATION", "ADDRESS_ERROR", "SIGSEGV", "SIGBUS"];
        CAUSES.iter().any(|cause| self.cause.contains(cause))
    }
}

/// A code object in a process's memory, by its start.
#[derive(Clone, Debug, Default)]
pub(super) struct LoadedCode {
    pub end: u64,
    /// Whether it starts at the ELF file's address 0, and not at its text.
    pub starts_at_base: bool,
    /// The length of the file.
    pub bytes: Option<u64>,
    /// A function that is in it, or empty.
    pub function: String,
}

/// What HIP was asked to run, up to the first fault.
#[derive(Clone, Debug, Default)]
pub(crate) struct Launches {
    pub process: Process,
    /// How many launches there had been when a thread last waited with success, for one queue or for all.
    pub waits: FxHashMap<(u64, Option<u64>), usize>,
    /// Those of the latest launches, in order.
    pub pointers: VecDeque<Pointer>,
    /// By their start.
    pub allocations: BTreeMap<u64, Allocation>,
}

impl Launches {
    /// Whether the launch at this position is known to have ended.
    pub fn has_finished(&self, at: usize) -> bool {
        let stream = self.process.streams.at(self.process.launches[at].stream);
        let is_covered = |queue| self.waits.get(&(stream.thread, queue)).is_some_and(|&count| at < count);
        is_covered(Some(stream.queue)) || is_covered(None)
    }
}

/// An argument of a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pointer {
    pub launch: usize,
    pub position: usize,
    pub address: u64,
    pub allocation: Allocation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Allocation {
    pub start: u64,
    pub end: u64,
    pub is_freed: bool,
}

/// The instructions that MIGraphX said it ran, each as a launch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Evaluation {
    pub process: Process,
    /// The positions of those that did not end, the latest first.
    pub unfinished: Vec<usize>,
    /// Whether the log tells when an instruction ends, as old releases do not.
    pub has_times: bool,
    pub has_outputs: bool,
    /// Where each instruction's output first had each flaw, in order.
    pub flaws: Vec<(usize, Flaw)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Flaw {
    Nan,
    Infinity,
}
