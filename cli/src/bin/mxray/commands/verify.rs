//! `mxray verify`.

use crate::{
    failure::{Failure, Result, Status},
    library::context,
    output,
};
use mxray::Verified;
use mxray_inspector::text::{bytes, counted, safe};
use std::{io::Write, path::PathBuf};

const AFTER_HELP: &str = "\
A .mxray file has a checksum on every byte. MIGraphX files and models have none, so a changed weight
goes unseen there: only their structure is checked. A text must be one that `compile` takes.
Nothing is run.

Example:
  $ mxray verify good.mxray bad.mxray
  good.mxray: ok: mxray program, version 2, 91.2 MB, every checksum matches
  error: bad.mxray: damaged file: weights: the checksum of blob 7 does not match

The exit status is 3 if any file is damaged, else 4 if any is of a later version.";

/// Check files for damage, and name the part that has it
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// Programs, MIGraphX files or prints, code objects or ONNX models
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

pub fn run(Options { files }: Options) -> Result {
    let mut statuses = Vec::new();
    for path in files {
        let shown =
            |found| output::print(|out| Ok(writeln!(out, "{}: ok: {found}", safe(&path.to_string_lossy()))?));
        // A closed pipe is no reason to pass the remaining files unchecked.
        if let Err(failure) = context().verify(&path).map(describe).map_err(Failure::from).and_then(shown)
            && failure.status != Status::Done
        {
            statuses.push(output::report(failure));
        }
    }
    statuses.into_iter().min().map_or(Ok(()), |status| Err(Failure::silent(status)))
}

fn describe(Verified { file, content, has_checksums, .. }: Verified) -> String {
    let kind = content.describe(file.version);
    let coverage = if has_checksums { "every checksum matches" } else { "well-formed (it has no checksums)" };
    let gaps = match file.unsupported.len() {
        0 => String::new(),
        count => format!("; `mxray info` lists {}", counted(count, "unsupported operator")),
    };
    format!("{kind}, {}, {coverage}{gaps}", bytes(file.bytes))
}
