//! A run of a program: its replays, its checks, and where it stops.

use super::{
    checking::{Checks, Stop},
    loaded::Loaded,
    options::Options,
};
use crate::{
    Device, Error, Result, arrays,
    compare::{Comparer, Followed, Reference},
    inputs,
    profile::{self, Timing},
    recompute::Launched,
    sightings::{Located, Sightings, locate},
    stepper::{Draws, Reading},
};
use mxray_format::{
    Program,
    model::{Array, InstructionId, Sizes, TensorId, Value},
    write_file,
};
use std::{
    borrow::BorrowMut,
    collections::{HashMap, HashSet},
    path::Path,
    time::Duration,
};

/// A program's way from one set of inputs to its outputs. It owns a [`Loaded`] program, or borrows one.
pub struct Run<L = Loaded> {
    loaded: L,
    /// Without those that an earlier run left on the device.
    inputs: Vec<Option<Array>>,
    replay: u64,
    /// The dispatch that the run stopped before.
    pending: Option<InstructionId>,
    checks: Checks,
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
        let Loaded { program, stepper, options, .. } = loaded.borrow();
        let checks = Checks::new(program, stepper, options)?;
        let mut run = Self { loaded, inputs, replay: 1, pending: None, checks, timings: Vec::new() };
        run.loaded.borrow_mut().entered()?.start(&run.inputs, run.inputs.contains(&None))?;
        Ok(run)
    }

    /// Goes back to the start of the first replay, with the inputs as they were given. Those that an earlier run
    /// fed stay as they are.
    pub fn restart(&mut self) -> Result<()> {
        let Loaded { program, options, stepper, .. } = self.loaded.borrow_mut();
        (self.replay, self.pending, self.checks) = (1, None, Checks::new(program, stepper, options)?);
        self.timings.clear();
        stepper.draws = Draws::new(options.seed);
        self.loaded.borrow_mut().entered()?.start(&self.inputs, false)
    }

    /// Has the first replay compared with that of another run, which goes along as far as each tensor needs. Neither may have
    /// begun.
    pub fn compare_with(&mut self, reference: Run) -> Result<()> {
        let (Loaded { program, options, stepper, .. }, reference) =
            (self.loaded.borrow(), Reference::Run(Box::new(reference)));
        self.checks.comparer = Some(Comparer::new(program, &stepper.plan, reference, options.tolerance)?);
        Ok(())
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
        let one_by_one = options.profile || self.checks.are_wanted(options);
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
                self.checks.after_dispatch(program, stepper, options, dispatch)?;
            }
            if let Some(found) = self.checks.found.pop_front() {
                return Ok(found);
            }
            self.pending = stepper.run_until(|dispatch| one_by_one || stop_before(dispatch))?;
            self.checks.between(stepper)?;
            let is_last = self.replay == options.replays.get();
            match self.pending {
                Some(dispatch) if stop_before(dispatch) => return Ok(Stop::Before(dispatch)),
                Some(_) => continue,
                None => self.checks.after_replay(program, is_last)?,
            }
            match self.checks.found.pop_front() {
                Some(found) => return Ok(found),
                None if is_last => return Ok(Stop::Finished),
                None => {
                    self.replay += 1;
                    self.checks.before_replay();
                    stepper.start(&[], true)?;
                }
            }
        }
    }

    /// Runs the first replay from its start, without checks, and gives those of these tensors that it computes or is given.
    /// Those that are never stored need an [`Interpreter`](super::Interpreter), and those in a loop are left out.
    pub fn tensors(&mut self, wanted: &[TensorId]) -> Result<HashMap<TensorId, Array>> {
        let (wanted, mut located) = (HashSet::<_>::from_iter(wanted), self.located()?);
        located.retain(|it| !it.is_in_loop && wanted.contains(&it.id));
        let (mut sightings, mut seen) = (Sightings::new(&located), HashMap::new());
        while self
            .show_next(usize::MAX, &mut sightings, &mut |id, array, _| _ = seen.insert(id, array.clone()))?
        {
        }
        let own = |Located { id, tensor, .. }: &Located| {
            let array = seen.remove(id)?;
            let element = tensor.shape.as_ref().unwrap_or(&array.shape).element();
            Some(arrays::rounded(&array, element).and_then(|array| Ok((*id, arrays::packed(&array)?))))
        };
        located.iter().filter_map(own).collect()
    }

    /// The program that runs.
    pub fn program(&self) -> &Program {
        self.loaded.borrow().program()
    }

    /// Whether it has an [`Interpreter`](super::Interpreter), and so sees inside kernels.
    pub fn can_recompute(&self) -> bool {
        self.loaded.borrow().options.interpreter.is_some()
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

    /// A value as it is now, or a line of a kernel's body. This needs [`Options::keep_values`], since scratch memory is reused.
    pub fn read(&mut self, value: Value) -> Result<Reading> {
        let loaded = self.loaded.borrow_mut();
        if !loaded.options.keep_values {
            return Err(Error::Unsupported("this run does not keep its values".into()));
        }
        let reading = loaded.entered()?.value(value)?;
        let Loaded { program, options, stepper, .. } = loaded;
        let (Reading::NotStored, Some(dispatch)) =
            (&reading, program.get(program.get(value.instruction)?.module)?.owner)
        else {
            return Ok(reading);
        };
        if !stepper.is_done(dispatch) {
            return Ok(Reading::NotComputed);
        }
        let launched = Launched::of(program, stepper, dispatch, options.interpreter.clone())?;
        let reading = |at: usize, array: &Array| {
            let line = &launched.lines[at];
            let array = arrays::packed(&arrays::rounded(array, line.element())?)?;
            Ok(Some(if line.stored.is_some() { Reading::Ready(array) } else { Reading::Recomputed(array) }))
        };
        Ok(launched.find(|line| launched.value(line) == value, reading)?.unwrap_or(Reading::NotStored))
    }

    /// Runs to the end, past anything that the checks find, and gives the outputs in order.
    pub fn outputs(&mut self) -> Result<Vec<Array>> {
        self.outputs_at(0..self.program().facts().outputs.len())
    }

    /// The same for the outputs of these names. The others stay on the device.
    pub fn outputs_named(&mut self, names: &[impl AsRef<str>]) -> Result<Vec<Array>> {
        let positions = names.iter().map(|name| self.loaded.borrow().output_position(name.as_ref()));
        self.outputs_at(positions.collect::<Result<Vec<_>>>()?)
    }

    /// The same for one.
    pub fn output(&mut self, name: &str) -> Result<Array> {
        Ok(self.outputs_named(&[name])?.remove(0))
    }

    fn outputs_at(&mut self, positions: impl IntoIterator<Item = usize>) -> Result<Vec<Array>> {
        self.finish()?;
        let stepper = &mut self.loaded.borrow_mut().stepper;
        let plan = stepper.plan.clone();
        positions.into_iter().map(|position| stepper.read(&plan.outputs[position])).collect()
    }

    /// Runs to the end, past anything that the checks find.
    pub fn finish(&mut self) -> Result<()> {
        while !matches!(self.resume(|_| false)?, Stop::Finished) {}
        Ok(())
    }

    /// Writes the dispatches timed so far, as CSV with the column names of rocprofv3's kernel trace.
    pub fn save_profile(&self, path: &Path) -> Result<()> {
        Ok(write_file(path, |out| profile::write(&self.loaded.borrow().program, &self.timings, out))?)
    }
}

impl<L: BorrowMut<Loaded>> Followed for Run<L> {
    fn program(&self) -> &Program {
        Self::program(self)
    }

    fn located(&self) -> Result<Vec<Located>> {
        locate(self.program(), &self.loaded.borrow().stepper.plan)
    }

    fn show_next(
        &mut self,
        steps: usize,
        sightings: &mut Sightings,
        visit: &mut dyn FnMut(TensorId, &Array, bool),
    ) -> Result<bool> {
        let Loaded { program, options, stepper, .. } = self.loaded.borrow_mut();
        stepper.enter()?;
        let next = stepper.run_until(|_| true)?;
        while let Some((value, array)) = sightings.next_between(stepper) {
            sightings.held_by(value).for_each(|tensor| visit(tensor, &array, false));
        }
        let Some(dispatch) = next.filter(|_| stepper.steps_behind() < steps) else { return Ok(false) };
        stepper.work(1)?;
        if sightings.has_any_after(stepper.steps_behind()) {
            sightings
                .in_kernel(&Launched::of(program, stepper, dispatch, options.interpreter.clone())?, visit)?;
        }
        Ok(true)
    }
}
