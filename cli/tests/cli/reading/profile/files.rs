//! One made-up run, as each tool writes it.

use super::*;
use rusqlite::{Connection, params};

/// A launch with all that any tool says of it.
#[derive(Clone)]
pub struct Record {
    pub line: Printed,
    pub id: u64,
    pub kernel: u64,
    pub stream: u64,
    pub start: u64,
    pub time: u64,
    /// The length of its code object; 0 if the tool does not say.
    pub code: u64,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub launch: u64,
    pub kernel: u64,
    pub offset: u64,
    /// rocprofiler's number for the reason of its stall; `None` if it issued.
    pub stall: Option<usize>,
}

#[derive(Clone, Default)]
pub struct Run {
    pub records: Vec<Record>,
    pub samples: Vec<Sample>,
    /// A launch's id, a position in [`COUNTERS`] and a value.
    pub readings: Vec<(u64, usize, f64)>,
}

pub const COUNTERS: [&str; 2] = ["SQ_WAVES", "L2CacheHit"];
const REASONS: [&str; 4] = ["NONE", "NO_INSTRUCTION_AVAILABLE", "ALU_DEPENDENCY", "WAITCNT"];
/// Where each kernel starts in its code object, and where that is loaded.
pub const ENTRY: u64 = 0x1900;
const BASE: u64 = 0x7f00_0000_0000;
/// From one launch's end to the next one's start.
pub const GAP: u64 = 500;

impl Sample {
    /// An issued sample has a reason too.
    pub fn reason(self) -> String {
        format!("ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_{}", REASONS[self.stall.unwrap_or(2)])
    }
}

impl Run {
    /// On one stream, with a loaded kernel for each instruction.
    pub fn of(launches: &[Launch]) -> Self {
        let (mut clock, mut kernels) = (88_193_302_000_000_001, Vec::new());
        let record = |((line, time), id): (&Launch, u64)| {
            let key = (line.label.clone(), line.kernel.clone(), line.grid);
            kernels.extend(Some(key.clone()).filter(|key| !kernels.contains(key)));
            let kernel = 1 + kernels.iter().position(|known| *known == key).unwrap() as u64;
            let start = clock;
            clock += time + GAP;
            Record { line: line.clone(), id, kernel, stream: 1, start, time: *time, code: 0 }
        };
        Self { records: launches.iter().zip(1..).map(record).collect(), ..Self::default() }
    }

    fn rows(&self, header: &str, row: impl Fn(&Record, &Printed) -> String) -> String {
        self.records.iter().rev().fold(format!("{header}\n"), |text, one| text + &row(one, &one.line) + "\n")
    }

    fn kernels(&self) -> impl Iterator<Item = &Record> {
        self.records
            .iter()
            .map(|one| (one.kernel, one))
            .collect::<std::collections::BTreeMap<_, _>>()
            .into_values()
    }

    pub fn kernel_trace(&self) -> String {
        let header = "Kind,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Dispatch_Id,Kernel_Id,Kernel_Name,Start_Timestamp,\
                      End_Timestamp,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z";
        self.rows(header, |Record { id, kernel, stream, start, time, .. }, Printed { kernel: name, grid, workgroup, .. }| {
            format!("KERNEL_DISPATCH,Agent 2,1,{stream},7,{id},{kernel},\"{name}\",{start},{},{workgroup},1,1,{grid},1,1", start + time)
        })
    }

    /// In the older form, without times.
    pub fn counter_collection(&self) -> String {
        let row = |&(id, counter, value): &(u64, usize, f64)| {
            let Printed { kernel, grid, workgroup, .. } = &self.records[id as usize - 1].line;
            format!("{id},2,1,40,7,{grid},{kernel},{workgroup},{},{value:.6}\n", COUNTERS[counter])
        };
        let header = "Dispatch_Id,Agent_Id,Queue_Id,Process_Id,Thread_Id,Grid_Size,Kernel_Name,Workgroup_Size,Counter_Name,Counter_Value";
        format!("{header}\n{}", self.readings.iter().map(row).collect::<String>())
    }

    /// rocprof 2's results, with a column for each counter.
    pub fn results(&self) -> String {
        let header = "Dispatch_ID,GPU_ID,Queue_ID,PID,TID,Grid_Size,Workgroup_Size,Arch_VGPR,Kernel_Name,Start_Timestamp,\
                      End_Timestamp,Correlation_ID,SQ_WAVES,L2CacheHit";
        self.rows(
            header,
            |Record { id, stream, start, time, .. }, Printed { kernel, grid, workgroup, .. }| {
                let value = |counter| {
                    self.readings
                        .iter()
                        .find(|one| (one.0, one.1) == (*id, counter))
                        .map_or(String::new(), |one| one.2.to_string())
                };
                format!(
                    "{id},2,{stream},40,7,{grid},{workgroup},8,\"{kernel} (.kd)\",{start},{},0,{},{}",
                    start + time,
                    value(0),
                    value(1)
                )
            },
        )
    }

    pub fn activity(&self) -> String {
        let header = "Domain,Operation,Kernel_Name,Start_Timestamp,Stop_Timestamp,Correlation_ID\n\nHIP_OPS_DOMAIN,CopyHostToDevice,,1,9,1";
        self.rows(header, |Record { id, start, time, .. }, line| {
            format!("HIP_OPS_DOMAIN,KernelExecution,\"{}\",{start},{},{id}", line.kernel, start + time)
        })
    }

    pub fn pytorch(&self) -> String {
        let event = |Record { line, stream, start, time, .. }: &Record| {
            let arguments = json!({ "device": 0, "stream": stream, "grid": [line.grid.div_ceil(line.workgroup), 1, 1], "block": [line.workgroup, 1, 1] });
            let [start, time] = [start, time].map(|time| format!("{}.{:03}", time / 1000, time % 1000));
            format!(
                r#",{{"ph":"X","cat":"kernel","name":"{}","pid":0,"ts":{start},"dur":{time},"args":{arguments}}}"#,
                line.kernel
            )
        };
        let host = r#"{"ph":"X","cat":"cpu_op","name":"aten::add","pid":"Spans","ts":1,"dur":2,"args":{"Input Dims":[[1]]}}"#;
        format!(
            r#"{{"schemaVersion":1,"traceEvents":[{host}{}]}}"#,
            self.records.iter().map(event).collect::<String>()
        )
    }

    pub fn rocprof_json(&self) -> String {
        let event = |name: &str, start: u64, time: u64, stream: u64| {
            let text = |number: u64| number.to_string();
            let arguments = json!({ "BeginNs": text(start), "EndNs": text(start + time), "dev-id": "2", "queue-id": "0", "stream-id": text(stream) });
            json!({ "ph": "X", "name": name, "pid": "8", "ts": text(start / 1000), "dur": text(time / 1000), "args": arguments })
        };
        let kernels = self.records.iter().map(|one| event(&one.line.kernel, one.start, one.time, one.stream));
        json!({ "traceEvents": Vec::from_iter([json!({}), event("CopyHostToDevice", 1, 9, 1)].into_iter().chain(kernels)) }).to_string()
    }

    pub fn rocprof_database(&self) -> Vec<u8> {
        database(|file| {
            let columns = r#"BeginNs, EndNs, "dev-id", "queue-id", Name, pid, tid, "stream-id", "Index""#;
            file.execute_batch(&format!(
                "CREATE TABLE OPS ({columns}); CREATE TABLE KERN (\"Index\", KernelName)"
            ))?;
            for Record { line, id, stream, start, time, .. } in &self.records {
                let row =
                    params![*start as i64, (start + time) as i64, line.kernel, *stream as i64, *id as i64];
                file.execute("INSERT INTO OPS VALUES (?, ?, 2, 0, ?, 40, 7, ?, ?)", row)?;
            }
            Ok(())
        })
    }

    pub fn rocprofv3_json(&self) -> String {
        let launch = |Record { line, id, kernel, stream, start, time, .. }: &Record| {
            let size = |x: u64| json!({ "x": x, "y": 1, "z": 1 });
            let info = json!({ "agent_id": { "handle": 9 }, "queue_id": { "handle": 1 }, "kernel_id": kernel, "dispatch_id": id,
                               "workgroup_size": size(line.workgroup), "grid_size": size(line.grid) });
            json!({ "thread_id": 7, "start_timestamp": start, "end_timestamp": start + time, "dispatch_info": info, "stream_id": { "handle": stream } })
        };
        let object =
            |one: &Record| json!({ "code_object_id": one.kernel, "uri": one.uri(), "load_delta": BASE });
        let symbol = |one: &Record| {
            json!({ "kernel_id": one.kernel, "code_object_id": one.kernel, "kernel_name": format!("{}.kd", one.line.kernel),
                    "formatted_kernel_name": one.line.kernel, "kernel_address": { "handle": BASE + ENTRY } })
        };
        let sample = |one: &Sample| {
            let pc = json!({ "code_object_id": one.kernel, "code_object_offset": ENTRY + one.offset });
            let (issued, snapshot) = (u8::from(one.stall.is_none()), json!({ "stall_reason": one.reason() }));
            json!({ "record": { "pc": pc, "dispatch_id": one.launch, "wave_issued": issued, "snapshot": snapshot }, "inst_index": -1 })
        };
        let counted = |&(id, counter, value): &(u64, usize, f64)| {
            let records = json!([{ "counter_id": { "handle": counter }, "value": value }]);
            json!({ "dispatch_data": launch(&self.records[id as usize - 1]), "records": records, "thread_id": 7 })
        };
        let process = json!({
            "agents": [{ "id": { "handle": 9 }, "name": "gfx942", "product_name": "AMD Instinct MI300A" }],
            "counters": Vec::from_iter(COUNTERS.iter().zip(0..).map(|(name, id)| json!({ "id": { "handle": id }, "name": name }))),
            "code_objects": Vec::from_iter(self.kernels().map(object)),
            "kernel_symbols": Vec::from_iter(self.kernels().map(symbol)),
            "callback_records": { "counter_collection": Vec::from_iter(self.readings.iter().map(counted)) },
            "buffer_records": {
                "kernel_dispatch": Vec::from_iter(self.records.iter().map(launch)),
                "pc_sample_stochastic": Vec::from_iter(self.samples.iter().map(sample)),
            },
        });
        json!({ "rocprofiler-sdk-tool": [process] }).to_string()
    }

    /// With this many copies of the process. Schema 4 has a launch's stream in a table of its own.
    pub fn rocpd(&self, schema: u8, processes: usize) -> Vec<u8> {
        database(|file| {
            (0..processes).try_for_each(|process| self.add_to(file, schema, &format!("0000000{process}_ab")))
        })
    }

    fn add_to(&self, file: &Connection, schema: u8, guid: &str) -> rusqlite::Result<()> {
        let table = |name: &str, columns: &str, rows: Vec<String>| {
            let values: String = rows
                .iter()
                .map(|row| format!("INSERT INTO rocpd_{name}_{guid} VALUES ('{guid}', {row});"))
                .collect();
            file.execute_batch(&format!("CREATE TABLE rocpd_{name}_{guid} (guid, {columns}); {values}"))
        };
        table("info_agent", "id, name, product_name", vec!["2, 'gfx942', 'AMD Instinct MI300A'".into()])?;
        table(
            "info_pmc",
            "id, name",
            COUNTERS.iter().zip(0..).map(|(name, id)| format!("{id}, '{name}'")).collect(),
        )?;
        table(
            "info_code_object",
            "id, uri, load_delta",
            self.kernels().map(|one| format!("{}, '{}', {BASE}", one.kernel, one.uri())).collect(),
        )?;
        let extra = json!({ "kernel_address": { "handle": BASE + ENTRY } });
        let symbol = |Record { kernel, line, .. }: &Record| {
            format!("{kernel}, {kernel}, '{0}.kd', '{0}', '{extra}'", line.kernel)
        };
        table(
            "info_kernel_symbol",
            "id, code_object_id, kernel_name, display_name, extdata",
            self.kernels().map(symbol).collect(),
        )?;
        table(
            "track",
            "id, agent_id, queue_id, stream_id, tid",
            (1..4).map(|id| format!("{}, 2, 1, {id}, 7", 50 + id)).collect(),
        )?;
        let place =
            |stream: u64| if schema == 3 { format!("2, 1, {stream}, 7") } else { (50 + stream).to_string() };
        let launch = |Record { line, id, kernel, stream, start, time, .. }: &Record| {
            format!(
                "{}, {kernel}, {id}, {start}, {}, {}, 1, 1, {}, 1, 1, {}",
                place(*stream),
                start + time,
                line.workgroup,
                line.grid,
                900 + id
            )
        };
        let columns = format!(
            "{}, kernel_id, dispatch_id, start, end, workgroup_size_x, workgroup_size_y, workgroup_size_z, grid_size_x, \
             grid_size_y, grid_size_z, event_id",
            if schema == 3 { "agent_id, queue_id, stream_id, tid" } else { "track_id" }
        );
        table("kernel_dispatch", &columns, self.records.iter().map(launch).collect())?;
        // A count has a row for each of two units of the hardware.
        let reading = |&(id, counter, value): &(u64, usize, f64)| {
            let units = if counter == 0 { 2 } else { 1 };
            vec![format!("{}, {counter}, {:?}", 900 + id, value / units as f64); units]
        };
        table("pmc_event", "event_id, pmc_id, value", self.readings.iter().flat_map(reading).collect())?;
        let sample = |&Sample { launch, kernel, offset, stall }: &Sample| {
            format!(
                "{launch}, {kernel}, {}, {}, {}",
                ENTRY + offset,
                u8::from(stall.is_none()),
                stall.unwrap_or(2)
            )
        };
        table(
            "gpu_pc_sample",
            "dispatch_id, code_object_id, code_object_offset, wave_issued, stall_reason",
            self.samples.iter().map(sample).collect(),
        )
    }
}

impl Record {
    fn uri(&self) -> String {
        format!("memory://40#offset=0x1000&size={}", self.code)
    }
}

fn database(fill: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Vec<u8> {
    let scratch = Scratch::new();
    let file = Connection::open(scratch.path("database")).unwrap();
    file.execute_batch("PRAGMA synchronous = OFF; BEGIN").unwrap();
    fill(&file).unwrap();
    file.execute_batch("COMMIT").unwrap();
    std::fs::read(scratch.path("database")).unwrap()
}

/// The profile from several files, each with its name.
pub fn together(file: &str, traces: &[(&str, &[u8])]) -> Value {
    let scratch = Scratch::new();
    let paths: Vec<_> = traces.iter().map(|(name, contents)| scratch.write(name, contents)).collect();
    object(&Vec::from_iter(["profile", file].into_iter().chain(paths.iter().map(String::as_str))))
}

pub fn runs(count: usize) -> Vec<Launch> {
    vec![one_run("encoder.gfx942.v8"); count].concat()
}

pub fn notes(profile: &Value) -> String {
    profile["notes"].to_string()
}
