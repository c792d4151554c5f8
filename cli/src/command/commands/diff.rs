//! `mxray diff`.

use crate::command::{
    failure::{Failure, Result, Status},
    opening::OpenFlags,
    output::{self, Format, Top},
};
use mxray::{Category, View, query::Slowdown, report};
use mxray_inspector::text::counted;
use std::path::PathBuf;

const AFTER_HELP: &str = "\
Kernels and constants are matched by their source nodes, so renumbering is no change. A change
that repeats across layers is shown once, with * for the numbers that vary.

Examples:
  mxray diff before.mxray after.mxray
  mxray diff before.mxray after.mxray --ignore build
  mxray diff before.mxr after.mxr --profile before.db --profile after.db
  mxray diff old.mxr new.mxr --json | jq 'select(.category == \"registers\")'

The exit status is 1 if the programs differ in a category that counts.";

const CATEGORIES: [&str; 8] = ["build", "nodes", "fusion", "shapes", "weights", "registers", "code", "time"];

/// Tell what changed between two builds: options, fusion, shapes, weights, registers and code
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// The first program, or a model to compile on the spot
    a: PathBuf,
    /// The second
    b: PathBuf,
    /// Report only these categories
    #[arg(long, value_name = "CATEGORY,…", value_delimiter = ',', ignore_case = true, value_parser = CATEGORIES)]
    only: Vec<String>,
    /// Report all but these
    #[arg(long, value_name = "CATEGORY,…", value_delimiter = ',', ignore_case = true, value_parser = CATEGORIES)]
    ignore: Vec<String>,
    /// Show each layer's changes on their own
    #[arg(long)]
    all: bool,
    /// A trace of each program, the first's first: also tell which nodes became slower
    #[arg(long, value_name = "TRACE")]
    profile: Vec<PathBuf>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    top: Top,
    #[command(flatten)]
    flags: OpenFlags,
}

pub fn run(options: Options) -> Result {
    let views = [options.flags.open(&options.a)?, options.flags.open(&options.b)?];
    let changes = views[0].diff(&views[1])?;
    let (changes, ignored): (Vec<_>, Vec<_>) =
        changes.into_iter().partition(|it| options.counts(it.category.name()));
    let slowdowns = slowdowns(&options, &views)?.filter(|_| options.counts("time"));
    if !ignored.is_empty() {
        let mut categories: Vec<_> = ignored.iter().map(|change| change.category.name()).collect();
        categories.dedup();
        output::notice(format_args!(
            "left out: {} in {}",
            counted(ignored.len(), "change"),
            categories.join(", ")
        ));
    }
    if changes.is_empty() {
        output::notice(match (ignored.is_empty(), &slowdowns) {
            (false, _) => "no other differences",
            (true, Some(_)) => "the programs do not differ",
            (true, None) => "no differences",
        });
        if slowdowns.is_none() {
            return Ok(());
        }
    }
    let printed = options.format.print(|printer| {
        slowdowns.iter().try_for_each(|all| report::slowdowns(printer, all, options.top.rows()))?;
        if options.all { report::diff(printer, &changes) } else { report::folded_diff(printer, &changes) }
    });
    match printed.and_then(|()| output::symbol_caveat(views.iter().map(View::inspector))) {
        Err(failure) if failure.status != Status::Done => Err(failure),
        _ if changes.is_empty() => Ok(()),
        _ => Err(Failure::silent(Status::No)),
    }
}

impl Options {
    fn counts(&self, category: &str) -> bool {
        let lists = |names: &[String]| names.iter().any(|name| name.eq_ignore_ascii_case(category));
        (self.only.is_empty() || lists(&self.only)) && !lists(&self.ignore)
    }
}

fn slowdowns(options: &Options, [a, b]: &[View; 2]) -> Result<Option<Vec<Slowdown>>> {
    if ![0, 2].contains(&options.profile.len()) {
        return Err(Failure::new(
            Category::Usage,
            "give --profile twice: a trace of the first program, then one of the second",
        ));
    }
    let trace = |at, view: &View| view.trace(options.profile.get(at..=at).unwrap_or_default());
    let traces = trace(0, a)?.zip(trace(1, b)?);
    Ok(traces.map(|(first, second)| a.slowdowns(&first, b, &second)).transpose()?)
}
