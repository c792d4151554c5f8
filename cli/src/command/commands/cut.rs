//! `mxray cut`.

use crate::command::{
    arrays::{self, Given},
    compiling::CompileFlags,
    failure::Result,
    library::context,
    output::Format,
    running::Place,
    saving,
};
use mxray::CutOptions;
use mxray_inspector::report;
use std::path::PathBuf;

const AFTER_HELP: &str = "\
The model runs only as far as the nodes, so they and what follows them need not be supported.

Example:
  mxray cut model.onnx --node '/layer.3/attention/*' --input inputs.npz -o report
  mxray run report/model.onnx --input report/inputs.npz";

/// Write some nodes as a model of their own, with the inputs that they have in a run
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// An ONNX model
    model: PathBuf,
    /// A node to keep: a name, OpType#id, tensor name or glob
    #[arg(long, value_name = "NAME", required = true)]
    node: Vec<String>,
    /// The folder for model.onnx and inputs.npz, which is made if it is missing
    #[arg(short, long, value_name = "DIR", value_parser = saving::folder())]
    output: PathBuf,
    /// An input of the whole model, from a .npy file or an ONNX .pb tensor; or a .npz file of them
    #[arg(long, value_name = "[NAME=]FILE")]
    input: Vec<Given>,
    /// Where to run what comes before the nodes [default: a GPU, else the host]
    #[arg(long)]
    device: Option<Place>,
    /// Decides the values of random operators, as it does for `run`
    #[arg(long, value_name = "N", default_value_t)]
    seed: u64,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    compile: CompileFlags,
}

pub fn run(Options { model, node, output, input, device, seed, format, compile }: Options) -> Result {
    let cutter = context().cutter(model)?;
    let mut options = CutOptions::default();
    options.inputs = arrays::read_inputs(&input, || Ok((cutter.facts().clone(), Default::default())))?;
    (options.nodes, options.seed, options.compile) = (node, seed, compile.options()?);
    options.device = Place::kind(device);
    if !compile.arch.is_empty() {
        crate::command::output::notice("a cut is for no target, so --arch is ignored");
    }
    let cut = cutter.cut(&options)?;
    let files = cut.write(output)?;
    format.print(|printer| report::cut(printer, cut.outline(), &files))
}
