//! A file in which no damage was found.

use super::{Printer, fit, info::file_json, json::merged};
use crate::{
    Result,
    attach::{Comparison, Fit},
    query::FileInfo,
    text::{bytes, counted},
};
use mxray_format::Content;
use serde_json::json;

/// A line that says what was checked, and whether the file fits a model. `in_full` lists the weights that
/// are not known to be the same.
pub fn verified(
    printer: &mut Printer,
    (file, content): (&FileInfo, Content),
    has_checksums: bool,
    comparison: Option<&Comparison>,
    in_full: bool,
) -> Result<()> {
    let misfit = comparison.filter(|comparison| comparison.fit != Fit::Fits);
    if printer.is_json() {
        let status =
            misfit.map_or("ok", |it| if it.fit == Fit::Undecided { "doubtful" } else { it.fit.name() });
        let own = json!({ "status": status, "error": null, "has_checksums": has_checksums });
        return printer.json(merged(merged(file_json(file, content), own), fit::json(comparison)));
    }
    let coverage = if has_checksums { "every checksum matches" } else { "well-formed (it has no checksums)" };
    let gaps = (!file.unsupported.is_empty())
        .then(|| format!("`mxray info` lists {}", counted(file.unsupported.len(), "unsupported operator")));
    let more =
        comparison.map(|it| it.reason.clone()).or(gaps).map(|more| format!("; {more}")).unwrap_or_default();
    let path = file.path.display();
    match misfit {
        Some(misfit) => printer.line(format_args!("{path}: {}: {}", misfit.fit.name(), misfit.reason)),
        None => printer.line(format_args!(
            "{path}: ok: {}, {}, {coverage}{more}",
            content.describe(file.version),
            bytes(file.bytes)
        )),
    }?;
    let listed = comparison.filter(|_| in_full);
    listed
        .map_or(Ok(()), |comparison| printer.compose(|document| document.table(2, fit::weights(comparison))))
}
