//! Chrome's trace events, as PyTorch, rocprof 1 and ONNX Runtime write them.

use crate::Result;
use crate::evidence::records::{Kernel, Launch, NodeRun, Process, Stream, Timing, Trace};
use crate::evidence::refusal::{Skipped, only_api_calls};
use crate::evidence::table::is_copy;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::borrow::Cow;

/// A value that one tool writes as a number and another as a string.
type Loose<'a> = Option<&'a RawValue>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event<'a> {
    #[serde(borrow)]
    ph: Cow<'a, str>,
    #[serde(borrow)]
    cat: Cow<'a, str>,
    #[serde(borrow)]
    name: Cow<'a, str>,
    ts: Loose<'a>,
    dur: Loose<'a>,
    args: Option<Arguments<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments<'a> {
    #[serde(borrow)]
    device: Loose<'a>,
    stream: Loose<'a>,
    /// In workgroups.
    grid: Loose<'a>,
    block: Loose<'a>,
    #[serde(rename = "BeginNs")]
    begin: Loose<'a>,
    #[serde(rename = "EndNs")]
    end: Loose<'a>,
    #[serde(rename = "dev-id", alias = "gpu-id")]
    gpu: Loose<'a>,
    #[serde(rename = "queue-id")]
    queue: Loose<'a>,
    #[serde(rename = "stream-id")]
    stream_id: Loose<'a>,
    pid: Loose<'a>,
    tid: Loose<'a>,
    grd: Loose<'a>,
    wgr: Loose<'a>,
    provider: Loose<'a>,
    op_name: Loose<'a>,
}

#[derive(Default)]
pub(super) struct Events {
    processes: IndexMap<u64, Process>,
    /// By name, operator and provider.
    node_runs: IndexMap<[String; 3], Timing>,
    has_api_calls: bool,
    skipped: Skipped,
}

/// What differs between the tools' kernel events.
struct Found {
    source: &'static str,
    process: u64,
    stream: Stream,
    size: Option<(u64, u64)>,
    /// Its start and its time.
    span: Option<(u64, u64)>,
}

impl Events {
    pub fn add(&mut self, event: Event) {
        let args = event.args.unwrap_or_default();
        let id = |value| whole(value).unwrap_or_default();
        let found = match &*event.cat {
            _ if event.ph != "X" => return,
            "Node" => return self.add_node(&event.name, &args, nanoseconds(event.dur)),
            "kernel" | "Kernel" => Found {
                source: "PyTorch's trace",
                process: 0,
                stream: Stream { gpu: id(args.device), queue: id(args.stream), thread: 0 },
                size: product(args.grid)
                    .zip(product(args.block))
                    .map(|(grid, block)| (grid.saturating_mul(block), block)),
                span: nanoseconds(event.ts).zip(nanoseconds(event.dur)),
            },
            _ if args.gpu.is_some() && !is_copy(&event.name) => Found {
                source: "rocprof's JSON",
                process: id(args.pid),
                stream: Stream {
                    gpu: id(args.gpu),
                    queue: id(args.stream_id.or(args.queue)),
                    thread: id(args.tid),
                },
                size: whole(args.grd).zip(whole(args.wgr)),
                span: whole(args.begin).and_then(|begin| Some((begin, whole(args.end)?.checked_sub(begin)?))),
            },
            _ => return self.has_api_calls = true,
        };
        let Some((start, time)) = found.span else {
            return self.skipped.add(|| format!("a launch of `{}` has no valid times", event.name));
        };
        let process = self.processes.entry(found.process).or_insert_with(|| Process::new(found.source));
        let kernel = process.kernels.number(Kernel { size: found.size, ..Kernel::named(&event.name) });
        let stream = process.streams.number(found.stream);
        process.launches.push(Launch {
            id: None,
            kernel,
            stream,
            start: Some(start),
            timing: Timing::once(time),
        });
    }

    fn add_node(&mut self, name: &str, args: &Arguments, time: Option<u64>) {
        let text =
            |value: Loose| value.and_then(|value| serde_json::from_str(value.get()).ok()).unwrap_or_default();
        if let Some((name, time)) = name.strip_suffix("_kernel_time").zip(time) {
            let key = [name.into(), text(args.op_name), text(args.provider)];
            self.node_runs.entry(key).or_default().add(Timing::once(time));
        }
    }

    pub fn finish(self, is_whole: bool, trace: &mut Trace) -> Result<()> {
        if is_whole && self.has_api_calls && self.processes.is_empty() && self.node_runs.is_empty() {
            return only_api_calls();
        }
        trace.notes.extend(self.skipped.note("event"));
        for (id, mut process) in self.processes {
            process.name = id.to_string();
            process.put_in_order();
            trace.processes.push(process);
        }
        let run = |([name, op_type, provider], timing): ([String; 3], _)| NodeRun {
            name,
            op_type,
            provider,
            timing,
        };
        let node_runs = self.node_runs.into_iter().map(run).collect();
        trace.processes.push(Process { node_runs, ..Process::new("ONNX Runtime's profile") });
        Ok(())
    }
}

fn digits(value: Loose<'_>) -> Option<&str> {
    Some(value?.get().trim_matches('"'))
}

fn whole(value: Loose) -> Option<u64> {
    digits(value)?.parse().ok()
}

fn product(list: Loose) -> Option<u64> {
    let mut sizes = list?.get().trim_matches(['[', ']']).split(',');
    sizes.try_fold(1u64, |product, size| product.checked_mul(size.trim().parse().ok()?))
}

/// Microseconds since 1970 have more digits than a float.
fn nanoseconds(microseconds: Loose) -> Option<u64> {
    let text = digits(microseconds)?;
    let (whole, fraction) = if text.contains(['e', 'E']) {
        ("0", text)
    } else {
        text.split_at(text.find('.').unwrap_or(text.len()))
    };
    let fraction = if fraction.is_empty() { 0.0 } else { fraction.parse::<f64>().ok()? };
    whole.parse::<u64>().ok()?.checked_mul(1000)?.checked_add((fraction * 1000.0).round() as u64)
}
