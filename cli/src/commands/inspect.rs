//! `mxray inspect`.

use crate::{failure::Result, opening::Input, output::Format};

/// The command that `mxray FILE` stands for.
pub const NAME: &str = "inspect";

/// Browse a program's nodes, instructions and assembly in the terminal
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mxray inspect model.mxray")]
pub struct Options {
    #[command(flatten)]
    input: Input,
}

pub fn run(options: Options) -> Result {
    super::info::describe(&options.input.file, &options.input.flags, Format::default())
}
