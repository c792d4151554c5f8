//! `mxray profile`.

use crate::{
    failure::{Failure, Result},
    opening::Input,
    output::{self, Format, Top},
    progress,
};
use mxray_format::map_file;
use mxray_inspector::{
    Inspector,
    query::{Profile, Trace},
    report,
};
use std::path::{Path, PathBuf};

const AFTER_HELP: &str = "\
Examples:
  rocprofv3 --kernel-trace --output-format csv -o run -- ./serve
  mxray profile cached.mxr run_kernel_trace.csv
  mxray profile model.mxray times.csv --folded | flamegraph.pl > time.svg

The exit status is 1 if nothing in the trace is in the program.";

/// Divide a profiler's trace among the source nodes and their scopes
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    #[command(flatten)]
    format: Format,
    /// Print stacks for flame graph tools
    #[arg(long, conflicts_with = "json")]
    folded: bool,
    #[command(flatten)]
    top: Top,
    #[command(flatten)]
    input: Input,
    /// A CSV of rocprofv3, rocprof or `mxray run --profile`, or the text of `migraphx-driver perf`
    #[arg(help_heading = None::<&str>)]
    trace: PathBuf,
}

pub fn run(options: Options) -> Result {
    let inspector = options.input.open()?.inspector;
    let profile = load(&inspector, &options.trace)?;
    profile.notes.iter().for_each(output::notice);
    inspector.explain_no_nodes().into_iter().for_each(output::notice);

    options.format.print(|printer| match options.folded {
        true => report::folded(printer, &inspector, &profile),
        false => report::profile(printer, &inspector, &profile, options.top.rows()),
    })?;
    output::symbol_caveat([&inspector])
}

/// Reads a trace and joins it to a program.
pub fn load(inspector: &Inspector, path: &Path) -> Result<Profile> {
    let contents = map_file(path)?;
    progress::during("reading the trace", |_| {
        let trace = Trace::parse(&contents).map_err(|error| Failure::from(error).about(path))?;
        Ok(inspector.profile(&trace)?)
    })
}
