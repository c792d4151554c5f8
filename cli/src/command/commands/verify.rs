//! `mxray verify`.

use crate::command::{
    failure::{Failure, Result, Status},
    library::context,
    listing::{self, Entry, Fault},
    output::{self, Format},
    progress,
};
use mxray::{Category, Context, Fit, Model, OpenOptions, Verified, query::WeightScan};
use mxray_inspector::{report, text::counted};
use std::path::PathBuf;

const AFTER_HELP: &str = "\
A .mxray file has a checksum on every byte. MIGraphX files and models have none, so only their
structure is checked. A text must be one that `compile` takes. Nothing is run.

With --onnx it also says whether each program was built from that model, weight by weight.
With --check-finite it names each weight that holds a NaN or an infinity.

Examples:
  $ mxray verify good.mxray bad.mxray
  good.mxray: ok: mxray program, version 3, 91.2 MB, every checksum matches
  error: bad.mxray: damaged file: weights: the checksum of blob 7 does not match
  $ mxray verify ~/.cache/migraphx --onnx model.onnx

The exit status is 3 if any file is damaged, else 4 if any is of a later version, else 1 if any is
stale, another model's or not finite; the -inf of a mask is only mentioned. A folder may hold other
models' files, if it has one of this model's.";

/// Check files for damage, and programs against their model
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// Programs, MIGraphX files or prints, code objects, ONNX models, or folders to search
    #[arg(value_name = "FILE|DIR", required = true)]
    files: Vec<PathBuf>,
    /// The model that the programs should have been built from
    #[arg(long, value_name = "MODEL")]
    onnx: Option<PathBuf>,
    /// For a model with several EPContext nodes: the one whose program to check
    #[arg(long, value_name = "NODE")]
    partition: Option<String>,
    /// Scan the weights for NaNs and infinities
    #[arg(long)]
    check_finite: bool,
    #[command(flatten)]
    format: Format,
}

pub fn run(Options { files, onnx, partition, check_finite, format }: Options) -> Result {
    let model = onnx.map(|path| context().model(path)).transpose()?;
    let mut options = OpenOptions::default();
    options.partition = partition;
    let (entries, mut statuses) = (listing::entries(files), Vec::new());
    let (mut passed_over, mut has_own) = (0, false);
    let work =
        |context: &Context, entry: &Entry| check(context, entry, &options, model.as_ref(), check_finite);
    listing::each(&entries, work, |entry, checked| {
        let outcome = match checked {
            Ok((verified, scan)) => {
                has_own |=
                    verified.comparison.as_ref().is_some_and(|comparison| comparison.fit != Fit::Foreign);
                show(entry, &verified, scan.as_ref(), format)
            }
            Err(fault) if fault.is_unknown() && !entry.is_named => {
                passed_over += 1;
                Ok(())
            }
            Err(fault) => {
                let _ = format.json.then(|| format.print(|printer| report::list(printer, [fault.line()])));
                Err(fault.failure)
            }
        };
        // A closed pipe is no reason to pass the remaining files unchecked.
        statuses.extend(outcome.err().map(output::report).filter(|&status| status != Status::Done));
    });
    if passed_over > 0 {
        output::notice(format_args!(
            "passed over {}, being neither program nor model",
            counted(passed_over, "file")
        ));
    } else if entries.is_empty() {
        output::notice("there are no files there");
    }
    match statuses.into_iter().min_by_key(|&status| (status == Status::No, status)) {
        Some(status) => Err(Failure::silent(status)),
        None if model.is_some() && !has_own => {
            Err(Failure::new(Category::NoMatch, "no program there is of this model"))
        }
        None => Ok(()),
    }
}

fn check(
    context: &Context,
    entry: &Entry,
    options: &OpenOptions,
    model: Option<&Model>,
    check_finite: bool,
) -> Result<(Verified, Option<WeightScan>), Box<Fault>> {
    listing::examine(&entry.path, |source| {
        let verified = context.verify_source(source.clone(), options, model)?;
        if model.is_some() && verified.comparison.is_none() && entry.is_named {
            let reason = format!(
                "it holds no one program to compare with a model ({})",
                verified.content.describe(None)
            );
            return Err(Failure::new(Category::Usage, reason).about(&entry.path));
        }
        let scan = check_finite.then(|| context.check_finite(&verified)).transpose()?;
        Ok((verified, scan))
    })
}

fn show(entry: &Entry, verified: &Verified, scan: Option<&WeightScan>, format: Format) -> Result {
    let (file, comparison) = ((&verified.file, verified.content), verified.comparison.as_ref());
    let print = || {
        format.print(|printer| {
            report::verified(printer, file, verified.has_checksums, comparison, scan, entry.is_named)
        })
    };
    let printed = progress::suspend(print);
    match comparison.map(|comparison| comparison.fit) {
        Some(Fit::Stale) => Err(Failure::silent(Status::No)),
        Some(Fit::Foreign) if entry.is_named => Err(Failure::silent(Status::No)),
        _ if scan.is_some_and(|scan| !scan.passes()) => Err(Failure::silent(Status::No)),
        _ => printed,
    }
}
