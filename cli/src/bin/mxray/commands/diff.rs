//! `mxray diff`.

use crate::{
    failure::{Failure, Result, Status},
    opening::OpenFlags,
    output::{self, Format},
    progress,
};
use mxray_inspector::report;
use std::path::PathBuf;

const AFTER_HELP: &str = "\
Kernels and constants are matched by their source nodes, so renumbering is no change.

Examples:
  mxray diff before.mxray after.mxray
  mxray diff old.mxr new.mxr --json | jq 'select(.category == \"registers\")'

The exit status is 1 if the programs differ.";

/// Tell what changed between two builds: options, fusion, shapes, weights, registers and code
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// The first program, or a model to compile on the spot
    a: PathBuf,
    /// The second
    b: PathBuf,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    flags: OpenFlags,
}

pub fn run(options: Options) -> Result {
    let (a, b) = (options.flags.open(&options.a)?.inspector, options.flags.open(&options.b)?.inspector);
    if (a.program().node_count() == 0) != (b.program().node_count() == 0) {
        output::notice("only one file has symbols, so kernels are matched by name, shape and order");
    }
    let changes = progress::during("comparing", |_| a.diff(&b, &options.flags.compile.arch))?;
    if changes.is_empty() {
        output::notice("no differences");
        return Ok(());
    }
    let printed = options.format.print(|printer| report::diff(printer, &changes));
    match printed.and_then(|()| output::symbol_caveat([&a, &b])) {
        Err(failure) if failure.status != Status::Done => Err(failure),
        _ => Err(Failure::silent(Status::No)),
    }
}
