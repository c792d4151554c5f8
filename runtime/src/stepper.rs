//! Walks a plan's steps on a device, one replay at a time.

use crate::{
    Device, Error, Result, arrays,
    backend::Backend,
    plan::{Memory, Place, Plan, Step, Stored, Work},
};
use mxray_format::{
    Program,
    model::{Array, Geometry, InstructionId, KernelId, Value},
};
use std::time::Duration;

/// What there is of a value at this moment.
#[derive(Debug)]
#[non_exhaustive]
pub enum Reading {
    /// The value, laid out as its shape says. In a loop it is the latest iteration's.
    Ready(Array),
    /// This replay has not computed it, or has left the loop that it belongs to.
    NotComputed,
    /// It exists only inside a kernel.
    NotStored,
}

pub(crate) struct Stepper {
    pub plan: Plan,
    backend: Box<dyn Backend>,
    use_graphs: bool,
    /// The step to take next.
    next: usize,
    /// For each step, whether what it writes is there now.
    done: Vec<bool>,
    loops: Vec<Counter>,
}

#[derive(Clone, Copy, Default)]
struct Counter {
    iteration: u64,
    trips: u64,
}

impl Stepper {
    pub fn load(program: &Program, plan: Plan, device: &Device, use_graphs: bool) -> Result<Self> {
        let use_graphs = use_graphs && device.is_gpu();
        let backend = device.load(program, &plan)?;
        let (done, loops) = (vec![false; plan.steps.len()], vec![Counter::default(); plan.loops.len()]);
        Ok(Self { plan, backend, use_graphs, next: 0, done, loops })
    }

    /// Must come first whenever the thread may have changed.
    pub fn enter(&self) -> Result<()> {
        self.backend.enter()
    }

    /// Goes to the start, with these inputs.
    pub fn start(&mut self, inputs: &[Array]) -> Result<()> {
        self.rewind();
        for (input, array) in self.plan.inputs.iter().zip(inputs) {
            if let Memory::Arena(offset) = input.place.memory {
                self.backend.write(offset, &array.data)?;
            }
        }
        Ok(())
    }

    /// Goes from the end to the start, feeding outputs to inputs.
    pub fn start_replay(&mut self) -> Result<()> {
        self.rewind();
        self.backend.start_each(&self.plan.feeds)
    }

    fn rewind(&mut self) {
        self.next = 0;
        self.done.fill(false);
    }

    /// Runs up to the first dispatch that `stop` picks, the next one included, or else to the end.
    pub fn run_until(&mut self, stop: impl Fn(InstructionId) -> bool) -> Result<Option<InstructionId>> {
        // What `stop` says may change while work runs, so it is asked as late as can be.
        let most = if self.use_graphs { usize::MAX } else { 1 };
        while let Some(step) = self.plan.steps.get(self.next) {
            let goes_on = |step: &&Step| match step {
                Step::Work(Work::Dispatch(dispatch)) => !stop(dispatch.instruction),
                step => step.work().is_some(),
            };
            match (
                self.plan.steps[self.next..].iter().take(most).take_while(goes_on).count(),
                step.dispatch(),
            ) {
                (0, Some(dispatch)) => return Ok(Some(dispatch.instruction)),
                (0, None) => self.decide()?,
                (count, _) => self.work(count)?,
            }
        }
        Ok(None)
    }

    /// Starts the next `count` steps, which are all work.
    pub fn work(&mut self, count: usize) -> Result<()> {
        let range = self.next..self.next + count;
        if self.use_graphs {
            self.backend.start_graph(&self.plan.steps, range.clone())?;
        } else {
            self.backend.start_each(&self.plan.steps[range.clone()])?;
        }
        self.next = range.end;
        self.done[range].fill(true);
        Ok(())
    }

    /// Runs the dispatch that [`Self::run_until`] stopped at, and times it.
    pub fn time(&mut self) -> Result<(KernelId, Geometry, Duration)> {
        let dispatch = self.plan.steps[self.next].dispatch().expect("the stepper stands at a dispatch");
        let duration = self.backend.time(dispatch)?;
        self.done[self.next] = true;
        self.next += 1;
        Ok((self.plan.kernels[dispatch.kernel], dispatch.geometry, duration))
    }

    /// Waits for the device, which reports a kernel's fault only then.
    pub fn finish(&mut self) -> Result<()> {
        self.backend.finish()
    }

    /// Takes a step of control flow.
    fn decide(&mut self) -> Result<()> {
        let at = self.next;
        self.done[at] = true;
        self.next += 1;
        match self.plan.steps[at] {
            Step::Branch { condition, otherwise } => {
                if self.scalar(condition)? == [0] {
                    self.next = otherwise;
                }
            }
            Step::Jump(to) => self.next = to,
            Step::Enter(index) => {
                let trips = i64::from_le_bytes(self.scalar(self.plan.loops[index].trips)?);
                self.loops[index] = Counter { iteration: 0, trips: trips.try_into().unwrap_or(0) };
            }
            Step::Test(index) => self.done[at] = self.begin_iteration(index)?,
            Step::Stack(index) => {
                let iteration = self.loops[index].iteration;
                for &(from, stack) in self.plan.loops[index].slices.iter().filter(|slice| slice.0.bytes > 0) {
                    self.backend.start(&Work::Copy { from, to: stack + iteration * from.bytes })?;
                }
                self.loops[index].iteration += 1;
            }
            Step::Join | Step::Work(_) => {}
        }
        Ok(())
    }

    /// Enters a loop's body and says so, or leaves the loop.
    fn begin_iteration(&mut self, index: usize) -> Result<bool> {
        let Counter { iteration, trips } = self.loops[index];
        let goes_on = iteration < trips && self.scalar(self.plan.loops[index].condition)? != [0];
        let body = &self.plan.loops[index];
        if let Some(length) = body.length.filter(|&length| goes_on == (iteration == length)) {
            let ran = if goes_on { "would run longer".into() } else { format!("ended after {iteration}") };
            return Err(Error::Unsupported(format!(
                "the loop of instruction {} was compiled to stack the results of {length} iterations, but {ran}; \
                 a shape that depends on data is not supported",
                body.instruction
            )));
        }
        if goes_on {
            self.done[self.next..body.exit].fill(false);
            self.backend.write(body.iteration, &iteration.to_le_bytes())?;
        } else {
            self.next = body.exit;
        }
        Ok(goes_on)
    }

    fn scalar<const BYTES: usize>(&mut self, place: Place) -> Result<[u8; BYTES]> {
        let mut bytes = [0; BYTES];
        self.backend.read(place.memory, &mut bytes)?;
        Ok(bytes)
    }

    /// The iteration of each loop that the stepper is inside, outermost first.
    pub fn iterations(&self) -> Vec<(InstructionId, u64)> {
        // A loop is listed after those inside it.
        let entered = self.plan.loops.iter().zip(&self.loops).rev().filter(|(body, _)| self.done[body.test]);
        entered.map(|(body, counter)| (body.instruction, counter.iteration)).collect()
    }

    /// Only right where values keep their memory.
    pub fn value(&mut self, value: Value) -> Result<Reading> {
        match self.plan.values.get(&value).cloned() {
            None => Ok(Reading::NotStored),
            Some(stored) if stored.written_by.is_some_and(|step| !self.done[step]) => {
                Ok(Reading::NotComputed)
            }
            Some(stored) => self.read(stored).map(Reading::Ready),
        }
    }

    pub fn read(&mut self, stored: Stored) -> Result<Array> {
        let mut data = arrays::reserve(stored.place.bytes)?;
        data.resize(stored.place.bytes as usize, 0);
        self.backend.read(stored.place.memory, &mut data)?;
        Ok(Array::new(stored.shape, data))
    }
}
