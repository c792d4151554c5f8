//! `mxray run`.

use crate::command::{
    failure::{Failure, Result, Status},
    output::Format,
    progress,
    running::RunFlags,
};
use mxray::run::Stop;
use mxray_inspector::{debugger::Verdict, report};

const AFTER_HELP: &str = "\
This executes the machine code in FILE: run only files that you trust.

Examples:
  mxray run model.mxray --input x=x.npy --output-dir out
  mxray run model.onnx --input x=x.npy --check-finite --check-indices
  mxray run fp32.onnx --input x=x.npy --check-f16 --json | jq -c '.node_block_list // empty'
  mxray run model.mxray --input state=zero.npy --repeat 3 --feed next=state --graph
  mxray run llm.mxray --input last.npz --input step.npz --feed 'present.*=past_key_values.*' -o next.npz

The exit status is 1 if a check or --expect finds a fault.";

/// Run a program on a GPU or on the host
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    #[command(flatten)]
    flags: RunFlags,
    #[command(flatten)]
    format: Format,
}

pub fn run(Options { flags, format }: Options) -> Result {
    let (inspector, mut run) = flags.load(false)?;
    loop {
        let stop = progress::during("running", |_| run.resume(|_| false))?;
        if matches!(stop, Stop::Finished) {
            break;
        }
        if format.print(|printer| report::finding(printer, &inspector, &run, &stop))? == Verdict::Failed {
            return Err(Failure::silent(Status::No));
        }
    }
    flags.write_results(&mut run)?;
    if format.json || !flags.writes_outputs() {
        let outputs = run.outputs()?;
        format.print(|printer| report::outputs(printer, &inspector, &outputs))?;
    }
    Ok(())
}
