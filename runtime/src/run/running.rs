//! A run of a program: its replays, its checks, and where it stops.

use super::{loaded::Loaded, options::Options};
use crate::{
    Cause, Device, Error, NonFinite, Result, finite, inputs,
    profile::{self, Timing},
    references::Comparison,
    stepper::{Draws, Reading},
};
use mxray_format::{
    Program,
    model::{Array, InstructionId, Sizes, Value},
    write_file,
};
use std::{borrow::BorrowMut, collections::HashSet, path::Path, time::Duration};

/// Why a run stopped. It can be resumed after any of these.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Stop {
    /// This dispatch is next.
    Before(InstructionId),
    /// A dispatch has made a NaN or an infinity.
    NonFinite(NonFinite),
    /// The first replay has ended, and was compared with the references.
    Compared(Comparison),
    /// The last replay has ended.
    Finished,
}

/// A program's way from one set of inputs to its outputs. It owns a [`Loaded`] program, or borrows one.
pub struct Run<L = Loaded> {
    loaded: L,
    /// Without those that an earlier run left on the device.
    inputs: Vec<Option<Array>>,
    replay: u64,
    /// The dispatch that the run stopped before.
    pending: Option<InstructionId>,
    /// Dispatches that are not to blame for their NaNs are reported once, not on every replay.
    mentioned: HashSet<InstructionId>,
    compared: bool,
    timings: Vec<Timing>,
}

impl Loaded {
    /// Runs on these named inputs, past anything that the checks find, and gives the outputs in order.
    pub fn run(&mut self, inputs: &[(String, Array)]) -> Result<Vec<Array>> {
        Run::new(self, inputs)?.outputs()
    }
}

impl Run {
    /// Loads a program and starts a run. Wrong inputs are refused before anything is uploaded.
    pub fn load(
        program: &Program,
        device: &Device,
        inputs: &[(String, Array)],
        options: Options,
    ) -> Result<Self> {
        let plan = Loaded::plan(program, device, &options)?;
        let inputs = inputs::arrange(program.facts(), inputs, &[])?;
        inputs::solve(program, &Vec::from_iter(inputs.iter().flatten().map(|array| array.shape.clone())))?;
        Self::start(Loaded::upload(program, plan, device, options)?, inputs)
    }

    /// Ends the run, and leaves the program loaded.
    pub fn into_loaded(self) -> Loaded {
        self.loaded
    }
}

impl<L: BorrowMut<Loaded>> Run<L> {
    /// The target whose code it runs: `host`, `gfx942` and the like.
    pub fn target(&self) -> &str {
        &self.loaded.borrow().target
    }

    /// Checks these named inputs and copies them to the device. Nothing runs yet.
    pub fn new(loaded: L, inputs: &[(String, Array)]) -> Result<Self> {
        let Loaded { program, stepper, .. } = loaded.borrow();
        let kept: Vec<_> =
            stepper.plan.fed.iter().filter(|_| stepper.has_outputs()).map(|feed| feed.1).collect();
        let inputs = inputs::arrange(program.facts(), inputs, &kept)?;
        Self::start(loaded, inputs)
    }

    fn start(loaded: L, inputs: Vec<Option<Array>>) -> Result<Self> {
        let (mentioned, timings) = Default::default();
        let mut run = Self { loaded, inputs, replay: 1, pending: None, mentioned, compared: false, timings };
        run.loaded.borrow_mut().entered()?.start(&run.inputs, run.inputs.contains(&None))?;
        Ok(run)
    }

    /// Goes back to the start of the first replay, with the inputs as they were given. Those that an earlier run
    /// fed stay as they are.
    pub fn restart(&mut self) -> Result<()> {
        (self.replay, self.pending, self.compared) = (1, None, false);
        self.mentioned.clear();
        self.timings.clear();
        let Loaded { options, stepper, .. } = self.loaded.borrow_mut();
        stepper.draws = Draws::new(options.seed);
        self.loaded.borrow_mut().entered()?.start(&self.inputs, false)
    }

    /// Runs on, until a check has something to say or `stop_before` picks a dispatch. The dispatch
    /// that the run last stopped before is not asked about again.
    pub fn resume(&mut self, stop_before: impl Fn(InstructionId) -> bool) -> Result<Stop> {
        self.loaded.borrow_mut().entered()?;
        let stop = self.advance(stop_before)?;
        self.loaded.borrow_mut().stepper.finish()?;
        Ok(stop)
    }

    fn advance(&mut self, stop_before: impl Fn(InstructionId) -> bool) -> Result<Stop> {
        let Loaded { program, options, stepper, .. } = self.loaded.borrow_mut();
        let one_by_one = options.profile || options.check_finite;
        loop {
            if let Some(dispatch) = self.pending.take() {
                if options.profile {
                    let start = self.timings.last().map_or(Duration::ZERO, |timing| timing.span.end);
                    let (kernel, geometry, duration) = stepper.time()?;
                    let (replay, span) = (self.replay, start..start + duration);
                    self.timings.push(Timing { instruction: dispatch, kernel, geometry, replay, span });
                } else {
                    stepper.work(1)?;
                }
                if options.check_finite
                    && let Some(found) = finite::check(program, stepper, dispatch)?
                    && (found.cause == Cause::FiniteOperands || self.mentioned.insert(dispatch))
                {
                    return Ok(Stop::NonFinite(found));
                }
            }
            self.pending = stepper.run_until(|dispatch| one_by_one || stop_before(dispatch))?;
            match (self.pending, &options.references) {
                (Some(dispatch), _) if stop_before(dispatch) => return Ok(Stop::Before(dispatch)),
                (Some(_), _) => {}
                (None, Some(references)) if !self.compared => {
                    self.compared = true;
                    return references.compare(program, stepper).map(Stop::Compared);
                }
                (None, _) if self.replay == options.replays.get() => return Ok(Stop::Finished),
                (None, _) => {
                    self.replay += 1;
                    stepper.start(&[], true)?;
                }
            }
        }
    }

    /// The program that runs.
    pub fn program(&self) -> &Program {
        self.loaded.borrow().program()
    }

    /// The latest value of each variable that has had one.
    pub fn sizes(&self) -> &Sizes {
        self.loaded.borrow().stepper.sizes()
    }

    /// The number of the replay under way, from 1, and of all replays.
    pub fn replay(&self) -> (u64, u64) {
        (self.replay, self.loaded.borrow().options.replays.get())
    }

    /// The loops that the run is inside, outermost first, each with its iteration from 0.
    pub fn iterations(&self) -> Vec<(InstructionId, u64)> {
        self.loaded.borrow().stepper.iterations()
    }

    /// A value as it is now. This needs [`Options::keep_values`], since scratch memory is reused.
    pub fn read(&mut self, value: Value) -> Result<Reading> {
        let loaded = self.loaded.borrow_mut();
        if !loaded.options.keeps_values() {
            return Err(Error::Unsupported("this run does not keep its values".into()));
        }
        loaded.entered()?.value(value)
    }

    /// Runs to the end, past anything that the checks find, and gives the outputs in order.
    pub fn outputs(&mut self) -> Result<Vec<Array>> {
        self.finish()?;
        let stepper = &mut self.loaded.borrow_mut().stepper;
        stepper.plan.outputs.clone().into_iter().map(|output| stepper.read(output)).collect()
    }

    /// The same for the output of this name. The others stay on the device.
    pub fn output(&mut self, name: &str) -> Result<Array> {
        let position = inputs::output_position(self.loaded.borrow().program.facts(), name)?;
        self.finish()?;
        let stepper = &mut self.loaded.borrow_mut().stepper;
        stepper.read(stepper.plan.outputs[position].clone())
    }

    fn finish(&mut self) -> Result<()> {
        while !matches!(self.resume(|_| false)?, Stop::Finished) {}
        Ok(())
    }

    /// Writes the dispatches timed so far, as CSV with the column names of rocprofv3's kernel trace.
    pub fn save_profile(&self, path: &Path) -> Result<()> {
        Ok(write_file(path, |out| profile::write(&self.loaded.borrow().program, &self.timings, out))?)
    }
}
