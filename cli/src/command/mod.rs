//! The `mxray` command: arguments, exit statuses and progress. The library does the work.

mod arrays;
mod commands;
mod compiling;
mod failure;
mod guarding;
mod library;
mod listing;
mod opening;
mod output;
mod progress;
mod running;
mod saving;
mod version;

use clap::{CommandFactory, Parser, Subcommand};
use commands::{Command, inspect};
use std::ffi::OsString;

const AFTER_HELP: &str = "\
Examples:
  mxray model.onnx                        compile a model and browse it
  mxray dump model.mxray --symbols        list every instruction with its nodes
  mxray trace model.mxray --node '*Pow'   tell what happened to some nodes

Exit status:
  0  done                3  the input is unreadable, damaged or invalid
  1  the answer is no    4  the input is valid but not supported
  2  wrong usage         5  anything else";

/// Traces AMDGPU instructions back to the ONNX nodes that they compute.
#[derive(Parser)]
#[command(
    name = "mxray",
    version,
    disable_version_flag = true,
    args_conflicts_with_subcommands = true,
    after_help = AFTER_HELP,
    override_usage = "mxray <FILE> [OPTIONS]\n       mxray <COMMAND> ...",
    arg_required_else_help = true
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print the version
    #[arg(short = 'V', long)]
    version: bool,
    /// With --version: also say which LLVM and linker were found
    #[arg(short, long, requires = "version")]
    verbose: bool,
}

/// Carries out a command line, which starts with the program's name, and gives the exit status. It takes over the process: it
/// handles signals, and may exit.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let cli = Cli::parse_from(with_default_command(arguments));
    // The inspector tells a touch from a change by itself.
    let watches_its_files = matches!(cli.command, Some(Command::Inspect(_)));
    let outcome = guarding::guarded(|| match cli.command {
        Some(command) => command.run(Cli::command),
        None => version::print(cli.verbose),
    });
    if !watches_its_files {
        guarding::note_modified_inputs();
    }
    mxray::stop_workers();
    outcome.map_or_else(|failure| output::report(failure) as u8, |()| 0)
}

/// Turns `mxray FILE` into `mxray inspect FILE`. A mistyped command is left for clap to correct.
fn with_default_command(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let Some(first) = arguments.get(1) else { return arguments };
    let is_command = first == "help" || first.to_str().is_some_and(Command::has_subcommand);
    let is_file = |word: &OsString| {
        let text = word.to_string_lossy();
        !text.starts_with('-') && (text.contains(['.', '/']) || std::path::Path::new(word).exists())
    };
    let opens_a_file = if first.as_encoded_bytes().starts_with(b"-") {
        arguments[1..].iter().any(is_file)
    } else {
        is_file(first)
    };
    if !is_command && opens_a_file {
        arguments.insert(1, inspect::NAME.into());
    }
    arguments
}
