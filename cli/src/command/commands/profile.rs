//! `mxray profile`.

use crate::command::{
    failure::{Failure, Result},
    opening::Input,
    output::{self, Format, Top},
    saving,
};
use mxray_format::{Category, write_file};
use mxray_inspector::{Error, report};
use std::path::PathBuf;

const AFTER_HELP: &str = "\
Examples:
  rocprofv3 --kernel-trace -o run -- ./serve
  mxray profile cached.mxr run_results.db
  mxray profile cached.mxr run_kernel_trace.csv run_counter_collection.csv --chrome timeline.json
  mxray profile perf.txt
  mxray profile model.mxray times.csv --folded | flamegraph.pl > time.svg

The exit status is 1 if the trace is of another program, or has only API calls.";

/// Divide a profiler's times, samples and counters among the source nodes
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    #[command(flatten)]
    format: Format,
    /// Print stacks for flame graph tools
    #[arg(long, conflicts_with = "json")]
    folded: bool,
    /// Also write the timeline with the nodes' scopes, for Perfetto
    #[arg(long, value_name = "OUT.json", value_parser = saving::file())]
    chrome: Option<PathBuf>,
    /// Compare with this GPU's peaks, such as MI300A [default: the trace's GPU, or the target's first]
    #[arg(long, value_name = "NAME")]
    gpu: Option<String>,
    #[command(flatten)]
    top: Top,
    #[command(flatten)]
    input: Input,
    /// What a profiler wrote of one run [default: FILE, if it is a report of `migraphx-driver perf`]
    #[arg(value_name = "TRACE", help_heading = None::<&str>)]
    traces: Vec<PathBuf>,
}

pub fn run(options: Options) -> Result {
    let view = options.input.open()?;
    let none = "name a TRACE; only a report of `migraphx-driver perf` brings its own times";
    let trace = view.trace(&options.traces)?.ok_or_else(|| Failure::new(Category::Usage, none))?;
    let (inspector, analysis) = view.analyse(&trace, options.gpu.as_deref())?;
    view.note_no_nodes();

    if let Some(path) = &options.chrome {
        saving::claim(path)?;
        write_file(path, |out| match report::chrome(out, &inspector, &trace) {
            Err(Error::Write(error)) => Err(error.into()),
            Err(Error::Format(error)) => Err(error),
            other => Ok(other),
        })??;
    }
    options.format.print(|printer| match options.folded {
        true => report::folded(printer, &inspector, analysis.times()),
        false => report::analysis(printer, &inspector, &analysis, options.top.rows()),
    })?;
    output::symbol_caveat([&inspector])
}
