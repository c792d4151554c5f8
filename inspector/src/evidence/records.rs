//! What every reader yields, whichever tool wrote its file.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use std::{hash::Hash, ops::Deref, path::PathBuf};

/// What tools have recorded of a run, in any number of files.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub(crate) processes: Vec<Process>,
    /// What could not be read, or was left out.
    pub(crate) notes: Vec<String>,
}

/// The records of one process. Its ids and its clock mean nothing in another.
#[derive(Clone, Debug, Default)]
pub(crate) struct Process {
    /// What wrote them.
    pub source: &'static str,
    pub file: PathBuf,
    /// Its pid or guid, as that kind of file has it; may be empty.
    pub name: String,
    pub gpu: Option<Gpu>,
    pub kernels: Numbered<Kernel>,
    pub streams: Numbered<Stream>,
    pub launches: Vec<Launch>,
    /// Whether those are single launches, in the order in which they were made.
    pub is_ordered: bool,
    pub sites: Numbered<Site>,
    pub samples: Vec<Sample>,
    pub passages: Vec<Passage>,
    pub counters: Numbered<String>,
    pub readings: Vec<Reading>,
    pub node_runs: Vec<NodeRun>,
}

/// The GPU that the kernels ran on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Gpu {
    /// Such as `gfx942`.
    pub target: String,
    /// Such as `AMD Instinct MI300X`.
    pub product: String,
}

/// All that launches can have in common, and that tells which instruction they are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Kernel {
    /// Its symbol, perhaps demangled, or an operator.
    pub name: String,
    /// Its symbol as it is in the code object, where the tool gives both.
    pub symbol: Option<String>,
    /// The runtime's id of the loaded kernel.
    pub id: Option<u64>,
    /// The length of the code object that it was loaded from.
    pub code_bytes: Option<u64>,
    /// Work-items in all and in a workgroup.
    pub size: Option<(u64, u64)>,
    /// The label of the instruction that the tool says it is.
    pub label: Option<String>,
}

/// Launches are in the program's order only within one of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Stream {
    pub gpu: u64,
    /// The HIP stream or, where the tool gives none, the hardware queue.
    pub queue: u64,
    pub thread: u64,
}

/// A launch or, in a summary, all those of one name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Launch {
    /// Its dispatch id, by which samples and counters name it.
    pub id: Option<u64>,
    pub kernel: u32,
    pub stream: u32,
    /// Nanoseconds, from any origin.
    pub start: Option<u64>,
    pub timing: Timing,
}

/// A place in machine code, with as much as the tool says of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub kernel: Option<u32>,
    /// Bytes from that kernel's entry.
    pub offset: Option<u64>,
    /// Its address in the ELF file.
    pub address: Option<u64>,
    /// Its assembly, or empty.
    pub text: String,
    /// The line that DWARF gives it.
    pub line: Option<u32>,
}

/// Where a wave was at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sample {
    pub launch: Option<u64>,
    pub site: u32,
    pub state: WaveState,
}

/// What a sampled wave was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum WaveState {
    /// Only stochastic sampling tells.
    Unknown,
    Issued,
    /// With a position in [`STALLS`].
    Stalled(u8),
}

/// The reasons of a stall, in the order of rocprofiler's numbers for them.
pub(crate) const STALLS: [&str; 11] = [
    "none",
    "no_instruction_available",
    "alu_dependency",
    "waitcnt",
    "internal_instruction",
    "barrier_wait",
    "arbiter_not_win",
    "arbiter_win_ex_stall",
    "other_wait",
    "sleep_wait",
    "unknown",
];

/// How the waves of a thread trace went through one machine instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Passage {
    pub launch: Option<u64>,
    pub site: u32,
    pub hits: u64,
    /// With those that were stalled.
    pub cycles: u64,
    pub stalled: u64,
    pub idle: u64,
}

/// A counter's values for one launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Reading {
    pub launch: u64,
    pub counter: u32,
    /// How many there are: one for each unit of the hardware, unless the tool has reduced them.
    pub count: u32,
    pub sum: f64,
}

/// The time that ONNX Runtime spent in a node, or in a part of the model that a provider compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NodeRun {
    pub name: String,
    pub op_type: String,
    pub provider: String,
    pub timing: Timing,
}

/// Time spent in some launches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    /// Their nanoseconds in all.
    pub time: u64,
    /// How many they are.
    pub calls: u64,
}

impl Timing {
    /// The nanoseconds of an average launch.
    pub fn mean(self) -> u64 {
        self.time / self.calls.max(1)
    }

    /// The time of several together.
    pub fn sum(timings: impl IntoIterator<Item = Self>) -> Self {
        timings.into_iter().fold(Self::default(), |mut sum, timing| {
            sum.add(timing);
            sum
        })
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.time = self.time.saturating_add(other.time);
        self.calls = self.calls.saturating_add(other.calls);
    }

    pub(crate) fn once(time: u64) -> Self {
        Self { time, calls: 1 }
    }
}

impl Trace {
    /// The target of the GPU that it was recorded on, such as `gfx942`, if it says.
    pub fn target(&self) -> Option<&str> {
        self.gpu().map(|gpu| &*gpu.target)
    }

    pub(crate) fn gpu(&self) -> Option<&Gpu> {
        self.processes.iter().find_map(|process| process.gpu.as_ref())
    }
}

impl Process {
    pub fn new(source: &'static str) -> Self {
        Self { source, ..Self::default() }
    }

    /// Sorts the launches, which tools write as they finish. One that is there twice counts once.
    pub fn put_in_order(&mut self) {
        self.launches.sort_by_key(|launch| (launch.id, launch.start));
        self.launches.dedup_by(|one, other| one.id.is_some() && one == other);
        self.is_ordered = self.launches.iter().all(|launch| launch.id.or(launch.start).is_some());
    }

    /// The position of the launch with this id, once they are in order.
    pub fn position_of(&self, id: u64) -> Option<usize> {
        self.launches.binary_search_by_key(&Some(id), |launch| launch.id).ok()
    }

    pub fn add_reading(&mut self, launch: u64, counter: u32, value: f64) {
        match self.readings.last_mut() {
            _ if !value.is_finite() => {}
            Some(last) if (last.launch, last.counter) == (launch, counter) => {
                (last.count, last.sum) = (last.count.saturating_add(1), last.sum + value);
            }
            _ => self.readings.push(Reading { launch, counter, count: 1, sum: value }),
        }
    }

    pub fn is_sampled(&self) -> bool {
        !self.samples.is_empty() || !self.passages.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.launches.is_empty() && self.node_runs.is_empty() && !self.is_sampled()
    }
}

impl Kernel {
    /// A kernel by the name that a tool prints, which may be that of its descriptor.
    pub fn named(name: &str) -> Self {
        let bare = [" [clone .kd]", " (.kd)", ".kd"].iter().find_map(|suffix| name.strip_suffix(suffix));
        Self { name: bare.unwrap_or(name).into(), ..Self::default() }
    }
}

impl Site {
    /// An instruction's text with rocprofiler's comment on it: `file:line`, then any callers after ` -> `.
    pub fn described(text: &str, comment: &str) -> Self {
        let innermost = comment.split(" -> ").next().and_then(|frame| frame.rsplit_once(':'));
        let line = innermost.and_then(|(_, line)| line.trim().parse().ok()).filter(|&line| line != 0);
        Self { text: text.trim().into(), line, ..Self::default() }
    }
}

impl WaveState {
    /// A wave that issued has a reason too, which means nothing.
    pub fn of(issued: Option<bool>, reason: Option<u64>) -> Self {
        let unknown = STALLS.len() as u64 - 1;
        match issued {
            None => Self::Unknown,
            Some(true) => Self::Issued,
            Some(false) => Self::Stalled(reason.unwrap_or(unknown).min(unknown) as u8),
        }
    }

    /// The number of a reason such as `ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_WAITCNT`.
    pub fn reason_named(name: &str) -> Option<u64> {
        let end = |stall: &str| name.get(name.len().checked_sub(stall.len())?..);
        let found =
            STALLS.iter().position(|stall| end(stall).is_some_and(|end| end.eq_ignore_ascii_case(stall)));
        found.map(|at| at as u64).or_else(|| name.parse().ok())
    }
}

/// Distinct values, each with the number that records know it by.
#[derive(Clone, Debug)]
pub(crate) struct Numbered<T>(IndexSet<T, FxBuildHasher>);

impl<T: Hash + Eq> Numbered<T> {
    pub fn number(&mut self, value: T) -> u32 {
        self.0.insert_full(value).0 as u32
    }

    pub fn at(&self, number: u32) -> &T {
        &self.0[number as usize]
    }

    /// Numbers all of another's values, and gives their new numbers in the order of the old.
    pub fn adopt(&mut self, values: impl IntoIterator<Item = T>) -> Vec<u32> {
        values.into_iter().map(|value| self.number(value)).collect()
    }
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self(IndexSet::default())
    }
}

impl<T> Deref for Numbered<T> {
    type Target = IndexSet<T, FxBuildHasher>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
