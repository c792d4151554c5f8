//! The files that were extracted.

use super::{Printer, json};
use crate::{Inspector, Result, document::Table, query::Extracted, text};
use serde_json::json;

/// A line for each file, with the dispatches that launch its code.
pub fn extracted(printer: &mut Printer, inspector: &Inspector, files: &[Extracted]) -> Result<()> {
    let mut table = Table::new(&[">size", "dispatches", "file"]);
    for file in files {
        if printer.is_json() {
            printer.json(json!({
                "path": file.path.to_string_lossy(),
                "bytes": file.contents.len(),
                "kernel": file.kernel.as_ref().map(|(symbol, _)| symbol),
                "target": file.kernel.as_ref().map(|(_, target)| target),
                "dispatches": json::indices(&file.dispatches),
            }))?;
        } else {
            let labels = file.dispatches.iter().map(|&id| Ok(inspector.row(id)?.label));
            let dispatches = text::some_of(labels.collect::<Result<Vec<_>>>()?, 3);
            table.row([text::bytes(file.contents.len() as u64), dispatches, file.path.display().to_string()]);
        }
    }
    printer.compose(|document| document.table(0, table))
}
