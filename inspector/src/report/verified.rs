//! A file in which no damage was found.

use super::{Printer, finite, fit, info::file_json, json::merged};
use crate::{
    Result,
    attach::{Comparison, Fit},
    query::{FileInfo, WeightScan},
    text::{bytes, counted},
};
use mxray_format::Content;
use serde_json::json;

/// A line that says what was checked, whether the file fits a model, and what a scan of its weights found. `in_full`
/// lists the weights that are not known to be the same.
pub fn verified(
    printer: &mut Printer,
    (file, content): (&FileInfo, Content),
    has_checksums: bool,
    comparison: Option<&Comparison>,
    scan: Option<&WeightScan>,
    in_full: bool,
) -> Result<()> {
    let misfit = comparison.filter(|comparison| comparison.fit != Fit::Fits);
    let sound = if scan.is_none_or(WeightScan::passes) { "ok" } else { "non-finite" };
    if printer.is_json() {
        let status =
            misfit.map_or(sound, |it| if it.fit == Fit::Undecided { "doubtful" } else { it.fit.name() });
        let own = json!({ "status": status, "error": null, "has_checksums": has_checksums });
        let parts = [own, fit::json(comparison), scan.map(finite::json).into()];
        return printer.json(parts.into_iter().fold(file_json(file, content), merged));
    }
    let coverage = if has_checksums { "every checksum matches" } else { "well-formed (it has no checksums)" };
    let gaps = (!file.unsupported.is_empty())
        .then(|| format!("`mxray info` lists {}", counted(file.unsupported.len(), "unsupported operator")));
    let more =
        comparison.map(|it| it.reason.clone()).or(gaps).map(|more| format!("; {more}")).unwrap_or_default();
    let scanned = scan.map(|scan| format!("; {}", finite::summary(scan))).unwrap_or_default();
    let path = file.path.display();
    match misfit {
        Some(misfit) => {
            printer.line(format_args!("{path}: {}: {}{scanned}", misfit.fit.name(), misfit.reason))
        }
        None => printer.line(format_args!(
            "{path}: {sound}: {}, {}, {coverage}{more}{scanned}",
            content.describe(file.version),
            bytes(file.bytes)
        )),
    }?;
    printer.compose(|document| {
        if let Some(comparison) = comparison.filter(|_| in_full) {
            document.table(2, fit::weights(comparison));
        }
        if let Some(scan) = scan {
            finite::findings(document, scan);
        }
    })
}
