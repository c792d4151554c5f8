//! The evidence in a log, among whatever else was printed. Each tool that writes some has a file.

mod agent;
mod hip;
mod lines;
mod listing;
mod records;
mod rocgdb;
mod rocr;
mod scan;
mod trace_eval;

pub use records::Log;
pub(crate) use records::{Allocation, Evaluation, Flaw, Incident, Launches, Pointer, Stop};

use super::refusal::Skipped;
use crate::Result;
use indexmap::{IndexMap, IndexSet};
use mxray_format::{decode_text, gunzip, map_file, read_through};
use rustc_hash::FxBuildHasher;
use std::{io::Read, path::Path};

/// Each is joined to the program on its own.
const MOST_WRITERS: usize = 1024;
/// Each is looked for in every dispatch that it may be of.
const MOST_STOPS: usize = 1024;

/// What a reader makes of a line: nothing if it is not its own, or else what is wrong with it, if anything.
type Outcome = Option<Result<(), &'static str>>;

impl Log {
    /// Reads a file, as [`parse`](Self::parse) does its bytes.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&map_file(path)?)
    }

    /// Reads a stream to its end, through a temporary file, since it may be longer than memory.
    pub fn from_reader(mut stream: impl Read) -> Result<Self> {
        let mut file = tempfile::NamedTempFile::new()?;
        std::io::copy(&mut stream, &mut file)?;
        Self::read(file.path())
    }

    /// Finds what ROCr, its debug agent, ROCgdb, `AMD_LOG_LEVEL` and `MIGRAPHX_TRACE_EVAL` wrote, also in gzip.
    /// Of a damaged log it reads what it can.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let unpacked = gunzip(bytes)?;
        let bytes = unpacked.as_ref().map_or(bytes, |unpacked| &unpacked.bytes);
        let mut log = match bytes {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Self::of_text(decode_text(bytes).text.as_bytes()),
            _ => read_through(bytes, || Self::of_text(bytes)),
        };
        log.notes
            .extend(unpacked.and_then(|unpacked| unpacked.damage).map(|damage| format!("the log: {damage}")));
        Ok(log)
    }

    fn of_text(bytes: &[u8]) -> Self {
        let mut writers = IndexMap::<String, Readers, FxBuildHasher>::default();
        let (mut newcomer, mut skipped, mut ends_in_evidence) =
            (Readers::default(), Skipped::default(), false);
        lines::for_each(bytes, |number, line| {
            let (writer, line) = lines::split_writer(line);
            let has_room = writers.len() < MOST_WRITERS;
            let outcome = match writers.get_mut(writer) {
                Some(readers) => readers.read(line),
                None => newcomer.read(line).map(|outcome| {
                    let readers = std::mem::take(&mut newcomer);
                    writers.extend(has_room.then(|| (writer.to_owned(), readers)));
                    outcome.and(if has_room { Ok(()) } else { Err("is of one process too many") })
                }),
            };
            ends_in_evidence = outcome.is_some();
            if let Some(Err(problem)) = outcome {
                skipped.add(|| format!("line {number} {problem}"));
            }
        });

        let mut notes = Vec::from_iter(skipped.note("line"));
        if ends_in_evidence && !matches!(bytes.last(), Some(b'\n' | b'\r')) {
            notes.push("the log's last line has no end, and may have been cut short".into());
        }
        let incidents = writers.into_iter().map(|(writer, readers)| readers.finish(writer, &mut notes));
        Self { incidents: incidents.filter(|incident| !incident.is_empty()).collect(), notes }
    }
}

/// The readers of what one process wrote.
#[derive(Default)]
struct Readers {
    agent: agent::Reader,
    hip: hip::Reader,
    listing: listing::Reader,
    rocgdb: rocgdb::Reader,
    rocr: rocr::Reader,
    trace_eval: trace_eval::Reader,
}

impl Readers {
    fn read(&mut self, line: &str) -> Outcome {
        let has_faulted = self.rocr.fault.is_some();
        // These come by the million, so no other reader is asked.
        if let Some(entry) = hip::Entry::of(line) {
            return if entry.may_be_fault() {
                self.rocr.read(line)
            } else {
                self.hip.read(entry, has_faulted)
            };
        }
        self.trace_eval
            .read(line)
            .or_else(|| self.agent.read(line))
            .or_else(|| self.rocr.read(line))
            .or_else(|| self.rocgdb.read(line))
            .or_else(|| self.listing.read(line))
            .or_else(|| self.hip.read_bare(line, has_faulted))
    }

    fn finish(self, writer: String, notes: &mut Vec<String>) -> Incident {
        let (debugged, dispatches) = self.rocgdb.finish();
        let waves = self.agent.finish().chain(debugged);
        let mut stops = self.listing.stops(waves);
        if stops.len() > MOST_STOPS {
            notes.push(format!(
                "waves stopped in {} places, of which {MOST_STOPS} are looked at",
                stops.len()
            ));
            stops.truncate(MOST_STOPS);
        }
        let (launches, hung) = self.hip.finish();
        let dispatches: IndexSet<_> = dispatches.into_iter().chain(hung).collect();
        if dispatches.len() > MOST_STOPS {
            notes.push(format!(
                "{} kernels were on the GPU, of which {MOST_STOPS} are looked at",
                dispatches.len()
            ));
        }
        let dispatches = dispatches.into_iter().take(MOST_STOPS).collect();
        notes.extend(self.rocr.note());
        Incident {
            writer,
            fault: self.rocr.fault,
            stops,
            dispatches,
            launches,
            evaluation: self.trace_eval.finish(),
        }
    }
}
