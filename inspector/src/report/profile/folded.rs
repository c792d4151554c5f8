//! Stacks for flame graph tools.

use crate::{Inspector, Result, query::Profile, report::Printer};
use std::collections::{HashMap, hash_map::Entry};

/// A line for each node's share of each instruction, for flame graph tools: its scopes, the node and
/// the kernel between semicolons, then nanoseconds. The lines add up to the whole trace.
pub fn folded(printer: &mut Printer, inspector: &Inspector, profile: &Profile) -> Result<()> {
    let tree = inspector.scope_tree()?;
    let mut stack = |frames: &[&str], time: u64| {
        let frames: Vec<_> = frames.iter().map(|frame| frame.replace(';', "\\x3b")).collect();
        if time == 0 { Ok(()) } else { printer.line(format_args!("{} {time}", frames.join(";"))) }
    };
    // A node may have any number of instructions.
    let mut titles = HashMap::new();
    for (&id, timing) in &profile.instructions {
        let row = inspector.row(id)?;
        let kernel = row.heading();
        let shares = inspector.time_by_node(id, timing.time)?;
        if shares.is_empty() {
            stack(&["[no node]", &kernel], timing.time)?;
        }
        for (node, time) in shares {
            let title = match titles.entry(node) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(inspector.node_title(node)?),
            };
            let own_name = title.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or(title);
            stack(&[tree.names(tree.scope_of[node.index()]), vec![own_name, &kernel]].concat(), time)?;
        }
    }
    for (frame, list) in [("[ambiguous]", &profile.ambiguous), ("[not in this program]", &profile.unmatched)]
    {
        list.iter().try_for_each(|unplaced| stack(&[frame, &unplaced.name], unplaced.timing.time))?;
    }
    Ok(())
}
