//! What a run's checks found, and what it made, in the model's own terms.

use crate::{
    Inspector, Result,
    query::Symbol,
    text::{self, safe},
};
use mxray_format::{
    Setting,
    model::{Array, InstructionId},
};
use mxray_runtime::{
    Cause, NonFinite,
    run::{Comparison, Difference, Divergence, Run, Stop},
};
use std::io::Write;

/// Whether a check found a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It did not, though it may have had something to say.
    Passed,
    /// It did.
    Failed,
}

/// Writes what a check found, if that is why a run stopped.
pub fn write_check(inspector: &Inspector, run: &Run, stop: &Stop, out: &mut dyn Write) -> Result<Verdict> {
    match stop {
        Stop::NonFinite(found) => non_finite(inspector, run, found, out),
        Stop::Compared(comparison) => compared(inspector, comparison, out),
        _ => Ok(Verdict::Passed),
    }
}

/// Writes a line about each output of a run.
pub fn write_outputs(inspector: &Inspector, outputs: &[Array], out: &mut dyn Write) -> Result<()> {
    for ((name, _), array) in inspector.program().facts().outputs.iter().zip(outputs) {
        writeln!(out, "{}", super::elements::summary(name, array)?)?;
    }
    Ok(())
}

fn non_finite(inspector: &Inspector, run: &Run, found: &NonFinite, out: &mut dyn Write) -> Result<Verdict> {
    let dispatch = found.value.instruction;
    let row = inspector.row(dispatch)?;
    let made = match (found.nans, found.infinities) {
        (_, 0) => "NaN",
        (0, _) => "infinity",
        _ => "NaN and infinity",
    };
    let cause = match found.cause {
        Cause::FiniteOperands => "finite inputs".into(),
        Cause::Infinities => "inputs that were infinite already".into(),
        Cause::Given(operand) => format!("the NaN in {}", safe(&inspector.value_name(operand)?)),
    };
    let nodes = if row.symbols.is_empty() { row.label.clone() } else { names(&row.symbols) };
    writeln!(out, "{} made {made} from {cause}", safe(&nodes))?;
    writeln!(out, "  dispatch  {} {}{}", row.label, safe(row.title()), moment(run))?;
    writeln!(
        out,
        "  result    {} {}: {} NaN, {} infinite, the first at {:?}",
        safe(&inspector.value_name(found.value)?),
        inspector.output_of(found.value)?.shape,
        found.nans,
        found.infinities,
        found.first
    )?;
    suggest_unfusing(inspector, dispatch, out)?;
    Ok(if found.cause == Cause::FiniteOperands { Verdict::Failed } else { Verdict::Passed })
}

fn compared(inspector: &Inspector, comparison: &Comparison, out: &mut dyn Write) -> Result<Verdict> {
    let Comparison { compared, skipped, divergences, .. } = comparison;
    if let Some(first) = divergences.first() {
        divergence(inspector, first, out)?;
    }
    let skipped = if *skipped == 0 { String::new() } else { format!("; {skipped} more are not stored") };
    let agreeing = compared - divergences.len();
    writeln!(out, "{agreeing} of {} agree with the references{skipped}", text::counted(*compared, "tensor"))?;
    Ok(if divergences.is_empty() { Verdict::Passed } else { Verdict::Failed })
}

fn divergence(inspector: &Inspector, first: &Divergence, out: &mut dyn Write) -> Result<()> {
    let tensor = inspector.program().get(first.tensor)?;
    let node = tensor.producer.map(|node| inspector.program().symbol(node)).transpose()?;
    writeln!(out, "{} is the first to diverge", safe(node.as_ref().unwrap_or(&tensor.name)))?;
    let row = inspector.row(inspector.source(first.value)?.instruction)?;
    if row.kernel.is_some() {
        writeln!(out, "  dispatch  {} {}, for {}", row.label, safe(row.title()), safe(&names(&row.symbols)))?;
    }
    let shape = inspector.output_of(first.value)?.shape;
    write!(out, "  result    {} {shape}: ", safe(&tensor.name))?;
    match &first.difference {
        Difference::Shape { expected, .. } => writeln!(out, "the reference is {expected}")?,
        Difference::Elements { count, allowed, worst, found, expected, .. } => {
            let [allowed, found, expected] = [*allowed, *found, *expected].map(text::number);
            writeln!(out, "{count} of {} elements are off by more than {allowed}", shape.elements())?;
            writeln!(out, "  worst     {found} at {worst:?}, where the reference has {expected}")?;
        }
        _ => writeln!(out, "it differs from the reference")?,
    }
    suggest_unfusing(inspector, row.id, out)
}

/// The replay and the iterations under way, each after a comma; empty if there is only one.
pub(super) fn moment(run: &Run) -> String {
    let (replay, replays) = run.replay();
    let replay = (replays > 1).then(|| format!(", replay {replay} of {replays}"));
    let iterations = run.iterations().into_iter();
    replay
        .into_iter()
        .chain(iterations.map(|(id, iteration)| format!(", iteration {iteration} of @{id}")))
        .collect()
}

/// In full, so that each can be searched for and pasted into `break` or `trace`.
pub(super) fn names(symbols: &[Symbol]) -> String {
    symbols.iter().map(|symbol| symbol.name.as_str()).collect::<Vec<_>>().join(", ")
}

fn suggest_unfusing(inspector: &Inspector, dispatch: InstructionId, out: &mut dyn Write) -> Result<()> {
    let row = inspector.row(dispatch)?;
    if row.kernel.is_some() && row.symbols.len() > 1 {
        let setting = inspector.wording().name(Setting::NoFuse);
        writeln!(out, "  These nodes are fused; a program compiled with {setting} tells them apart.")?;
    }
    Ok(())
}
