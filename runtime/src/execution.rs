//! A run of a program: its replays, its checks, and where it stops.

use crate::{
    Cause, Comparison, Device, Error, NonFinite, Reading, References, Result, finite, inputs,
    machine::Machine,
    plan,
    profile::{self, Timing},
};
use mxray_format::{Array, InstructionId, Program, Value, write_file};
use std::{collections::HashSet, num::NonZeroU64, path::Path, time::Duration};

/// How to run a program.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How many times to run it.
    pub replays: NonZeroU64,
    /// The names of an output and of the input that it becomes in the next replay.
    pub feeds: Vec<(String, String)>,
    /// On a GPU, capture each unbroken run of dispatches into a HIP graph once, and replay that.
    pub graph: bool,
    /// Time each dispatch, outside any graph.
    pub profile: bool,
    /// Stop after a dispatch that makes a NaN or an infinity.
    pub check_finite: bool,
    /// Compare the first replay's tensors with these.
    pub references: Option<References>,
    /// Give each value memory of its own, which [`Execution::read`] needs.
    pub keep_values: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            replays: NonZeroU64::MIN,
            feeds: Vec::new(),
            graph: false,
            profile: false,
            check_finite: false,
            references: None,
            keep_values: false,
        }
    }
}

/// Why a run stopped. It can be resumed after any of these.
#[derive(Clone, Debug)]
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

/// A program loaded onto a device, with its inputs.
pub struct Execution {
    program: Program,
    settings: Settings,
    inputs: Vec<Array>,
    machine: Machine,
    replay: u64,
    /// The dispatch that the run stopped before.
    pending: Option<InstructionId>,
    /// Dispatches that are not to blame for their NaNs are reported once, not on every replay.
    mentioned: HashSet<InstructionId>,
    compared: bool,
    timings: Vec<Timing>,
}

impl Execution {
    /// Checks a program and its named inputs, and loads them. Nothing runs yet.
    pub fn new(
        program: &Program,
        device: &Device,
        inputs: &[(String, Array)],
        mut settings: Settings,
    ) -> Result<Self> {
        plan::check_runnable(program)?;
        settings.keep_values |= settings.check_finite || settings.references.is_some();
        let feeds = inputs::feeds(program.meta(), &settings.feeds)?;
        let plan = plan::lower(program, &feeds, settings.keep_values)?;
        let inputs = inputs::arrange(program.meta(), inputs)?;
        let mut machine = Machine::load(program, plan, device, settings.graph)?;
        machine.start(&inputs)?;
        let program = program.clone();
        Ok(Self {
            program,
            settings,
            inputs,
            machine,
            replay: 1,
            pending: None,
            mentioned: HashSet::new(),
            compared: false,
            timings: Vec::new(),
        })
    }

    /// Goes back to the start of the first replay, with the inputs as they were given.
    pub fn restart(&mut self) -> Result<()> {
        (self.replay, self.pending, self.compared) = (1, None, false);
        self.mentioned.clear();
        self.timings.clear();
        self.machine.start(&self.inputs)
    }

    /// Runs on, until a check has something to say or `stop_before` picks a dispatch. The dispatch
    /// that the run last stopped before is not asked about again.
    pub fn resume(&mut self, stop_before: impl Fn(InstructionId) -> bool) -> Result<Stop> {
        let stop = self.advance(stop_before)?;
        self.machine.finish()?;
        Ok(stop)
    }

    fn advance(&mut self, stop_before: impl Fn(InstructionId) -> bool) -> Result<Stop> {
        let one_by_one = self.settings.profile || self.settings.check_finite;
        loop {
            if let Some(dispatch) = self.pending.take() {
                self.dispatch()?;
                if self.settings.check_finite
                    && let Some(found) = finite::check(&self.program, &mut self.machine, dispatch)?
                    && (found.cause == Cause::FiniteOperands || self.mentioned.insert(dispatch))
                {
                    return Ok(Stop::NonFinite(found));
                }
            }
            self.pending = self.machine.run_until(|dispatch| one_by_one || stop_before(dispatch))?;
            match (self.pending, &self.settings.references) {
                (Some(dispatch), _) if stop_before(dispatch) => return Ok(Stop::Before(dispatch)),
                (Some(_), _) => {}
                (None, Some(references)) if !self.compared => {
                    self.compared = true;
                    return references.compare(&self.program, &mut self.machine).map(Stop::Compared);
                }
                (None, _) if self.replay == self.settings.replays.get() => return Ok(Stop::Finished),
                (None, _) => {
                    self.replay += 1;
                    self.machine.start_replay()?;
                }
            }
        }
    }

    fn dispatch(&mut self) -> Result<()> {
        if !self.settings.profile {
            return self.machine.work(1);
        }
        let (dispatch, duration) = self.machine.time()?;
        let start = self.timings.last().map_or(Duration::ZERO, |timing| timing.span.end);
        let (instruction, launch) = (dispatch.instruction, dispatch.launch);
        self.timings.push(Timing { instruction, launch, replay: self.replay, span: start..start + duration });
        Ok(())
    }

    /// The number of the replay under way, from 1, and of all replays.
    pub fn replay(&self) -> (u64, u64) {
        (self.replay, self.settings.replays.get())
    }

    /// The loops that the run is inside, outermost first, each with its iteration from 0.
    pub fn iterations(&self) -> Vec<(InstructionId, u64)> {
        self.machine.iterations()
    }

    /// A value as it is now. This needs [`Settings::keep_values`], since scratch memory is reused.
    pub fn read(&mut self, value: Value) -> Result<Reading> {
        if !self.settings.keep_values {
            return Err(Error::Unsupported("this run does not keep its values".into()));
        }
        self.machine.value(value)
    }

    /// Runs to the end, past anything that the checks find, and gives the outputs in order.
    pub fn outputs(&mut self) -> Result<Vec<Array>> {
        while !matches!(self.resume(|_| false)?, Stop::Finished) {}
        self.machine.plan.outputs.clone().into_iter().map(|output| self.machine.read(output)).collect()
    }

    /// Writes the dispatches timed so far, as CSV with the column names of rocprofv3's kernel trace.
    pub fn save_profile(&self, path: &Path) -> Result<()> {
        Ok(write_file(path, |out| profile::write(&self.program, &self.timings, out))?)
    }
}
