//! What other tools have recorded of a run. Each outside format has a file, and all yield the same records.
//!
//! Nothing here knows a program: joining evidence to one is a [query](crate::query).

mod database;
mod json;
mod logs;
mod merge;
mod migraphx_perf;
mod profiler_sdk;
mod records;
mod refusal;
mod table;

pub use logs::Log;
pub(crate) use logs::{Allocation, Evaluation, Flaw, Incident, Launches, Pointer, Stop};
pub(crate) use records::{Gpu, Kernel, Numbered, Process, STALLS, Site, Stream, WaveState};
pub use records::{Timing, Trace};
pub(crate) use table::OUR_OWN;

use crate::{Error, Result};
use mxray_format::{Bytes, decode_text, gunzip, map_file, read_through};
use refusal::refusal;
use std::{borrow::Cow, path::Path};

impl Trace {
    /// Reads files of one run, of any of the kinds that [`parse`](Self::parse) takes. Among several, one that
    /// holds nothing of use is passed over with a note.
    pub fn read(paths: &[impl AsRef<Path>]) -> Result<Self> {
        let (mut whole, mut first_refusal) = (Self::default(), None);
        for path in paths.iter().map(AsRef::as_ref) {
            let about = |words: &dyn std::fmt::Display| format!("{}: {words}", path.display());
            match Self::of_file(&map_file(path)?, Some(path)) {
                Ok(Self { processes, notes }) => {
                    whole.notes.extend(notes.iter().map(|note| about(note)));
                    whole
                        .processes
                        .extend(processes.into_iter().map(|one| Process { file: path.into(), ..one }));
                }
                Err(error @ (Error::Trace(_) | Error::NoMatch(_))) => {
                    whole.notes.push(about(&format_args!("passed over: {error}")));
                    let kind = if let Error::Trace(_) = error { Error::Trace } else { Error::NoMatch };
                    first_refusal.get_or_insert(kind(about(&error)));
                }
                Err(error) => return Err(error),
            }
        }
        match first_refusal {
            Some(error) if whole.processes.is_empty() => Err(error),
            _ => whole.merged(),
        }
    }

    /// Reads what rocprofv3, rocprof, PyTorch's or ONNX Runtime's profiler, `migraphx-driver perf` or
    /// `mxray run --profile` wrote, also in gzip. Of a damaged file it reads what it can.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::of_file(&Bytes::copy_from_slice(bytes), None)?.merged()
    }

    fn of_file(contents: &Bytes, path: Option<&Path>) -> Result<Self> {
        let mut trace = Self::default();
        let unpacked = gunzip(contents)?;
        trace.notes.extend(unpacked.as_ref().and_then(|unpacked| unpacked.damage.clone()));
        let bytes = unpacked.as_ref().map_or(contents, |unpacked| &unpacked.bytes);
        match bytes.trim_ascii_start() {
            [] => refusal("the trace is empty"),
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                refusal("this is a workbook or an archive; save the trace as CSV")
            }
            _ if bytes.starts_with(database::MAGIC) => {
                database::read(bytes, path.filter(|path| unpacked.is_none() && path.is_file()), &mut trace)
            }
            _ => read_through(bytes, || trace.add_text(bytes, path)),
        }?;
        trace.processes.retain(|process| !process.is_empty());
        if trace.processes.is_empty() {
            let reason = trace.notes.first().map(|note| format!(": {note}")).unwrap_or_default();
            return refusal(format!("the trace has no launches with a kernel's name{reason}"));
        }
        Ok(trace)
    }

    fn add_text(&mut self, bytes: &[u8], path: Option<&Path>) -> Result<()> {
        let mut text = decode_text(bytes).text;
        // A symbol is ASCII without NUL, so it reads the same in any encoding that the file does not mark.
        if bytes.iter().take(2).any(|&byte| byte == 0) {
            text = Cow::Owned(text.replace('\0', ""));
        }
        if json::is_json(&text) {
            return json::read(&text, self);
        }
        if !text.contains('\n') {
            text = text.replace('\r', "\n").into();
        }
        let table = table::Csv::find(&text);
        match table.is_err().then(|| migraphx_perf::read(&text)).flatten() {
            Some(process) => self.processes.push(process),
            None => table?.read(path, self)?,
        }
        Ok(())
    }
}
