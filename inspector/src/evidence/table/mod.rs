//! Tables, in CSV or in a database. Columns are found by name.

mod header;
mod launches;
mod numbers;
mod samples;
mod thread_trace;

pub(super) use header::{Header, Layout};
pub(crate) use launches::OUR_OWN;
pub(super) use launches::{Launches, is_copy};

use super::records::Trace;
use super::refusal::{Skipped, only_api_calls, refusal};
use crate::Result;
use csv::{ReaderBuilder, StringRecord};
use std::path::Path;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// Titles, notes and blank rows may come before the header.
const LINES_BEFORE_HEADER: usize = 200;
/// A longer line is no header.
const HEADER_BYTES: usize = 1 << 20;

/// A table in a text.
pub(super) struct Csv<'a> {
    header: Header,
    layout: Box<dyn Layout>,
    delimiter: u8,
    /// With the header's.
    lines_before: u64,
    body: &'a str,
}

impl<'a> Csv<'a> {
    /// The first header that is of a known kind.
    pub fn find(text: &'a str) -> Result<Self> {
        let (mut end, mut others) = (0, Vec::new());
        for (line, lines_before) in text.split_inclusive('\n').take(LINES_BEFORE_HEADER).zip(1..) {
            end += line.len();
            let is_used = |delimiter: &u8| line.len() < HEADER_BYTES && line.as_bytes().contains(delimiter);
            for delimiter in DELIMITERS.into_iter().filter(is_used) {
                let Some(Ok(names)) = reader(line, delimiter).into_records().next() else { continue };
                let header = Header::new(names.iter());
                match layout(&header) {
                    Some(layout) => {
                        return Ok(Self { header, layout, delimiter, lines_before, body: &text[end..] });
                    }
                    None => others.push(header),
                }
            }
        }
        explain(&others)
    }

    pub fn read(mut self, path: Option<&Path>, trace: &mut Trace) -> Result<()> {
        let (mut reader, mut cells) = (reader(self.body, self.delimiter), StringRecord::new());
        let mut skipped = Skipped::default();
        while reader.read_record(&mut cells).or_else(|error| refusal(error.to_string()))? {
            let row = self.header.row(&cells);
            if !row.is_decoration()
                && let Err(problem) = self.layout.add(row)
            {
                let line = self.lines_before + cells.position().map_or(0, csv::Position::line);
                skipped.add(|| format!("line {line}: {problem}"));
            }
        }
        let processes = self.layout.finish(path)?;
        if let Some(problem) = skipped.first.as_ref().filter(|_| processes.iter().all(|one| one.is_empty())) {
            return refusal(problem);
        }
        trace.notes.extend(skipped.note("row"));
        trace.processes.extend(processes);
        Ok(())
    }
}

fn layout(header: &Header) -> Option<Box<dyn Layout>> {
    fn boxed(layout: impl Layout + 'static) -> Box<dyn Layout> {
        Box::new(layout)
    }
    let samples = || samples::Samples::find(header).map(boxed);
    let thread_trace = || thread_trace::ThreadTrace::find(header).map(boxed);
    Launches::find(header).map(boxed).or_else(samples).or_else(thread_trace)
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// Says what is missing from lines that may have been meant as a header.
fn explain<T>(headers: &[Header]) -> Result<T> {
    let has = |names: &[&str]| headers.iter().any(|header| header.any(names).is_some());
    if has(&["function"]) && has(&["domain"]) {
        only_api_calls()
    } else if has(&["kernelname"]) {
        refusal(
            "the trace has no times; profile again with rocprofv3's `--kernel-trace` or rocprof's `--timestamp on`",
        )
    } else if has(&["starttimestamp", "durationns"]) {
        refusal("the trace has times, but no column Kernel_Name to say whose they are")
    } else {
        refusal(
            "this is no profile that mxray knows: neither a database, JSON, the text of `migraphx-driver perf`, nor \
             a CSV with the columns Kernel_Name, Start_Timestamp and End_Timestamp",
        )
    }
}
