//! A model or a program that is loaded once, and then answers for any inputs and any tensor.

mod build;
mod item;
mod specials;

pub use item::Item;

use crate::{
    context::Context,
    devices::{DeviceKind, with_only},
    error::Result,
    open::OpenOptions,
    source::Source,
};
use build::{Build, Wanted};
use mxray_compiler::Interface;
use mxray_format::{Category, Content, FileKind};
use mxray_runtime::{Device, run::Options};
use specials::Specials;
use std::num::NonZeroUsize;

/// How to load a session.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SessionOptions {
    /// How to open or compile the file. A model's dimensions that are not set are free.
    pub open: OpenOptions,
    /// Where to run it.
    pub device: DeviceKind,
    /// Which GPU, if there are any, by HIP's count from 0. By default it is the first that fits.
    pub gpu: Option<usize>,
    /// How many threads run kernels on the host; by default one for each core.
    pub threads: Option<NonZeroUsize>,
    /// For every run. Its [`feeds`](Options::feeds) are the session's cache, which stays on the device and starts empty.
    pub run: Options,
}

/// Runs a model or a program in the terms of the model. **That executes the machine code in a program.**
///
/// A model is compiled once, for all shapes. Where one program cannot serve, it is compiled for the inputs of a run.
pub struct Session {
    context: Context,
    interface: Interface,
    device: Device,
    programs: Programs,
}

enum Programs {
    /// A file's own, or that of a model with a cache, which only one program can hold.
    One(Box<Build>),
    /// One for all shapes if there can be one, and those for particular inputs.
    Several(Option<Box<Build>>, Box<Specials>),
}

impl Context {
    /// Opens or compiles a file, and loads it. A model is copied into memory, so its file may then change.
    pub fn session(&self, source: Source, options: SessionOptions) -> Result<Session> {
        let devices = with_only(self.devices(options.device, options.threads)?, options.gpu)?;
        let is_model =
            source.content == Content::File(FileKind::Onnx) && self.partitions(&source)?.is_empty();
        let source =
            if is_model { Source { contents: source.contents.to_vec().into(), ..source } } else { source };
        let load = |source| {
            let mut open = options.open.clone();
            let import = &mut open.compile.import;
            (import.frees_unset, import.inputs_vary, import.is_to_run) = (true, true, true);
            Build::load(self.prepare(source, &open, &devices, Vec::new())?, &options.run).map(Box::new)
        };
        let declared = is_model.then(|| self.interface(&source)).transpose()?;
        let is_open = !options.open.compile.import.binds_an_input();
        let (mut interface, device, programs) = match declared {
            Some(interface) if options.run.feeds.is_empty() => {
                // A program fixes how many tensors these hold.
                let has_containers = interface.inputs.iter().any(|it| it.is_sequence || it.is_optional);
                let general = match (!has_containers).then(|| load(source.clone())).transpose() {
                    Err(error) if is_open && error.category() == Category::Usage => {
                        self.notice(format_args!(
                            "the model is compiled for the inputs of each run, as compiling it once was refused: {}",
                            error.reason()
                        ));
                        None
                    }
                    general => general?,
                };
                let specials = Specials::new(source, options.open, options.run, devices[0].clone());
                (interface, devices[0].clone(), Programs::Several(general, specials.into()))
            }
            _ => {
                let only = load(source)?;
                let interface = declared.unwrap_or_else(|| Interface::of(only.program().facts()));
                (interface, only.device().clone(), Programs::One(only))
            }
        };
        if !is_open && let Programs::One(build) | Programs::Several(Some(build), _) = &programs {
            interface.narrow_to(build.program().facts());
        }
        Ok(Session { context: self.clone(), interface, device, programs })
    }
}

impl Session {
    /// What it takes and gives, with the lengths that were fixed, and without the inputs that were bound.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// Where it runs.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Empties the cache.
    pub fn reset(&mut self) {
        if let Programs::One(only) = &mut self.programs {
            only.reset();
        }
    }

    /// Runs once, and gives the outputs or inner tensors of these names; without any, all outputs.
    pub fn run(&mut self, names: &[String], inputs: Vec<(String, Item)>) -> Result<Vec<Item>> {
        let (wanted, inputs) = (Wanted::all(names, &self.interface.outputs), Item::tensors(inputs));
        let (general, specials) = match &mut self.programs {
            Programs::One(only) => return only.run(&self.context, &wanted, &inputs),
            Programs::Several(general, specials) => (general, specials),
        };
        let mut refusal = None;
        if let Some(general) = general
            && general.holds_all(&wanted)?
        {
            match general.run(&self.context, &wanted, &inputs) {
                // ONNX Runtime does not hold a model to its dimensions' names, and lets an input replace an initializer.
                Err(error) if specials.may_mend(&error, &self.interface.inputs, &inputs) => {
                    refusal = Some(error)
                }
                outcome => return outcome,
            }
        }
        specials.run(&self.context, &wanted, inputs).map_err(|error| match error.category() {
            Category::Interrupted => error,
            _ => refusal.unwrap_or(error),
        })
    }
}
