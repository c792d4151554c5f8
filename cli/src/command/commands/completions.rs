//! `mxray completions`.

use crate::command::{failure::Result, output};
use std::io::Write;

const AFTER_HELP: &str = "\
Example:
  mxray completions bash > ~/.local/share/bash-completion/completions/mxray";

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn run(options: Options, mut mxray: clap::Command) -> Result {
    // The generator panics if it cannot write, as into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut mxray, "mxray", &mut script);
    output::print(|out| Ok(out.write_all(&script)?))
}
