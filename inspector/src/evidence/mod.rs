//! What other tools have recorded of a run. Each outside format has a file, and all yield the same records.
//!
//! Nothing here knows a program: joining evidence to one is a [query](crate::query).

mod kernel_table;
mod migraphx_perf;
mod records;

pub(crate) use records::Event;
pub use records::{Timing, Trace};

use crate::{Error, Result};
use mxray_format::decode_text;

impl Trace {
    /// Reads a CSV of rocprofv3, rocprof or `mxray run --profile`, also as a spreadsheet saves it
    /// again, or the text that `migraphx-driver perf` prints.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let refuse = |reason: &str| Err(Error::Trace(reason.into()));
        match bytes.trim_ascii_start() {
            [] => return refuse("the trace is empty"),
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                return refuse("this is a workbook or an archive; save the trace as CSV");
            }
            [0x1f, 0x8b, ..] => return refuse("the trace is compressed; unpack it with gunzip"),
            [b'{', ..] => return refuse("this is JSON; profile again with `--output-format csv`"),
            start if start.starts_with(b"SQLite format") => {
                return refuse("this is rocprofv3's database; profile again with `--output-format csv`");
            }
            _ => {}
        }
        // A symbol is ASCII without NUL, so it reads the same in any encoding that the file does not mark.
        let mut text = decode_text(bytes).text.replace('\0', "");
        if !text.contains('\n') {
            text = text.replace('\r', "\n");
        }
        let trace = match migraphx_perf::parse(&text) {
            Some(trace) => trace,
            None => kernel_table::parse(&text)?,
        };
        if trace.events.is_empty() {
            refuse("the trace has a header but no launches with a kernel's name")
        } else {
            Ok(trace)
        }
    }
}
