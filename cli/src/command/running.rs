//! What `run` and `debug` share: their flags, and writing what a run made.

use crate::command::{
    arrays::{self, Given},
    failure::{Failure, Result},
    library::context,
    opening::Input,
    output, saving,
};
use mxray::{
    Category, Device, DeviceKind, Inspector, References, Runnable, Source,
    model::{Array, Facts, TensorType},
    run::{Options, Run},
};
use mxray_runtime::npy;
use std::{
    num::{NonZeroU64, NonZeroUsize},
    path::{Path, PathBuf},
};

#[derive(clap::Args)]
pub struct RunFlags {
    #[command(flatten)]
    source: Input,
    /// Where to run [default: a GPU that the program has code for, else the host]
    #[arg(long)]
    device: Option<Place>,
    /// An input, from a .npy file or an ONNX .pb tensor; or a .npz file of inputs by name
    #[arg(long, value_name = "[NAME=]FILE")]
    input: Vec<Given>,
    /// Write the outputs by name, bf16 and narrow types widened; - is standard output
    #[arg(short, long, value_name = "OUT.npz", value_parser = saving::file())]
    output: Option<PathBuf>,
    /// Write the outputs here as 0.npy, 1.npy and so on, bf16 and narrow types widened
    #[arg(long, value_name = "DIR", value_parser = saving::folder())]
    output_dir: Option<PathBuf>,
    /// How many threads run kernels on the host [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Run the program this many times
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroU64,
    /// Make an output the input of the next replay; a * in each pairs many, as in 'present.*=past.*'
    #[arg(long, value_name = "OUTPUT=INPUT")]
    feed: Vec<String>,
    /// Decides the values of random operators, which are the same on every device
    #[arg(long, value_name = "N", default_value_t)]
    seed: u64,
    /// On a GPU, capture the dispatches into a HIP graph, and replay that while shapes repeat
    #[arg(long)]
    graph: bool,
    /// Time each dispatch, into a trace that `mxray profile` reads; - is standard output
    #[arg(long, value_name = "OUT.csv", value_parser = saving::file())]
    profile: Option<PathBuf>,
    /// Stop at the first node that makes a NaN or an infinity from finite inputs, also inside a kernel
    #[arg(long)]
    check_finite: bool,
    /// Stop at the first gather or scatter that is given an index out of range
    #[arg(long)]
    check_indices: bool,
    /// List the nodes that would overflow or underflow in f16, for a converter to keep in f32
    #[arg(long)]
    check_f16: bool,
    /// Compare every tensor with a folder or a .npz file of them, as `mxray compare` does
    #[arg(long, value_name = "TENSORS")]
    expect: Option<PathBuf>,
    /// The relative error that a tensor may have [default: 1e-3; 1e-2 with f16; 5e-2 with bf16 or 8 bits]
    #[arg(long, value_name = "X", requires = "expect", value_parser = tolerance)]
    tolerance: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Place {
    /// This machine's processors
    Host,
    /// An AMD GPU, through HIP
    Hip,
}

impl Place {
    pub fn kind(place: Option<Self>) -> DeviceKind {
        match place {
            None => DeviceKind::Any,
            Some(Self::Host) => DeviceKind::Host,
            Some(Self::Hip) => DeviceKind::Hip,
        }
    }
}

pub fn tolerance(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|part| (0.0..f64::INFINITY).contains(part)).ok_or("expected a number, 0 or more")
}

impl RunFlags {
    /// Opens or compiles the program, checks it and its inputs, and loads them onto a device.
    pub fn load(&self, keep_values: bool) -> Result<(Inspector, Run)> {
        let source = context().identify(&self.source.file)?;
        let inputs = arrays::read_inputs(&self.input, || {
            let facts = self.source.flags.facts(&source)?;
            let options = self.feeding(&facts)?;
            Ok((facts, options))
        })?;
        let references =
            self.expect.as_ref().map(|folder| References::open(folder, self.tolerance)).transpose()?;
        let devices = context().devices(Place::kind(self.device), self.threads)?;
        let runnable = self.prepare(source, &devices, inputs)?;
        let (program, device) = (runnable.opened().program(), runnable.device());
        self.claim_results(program.facts())?;
        let mut options = self.feeding(program.facts())?;
        options.replays = self.repeat;
        options.seed = self.seed;
        options.graph = self.graph;
        options.profile = self.profile.is_some();
        options.check_finite = self.check_finite;
        options.check_indices = self.check_indices;
        options.check_f16 = self.check_f16;
        options.references = references;
        options.keep_values = keep_values;
        let run = runnable.start(options)?;
        if self.device.is_none() {
            let reason = match &devices[0] {
                best if best.fits(program) => String::new(),
                best => format!(": the program has no code for {best}"),
            };
            output::notice(format_args!("running on {device}{reason}"));
        }
        if self.graph && self.profile.is_some() {
            output::notice("--profile times each dispatch on its own, outside the graph");
        }
        Ok((runnable.opened().inspector(), run))
    }

    fn feeding(&self, facts: &Facts) -> Result<Options> {
        let mut options = Options::default();
        options.feeds = self.feed.iter().map(|feed| split_feed(feed, facts)).collect::<Result<_>>()?;
        Ok(options)
    }

    fn prepare(&self, source: Source, devices: &[Device], inputs: Vec<(String, Array)>) -> Result<Runnable> {
        let flags = &self.source.flags;
        let mut options = flags.options(&source)?;
        options.compile.import.is_to_run = true;
        options.compile.import.inputs_vary = !self.feed.is_empty();
        let bound: Vec<_> =
            inputs.iter().map(|input| input.0.clone()).filter(|name| flags.compile.binds(name)).collect();
        let runnable = context().prepare(source, &options, devices, inputs)?;
        flags.note_ignored(runnable.opened());
        if runnable.opened().program().layout().is_none() {
            for name in bound {
                output::notice(format_args!("--const binds {name}, so its --input is ignored"));
            }
        }
        Ok(runnable)
    }

    /// Makes sure before the run that its results will replace neither an input nor each other.
    fn claim_results(&self, facts: &Facts) -> Result {
        let profile = self.profile.as_deref();
        let numbered = self
            .output_dir
            .iter()
            .flat_map(|folder| (0..facts.outputs.len()).map(|index| output_path(folder, index)));
        for path in numbered.chain(self.output.clone()) {
            saving::claim_for_binary(&path)?;
            if profile.is_some_and(|profile| saving::is_same_place(profile, &path)) {
                return Err(
                    Failure::new(Category::Usage, "the profile would replace this output").about(&path)
                );
            }
        }
        profile.map_or(Ok(()), saving::claim)
    }

    /// Whether [`Self::write_results`] has anything to write.
    pub fn has_results(&self) -> bool {
        self.writes_outputs() || self.profile.is_some()
    }

    pub fn writes_outputs(&self) -> bool {
        self.output_dir.is_some() || self.output.is_some()
    }

    /// Writes the profile and the outputs of a run that has finished, if they were asked for.
    pub fn write_results(&self, run: &mut Run) -> Result {
        if let Some(folder) = &self.output_dir {
            let outputs = run.outputs()?;
            std::fs::create_dir_all(folder).map_err(|error| {
                Failure::new(Category::Output, format_args!("cannot create {}: {error}", folder.display()))
            })?;
            for (index, array) in outputs.iter().enumerate() {
                npy::write(array, &output_path(folder, index))?;
            }
        }
        if let Some(path) = &self.output {
            let names: Vec<_> = run.program().facts().outputs.iter().map(|output| output.0.clone()).collect();
            mxray::write_arrays(&Vec::from_iter(names.into_iter().zip(run.outputs()?)), path)?;
        }
        if let Some(path) = &self.profile {
            run.save_profile(path)?;
        }
        Ok(())
    }
}

fn output_path(folder: &Path, index: usize) -> PathBuf {
    folder.join(format!("{index}.npy"))
}

fn has(tensors: &[(String, TensorType)], name: &str) -> bool {
    tensors.iter().any(|(known, _)| known == name)
}

fn split_feed(feed: &str, facts: &Facts) -> Result<(String, String)> {
    match arrays::split(feed, |output, input| has(&facts.outputs, output) && has(&facts.inputs, input)) {
        Some((output, input)) => Ok((output.into(), input.into())),
        None => Err(Failure::new(Category::Usage, format_args!("--feed takes OUTPUT=INPUT, not {feed}"))),
    }
}
