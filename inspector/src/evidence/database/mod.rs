//! Profiles in SQLite. Only tables are read, and never a view, which could ask for any amount of work.

mod rocpd;
mod rocprof;
mod tables;

use super::records::Trace;
use super::refusal::refusal;
use crate::Result;
use std::{io::Write, path::Path};
use tables::Database;
use tempfile::NamedTempFile;

pub(super) const MAGIC: &[u8] = b"SQLite format 3\0";

/// SQLite needs a file, so contents without a `path` are written to one.
pub(super) fn read(contents: &[u8], path: Option<&Path>, trace: &mut Trace) -> Result<()> {
    let Some(path) = path else {
        let copy = NamedTempFile::new().and_then(|mut copy| copy.write_all(contents).map(|()| copy));
        let copy = copy.or_else(|error| refusal(format!("the database needs a temporary file: {error}")))?;
        return read(contents, Some(copy.path()), trace);
    };
    let mut database =
        Database::open(path).or_else(|error| refusal(format!("the database is damaged: {error}")))?;
    let processes = if database.has(rocpd::DISPATCHES) {
        rocpd::read(&mut database)
    } else if rocprof::TABLES.iter().any(|table| database.has(table)) {
        rocprof::read(&mut database)
    } else if database.has("compute_dispatch") {
        refusal("this is rocprof-compute's analysis; pass the rocprofv3 output that it was made from")
    } else {
        refusal("this database is neither rocprofv3's nor rocprof's")
    };
    trace.processes.extend(processes?);
    trace.notes.extend(database.notes);
    Ok(())
}
