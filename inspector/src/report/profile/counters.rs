//! The tables of counters.

use crate::{
    Inspector, Result,
    document::{Document, Link, Table},
    query::{Counters, Symbol, Values},
    text,
};

/// A table has this many rows at most, since a run can collect dozens of counters.
const MOST_ROWS: usize = 5;

/// For each counter, its value over the trace, and the instructions and the nodes where it is highest.
pub(super) fn sections(
    document: &mut Document,
    inspector: &Inspector,
    counters: &Counters,
    top: usize,
) -> Result<()> {
    let rows = if top == usize::MAX { top } else { top.min(MOST_ROWS) };
    for (name, total) in counters.read(&counters.total) {
        let is_count = Counters::is_count(name);
        let cells = |value: f64| {
            let share = (is_count && total > 0.0).then(|| format!("{:.1}%", 100.0 * value / total));
            [
                text::number(if is_count && value >= 100.0 { value.round() } else { value }),
                share.unwrap_or_default(),
            ]
        };
        let mut table = Table::new(&[">", ">", "~", "~"]);
        for (id, value) in highest(counters, name, counters.instructions.iter(), rows) {
            let row = inspector.row(id)?;
            table.row(cells(value).into_iter().chain([row.heading(), Symbol::summary(&row.symbols)]));
            table.about(Link::Instruction(id), 0);
        }
        // A node's ratio is that of its instructions.
        for (id, value) in highest(counters, name, counters.nodes.iter().filter(|_| is_count), rows) {
            table.row(
                cells(value).into_iter().chain(["node (an estimate)".into(), inspector.node_title(id)?]),
            );
            table.about(Link::Node(id), 0);
        }
        document.heading(format_args!(
            "Counter {name}: {} {}",
            text::number(total),
            if is_count { "in all" } else { "on average" }
        ));
        document.table(2, table);
    }
    Ok(())
}

fn highest<'a, T: Copy + 'a>(
    counters: &Counters,
    name: &str,
    among: impl Iterator<Item = (&'a T, &'a Values)>,
    rows: usize,
) -> Vec<(T, f64)> {
    let value = |(&id, values)| {
        counters.read(values).find(|found| found.0 == name && found.1 > 0.0).map(|found| (id, found.1))
    };
    let mut all: Vec<_> = among.filter_map(value).collect();
    all.sort_by(|a, b| b.1.total_cmp(&a.1));
    all.truncate(rows);
    all
}
