//! What `run` and `debug` share: their flags, choosing a device, and writing what a run made.

use crate::{
    arrays::{self, NamedFile},
    failure::{Failure, Result, Status},
    gpus,
    opening::Input,
    output, progress, saving,
};
use mxray_format::{Array, Meta, Program, Shape};
use mxray_inspector::Inspector;
use mxray_runtime::{Device, Execution, References, Settings, npy};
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
    device: Option<DeviceKind>,
    /// An input, from a .npy file or an ONNX .pb tensor
    #[arg(long, value_name = "NAME=FILE")]
    input: Vec<NamedFile>,
    /// Write the outputs here as 0.npy, 1.npy and so on, bf16 as f32
    #[arg(long, value_name = "DIR", value_parser = saving::folder())]
    pub output_dir: Option<PathBuf>,
    /// How many threads run kernels on the host [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Run the program this many times
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroU64,
    /// Make an output the input of the next replay
    #[arg(long, value_name = "OUTPUT=INPUT")]
    feed: Vec<String>,
    /// On a GPU, capture the dispatches into a HIP graph once and replay that
    #[arg(long)]
    graph: bool,
    /// Time each dispatch, into a trace that `mxray profile` reads; - is standard output
    #[arg(long, value_name = "OUT.csv", value_parser = saving::file())]
    profile: Option<PathBuf>,
    /// Stop at the first dispatch that makes a NaN or an infinity from finite inputs
    #[arg(long)]
    check_finite: bool,
    /// Compare every stored tensor with the .npy files that DIR/index.json names
    #[arg(long, value_name = "DIR")]
    expect: Option<PathBuf>,
    /// How far off a float may be, as a part of its reference's largest value
    /// [default: 1e-3; 1e-2 for f16; 5e-2 for bf16]
    #[arg(long, value_name = "X", requires = "expect", value_parser = tolerance)]
    tolerance: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum DeviceKind {
    /// This machine's processors
    Host,
    /// An AMD GPU, through HIP
    Hip,
}

fn tolerance(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|part| (0.0..f64::INFINITY).contains(part)).ok_or("expected a number, 0 or more")
}

impl RunFlags {
    /// Opens or compiles the program, checks it and its inputs, and loads them onto a device.
    pub fn load(&self, keep_values: bool) -> Result<(Inspector, Execution)> {
        if let Some(name) = arrays::repeated(&self.input) {
            return Err(Failure::new(Status::Usage, format_args!("input {name} is given twice")));
        }
        let mut inputs = arrays::read(&self.input)?;
        let references =
            self.expect.as_ref().map(|folder| References::open(folder, self.tolerance)).transpose()?;
        let devices = self.devices()?;
        let program = self.open(&devices[0], &mut inputs)?;
        self.claim_results(program.meta())?;
        // Where none fits, loading onto the last says why.
        let device =
            devices.iter().find(|device| device.fits(&program)).unwrap_or(&devices[devices.len() - 1]);
        let settings = Settings {
            replays: self.repeat,
            feeds: self.feed.iter().map(|feed| split_feed(feed, program.meta())).collect::<Result<_>>()?,
            graph: self.graph,
            profile: self.profile.is_some(),
            check_finite: self.check_finite,
            references,
            keep_values,
        };
        let execution = progress::during("loading", |_| Execution::new(&program, device, &inputs, settings))?;
        if self.device.is_none() {
            let reason = match &devices[0] {
                best if best.fits(&program) => String::new(),
                best => format!(": the program has no code for {best}"),
            };
            output::notice(format_args!("running on {device}{reason}"));
        }
        if self.graph && self.profile.is_some() {
            output::notice("--profile times each dispatch on its own, outside the graph");
        }
        Ok((Inspector::new(program), execution))
    }

    /// The devices that may be used, the best first; at least one.
    fn devices(&self) -> Result<Vec<Device>> {
        let host = Device::host(self.threads);
        Ok(match self.device {
            Some(DeviceKind::Host) => vec![host],
            Some(DeviceKind::Hip) => gpus::required()?,
            None => gpus::if_any().into_iter().chain([host]).collect(),
        })
    }

    /// A model is compiled for `device` and these inputs; those that it binds as constants are removed.
    fn open(&self, device: &Device, inputs: &mut Vec<(String, Array)>) -> Result<Program> {
        let mut flags = self.source.flags.clone();
        flags.compile.default_arch = Some(device.target().into());
        flags.compile.samples = inputs.clone();
        let (_, program) = flags.load(&self.source.file)?;
        if program.layout().is_some() {
            progress::during("verifying", |progress| {
                program.verify(&|done, total| progress.advance(done, total))
            })
            .map_err(|error| Failure::from(error).about(&self.source.file))?;
        } else {
            for (name, _) in inputs.iter().filter(|(name, _)| flags.compile.binds(name)) {
                output::notice(format_args!("--const binds {name}, so its --input is ignored"));
            }
            let in_model = |name: &str| program.entities_named(name).is_ok_and(|found| !found.is_empty());
            inputs.retain(|(name, _)| has(&program.meta().inputs, name) || !in_model(name));
        }
        Ok(program)
    }

    /// Makes sure before the run that its results will replace neither an input nor each other.
    fn claim_results(&self, meta: &Meta) -> Result {
        let profile = self.profile.as_deref();
        if let Some(folder) = &self.output_dir {
            for path in (0..meta.outputs.len()).map(|index| output_path(folder, index)) {
                saving::claim(&path)?;
                if profile.is_some_and(|profile| saving::is_same_place(profile, &path)) {
                    return Err(
                        Failure::new(Status::Usage, "the profile would replace this output").about(&path)
                    );
                }
            }
        }
        profile.map_or(Ok(()), saving::claim)
    }

    /// Whether [`Self::write_results`] has anything to write.
    pub fn has_results(&self) -> bool {
        self.output_dir.is_some() || self.profile.is_some()
    }

    /// Writes the profile and the outputs of a run that has finished, if they were asked for.
    pub fn write_results(&self, execution: &mut Execution) -> Result {
        if let Some(folder) = &self.output_dir {
            let outputs = execution.outputs()?;
            std::fs::create_dir_all(folder).map_err(|error| {
                Failure::new(Status::Other, format_args!("cannot create {}: {error}", folder.display()))
            })?;
            for (index, array) in outputs.iter().enumerate() {
                npy::save(array, &output_path(folder, index))?;
            }
        }
        if let Some(path) = &self.profile {
            execution.save_profile(path)?;
        }
        Ok(())
    }
}

fn output_path(folder: &Path, index: usize) -> PathBuf {
    folder.join(format!("{index}.npy"))
}

fn has(tensors: &[(String, Shape)], name: &str) -> bool {
    tensors.iter().any(|(known, _)| known == name)
}

fn split_feed(feed: &str, meta: &Meta) -> Result<(String, String)> {
    match arrays::split(feed, |output, input| has(&meta.outputs, output) && has(&meta.inputs, input)) {
        Some((output, input)) => Ok((output.into(), input.into())),
        None => Err(Failure::new(Status::Usage, format_args!("--feed takes OUTPUT=INPUT, not {feed}"))),
    }
}

impl From<mxray_runtime::Error> for Failure {
    fn from(error: mxray_runtime::Error) -> Self {
        use mxray_runtime::Error::*;
        let (status, advice) = match error {
            Format(error) => return error.into(),
            Invalid(_) | Data(_) => (Status::Invalid, String::new()),
            MissingInputs(_) => (Status::Usage, "; give each with --input NAME=FILE.npy".into()),
            Names(_) => (Status::Usage, String::new()),
            Unsupported(_) => (Status::Unsupported, String::new()),
            NoHip(_) | NoGpu(_) => (Status::Unsupported, "; --device host runs without a GPU".into()),
            NoCode { ref target, ref available } => {
                let other = match (target == "host", available.iter().any(|known| known == "host")) {
                    (true, _) => ", or use --device hip on such a GPU",
                    (false, true) => ", or use --device host",
                    (false, false) => "",
                };
                (Status::Unsupported, format!("; compile the model with --arch {target}{other}"))
            }
            _ => (Status::Other, String::new()),
        };
        Self::new(status, format_args!("{error}{advice}"))
    }
}
