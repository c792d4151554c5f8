//! The analysis of a trace as one object.

use crate::{
    Inspector, Result,
    query::{Activity, Analysis, Counters, Layers, Samples, ScopeTree, Spot, Timing, Unplaced, Values},
    report::json::{self, merged},
};
use mxray_format::model::{EntityId, InstructionId};
use serde_json::{Value, json};
use std::cmp::Reverse;

pub(super) fn of(inspector: &Inspector, analysis: &Analysis) -> Result<Value> {
    let Analysis { times, counters, samples, gaps, .. } = analysis;
    let tree = inspector.scope_tree()?;
    let unplaced = |list: &[Unplaced]| -> Value {
        let names =
            |one: &Unplaced| json!({ "kernel": one.name, "candidates": json::indices(&one.candidates) });
        list.iter().map(|one| merged(names(one), timed(one.timing))).collect()
    };
    let instructions =
        times.instructions.iter().map(|(&id, &timing)| instruction(inspector, analysis, id, timing));
    let layers = Layers::of(&tree)
        .map(|Layers { tree, counts }| scopes(&tree, &times.nodes, |at| json!({ "count": counts[at] })));
    let operators = inspector.time_by_operator(times)?.into_iter();
    let operators =
        operators.map(|one| json!({ "op_type": one.name, "time_ns": one.time, "count": one.count }));
    let totals = counters.read(&counters.total).map(|(name, value)| {
        json!({ "name": name, "kind": if Counters::is_count(name) { "count" } else { "ratio" }, "value": number(value) })
    });
    let providers = analysis.providers.iter().map(|one| {
        let own = json!({ "name": one.name, "op_type": one.op_type, "provider": one.provider, "id": one.node.map(|id| id.0) });
        merged(own, timed(one.timing))
    });
    let ambiguous_samples = samples
        .ambiguous
        .iter()
        .map(|(ids, one)| merged(json!({ "candidates": json::indices(ids) }), activity(samples, one)));
    let shapes = analysis.shapes.iter().map(|shape| json!({ "dims": json::variables(&shape.variables), "runs": shape.timing.calls, "time_ns": shape.timing.time }));
    let lists = [
        ("source", times.source.into()),
        ("instructions", instructions.collect::<Result<Value>>()?),
        ("nodes", nodes(inspector, analysis)?),
        ("scopes", scopes(&tree, &times.nodes, |_| Value::Null)),
        ("ambiguous", unplaced(&times.ambiguous)),
        ("unmatched", unplaced(&times.unmatched)),
        ("notes", times.notes.clone().into()),
        ("tuning", timed(analysis.tuning)),
        ("layers", layers.unwrap_or_else(|| json!([]))),
        ("operators", operators.collect()),
        ("gpu", analysis.peaks.map(|peaks| peaks.name).into()),
        (
            "gaps",
            json!({ "within_runs_ns": gaps.within_runs().time, "between_runs_ns": gaps.between_runs.time }),
        ),
        ("counters", totals.collect()),
        ("providers", providers.collect()),
        ("sample_count", samples.total.count.into()),
        ("samples", spots(inspector, samples)?),
        ("ambiguous_samples", ambiguous_samples.collect()),
        ("shapes", shapes.collect()),
    ];
    Ok(merged(timed(times.total), lists.into_iter().collect()))
}

fn timed(timing: Timing) -> Value {
    json!({ "time_ns": timing.time, "calls": timing.calls })
}

/// A whole number has no point.
fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 2f64.powi(63) { (value as i64).into() } else { value.into() }
}

fn values(counters: &Counters, values: Option<&Values>) -> Value {
    values
        .into_iter()
        .flat_map(|values| counters.read(values))
        .map(|(name, value)| (name, number(value)))
        .collect()
}

fn instruction(
    inspector: &Inspector,
    analysis: &Analysis,
    id: InstructionId,
    timing: Timing,
) -> Result<Value> {
    let row = inspector.row(id)?;
    let estimate = analysis.one_execution(inspector, &row, timing)?.map(|(work, time)| {
        let shares = analysis.peaks.map(|peaks| peaks.shares(&work, time));
        let (arithmetic, memory) = shares.unwrap_or_default();
        json!({ "flop": work.flop, "bytes": work.bytes, "flop_share": arithmetic, "bandwidth_share": memory })
    });
    let more = json!({
        "gap_ns": analysis.gaps.before.get(&id).map_or(0, |gap| gap.time),
        "estimate": estimate,
        "counters": values(&analysis.counters, analysis.counters.instructions.get(&id)),
    });
    Ok(json::instruction(&row, merged(timed(timing), more)))
}

/// Those with time, samples or counters; longest first.
fn nodes(inspector: &Inspector, Analysis { times, counters, samples, .. }: &Analysis) -> Result<Value> {
    let (sampled, counted) =
        (|at: usize| samples.nodes.get(at).copied().unwrap_or(0), |at| counters.nodes.get(&EntityId::at(at)));
    let mut known: Vec<_> = (0..times.nodes.len())
        .filter(|&at| times.nodes[at] > 0 || sampled(at) > 0 || counted(at).is_some())
        .collect();
    known.sort_by_key(|&at| Reverse((times.nodes[at], sampled(at))));
    let node = |at: usize| {
        let more = json!({ "time_ns": times.nodes[at], "samples": sampled(at), "counters": values(counters, counted(at)) });
        Ok(merged(json::node(inspector, EntityId::at(at))?, more))
    };
    known.into_iter().map(node).collect()
}

fn scopes(tree: &ScopeTree, nodes: &[u64], more: impl Fn(usize) -> Value) -> Value {
    let timed = tree.sums(nodes).into_iter().enumerate().filter(|(_, time)| *time > 0);
    timed.map(|(at, time)| merged(json!({ "path": tree.path(at), "time_ns": time }), more(at))).collect()
}

fn spots(inspector: &Inspector, samples: &Samples) -> Result<Value> {
    let mut spots: Vec<_> = samples.spots.iter().collect();
    spots.sort_by_key(|spot| Reverse(samples.weight(&spot.activity)));
    let spot = |Spot { dispatch, offset, text, purpose, activity: seen }: &Spot| {
        let row = inspector.shared_row(*dispatch)?;
        let place = json!({
            "index": dispatch.0,
            "label": row.label,
            "kernel": row.kernel,
            "offset": offset,
            "text": json::known(text),
            "lines": json::indices(&purpose.lines),
            "symbols": json::names(&purpose.symbols),
        });
        Ok(merged(place, activity(samples, seen)))
    };
    spots.into_iter().map(spot).collect()
}

fn activity(samples: &Samples, activity: &Activity) -> Value {
    let Activity { count, issued, cycles, stalled_cycles, idle_cycles, .. } = activity;
    match samples.are_traced {
        true => {
            json!({ "count": count, "cycles": cycles, "stalled_cycles": stalled_cycles, "idle_cycles": idle_cycles })
        }
        false => {
            json!({ "count": count, "issued": issued, "stalls": activity.stalls().into_iter().collect::<Value>() })
        }
    }
}
