//! What a run's checks found, and what it made, as the debugger writes it.

use crate::{
    Inspector, Result,
    query::Symbol,
    report::{self, Printer, Style, Verdict},
};
use mxray_format::model::Array;
use mxray_runtime::run::{Run, Stop};
use std::io::Write;

/// Writes what a check found, if that is why a run stopped.
pub fn write_check(inspector: &Inspector, run: &Run, stop: &Stop, out: &mut dyn Write) -> Result<Verdict> {
    report::finding(&mut Printer::new(out, Style::Piped), inspector, run, stop)
}

/// Writes a line about each output of a run.
pub fn write_outputs(inspector: &Inspector, outputs: &[Array], out: &mut dyn Write) -> Result<()> {
    report::outputs(&mut Printer::new(out, Style::Piped), inspector, outputs)
}

/// In full, so that each can be searched for and pasted into `break` or `trace`.
pub(super) fn names(symbols: &[Symbol]) -> String {
    symbols.iter().map(|symbol| symbol.name.as_str()).collect::<Vec<_>>().join(", ")
}
