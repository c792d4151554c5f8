//! A profiler's output, whichever profiler wrote it.

use super::{Timing, perf, table};
use crate::{Error, Result};
use std::borrow::Cow;

/// The launches that a profiler timed.
#[derive(Clone, Debug)]
pub struct Trace {
    pub(super) source: &'static str,
    /// Whether the events are single launches in the order in which they were made.
    pub(super) ordered: bool,
    pub(super) events: Vec<Event>,
}

/// A timed launch or, in a summary, all those of one name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Event {
    /// A kernel's symbol or an operator.
    pub name: String,
    /// Work-items in all and in a workgroup.
    pub launch: Option<(u64, u64)>,
    /// The label of the instruction that the trace says it is.
    pub label: Option<String>,
    pub timing: Timing,
}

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
        let mut text = decode(bytes);
        if !text.contains('\n') {
            text = text.replace('\r', "\n").into();
        }
        let trace = match perf::parse(&text) {
            Some(trace) => trace,
            None => table::parse(&text)?,
        };
        if trace.events.is_empty() {
            refuse("the trace has a header but no launches with a kernel's name")
        } else {
            Ok(trace)
        }
    }
}

/// UTF-8 or UTF-16. Other encodings agree with UTF-8 on all that a kernel's symbol can hold.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let wide = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units).into()
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        [1..=0x7f, 0, 1..=0x7f, 0, ..] => wide(bytes, u16::from_le_bytes),
        [0, 1..=0x7f, 0, 1..=0x7f, ..] => wide(bytes, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest),
    }
}
