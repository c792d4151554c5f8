//! Kernel traces, their summaries and their counters, of every version of rocprof.

use super::header::{Header, Layout, Row};
use crate::Result;
use crate::evidence::records::{Kernel, Launch, Process, Stream, Timing};
use crate::evidence::refusal::{is_api_call, only_api_calls};
use indexmap::IndexMap;
use std::path::Path;

/// The source of what `mxray run` wrote, perhaps on no GPU.
pub(crate) const OUR_OWN: &str = "mxray run --profile";

/// What rocprof 1 and 2 write besides counters, each of which has a column of its own.
const NOT_COUNTERS: &str = "index dispatchid kernelname gpuid queueid queueindex pid tid grd wgr gridsize \
    workgroupsize lds scr vgpr sgpr fbar archvgpr accumvgpr wavesize sig obj ldsperworkgroup scratchperworkitem \
    dispatchns beginns endns completens durationns starttimestamp endtimestamp correlationid section lane data";

pub(in crate::evidence) struct Launches {
    name: usize,
    start: Option<usize>,
    end: Option<usize>,
    duration: Option<usize>,
    /// Only in a summary.
    calls: Option<usize>,
    /// One column for each axis.
    grid: Vec<usize>,
    workgroup: Vec<usize>,
    process: Option<usize>,
    gpu: Option<usize>,
    queue: Option<usize>,
    thread: Option<usize>,
    id: Option<usize>,
    kernel_id: Option<usize>,
    instruction: Option<usize>,
    /// In rocprof 2's activity, which has copies too.
    operation: Option<usize>,
    /// A counter's name and value, where each has a row.
    counter: Option<(usize, usize)>,
    counter_columns: Vec<usize>,
    processes: IndexMap<String, Process>,
}

/// Whether rocprof 1's or 2's name for an activity is that of a copy or a barrier.
pub(in crate::evidence) fn is_copy(name: &str) -> bool {
    let ends = ["Host", "Device", "Buffer", "Image"];
    let is_copy = name.strip_prefix("Copy").is_some_and(|rest| ends.iter().any(|end| rest.starts_with(end)));
    is_copy || ["FillBuffer", "Marker", "InternalMarker", "<barrier packet>"].contains(&name)
}

impl Launches {
    pub fn find(header: &Header) -> Option<Self> {
        let total = header.any(&["totaldurationns", "durationnsec"]);
        let id = header.any(&["dispatchid", "index"]);
        let has_wide_counters = header.any(&["gpuid"]).and(id).is_some();
        let is_counter = |&at: &usize| {
            let key = &*header.keys[at];
            has_wide_counters && !key.is_empty() && NOT_COUNTERS.split_whitespace().all(|known| known != key)
        };
        let found = Self {
            name: header.any(&["kernelname", "name"])?,
            start: header.any(&["starttimestamp", "beginns"]),
            end: header.any(&["endtimestamp", "endns", "stoptimestamp"]),
            duration: total.or(header.any(&["duration", "durationns"])),
            calls: total.and(header.any(&["calls"])),
            grid: header.all(&["grd", "gridsize", "gridsizex", "gridsizey", "gridsizez"]),
            workgroup: header.all(&[
                "wgr",
                "workgroupsize",
                "workgroupsizex",
                "workgroupsizey",
                "workgroupsizez",
            ]),
            process: header.any(&["guid", "pid", "processid"]),
            gpu: header.any(&["agentid", "gpuid", "devid"]),
            queue: header.any(&["streamid", "queueid"]),
            thread: header.any(&["threadid", "tid"]),
            id,
            kernel_id: header.any(&["kernelid"]),
            instruction: header.any(&["instruction"]),
            operation: header.any(&["operation"]),
            counter: id.and(header.any(&["countername"]).zip(header.any(&["countervalue"]))),
            counter_columns: (0..header.keys.len()).filter(is_counter).collect(),
            processes: IndexMap::new(),
        };
        (found.is_timed() || found.counter.is_some() || !found.counter_columns.is_empty()).then_some(found)
    }

    fn is_timed(&self) -> bool {
        self.duration.is_some() || self.start.and(self.end).is_some()
    }

    fn source(&self) -> &'static str {
        match self {
            Self { calls: Some(_), .. } => "kernel statistics",
            Self { instruction: Some(_), .. } => OUR_OWN,
            _ if !self.is_timed() => "counters",
            _ => "kernel trace",
        }
    }

    fn kernel(&self, row: Row, name: &str) -> Result<Kernel, String> {
        let product = |columns: &[usize]| {
            let times = |product: Option<u64>, &column| {
                Ok(Some(product.unwrap_or(1).saturating_mul(row.number(column)?)))
            };
            columns.iter().try_fold::<_, _, Result<_, String>>(None, times)
        };
        Ok(Kernel {
            size: product(&self.grid)?.zip(product(&self.workgroup)?),
            id: row.number_if_any(self.kernel_id).ok().flatten(),
            label: row.number_if_any(self.instruction).ok().flatten().map(|index| format!("@{index}")),
            ..Kernel::named(name)
        })
    }

    /// A row's start and its time.
    fn span(&self, row: Row) -> Result<(Option<u64>, u64), String> {
        if let Some(duration) = self.duration {
            return Ok((row.number_if_any(self.start).ok().flatten(), row.number(duration)?));
        }
        let Some((end, start)) = row.number_if_any(self.end)?.zip(row.number_if_any(self.start)?) else {
            return Ok((None, 0));
        };
        Ok((Some(start), end.checked_sub(start).ok_or("the kernel ends before it starts")?))
    }
}

impl Layout for Launches {
    fn add(&mut self, row: Row) -> Result<(), String> {
        let name = row.text(self.name)?;
        let is_total =
            ["", "total", "sum"].iter().any(|word| name.trim_end_matches(':').eq_ignore_ascii_case(word));
        if is_total || is_copy(name) || is_copy(row.text_if_any(self.operation)) {
            return Ok(());
        }
        let kernel = self.kernel(row, name)?;
        let ((start, time), id) = (self.span(row)?, row.number_if_any(self.id)?);
        let timing = Timing { time, calls: row.number_if_any(self.calls)?.unwrap_or(1) };
        let counter =
            self.counter.map(|(name, value)| Ok::<_, String>((row.text(name)?, row.decimal(value)?)));
        let counter = counter.transpose()?;

        let key = row.text_if_any(self.process);
        if !self.processes.contains_key(key) {
            self.processes.insert(key.into(), Process { name: key.into(), ..Process::new(self.source()) });
        }
        let process = &mut self.processes[key];
        let stream = Stream { gpu: row.id(self.gpu), queue: row.id(self.queue), thread: row.id(self.thread) };
        let (kernel, stream) = (process.kernels.number(kernel), process.streams.number(stream));
        let launch = Launch { id, kernel, stream, start, timing };
        // A launch has a row for each of its counters.
        if id.is_none() || process.launches.last() != Some(&launch) {
            process.launches.push(launch);
        }
        let in_column = |&at: &usize| Some((&*row.header.names[at], row.decimal(at).ok()?));
        for (name, value) in counter.into_iter().chain(self.counter_columns.iter().filter_map(in_column)) {
            let counter = process.counters.number(name.into());
            process.add_reading(id.unwrap_or_default(), counter, value);
        }
        Ok(())
    }

    fn finish(&mut self, _: Option<&Path>) -> Result<Vec<Process>> {
        let mut processes: Vec<_> = std::mem::take(&mut self.processes).into_values().collect();
        let mut names = processes.iter().flat_map(|process| process.kernels.iter()).peekable();
        if names.peek().is_some() && names.all(|kernel| is_api_call(&kernel.name)) {
            return only_api_calls();
        }
        for process in &mut processes {
            // A summary of a whole run lists calls among the kernels.
            let kernels = &process.kernels;
            process
                .launches
                .retain(|launch| self.calls.is_none() || !is_api_call(&kernels.at(launch.kernel).name));
            process.put_in_order();
            process.is_ordered &= self.calls.is_none();
        }
        Ok(processes)
    }
}
