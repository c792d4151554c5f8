//! A program on a device, between runs.

use super::options::Options;
use crate::{
    Device, Result, inputs,
    plan::{self, Plan},
    stepper::{Draws, Stepper},
};
use mxray_format::{Program, model::TensorType};
use rustc_hash::FxHashMap;

/// A program whose kernels and weights are on a device. It runs any number of times, on one thread at a time.
pub struct Loaded {
    pub(super) program: Program,
    pub(super) target: String,
    pub(super) options: Options,
    pub(super) stepper: Stepper,
    /// The position of the first output of each name.
    outputs: FxHashMap<String, usize>,
}

impl Loaded {
    /// Checks a program, and uploads its kernels and weights. The options hold for every run.
    pub fn new(program: &Program, device: &Device, options: Options) -> Result<Self> {
        Self::upload(program, Self::plan(program, device, &options)?, device, options)
    }

    /// The program, whose facts name its inputs and outputs.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Whether the program has an output of this name.
    pub fn returns(&self, name: &str) -> bool {
        self.outputs.contains_key(name)
    }

    /// The inputs that a run may leave out, since an earlier run's outputs [feed](Options::feeds) them.
    pub fn fed_inputs(&self) -> impl Iterator<Item = &(String, TensorType)> {
        self.stepper.plan.fed.iter().map(|feed| &self.program.facts().inputs[feed.1])
    }

    /// Whether the last run ended, so that there are such outputs.
    pub fn has_outputs(&self) -> bool {
        self.stepper.has_outputs()
    }

    pub(super) fn plan(program: &Program, device: &Device, options: &Options) -> Result<Plan> {
        plan::check_runnable(program)?;
        let feeds = inputs::feeds(program.facts(), &options.feeds)?;
        plan::lower(program, device.target(), &feeds, options.keep_values)
    }

    pub(super) fn upload(program: &Program, plan: Plan, device: &Device, options: Options) -> Result<Self> {
        let mut stepper = Stepper::load(program, plan, device, options.graph)?;
        (stepper.draws, stepper.interrupt) = (Draws::new(options.seed), options.interrupt.clone());
        let outputs = program.facts().outputs.iter().enumerate().rev();
        let outputs = outputs.map(|(position, (name, _))| (name.clone(), position)).collect();
        Ok(Self { program: program.clone(), target: device.target().into(), options, stepper, outputs })
    }

    pub(super) fn output_position(&self, name: &str) -> Result<usize> {
        let unknown = || inputs::unknown("output", name, &self.program.facts().outputs);
        self.outputs.get(name).copied().ok_or_else(unknown)
    }

    /// The stepper, ready for the calling thread.
    pub(super) fn entered(&mut self) -> Result<&mut Stepper> {
        self.stepper.enter()?;
        Ok(&mut self.stepper)
    }
}
