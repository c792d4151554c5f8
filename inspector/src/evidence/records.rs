//! What every reader yields, whichever tool wrote its file.

/// The launches that a profiler timed.
#[derive(Clone, Debug)]
pub struct Trace {
    pub(crate) source: &'static str,
    /// Whether the events are single launches in the order in which they were made.
    pub(crate) ordered: bool,
    pub(crate) events: Vec<Event>,
}

/// A timed launch or, in a summary, all those of one name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Event {
    /// A kernel's symbol or an operator.
    pub name: String,
    /// Work-items in all and in a workgroup.
    pub launch: Option<(u64, u64)>,
    /// The label of the instruction that the trace says it is.
    pub label: Option<String>,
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
}
