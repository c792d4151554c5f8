//! Where the time goes.

use super::{
    Printer, json,
    ranking::{largest, remainder, scope_rows},
};
use crate::{
    Inspector, Result,
    document::{Document, Link, Table, story::mention},
    query::{Profile, ScopeTree, Symbol, Timing, Unplaced},
    text::{self, duration, percent},
};
use mxray_format::model::{EntityId, InstructionId};
use serde_json::{Value, json};
use std::collections::{HashMap, hash_map::Entry};

/// A library's kernel can have a name of thousands of characters.
const NAME_WIDTH: usize = 96;

/// Time by scope, kernel and node, and what could not be placed. As text, each list has at most
/// `top` rows.
pub fn profile(printer: &mut Printer, inspector: &Inspector, profile: &Profile, top: usize) -> Result<()> {
    printer.report(
        || document(inspector, profile, top),
        || profile_json(inspector, profile, &inspector.scope_tree()?),
    )
}

pub fn document(inspector: &Inspector, profile: &Profile, top: usize) -> Result<Document> {
    let (mut document, tree) = (Document::default(), inspector.scope_tree()?);
    let share = |time: u64| [duration(time), percent(time, profile.total.time)];
    let timed = |timing: Timing| {
        share(timing.time).into_iter().chain([timing.calls.to_string(), duration(timing.mean())])
    };
    let unplaced = |list: &[Unplaced]| Timing::sum(list.iter().map(|unplaced| unplaced.timing));

    let mut parts = Table::new(&[">", ">", ""]);
    for (timing, what) in [
        (
            Timing::sum(profile.instructions.values().copied()),
            format!("placed on {}", text::counted(profile.instructions.len(), "instruction")),
        ),
        (unplaced(&profile.ambiguous), "ambiguous".into()),
        (unplaced(&profile.unmatched), "not in this program".into()),
    ] {
        if timing.calls > 0 {
            parts.row(share(timing.time).into_iter().chain([what]));
        }
    }
    let calls = text::counted(profile.total.calls as usize, "call");
    document.section(format_args!("{} in {calls} ({})", duration(profile.total.time), profile.source), parts);

    let (mut scopes, sums) = (Table::new(&[">time", ">share", "scope"]), tree.sums(&profile.nodes));
    scope_rows(&mut scopes, &tree, &sums, top, |scope| share(sums[scope]).into());
    document.section("By scope", scopes);

    let mut kernels = Table::new(&[">time", ">share", ">calls", ">each", "~instruction", "~nodes"]);
    let (ids, times): (Vec<InstructionId>, Vec<u64>) =
        profile.instructions.iter().map(|(id, timing)| (id, timing.time)).unzip();
    let shown = largest(&times, top);
    for id in shown.iter().map(|&at| ids[at]) {
        let row = inspector.row(id)?;
        let names = [row.heading(), Symbol::summary(&row.symbols)];
        kernels.row(timed(profile.instructions[&id]).chain(names));
        kernels.about(Link::Instruction(id), profile.instructions[&id].time);
    }
    if let Some((count, time)) = remainder(&times, &shown) {
        kernels.row(share(time).into_iter().chain([String::new(), String::new(), format!("({count} more)")]));
    }
    document.section("By instruction", kernels);

    let (mut nodes, shown) = (Table::new(&[">time", ">share", "node"]), largest(&profile.nodes, top));
    for &node in &shown {
        nodes.row(share(profile.nodes[node]).into_iter().chain([inspector.node_title(EntityId::at(node))?]));
        nodes.about(Link::Node(EntityId::at(node)), profile.nodes[node]);
    }
    if let Some((count, time)) = remainder(&profile.nodes, &shown) {
        nodes.row(share(time).into_iter().chain([format!("({count} more)")]));
    }
    document.section("By node (within a fused kernel, an estimate)", nodes);

    for (title, list) in [
        ("Ambiguous, and so given to no node", &profile.ambiguous),
        ("Not in this program", &profile.unmatched),
    ] {
        let mut table = Table::new(&[">time", ">share", ">calls", ">each", "~kernel", "may be"]);
        for unplaced in list.iter().take(top) {
            let candidates = mention::labels(inspector, &unplaced.candidates, 8)?;
            table.row(
                timed(unplaced.timing).chain([text::shorten(&unplaced.name, NAME_WIDTH).into(), candidates]),
            );
            table.about(unplaced.candidates.first().copied().map(Link::Instruction), unplaced.timing.time);
        }
        document.section(title, table);
    }
    Ok(document)
}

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

fn profile_json(inspector: &Inspector, profile: &Profile, tree: &ScopeTree) -> Result<Value> {
    let timed = |timing: Timing| json!({ "time_ns": timing.time, "calls": timing.calls });
    let instruction = |(&id, &timing)| Ok(json::instruction(&inspector.row(id)?, timed(timing)));
    let node = |at: usize| {
        Ok(json::merged(json::node(inspector, EntityId::at(at))?, json!({ "time_ns": profile.nodes[at] })))
    };
    let sums = tree.sums(&profile.nodes);
    let scopes = (0..sums.len())
        .filter(|&at| sums[at] > 0)
        .map(|at| json!({ "path": tree.path(at), "time_ns": sums[at] }));
    let unplaced = |list: &[Unplaced]| -> Value {
        let names =
            |one: &Unplaced| json!({ "kernel": one.name, "candidates": json::indices(&one.candidates) });
        list.iter().map(|one| json::merged(names(one), timed(one.timing))).collect()
    };
    let lists = json!({
        "source": profile.source,
        "instructions": profile.instructions.iter().map(instruction).collect::<Result<Value>>()?,
        "nodes": largest(&profile.nodes, usize::MAX).into_iter().map(node).collect::<Result<Value>>()?,
        "scopes": scopes.collect::<Value>(),
        "ambiguous": unplaced(&profile.ambiguous),
        "unmatched": unplaced(&profile.unmatched),
        "notes": profile.notes,
    });
    Ok(json::merged(timed(profile.total), lists))
}
