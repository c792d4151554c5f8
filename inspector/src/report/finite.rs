//! The weights that are not finite.

use super::json;
use crate::{
    document::{Document, Table},
    query::{NonFiniteWeight, WeightScan},
    text::{bytes, counted, some_of},
};
use serde_json::{Value, json};

/// The text names no more of a constant's initializers, or of its readers, than this.
const MAX_NAMED: usize = 8;
/// Nor more masks, of which a model may have one in each layer.
const MAX_MASKS: usize = 3;

/// What was found, in a few words.
pub fn summary(scan: &WeightScan) -> String {
    let (masks, faults): (Vec<_>, Vec<_>) = scan.findings.iter().partition(|finding| finding.is_mask);
    let found = match (faults.len(), masks.len()) {
        (0, 0) => "no NaN or infinity".into(),
        (0, masks) => format!("no NaN or infinity but in {}", counted(masks, "mask")),
        (faults, _) => format!("a NaN or an infinity in {}", counted(faults, "constant")),
    };
    let unscanned = match scan.unscanned {
        0 => String::new(),
        count => format!("; {} could not be scanned", counted(count, "constant")),
    };
    format!("{found}, of {} of floats{unscanned}", bytes(scan.bytes))
}

/// A few lines for each finding, masks last.
pub fn findings(document: &mut Document, scan: &WeightScan) {
    let (masks, faults): (Vec<_>, Vec<_>) = scan.findings.iter().partition(|finding| finding.is_mask);
    let mut table = Table::plain();
    for finding in faults.iter().chain(masks.iter().take(MAX_MASKS)) {
        let NonFiniteWeight { name, shape, .. } = finding;
        let index = finding.instructions.first().filter(|id| *name != format!("@{id}"));
        let index = index.map(|id| format!(" (instruction {id})")).unwrap_or_default();
        let key = if finding.is_mask { "mask" } else { "constant" };
        table.field(key, format_args!("{name}{index} {shape}: {}", counts(finding)));
        table.field("  partition", finding.partition.as_deref().unwrap_or_default());
        table.field("  initializer", some_of(&finding.initializers, MAX_NAMED));
        table.field("  read by", some_of(&finding.readers, MAX_NAMED));
    }
    if masks.len() > MAX_MASKS {
        table.field("masks", format_args!("and {} more", masks.len() - MAX_MASKS));
    }
    document.table(2, table);
}

fn counts(finding: &NonFiniteWeight) -> String {
    let infinities = match finding.negative_infinities {
        Some(negative) => vec![(finding.infinities - negative, "+inf"), (negative, "-inf")],
        None => vec![(finding.infinities, "infinite")],
    };
    let kinds = [(finding.nans, "NaN")].into_iter().chain(infinities).filter(|kind| kind.0 > 0);
    let first = finding
        .first
        .as_ref()
        .filter(|index| !index.is_empty())
        .map(|index| format!("the first at {index:?}"));
    kinds.map(|(count, kind)| format!("{count} {kind}")).chain(first).collect::<Vec<_>>().join(", ")
}

pub fn json(scan: &WeightScan) -> Value {
    let finding = |finding: &NonFiniteWeight| {
        json!({
            "name": finding.name,
            "shape": finding.shape.to_string(),
            "instructions": json::indices(&finding.instructions),
            "partition": finding.partition,
            "initializers": finding.initializers,
            "readers": finding.readers,
            "nans": finding.nans,
            "infinities": finding.infinities,
            "negative_infinities": finding.negative_infinities,
            "first": finding.first,
            "mask": finding.is_mask,
        })
    };
    json!({
        "finite": scan.passes(),
        "scanned_bytes": scan.bytes,
        "unscanned": scan.unscanned,
        "non_finite": scan.findings.iter().map(finding).collect::<Value>(),
    })
}
