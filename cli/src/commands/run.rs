//! `mxray run`.

use crate::{
    failure::{Failure, Result, Status},
    output, progress,
    running::RunFlags,
};
use mxray_inspector::debugger::{Verdict, report_check, report_outputs};
use mxray_runtime::Stop;

const AFTER_HELP: &str = "\
This executes the machine code in FILE: run only files that you trust.

Examples:
  mxray run model.mxray --input x=x.npy --output-dir out
  mxray run model.onnx --input x=x.npy --check-finite
  mxray run model.mxray --input state=zero.npy --repeat 3 --feed next=state --graph

The exit status is 1 if --check-finite or --expect finds a fault.";

/// Run a program on a GPU or on the host
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    #[command(flatten)]
    flags: RunFlags,
}

pub fn run(Options { flags }: Options) -> Result {
    let (inspector, mut execution) = flags.load(false)?;
    loop {
        let stop = progress::during("running", |_| execution.resume(|_| false))?;
        if matches!(stop, Stop::Finished) {
            break;
        }
        if output::print(|out| Ok(report_check(&inspector, &execution, &stop, out)?))? == Verdict::Failed {
            return Err(Failure::silent(Status::No));
        }
    }
    flags.write_results(&mut execution)?;
    if flags.output_dir.is_none() {
        let outputs = execution.outputs()?;
        output::print(|out| Ok(report_outputs(&inspector, &outputs, out)?))?;
    }
    Ok(())
}
