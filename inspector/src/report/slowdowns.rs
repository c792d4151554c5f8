//! Which nodes became slower from one build to another.

use super::Printer;
use crate::{
    Result,
    document::{Document, Table},
    query::Slowdown,
    text::{counted, duration},
};
use serde_json::json;

/// The `top` nodes that lost most time in a run, and the `top` that gained most. As JSON, all that differ.
pub fn slowdowns(printer: &mut Printer, all: &[Slowdown], top: usize) -> Result<()> {
    if !printer.is_json() {
        return printer.document(&document(all, top));
    }
    all.iter().filter(|one| one.before != one.after).try_for_each(|Slowdown { name, before, after }| {
        printer.json(json!({
            "category": "time",
            "property": if after > before { "slower" } else { "faster" },
            "subject": [name],
            "index": null,
            "before": [duration(*before)],
            "after": [duration(*after)],
            "before_ns": before,
            "after_ns": after,
        }))
    })
}

fn document(all: &[Slowdown], top: usize) -> Document {
    let mut document = Document::default();
    let total = |time: fn(&Slowdown) -> u64| all.iter().map(time).fold(0, u64::saturating_add);
    let [before, after, change, ratio] = cells(total(|one| one.before), total(|one| one.after));
    document.heading(format_args!("Time of a run: {before} → {after} ({change} {ratio})"));
    let slower: Vec<_> = all.iter().filter(|one| one.after > one.before).collect();
    let faster: Vec<_> = all.iter().rev().filter(|one| one.after < one.before).collect();
    for (title, list) in [("Slower", slower), ("Faster", faster)] {
        let mut table = Table::new(&[">before", ">after", ">change", ">", "~node"]);
        for one in list.iter().take(top) {
            table.row(cells(one.before, one.after).into_iter().chain([one.name.clone()]));
        }
        document.section(
            format_args!("{title}: {} (within a fused kernel, an estimate)", counted(list.len(), "node")),
            table,
        );
    }
    document
}

fn cells(before: u64, after: u64) -> [String; 4] {
    let sign = if after < before { '-' } else { '+' };
    let ratio = if before == 0 { "new".into() } else { format!("×{:.2}", after as f64 / before as f64) };
    [duration(before), duration(after), format!("{sign}{}", duration(before.abs_diff(after))), ratio]
}
