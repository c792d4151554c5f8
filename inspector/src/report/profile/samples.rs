//! The tables of PC samples, or of a thread trace.

use crate::{
    Inspector, Result,
    document::{Document, Link, Table, story::mention},
    query::{Activity, Analysis, Samples, Spot, Symbol},
    report::ranking::largest,
    text::{counted, percent},
};
use mxray_format::model::EntityId;

/// Why waves waited, in a few words: `waitcnt 80%, barrier_wait 5%`.
pub(crate) fn reasons(activity: &Activity) -> String {
    let share = |part: u64, whole: u64| format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64);
    if activity.stalled_cycles > 0 {
        return format!("stalled {}", share(activity.stalled_cycles, activity.cycles));
    }
    let stalls = activity.stalls().into_iter().take(2);
    stalls
        .map(|(reason, count)| format!("{reason} {}", share(count, activity.count)))
        .collect::<Vec<_>>()
        .join(", ")
}

pub(super) fn sections(
    document: &mut Document,
    inspector: &Inspector,
    analysis: &Analysis,
    top: usize,
) -> Result<()> {
    let samples = &analysis.samples;
    let total = samples.weight(&samples.total);
    let share = |weight: u64| [weight.to_string(), percent(weight, total)];
    let unit = if samples.are_traced { "cycle" } else { "sample" };

    let sum = |activities: &mut dyn Iterator<Item = &Activity>| {
        activities.map(|one| samples.weight(one)).fold(0, u64::saturating_add)
    };
    let placed = sum(&mut samples.spots.iter().map(|spot| &spot.activity));
    let others = total.saturating_sub(placed).saturating_sub(sum(&mut samples.ambiguous.values()));
    let mut parts = Table::new(&[">", ">", ""]);
    let mut part =
        |weight: u64, what: String| parts.row(share(weight).into_iter().chain([what]).filter(|_| weight > 0));
    part(placed, "placed".into());
    for (candidates, activity) in samples.ambiguous.iter().take(top) {
        part(
            samples.weight(activity),
            format!("ambiguous: in one of {}", mention::labels(inspector, candidates, 8)?),
        );
    }
    part(others, "not in this program, or in no known launch".into());
    let stalls =
        Some(reasons(&samples.total)).filter(|words| !words.is_empty()).map(|words| format!(" ({words})"));
    document.section(format_args!("{}{}", counted(total as usize, unit), stalls.unwrap_or_default()), parts);

    document.section("By machine instruction", machine_instructions(inspector, samples, top)?);
    document.section("By body line", body_lines(inspector, samples, top)?);
    let mut nodes = Table::new(&[">", ">share", "node"]);
    for node in largest(&samples.nodes, top) {
        nodes.row(share(samples.nodes[node]).into_iter().chain([inspector.node_title(EntityId::at(node))?]));
        nodes.about(Link::Node(EntityId::at(node)), samples.nodes[node]);
    }
    document.section(format_args!("By node, in {unit}s"), nodes);
    Ok(())
}

fn machine_instructions(inspector: &Inspector, samples: &Samples, top: usize) -> Result<Table> {
    let weights: Vec<_> = samples.spots.iter().map(|spot| samples.weight(&spot.activity)).collect();
    let mut table = Table::new(&[">", ">share", "address", "~instruction", "waits", "~nodes"]);
    for at in largest(&weights, top) {
        let Spot { dispatch, offset, text, purpose, activity } = &samples.spots[at];
        let offset = offset.map(|offset| format!("+{offset:#x}")).unwrap_or_default();
        let (share, address) =
            (percent(weights[at], samples.weight(&samples.total)), inspector.row(*dispatch)?.label + &offset);
        table.row([
            &weights[at].to_string(),
            &share,
            &address,
            text,
            &reasons(activity),
            &Symbol::summary(&purpose.symbols),
        ]);
        table.about(Link::Instruction(*dispatch), weights[at]);
    }
    Ok(table)
}

fn body_lines(inspector: &Inspector, samples: &Samples, top: usize) -> Result<Table> {
    let lines: Vec<_> = samples.by_line().into_iter().collect();
    let weights: Vec<_> = lines.iter().map(|(_, activity)| samples.weight(activity)).collect();
    let mut table = Table::new(&[">", ">share", "line", "~in", "waits", "~nodes"]);
    for at in largest(&weights, top) {
        let (line, dispatch) =
            (inspector.row(lines[at].0)?, inspector.row(inspector.outermost(lines[at].0)?)?);
        let (weight, share) = (weights[at].to_string(), percent(weights[at], samples.weight(&samples.total)));
        table.row([
            weight,
            share,
            line.heading(),
            dispatch.heading(),
            reasons(&lines[at].1),
            Symbol::summary(&line.symbols),
        ]);
        table.about(Link::Instruction(line.id), weights[at]);
    }
    Ok(table)
}
