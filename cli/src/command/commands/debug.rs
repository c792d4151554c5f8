//! `mxray debug`.

use crate::command::{
    failure::{Failure, Result, Status},
    output,
    running::RunFlags,
};
use mxray_inspector::debugger::{Debugger, Verdict};

const AFTER_HELP: &str = "\
This executes the machine code in FILE: debug only files that you trust.

Examples:
  mxray debug model.mxray --input x=x.npy
  mxray debug model.onnx --no-fuse --input x=x.npy -x 'break *Softmax' -x run -x 'info args'

`help` at the prompt lists the commands.";

/// Run a program dispatch by dispatch, and look at its tensors by name
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// Carry out this command instead of prompting; the first that fails ends the script
    #[arg(short = 'x', long = "execute", value_name = "COMMAND")]
    script: Vec<String>,
    #[command(flatten)]
    flags: RunFlags,
}

pub fn run(Options { script, flags }: Options) -> Result {
    let (inspector, run) = flags.load(true)?;
    let mut debugger = Debugger::of(inspector, run);
    output::print(|out| {
        Ok(if script.is_empty() {
            debugger.interact(out, |error| output::error(mxray::Error::from(error)))
        } else {
            debugger.run_script(&script, out)
        }?)
    })?;
    match debugger.finished_run() {
        Some(run) => flags.write_results(run)?,
        None if flags.has_results() => output::notice("no files were written: the program did not finish"),
        None => {}
    }
    match debugger.verdict() {
        Verdict::Passed => Ok(()),
        Verdict::Failed => Err(Failure::silent(Status::No)),
    }
}
