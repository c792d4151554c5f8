//! `mxray compare`.

use super::inspect::Candidate;
use crate::command::{
    arrays::{self, Given},
    compiling::CompileFlags,
    failure::{Failure, Result, Status},
    library::context,
    output::{Format, Top},
    running::{Place, tolerance},
};
use mxray::{CompareOptions, OpenOptions, model::Facts};
use mxray_inspector::report;
use std::{num::NonZeroUsize, path::PathBuf};

const AFTER_HELP: &str = "\
A tensor's accumulated error is that of the run. Its local error is what is left when its node is
given the reference's activations, so that a cause stands apart from what inherits it. Tensors that
a kernel never stores are computed again.

--dim, --shape and --const are for both sides; the other flags for compiling, for the candidate.
This executes the machine code in both files: compare only files that you trust.

Examples:
  mxray compare model.onnx model_fp16.onnx --input inputs.npz
  mxray compare model.onnx model_int8.onnx --input inputs.npz --inspect
  mxray compare model.onnx model.onnx --input inputs.npz --device hip   # GPU against host
  mxray compare tensors.npz model.mxray --input x=x.npy --json | jq 'select(.cause)'

The exit status is 1 if a local error, or an output's accumulated one, is past the tolerance.";

/// Find the node that loses the accuracy: run two builds of a model, and compare every tensor
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// A model or a program that is taken to be right; or its tensors, as a folder or a .npz file
    reference: PathBuf,
    /// The model or program to hold against it
    candidate: PathBuf,
    /// An input, from a .npy file or an ONNX .pb tensor; or a .npz file of inputs by name
    #[arg(long, value_name = "[NAME=]FILE")]
    input: Vec<Given>,
    /// Where the candidate runs [default: a GPU that it has code for, else the host]
    #[arg(long)]
    device: Option<Place>,
    /// Where the reference runs [default: the host, if it has code for that]
    #[arg(long, value_name = "DEVICE")]
    reference_device: Option<Place>,
    /// The relative error that a tensor may have [default: 1e-3; 1e-2 with f16; 5e-2 with bf16 or 8 bits]
    #[arg(long, value_name = "X", value_parser = tolerance)]
    tolerance: Option<f64>,
    /// Leave out these of the candidate's nodes, by name, tensor or glob
    #[arg(long, value_name = "GLOB")]
    ignore: Vec<String>,
    /// How many threads run kernels on the host [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Decides the values of random operators, on both sides
    #[arg(long, value_name = "N", default_value_t)]
    seed: u64,
    /// Browse the candidate in the terminal, with the errors as heat
    #[arg(long, conflicts_with = "json")]
    inspect: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    top: Top,
    #[command(flatten)]
    compile: CompileFlags,
}

pub fn run(options: Options) -> Result {
    let inputs = arrays::read_inputs(&options.input, || Ok((options.facts()?, Default::default())))?;
    let mut how = CompareOptions::default();
    (how.tolerance, how.ignore) = (options.tolerance, options.ignore);
    (how.threads, how.seed) = (options.threads, options.seed);
    (how.candidate.device, how.reference.device) =
        (Place::kind(options.device), Place::kind(options.reference_device));
    how.candidate.open.compile = options.compile.options()?;
    how.reference.open.compile.import = how.candidate.open.compile.import.clone();
    let browsed = options.inspect.then(|| Candidate::new(&options.candidate)).flatten();
    let (inspector, comparison) =
        context().compare_runs(&options.reference, &options.candidate, &inputs, &how)?;
    let passes = comparison.passes();
    let shown = match browsed {
        Some(candidate) => candidate.show(inspector.with_comparison(comparison)?),
        None => options
            .format
            .print(|printer| report::comparison(printer, &inspector, &comparison, options.top.rows())),
    };
    match shown {
        Err(failure) if failure.status != Status::Done => Err(failure),
        _ if passes => Ok(()),
        _ => Err(Failure::silent(Status::No)),
    }
}

impl Options {
    /// The inputs and outputs of both sides together.
    fn facts(&self) -> Result<Facts> {
        let mut both = Facts::default();
        for path in [&self.reference, &self.candidate].into_iter().filter(|path| !mxray::holds_tensors(path))
        {
            let facts = context().declared(&context().identify(path)?, &OpenOptions::default())?;
            both.inputs.extend(facts.inputs);
            both.outputs.extend(facts.outputs);
        }
        Ok(both)
    }
}
