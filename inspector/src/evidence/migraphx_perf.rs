//! The text that `migraphx-driver perf` prints.

use super::records::{Kernel, Launch, Process, Timing};
use mxray_format::migraphx;

/// The timed instructions or, without any, the summary; `None` if the text has neither.
pub(super) fn read(text: &str) -> Option<Process> {
    let times = migraphx::times(text);
    let is_summary = times.first()?.call.label.is_none();
    let mut process =
        Process::new(if is_summary { "migraphx-driver perf's summary" } else { "migraphx-driver perf" });
    for time in times {
        let kernel = process.kernels.number(Kernel::from(time.call));
        let timing = Timing { time: time.nanoseconds, calls: time.calls };
        process.launches.push(Launch { kernel, timing, ..Launch::default() });
    }
    process.streams.number(Default::default());
    Some(process)
}

impl From<migraphx::Call<'_>> for Kernel {
    fn from(call: migraphx::Call) -> Self {
        Self { size: call.size, label: call.label.map(Into::into), ..Self::named(call.name) }
    }
}
