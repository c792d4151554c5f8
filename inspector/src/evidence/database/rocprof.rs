//! rocprof 1's `results.db`, whose tables have the columns of its CSV.

use super::tables::Database;
use crate::Result;
use crate::evidence::records::Process;
use crate::evidence::refusal::{Skipped, only_api_calls};
use crate::evidence::table::{Header, Launches, Layout};
use csv::StringRecord;
use rusqlite::types::ValueRef;
use std::fmt::Write;

/// Kernels are in the first with `--hsa-trace`, and in the second with `--hip-trace`.
pub(super) const TABLES: [&str; 4] = ["KERN", "OPS", "HIP", "HSA"];

pub(super) fn read(database: &mut Database) -> Result<Vec<Process>> {
    for table in &TABLES[..2] {
        let names = database.columns(table);
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let header = Header::new(names.iter().copied());
        let Some(mut launches) = Launches::find(&header).filter(|_| database.has_rows(table)) else {
            continue;
        };
        let (mut cells, mut cell, mut skipped) = (StringRecord::new(), String::new(), Skipped::default());
        database.each(table, &names, |row| {
            cells.clear();
            for at in 0..names.len() {
                cell.clear();
                let _ = match row.get_ref(at) {
                    Ok(ValueRef::Integer(number)) => write!(cell, "{number}"),
                    Ok(ValueRef::Real(number)) => write!(cell, "{number}"),
                    value => {
                        cell.write_str(value.ok().and_then(|value| value.as_str().ok()).unwrap_or_default())
                    }
                };
                cells.push_field(&cell);
            }
            launches.add(header.row(&cells)).unwrap_or_else(|problem| skipped.add(|| problem));
        });
        database.notes.extend(skipped.note("row"));
        let named = |process| Process { source: "rocprof's database", ..process };
        return Ok(launches.finish(None)?.into_iter().map(named).collect());
    }
    only_api_calls()
}
