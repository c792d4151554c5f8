//! `mxray extract`.

use crate::command::{failure::Result, opening::Input, output::Format, progress, saving};
use mxray_inspector::report;
use std::path::PathBuf;

const AFTER_HELP: &str = "\
Without --arch, the code of every target is written.

Example:
  mxray extract model.mxray -o kernels
  cd kernels && llvm-objdump -dl *.hsaco";

/// Write a program's code objects, and the listings that their DWARF names, into a folder
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// The folder, which is made if it is missing
    #[arg(short, long, value_name = "DIR", value_parser = saving::folder())]
    output: PathBuf,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    input: Input,
}

pub fn run(options: Options) -> Result {
    options.input.read(|opened| {
        let targets = &options.input.flags.compile.arch;
        let files = progress::during("writing", |_| opened.inspector().extract(targets, &options.output))?;
        options.format.print(|printer| report::extracted(printer, opened.inspector(), &files))
    })
}
