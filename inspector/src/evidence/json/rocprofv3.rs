//! rocprofv3's JSON: the fields that we use.

use super::walk::Each;
use crate::Result;
use crate::evidence::profiler_sdk::{Dispatch, LoadedCode, Place, Recording, Symbol};
use crate::evidence::records::{Gpu, Stream, Trace, WaveState};
use crate::evidence::refusal::only_api_calls;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use std::fmt;

#[derive(Default)]
pub(super) struct Tool {
    recordings: Vec<Recording>,
    has_api_calls: bool,
}

impl Tool {
    /// What reads the list of processes.
    pub fn processes(&mut self) -> Level<'_> {
        Level { tool: self, is_process: false }
    }

    pub fn finish(self, is_whole: bool, trace: &mut Trace) -> Result<()> {
        let finish = |recording: Recording| recording.finish("rocprofv3's JSON", &mut trace.notes);
        trace.processes.extend(self.recordings.into_iter().map(finish));
        let is_empty = trace.processes.iter().all(|process| process.is_empty());
        if is_whole && is_empty && self.has_api_calls { only_api_calls() } else { Ok(()) }
    }
}

/// The list of processes, a process, or a group of its lists. No key that we read stands in two of those.
pub(super) struct Level<'a> {
    tool: &'a mut Tool,
    is_process: bool,
}

impl<'de> DeserializeSeed<'de> for Level<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Level<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("rocprofv3's records")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while list.next_element_seed(Level { tool: self.tool, is_process: true })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let tool = self.tool;
        if self.is_process || tool.recordings.is_empty() {
            tool.recordings.push(Recording::named(tool.recordings.len().to_string()));
        }
        while let Some(key) = map.next_key::<String>()? {
            let at = tool.recordings.len() - 1;
            let process = &mut tool.recordings[at];
            match &*key {
                "buffer_records" | "callback_records" => {
                    map.next_value_seed(Level { tool, is_process: false })?
                }
                "metadata" => process.name = format!("{at}: {}", map.next_value::<Metadata>()?.pid),
                "strings" => {
                    let Strings { pc_sample_instructions, pc_sample_comments } = map.next_value()?;
                    process.descriptions = (pc_sample_instructions, pc_sample_comments);
                }
                "agents" => map.next_value_seed(Each::new(|agent: Agent| agent.add_to(process)))?,
                "counters" => map.next_value_seed(Each::new(|counter: Counter| {
                    process.counter_names.insert(counter.id.handle, counter.name);
                }))?,
                "code_objects" => {
                    map.next_value_seed(Each::new(|object: CodeObject| object.add_to(process)))?
                }
                "kernel_symbols" => {
                    map.next_value_seed(Each::new(|symbol: KernelSymbol| symbol.add_to(process)))?
                }
                "kernel_dispatch" => {
                    map.next_value_seed(Each::new(|launch: Launch| launch.add_to(process)))?
                }
                "counter_collection" => {
                    map.next_value_seed(Each::new(|counted: Counted| counted.add_to(process)))?
                }
                "pc_sample_host_trap" | "pc_sample_stochastic" => {
                    map.next_value_seed(Each::new(|sample: Sample| sample.add_to(process)))?;
                }
                "hip_api" | "hsa_api" | "marker_api" => {
                    map.next_value_seed(Each::new(|IgnoredAny| tool.has_api_calls = true))?;
                }
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Handle {
    handle: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    pid: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Strings {
    pc_sample_instructions: Vec<String>,
    pc_sample_comments: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Agent {
    id: Handle,
    name: String,
    product_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counter {
    id: Handle,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CodeObject {
    code_object_id: u64,
    uri: String,
    load_delta: Option<i128>,
    memory_size: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KernelSymbol {
    kernel_id: u64,
    code_object_id: u64,
    kernel_name: String,
    formatted_kernel_name: String,
    kernel_address: Option<Handle>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Launch {
    start_timestamp: u64,
    end_timestamp: u64,
    thread_id: u64,
    stream_id: Option<Handle>,
    dispatch_info: DispatchInfo,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DispatchInfo {
    dispatch_id: u64,
    kernel_id: u64,
    agent_id: Handle,
    queue_id: Handle,
    grid_size: Size,
    workgroup_size: Size,
}

#[derive(Default, Deserialize)]
struct Size {
    x: u64,
    y: u64,
    z: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counted {
    dispatch_data: Launch,
    thread_id: u64,
    stream_id: Option<Handle>,
    records: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Value {
    counter_id: Handle,
    value: Option<f64>,
}

#[derive(Deserialize)]
struct Sample<'a> {
    #[serde(borrow)]
    record: SampleRecord<'a>,
    inst_index: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SampleRecord<'a> {
    pc: Pc,
    dispatch_id: u64,
    #[serde(borrow)]
    wave_issued: Option<&'a RawValue>,
    #[serde(borrow)]
    snapshot: Snapshot<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pc {
    code_object_id: u64,
    code_object_offset: u64,
}

#[derive(Default, Deserialize)]
struct Snapshot<'a> {
    #[serde(borrow)]
    stall_reason: Option<&'a RawValue>,
}

impl Agent {
    fn add_to(self, process: &mut Recording) {
        process.gpus.insert(self.id.handle, Gpu { target: self.name, product: self.product_name });
    }
}

impl CodeObject {
    fn add_to(self, process: &mut Recording) {
        let code = LoadedCode::new(&self.uri, self.memory_size, self.load_delta.map(|delta| delta as u64));
        process.objects.insert(self.code_object_id, code);
    }
}

impl KernelSymbol {
    fn add_to(self, process: &mut Recording) {
        let Self { code_object_id: object, kernel_name: raw, formatted_kernel_name: shown, .. } = self;
        let address = self.kernel_address.map(|address| address.handle);
        process.symbols.insert(self.kernel_id, Symbol { object, raw, shown, address });
    }
}

impl Launch {
    fn add_to(self, process: &mut Recording) {
        let (info, items) = (self.dispatch_info, |Size { x, y, z }| x.saturating_mul(y).saturating_mul(z));
        let queue = self.stream_id.unwrap_or(info.queue_id).handle;
        process.add_dispatch(Dispatch {
            id: info.dispatch_id,
            kernel: info.kernel_id,
            stream: Stream { gpu: info.agent_id.handle, queue, thread: self.thread_id },
            span: (self.start_timestamp, self.end_timestamp),
            grid: items(info.grid_size),
            workgroup: items(info.workgroup_size),
        });
    }
}

impl Counted {
    fn add_to(self, process: &mut Recording) {
        let Self { dispatch_data: launch, thread_id, stream_id, records } = self;
        for Value { counter_id, value } in records {
            process.add_reading(
                launch.dispatch_info.dispatch_id,
                counter_id.handle,
                value.unwrap_or(f64::NAN),
            );
        }
        Launch { thread_id, stream_id: stream_id.or(launch.stream_id), ..launch }.add_to(process);
    }
}

impl Sample<'_> {
    fn add_to(self, process: &mut Recording) {
        let SampleRecord { pc, dispatch_id, wave_issued, snapshot } = self.record;
        let description = self.inst_index.and_then(|index| index.try_into().ok());
        let place = Place { object: pc.code_object_id, address: pc.code_object_offset, description };
        let issued = wave_issued.map(|flag| !matches!(flag.get(), "0" | "false"));
        let reason =
            snapshot.stall_reason.and_then(|name| WaveState::reason_named(name.get().trim_matches('"')));
        process.add_sample(dispatch_id, place, WaveState::of(issued, reason));
    }
}
