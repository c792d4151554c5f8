//! rocpd, the database of rocprofv3, in its schemas 3.0 to 4.1.

use super::tables::Database;
use crate::Result;
use crate::evidence::profiler_sdk::{Dispatch, LoadedCode, Place, Recording, Symbol};
use crate::evidence::records::{Gpu, Process, Stream, WaveState};
use crate::evidence::refusal::only_api_calls;
use indexmap::IndexMap;
use rusqlite::{Row, types::ValueRef};
use rustc_hash::{FxBuildHasher, FxHashMap};

pub(super) const DISPATCHES: &str = "rocpd_kernel_dispatch";
const READINGS: &str = "rocpd_pmc_event";

/// A process, with what the database has besides its records.
#[derive(Default)]
struct Tables {
    recording: Recording,
    /// Schema 4 keeps a launch's stream here.
    tracks: FxHashMap<u64, Stream>,
    /// The launch of each event, which is how a counter names one.
    events: FxHashMap<u64, u64>,
}

struct Reader<'a> {
    database: &'a mut Database,
    /// By guid, which ids are unique within.
    processes: IndexMap<String, Tables, FxBuildHasher>,
}

/// The columns that were asked for.
#[derive(Clone, Copy)]
struct Cells<'a>(&'a Row<'a>);

impl<'a> Cells<'a> {
    fn get(self, at: usize) -> ValueRef<'a> {
        self.0.get_ref(at + 1).unwrap_or(ValueRef::Null)
    }

    fn number(self, at: usize) -> Option<u64> {
        self.get(at).as_i64().ok().map(|number| number as u64)
    }

    fn numbers<const N: usize>(self) -> [u64; N] {
        std::array::from_fn(|at| self.number(at).unwrap_or_default())
    }

    fn text(self, at: usize) -> &'a str {
        self.get(at).as_bytes().ok().and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or_default()
    }

    fn in_json(self, at: usize, pointer: &str) -> Option<u64> {
        serde_json::from_str::<serde_json::Value>(self.text(at)).ok()?.pointer(pointer)?.as_u64()
    }

    /// From the agent, the stream, the queue and the thread.
    fn stream(self, at: usize) -> Stream {
        let [gpu, stream, queue, thread] = [0, 1, 2, 3].map(|column| self.number(at + column));
        Stream { gpu: gpu.unwrap_or(0), queue: stream.or(queue).unwrap_or(0), thread: thread.unwrap_or(0) }
    }
}

pub(super) fn read(database: &mut Database) -> Result<Vec<Process>> {
    let mut reader = Reader { database, processes: IndexMap::default() };
    reader.descriptions();
    reader.records();
    let Reader { database, processes } = reader;
    let finish = |tables: Tables| tables.recording.finish("rocpd database", &mut database.notes);
    let processes: Vec<_> = processes.into_values().map(finish).collect();
    if processes.iter().all(Process::is_empty)
        && database.notes.is_empty()
        && database.has_rows("rocpd_region")
    {
        return only_api_calls();
    }
    Ok(processes)
}

impl Reader<'_> {
    /// Visits the rows of a table in every process. `columns` are parted by spaces.
    fn each(&mut self, name: &str, columns: &str, mut visit: impl FnMut(&mut Tables, Cells)) {
        let columns: Vec<_> = ["guid"].into_iter().chain(columns.split_whitespace()).collect();
        for table in self.database.tables(name) {
            self.database.each(&table, &columns, |row| {
                let guid =
                    row.get_ref(0).ok().and_then(|guid| guid.as_str().ok()).unwrap_or(&table[name.len()..]);
                let known = self.processes.get_index_of(guid);
                let new = || Tables { recording: Recording::named(guid.into()), ..Tables::default() };
                let at = known.unwrap_or_else(|| self.processes.insert_full(guid.into(), new()).0);
                visit(&mut self.processes[at], Cells(row));
            });
        }
    }

    fn descriptions(&mut self) {
        self.each("rocpd_info_agent", "id name product_name", |process, row| {
            let ([id], gpu) =
                (row.numbers(), Gpu { target: row.text(1).into(), product: row.text(2).into() });
            process.recording.gpus.insert(id, gpu);
        });
        self.each("rocpd_info_code_object", "id uri load_delta extdata", |process, row| {
            let ([id], code) =
                (row.numbers(), LoadedCode::new(row.text(1), row.in_json(3, "/memory_size"), row.number(2)));
            process.recording.objects.insert(id, code);
        });
        self.each(
            "rocpd_info_kernel_symbol",
            "id code_object_id kernel_name display_name extdata",
            |process, row| {
                let ([id, object], address) = (row.numbers(), row.in_json(4, "/kernel_address/handle"));
                let symbol = Symbol { object, raw: row.text(2).into(), shown: row.text(3).into(), address };
                process.recording.symbols.insert(id, symbol);
            },
        );
        self.each("rocpd_info_pmc", "id name", |process, row| {
            let [id] = row.numbers();
            process.recording.counter_names.insert(id, row.text(1).into());
        });
        self.each("rocpd_track", "id agent_id stream_id queue_id tid", |process, row| {
            let [id] = row.numbers();
            process.tracks.insert(id, row.stream(1));
        });
    }

    fn records(&mut self) {
        let has_counters = self.database.has_rows(READINGS);
        let columns = "dispatch_id kernel_id event_id start end grid_size_x grid_size_y grid_size_z \
                       workgroup_size_x workgroup_size_y workgroup_size_z track_id agent_id stream_id queue_id tid";
        self.each(DISPATCHES, columns, |process, row| {
            let [id, kernel, event, start, end, sizes @ ..] = row.numbers::<11>();
            let [grid, workgroup] =
                [&sizes[..3], &sizes[3..]].map(|axes| axes.iter().copied().fold(1, u64::saturating_mul));
            let track = row.number(11).and_then(|track| process.tracks.get(&track).copied());
            let stream = track.unwrap_or_else(|| row.stream(12));
            process.recording.add_dispatch(Dispatch {
                id,
                kernel,
                stream,
                span: (start, end),
                grid,
                workgroup,
            });
            if has_counters {
                process.events.insert(event, id);
            }
        });
        self.each(READINGS, "event_id pmc_id value", |process, row| {
            let ([event, counter], value) = (row.numbers(), row.0.get(3));
            if let (Some(&launch), Ok(value)) = (process.events.get(&event), value) {
                process.recording.add_reading(launch, counter, value);
            }
        });
        let columns = "dispatch_id code_object_id code_object_offset wave_issued stall_reason";
        self.each("rocpd_gpu_pc_sample", columns, |process, row| {
            let [launch, object, address] = row.numbers();
            let reason = row.number(4).or_else(|| WaveState::reason_named(row.text(4)));
            let state = WaveState::of(row.number(3).map(|flag| flag != 0), reason);
            process.recording.add_sample(launch, Place { object, address, description: None }, state);
        });
    }
}
