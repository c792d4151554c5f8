//! A trace's launches one by one, each with what it is.

use super::join::{Join, Verdict};
use crate::evidence::{Stream, Trace};
use crate::{Inspector, Result};
use mxray_format::model::InstructionId;

pub(crate) struct Span<'a> {
    /// The position of its process in the trace.
    pub process: usize,
    pub stream: Stream,
    pub name: &'a str,
    /// Nanoseconds since the first launch. Those that the trace gives no start follow one another.
    pub start: u64,
    pub time: u64,
    pub instruction: Option<InstructionId>,
    /// Whether a run of the program ended since the stream's last placed launch.
    pub starts_run: bool,
}

impl Inspector {
    /// Visits the launches of one stream after another.
    pub(crate) fn timeline(&self, trace: &Trace, mut visit: impl FnMut(Span) -> Result<()>) -> Result<()> {
        let mut join = Join::new(self)?;
        let starts =
            trace.processes.iter().flat_map(|process| &process.launches).filter_map(|launch| launch.start);
        let origin = starts.min().unwrap_or_default();
        for (position, process) in trace.processes.iter().enumerate() {
            let placement = join.place(process);
            for (stream, launches) in placement.streams {
                let (mut clock, mut previous) = (0u64, None);
                for at in launches.into_iter().filter(|&at| !join.encloses(placement.launches[at])) {
                    let launch = &process.launches[at];
                    let slot = if let Verdict::At(slot) = placement.launches[at] { Some(slot) } else { None };
                    let (start, time) =
                        (launch.start.map_or(clock, |start| start - origin), launch.timing.time);
                    visit(Span {
                        process: position,
                        stream,
                        name: &process.kernels.at(launch.kernel).name,
                        start,
                        time,
                        instruction: slot.map(|slot| join.schedule.slots[slot].id),
                        starts_run: previous
                            .zip(slot)
                            .is_some_and(|(previous, slot)| join.schedule.starts_over(previous, slot)),
                    })?;
                    (clock, previous) = (start.saturating_add(time), slot.or(previous));
                }
            }
        }
        Ok(())
    }
}
