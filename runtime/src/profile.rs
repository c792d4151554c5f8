//! The times of dispatches, written with the column names of rocprofv3's kernel trace.

use csv::{QuoteStyle, WriterBuilder};
use mxray_format::{
    Program, Result,
    model::{Geometry, InstructionId, KernelId},
};
use std::{
    collections::{HashMap, hash_map::Entry},
    io::{self, Write},
    ops::Range,
    time::Duration,
};

const COLUMNS: [&str; 13] = [
    "Kind",
    "Dispatch_Id",
    "Kernel_Name",
    "Start_Timestamp",
    "End_Timestamp",
    "Workgroup_Size_X",
    "Workgroup_Size_Y",
    "Workgroup_Size_Z",
    "Grid_Size_X",
    "Grid_Size_Y",
    "Grid_Size_Z",
    "Instruction",
    "Replay",
];

/// One run of one dispatch.
pub(crate) struct Timing {
    pub instruction: InstructionId,
    pub kernel: KernelId,
    pub geometry: Geometry,
    pub replay: u64,
    /// On a clock that runs only while a dispatch does.
    pub span: Range<Duration>,
}

pub(crate) fn write(program: &Program, timings: &[Timing], out: &mut impl Write) -> Result<()> {
    let mut table = WriterBuilder::new().quote_style(QuoteStyle::Never).from_writer(out);
    let mut names = HashMap::new();
    table.write_record(COLUMNS).map_err(cause)?;
    for (id, Timing { instruction, kernel, geometry, replay, span }) in (1u64..).zip(timings) {
        let name = match names.entry(kernel) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => slot.insert(quoted(&program.get(*kernel)?.symbol)?),
        };
        let times = (span.start.as_nanos(), span.end.as_nanos());
        let (workgroup, grid) = ([geometry.workgroup(), 1, 1], [geometry.grid(), 1, 1]);
        table
            .serialize(("KERNEL_DISPATCH", id, name, times, workgroup, grid, instruction.0, replay))
            .map_err(cause)?;
    }
    Ok(table.flush()?)
}

/// The name alone is quoted, and always, which is no style of a whole table.
fn quoted(name: &str) -> io::Result<String> {
    let mut field = WriterBuilder::new().quote_style(QuoteStyle::Always).from_writer(Vec::new());
    field.write_record([name]).map_err(cause)?;
    field.flush()?;
    Ok(String::from_utf8_lossy(field.get_ref().trim_ascii_end()).into_owned())
}

/// The system's own error, whose kind tells a closed pipe from a full disk.
fn cause(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
