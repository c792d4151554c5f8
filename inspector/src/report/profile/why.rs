//! What explains the time: the provider that ran a node, a kernel's distance from the peaks, and idle streams.

use crate::{
    Inspector, Result,
    document::{Document, Link, Table},
    query::{Analysis, Symbol, Timing},
    report::ranking::largest,
    text::{self, duration, percent},
};
use indexmap::IndexMap;
use mxray_format::model::InstructionId;
use std::collections::BTreeMap;

fn longest(timings: &BTreeMap<InstructionId, Timing>, top: usize) -> Vec<(InstructionId, Timing)> {
    let (all, times): (Vec<_>, Vec<_>) =
        timings.iter().map(|(&id, &timing)| ((id, timing), timing.time)).unzip();
    largest(&times, top).into_iter().map(|at| all[at]).collect()
}

pub(super) fn providers(document: &mut Document, analysis: &Analysis, top: usize) {
    let mut sums = IndexMap::<&str, Timing>::new();
    analysis
        .providers
        .iter()
        .for_each(|one| sums.entry(&one.provider).or_default().add(Timing::once(one.timing.time)));
    let total = Timing::sum(sums.values().copied()).time;
    let mut table = Table::new(&[">time", ">share", ">nodes", "provider"]);
    for (provider, Timing { time, calls }) in &sums {
        table.row([&duration(*time), &percent(*time, total), &calls.to_string(), *provider]);
    }
    document.section("By ONNX Runtime's provider", table);

    let mut table = Table::new(&[">time", ">share", ">calls", "operator", "~node"]);
    let mut on_cpu = analysis.providers.iter().filter(|one| one.is_on_cpu());
    for one in on_cpu.by_ref().take(top) {
        let Timing { time, calls } = one.timing;
        table.row([&duration(time), &percent(time, total), &calls.to_string(), &one.op_type, &one.name]);
        table.about(one.node.map(Link::Node), time);
    }
    if let Timing { time, calls: count @ 1.. } = Timing::sum(on_cpu.map(|one| Timing::once(one.timing.time)))
    {
        table.row([&duration(time), &percent(time, total), "", "", &format!("({count} more)")]);
    }
    document.section(
        if sums.len() > 1 { "Fell back to the CPU" } else { "On the CPU, where the whole model ran" },
        table,
    );
}

pub(super) fn peaks(
    document: &mut Document,
    inspector: &Inspector,
    analysis: &Analysis,
    top: usize,
) -> Result<()> {
    let mut table = Table::new(&[">each", ">work", ">of peak", ">bytes", ">of peak", "~instruction"]);
    for (id, timing) in longest(&analysis.times.instructions, top) {
        let row = inspector.row(id)?;
        let Some((work, time)) =
            analysis.one_execution(inspector, &row, timing)?.filter(|(work, _)| work.bytes > 0)
        else {
            continue;
        };
        let (arithmetic, memory) = analysis.peaks.map(|peaks| peaks.shares(&work, time)).unwrap_or_default();
        let [arithmetic, memory] = [arithmetic, memory]
            .map(|share| share.map(|share| format!("{:.1}%", 100.0 * share)).unwrap_or_default());
        let flop = work.flop.filter(|&flop| flop > 0).map(text::flop).unwrap_or_default();
        table.row([duration(time), flop, arithmetic, text::bytes(work.bytes), memory, row.heading()]);
        table.about(Link::Instruction(id), timing.time);
    }
    let against = analysis.peaks.map(|peaks| format!(", against the published peaks of an {}", peaks.name));
    let shape = analysis.shapes.first().map(|shape| format!(" at {}", shape.spell())).unwrap_or_default();
    document.section(
        format_args!("Work in each launch{shape}{} (an estimate)", against.unwrap_or_default()),
        table,
    );
    Ok(())
}

pub(super) fn gaps(
    document: &mut Document,
    inspector: &Inspector,
    analysis: &Analysis,
    top: usize,
) -> Result<()> {
    let idle = analysis.gaps.within_runs().time;
    let mut table = Table::new(&[">idle", ">share", ">each", "~before", "~nodes"]);
    for (id, timing) in longest(&analysis.gaps.before, top) {
        let row = inspector.row(id)?;
        table.row([
            duration(timing.time),
            percent(timing.time, idle),
            duration(timing.mean()),
            row.heading(),
            Symbol::summary(&row.symbols),
        ]);
        table.about(Link::Instruction(id), timing.time);
    }
    let busy = Timing::sum(analysis.times.instructions.values().copied()).time;
    let (time, share) = (duration(idle), percent(idle, idle.saturating_add(busy)));
    let between = Some(analysis.gaps.between_runs.time).filter(|&time| time > 0);
    let between = between.map(|time| format!(", and {} between runs", duration(time))).unwrap_or_default();
    document.section(format_args!("Gaps between kernels: {time}, or {share} of the runs{between}"), table);
    Ok(())
}
