//! Walks a plan's steps on a device, one replay at a time.

mod draws;
mod sizing;

pub(crate) use draws::Draws;

use crate::{
    Device, Error, Result, arrays,
    backend::Backend,
    inputs,
    plan::{Count, Loop, Memory, Place, Plan, Step, Stored, Work},
};
use mxray_format::{
    Program,
    model::{Array, Dim, Geometry, InstructionId, KernelId, TensorType, Value},
};
use sizing::Sizing;
use std::{collections::HashMap, fmt::Debug, ops::Range, sync::Arc, time::Duration};

/// What there is of a value at this moment.
#[derive(Debug)]
#[non_exhaustive]
pub enum Reading {
    /// The value, laid out as its shape says. In a loop it is the latest iteration's.
    Ready(Array),
    /// It exists only inside a kernel, and has been computed again from that kernel's operands and body.
    Recomputed(Array),
    /// This replay has not computed it, or has left the loop that it belongs to.
    NotComputed,
    /// It exists only inside a kernel, and cannot be computed again.
    NotStored,
}

/// Stops a run from outside.
pub trait Interrupt: Debug + Send + Sync {
    /// Whether to stop. It is asked before each step, on the thread that runs.
    fn is_requested(&self) -> bool;
}

pub(crate) struct Stepper {
    pub plan: Arc<Plan>,
    pub draws: Draws,
    pub interrupt: Option<Arc<dyn Interrupt>>,
    program: Program,
    backend: Box<dyn Backend>,
    use_graphs: bool,
    /// The step to take next.
    next: usize,
    /// For each step, whether what it writes is there now.
    done: Vec<bool>,
    loops: Vec<Counter>,
    sizing: Sizing,
    /// The shapes of the inputs that are on the device, if any are.
    given: Option<Vec<TensorType>>,
    /// The work of each range of steps that was started as a graph, and the epoch that it is right for.
    graphs: HashMap<Range<usize>, (u64, Vec<Work>)>,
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
        let (program, (sizing, given, graphs)) = (program.clone(), Default::default());
        Ok(Self {
            plan: plan.into(),
            draws: Draws::default(),
            interrupt: None,
            program,
            backend,
            use_graphs,
            next: 0,
            done,
            loops,
            sizing,
            given,
            graphs,
        })
    }

    /// Must come first whenever the thread may have changed.
    pub fn enter(&self) -> Result<()> {
        self.backend.enter()
    }

    /// Whether a run has ended, and left outputs that can be fed.
    pub fn has_outputs(&self) -> bool {
        self.given.is_some() && self.next == self.plan.steps.len()
    }

    /// Goes to the start. Inputs that are not given stay as they are or, if they are fed and `feeds` is set, become
    /// the outputs of the run that has just ended.
    pub fn start(&mut self, inputs: &[Option<Array>], feeds: bool) -> Result<()> {
        let plan = self.plan.clone();
        let fed = plan.fed.iter().filter(|_| feeds);
        let fed = fed.map(|&(output, input)| Ok((input, self.shape(&plan.outputs[output].shape)?)));
        let fed = fed.collect::<Result<Vec<_>>>()?;
        let given =
            inputs.iter().enumerate().filter_map(|(input, array)| Some((input, &array.as_ref()?.shape)));
        let shapes = self.sized_for(fed.iter().map(|(input, shape)| (*input, shape)).chain(given))?;
        (self.given, self.next) = (None, 0);
        self.done.fill(false);
        plan.feeds.iter().filter(|_| feeds).try_for_each(|copy| self.start_work(copy))?;
        for (input, array) in plan.inputs.iter().zip(inputs) {
            if let Some(array) = array {
                let place = self.place(input.place)?;
                self.backend.write(place.memory, &array.data)?;
            }
        }
        self.given = Some(shapes);
        Ok(())
    }

    /// Sets the variables for these new shapes of some inputs, and gives the shapes of all.
    fn sized_for<'a>(
        &mut self,
        new: impl Iterator<Item = (usize, &'a TensorType)> + Clone,
    ) -> Result<Vec<TensorType>> {
        if let Some(same) =
            self.given.take_if(|given| new.clone().all(|(input, shape)| given[input] == *shape))
        {
            return Ok(same);
        }
        let unknown = || vec![TensorType::default(); self.plan.inputs.len()];
        let mut shapes = self.given.clone().unwrap_or_else(unknown);
        new.for_each(|(input, shape)| shapes[input].clone_from(shape));
        for (variable, value) in inputs::solve(&self.program, &shapes)? {
            self.sizing.set(&variable, value);
        }
        Ok(shapes)
    }

    /// Runs up to the first dispatch that `stop` picks, the next one included, or else to the end.
    pub fn run_until(&mut self, stop: impl Fn(InstructionId) -> bool) -> Result<Option<InstructionId>> {
        // What `stop` says may change while work runs, so it is asked as late as can be.
        let most = if self.use_graphs { usize::MAX } else { 1 };
        let plan = self.plan.clone();
        while let Some(step) = plan.steps.get(self.next) {
            if self.interrupt.as_ref().is_some_and(|interrupt| interrupt.is_requested()) {
                return Err(Error::Interrupted);
            }
            let goes_on = |step: &&Step| match step {
                Step::Work(Work::Dispatch(dispatch)) => !stop(dispatch.instruction),
                step => step.work().is_some(),
            };
            match (
                self.plan.steps[self.next..].iter().take(most).take_while(goes_on).count(),
                step.dispatch(),
            ) {
                (0, Some(dispatch)) => return Ok(Some(dispatch.instruction)),
                (0, None) => self.decide(&plan)?,
                (count, _) => self.work(count)?,
            }
        }
        Ok(None)
    }

    /// Starts the next `count` steps, which are all work.
    pub fn work(&mut self, count: usize) -> Result<()> {
        let (plan, range) = (self.plan.clone(), self.next..self.next + count);
        let mut steps = plan.steps[range.clone()].iter().filter_map(Step::work);
        if self.use_graphs {
            if self.graphs.get(&range).is_none_or(|known| known.0 != self.sizing.epoch) {
                let work = steps.map(|work| self.resolve(work)).collect::<Result<_>>()?;
                self.graphs.insert(range.clone(), (self.sizing.epoch, work));
            }
            self.backend.start_graph(range.clone(), &self.graphs[&range].1)?;
        } else {
            steps.try_for_each(|work| self.start_work(work))?;
        }
        self.next = range.end;
        self.done[range].fill(true);
        Ok(())
    }

    fn start_work(&mut self, work: &Work<Count>) -> Result<()> {
        let work = self.resolve(work)?;
        self.backend.start(&work)
    }

    /// Runs the dispatch that [`Self::run_until`] stopped at, and times it.
    pub fn time(&mut self) -> Result<(KernelId, Geometry, Duration)> {
        let plan = self.plan.clone();
        let dispatch = self
            .resolve_dispatch(plan.steps[self.next].dispatch().expect("the stepper stands at a dispatch"))?;
        let duration = self.backend.time(&dispatch)?;
        self.done[self.next] = true;
        self.next += 1;
        Ok((self.plan.kernels[dispatch.kernel], Geometry::new(dispatch.grid, dispatch.workgroup), duration))
    }

    /// Waits for the device, which reports a kernel's fault only then.
    pub fn finish(&mut self) -> Result<()> {
        self.backend.finish()
    }

    /// Takes a step that is no work. If it fails, it is the next one still.
    fn decide(&mut self, plan: &Plan) -> Result<()> {
        let (at, mut next, mut is_done) = (self.next, self.next + 1, true);
        match plan.steps[at] {
            Step::Check(ref check) => self.check(check)?,
            Step::Measure(ref measure) => self.measure(measure)?,
            Step::Draw { stream, key } => {
                let key = self.address(key, size_of::<u64>())?;
                self.backend.write(key, &self.draws.next(at, stream).to_le_bytes())?;
            }
            Step::Bind(ref binding) => self.bind(binding, true)?,
            Step::Branch { condition, otherwise } if self.scalar(condition)? == [0] => next = otherwise,
            Step::Jump(to) => next = to,
            Step::Enter(index) => {
                let body = &plan.loops[index];
                let trips = i64::from_le_bytes(self.scalar(body.trips)?);
                self.loops[index] = Counter { iteration: 0, trips: trips.try_into().unwrap_or(0) };
                // They stay so if it never runs.
                body.sets.iter().for_each(|variable| self.sizing.set(variable, 0));
            }
            Step::Test(index) => {
                is_done = self.begin_iteration(&plan.loops[index], self.loops[index])?;
                next = if is_done { next } else { plan.loops[index].exit };
            }
            Step::Stack(index) => {
                self.stack(&plan.loops[index], self.loops[index].iteration)?;
                self.loops[index].iteration += 1;
            }
            Step::Branch { .. } | Step::Join | Step::Work(_) => {}
        }
        (self.done[at], self.next) = (is_done, next);
        Ok(())
    }

    /// Readies a loop's body for an iteration, or says that none is left.
    fn begin_iteration(&mut self, body: &Loop, Counter { iteration, trips }: Counter) -> Result<bool> {
        let goes_on = iteration < trips && self.scalar(body.condition)? != [0];
        let variable =
            body.length.as_ref().and_then(Dim::name).filter(|&name| body.sets.iter().any(|it| it == name));
        match (variable, &body.length) {
            (Some(variable), _) if !goes_on => self.set(body.instruction, variable, iteration.into())?,
            (None, Some(length))
                if let length = self.length(length)?
                    && goes_on == (iteration == length) =>
            {
                let ran =
                    if goes_on { "would run longer".into() } else { format!("ended after {iteration}") };
                return Err(Error::Unsupported(format!(
                    "the loop of instruction {} was compiled to stack the results of {length} iterations, but {ran}",
                    body.instruction
                )));
            }
            _ => {}
        }
        // What the body last made had shapes that its variables no longer tell.
        if goes_on || !body.sets.is_empty() {
            self.done[body.test + 1..body.exit].fill(false);
        }
        if goes_on {
            let counter = self.address(body.iteration, size_of::<u64>())?;
            self.backend.write(counter, &iteration.to_le_bytes())?;
        }
        Ok(goes_on)
    }

    fn stack(&mut self, body: &Loop, iteration: u64) -> Result<()> {
        self.bind(&body.stacking, iteration == 0)?;
        for &(slice, stack) in &body.slices {
            let from = self.place(slice)?;
            if from.bytes > 0 {
                let memory = stack.further(iteration.saturating_mul(from.bytes));
                let to = self.place(Place { memory, bytes: Count::Fixed(from.bytes) })?;
                self.backend.start(&Work::Copy { from, to })?;
            }
        }
        Ok(())
    }

    fn scalar<const BYTES: usize>(&mut self, memory: Memory) -> Result<[u8; BYTES]> {
        let (mut bytes, memory) = ([0; BYTES], self.address(memory, BYTES)?);
        self.backend.read(memory, &mut bytes)?;
        Ok(bytes)
    }

    /// The iteration of each loop that the stepper is inside, outermost first.
    pub fn iterations(&self) -> Vec<(InstructionId, u64)> {
        // A loop is listed after those inside it.
        let entered = self.plan.loops.iter().zip(&self.loops).rev().filter(|(body, _)| self.done[body.test]);
        entered.map(|(body, counter)| (body.instruction, counter.iteration)).collect()
    }

    /// The number of steps before the next one.
    pub fn steps_behind(&self) -> usize {
        self.next
    }

    /// Whether the results of a dispatch are there.
    pub fn is_done(&self, dispatch: InstructionId) -> bool {
        let first = self.plan.values.get(&Value { instruction: dispatch, result: 0 });
        first.and_then(|stored| stored.written_by).is_some_and(|step| self.done[step])
    }

    /// Only right while the value has its memory.
    pub fn value(&mut self, value: Value) -> Result<Reading> {
        match self.plan.values.get(&value).cloned() {
            None => Ok(Reading::NotStored),
            Some(stored) if stored.written_by.is_some_and(|step| !self.done[step]) => {
                Ok(Reading::NotComputed)
            }
            Some(stored) => self.read(&stored).map(Reading::Ready),
        }
    }

    pub fn read(&mut self, stored: &Stored) -> Result<Array> {
        let place = self.place(stored.place)?;
        if let Memory::Constant(at) = place.memory {
            let data = self.program.blob(self.plan.constants[at].blob)?.bytes()?;
            return Ok(Array::new(self.shape(&stored.shape)?, data.slice(..place.bytes as usize)));
        }
        let mut data = arrays::reserve(place.bytes)?;
        data.resize(place.bytes as usize, 0);
        self.backend.read(place.memory, &mut data)?;
        Ok(Array::new(self.shape(&stored.shape)?, data))
    }
}
