//! From a file to a program on a device.

use crate::{
    context::Context,
    devices::DeviceKind,
    error::{Error, Result},
    interpreter::Primitives,
    open::{OpenOptions, Opened, not_whole},
    source::Source,
};
use mxray_format::{
    Category, Content,
    model::{Array, Facts},
};
use mxray_runtime::{
    Device,
    run::{Loaded, Options, Run},
};
use std::{path::Path, sync::Arc};

/// A program that has been checked, with the device that it is to run on. Nothing is uploaded yet.
#[derive(Clone)]
pub struct Runnable {
    context: Context,
    opened: Opened,
    device: Device,
    inputs: Vec<(String, Array)>,
}

impl Context {
    /// Opens or compiles a file, and loads it onto the best device that it has code for. **Running it executes
    /// the machine code in the file**, so load only what you trust.
    pub fn load(&self, path: impl AsRef<Path>, options: &OpenOptions) -> Result<Loaded> {
        let devices = self.devices(DeviceKind::Any, None)?;
        self.prepare(self.identify(path)?, options, &devices, Vec::new())?.load(Options::default())
    }

    /// A file's inputs and outputs, with nothing compiled and no notice given.
    pub fn declared(&self, source: &Source, options: &OpenOptions) -> Result<Facts> {
        let options = OpenOptions { partition: options.partition.clone(), ..OpenOptions::default() };
        let read = Self::new()
            .read(&mut source.clone(), &options)
            .map_err(|error| error.about(&source.file.path))?;
        Ok(read.program().facts().clone())
    }

    /// Verifies a program, and picks the first of `devices` that it has code for.
    ///
    /// A model is compiled for the first device, unless the options name targets. It takes its shapes from
    /// `inputs`, and binds as a constant each whose values decide a shape.
    pub fn prepare(
        &self,
        source: Source,
        options: &OpenOptions,
        devices: &[Device],
        mut inputs: Vec<(String, Array)>,
    ) -> Result<Runnable> {
        let (Some(best), Some(last)) = (devices.first(), devices.last()) else {
            return Err(Error::new(Category::Usage, "there is no device to run on"));
        };
        if matches!(source.content, Content::CodeObject | Content::Bundle) {
            return Err(
                Error::new(Category::Unsupported, not_whole(source.content, "run")).about(&source.file.path)
            );
        }
        let mut options = options.clone();
        if options.compile.targets.is_empty() {
            options.compile.targets.push(best.target().into());
        }
        inputs.iter().for_each(|(name, array)| options.compile.import.offer(name, array.clone()));
        let opened = self.open_source(source, &options)?;
        let program = opened.program();
        if program.layout().is_some() || opened.restored.is_some() {
            self.verify_program(program).map_err(|error| error.about(&opened.file().path))?;
        } else {
            let is_input = |name: &str| program.facts().inputs.iter().any(|(known, _)| known == name);
            let in_model = |name: &str| program.entities_named(name).is_ok_and(|found| !found.is_empty());
            inputs.retain(|(name, _)| is_input(name) || !in_model(name));
        }
        // Where none fits, loading onto the last says why.
        let device = devices.iter().find(|device| device.fits(program)).unwrap_or(last).clone();
        Ok(Runnable { context: self.clone(), opened, device, inputs })
    }
}

impl Runnable {
    /// The file and its program.
    pub fn opened(&self) -> &Opened {
        &self.opened
    }

    /// Where it is to run.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Uploads the program, for runs on any inputs.
    pub fn load(&self, options: Options) -> Result<Loaded> {
        self.loading(|| Loaded::new(self.opened.program(), &self.device, self.completed(options)))
    }

    /// Uploads the program, and starts a run on the inputs that it was prepared with.
    pub fn start(&self, options: Options) -> Result<Run> {
        self.loading(|| Run::load(self.opened.program(), &self.device, &self.inputs, self.completed(options)))
    }

    fn loading<T>(&self, load: impl FnOnce() -> mxray_runtime::Result<T>) -> Result<T> {
        self.context.during("loading", |_| load()).map_err(|error| Error::of_run(error, self.context.wording))
    }

    fn completed(&self, mut options: Options) -> Options {
        options.interpreter.get_or_insert_with(|| Arc::new(Primitives));
        options.interrupt = options.interrupt.or(self.context.interrupt.clone());
        options
    }
}
