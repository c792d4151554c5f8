//! What a run's checks found, and what it made, as the debugger writes it.

use crate::{
    Inspector, Result,
    query::Symbol,
    report::{self, Printer, Style},
};
use mxray_format::model::Array;
use mxray_runtime::run::{Run, Stop};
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
    report::finding(&mut Printer::new(out, Style::Piped), inspector, run, stop)
}

/// Writes a line about each output of a run.
pub fn write_outputs(inspector: &Inspector, outputs: &[Array], out: &mut dyn Write) -> Result<()> {
    report::outputs(&mut Printer::new(out, Style::Piped), inspector, outputs)
}

/// The replay and the iterations under way, each after a comma; empty if there is only one.
pub(crate) fn moment(run: &Run) -> String {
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
