//! Where in a run each tensor of the model can be seen: in a kernel that has just run, or in memory between two.

use crate::{
    Result,
    plan::Plan,
    recompute::Launched,
    stepper::{Reading, Stepper},
};
use mxray_format::{
    Program,
    model::{Array, InstructionId, Tensor, TensorId, Value, op},
};
use std::collections::{HashMap, HashSet};

#[derive(Clone)]
pub(crate) struct Sightings {
    /// A value may hold several, as after a node that does nothing.
    holders: HashMap<Value, Vec<TensorId>>,
    /// The values that no dispatch makes, such as inputs, reshapes and the results of loops. Each has the number of steps
    /// after which it is there, and the last comes first.
    between: Vec<(usize, Value)>,
    /// The numbers of steps after which some tensor is there.
    moments: HashSet<usize>,
}

/// A tensor that a run computes or is given.
pub(crate) struct Located {
    pub id: TensorId,
    pub tensor: Tensor,
    pub value: Value,
    /// The number of steps after which it is there.
    pub after: usize,
    pub is_in_loop: bool,
    is_between: bool,
}

/// All of a program's but the constants, in the model's order.
pub(crate) fn locate(program: &Program, plan: &Plan) -> Result<Vec<Located>> {
    let dispatches =
        plan.steps.iter().enumerate().filter_map(|(at, step)| Some((step.dispatch()?.instruction, at)));
    let (steps, mut located) = (HashMap::<InstructionId, _>::from_iter(dispatches), Vec::new());
    let in_loops = plan.steps_in_loops();
    for id in (0..program.tensor_count()).map(TensorId) {
        let tensor = program.get(id)?;
        let Some(value) = tensor.value else { continue };
        let instruction = program.get(value.instruction)?;
        let step = match plan.values.get(&value) {
            _ if [op::CONSTANT, op::DRAW].contains(&instruction.op.as_str()) => continue,
            Some(stored) if stored.is_constant() => continue,
            Some(stored) => stored.written_by,
            None => match program.get(instruction.module)?.owner.and_then(|owner| steps.get(&owner)) {
                Some(&step) => Some(step),
                None => continue,
            },
        };
        let is_between = plan.values.contains_key(&value) && !steps.contains_key(&value.instruction);
        // What a loop carries is first written before it.
        let is_carried = is_between
            && step.is_some()
            && program.get(instruction.module)?.owner.is_some_and(|it| plan.is_loop(it));
        let is_in_loop = is_carried || step.is_some_and(|step| in_loops[step]);
        located.push(Located {
            id,
            tensor,
            value,
            after: step.map_or(0, |step| step + 1),
            is_in_loop,
            is_between,
        });
    }
    Ok(located)
}

impl Sightings {
    pub fn new<'a>(wanted: impl IntoIterator<Item = &'a Located>) -> Self {
        let (mut holders, mut between) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        let mut moments = HashSet::new();
        for Located { id, value, after, is_between, .. } in wanted {
            moments.insert(*after);
            holders.entry(*value).or_default().push(*id);
            between.extend(is_between.then_some((*after, *value)));
        }
        between.sort_unstable_by(|a, b| b.cmp(a));
        between.dedup();
        Self { holders, between, moments }
    }

    pub fn has_any_after(&self, steps: usize) -> bool {
        self.moments.contains(&steps)
    }

    pub fn held_by(&self, value: Value) -> impl Iterator<Item = TensorId> {
        self.holders.get(&value).into_iter().flatten().copied()
    }

    /// The tensors that a line makes.
    pub fn in_line(&self, launched: &Launched, line: usize) -> Vec<TensorId> {
        let stored = launched.lines[line].outside.filter(|_| launched.lines[line].is_result());
        let mut tensors =
            Vec::from_iter([launched.value(line)].into_iter().chain(stored).flat_map(|it| self.held_by(it)));
        tensors.sort_unstable();
        tensors
    }

    /// Shows `visit` each tensor of a dispatch, and whether it had to be computed again.
    pub fn in_kernel(
        &self,
        launched: &Launched,
        mut visit: impl FnMut(TensorId, &Array, bool),
    ) -> Result<()> {
        let each = |line: usize, array: &Array| {
            let is_recomputed = launched.lines[line].stored.is_none();
            self.in_line(launched, line).into_iter().for_each(|tensor| visit(tensor, array, is_recomputed));
            Ok(None::<()>)
        };
        launched.find(|line| !self.in_line(launched, line).is_empty(), each).map(drop)
    }

    /// The next of the other values that the run has come past. They last until the next dispatch.
    pub fn next_between(&mut self, stepper: &mut Stepper) -> Option<(Value, Array)> {
        while let Some((_, value)) = self.between.pop_if(|(after, _)| *after <= stepper.steps_behind()) {
            // In a branch that is not taken, its lengths may have no values.
            if let Ok(Reading::Ready(array)) = stepper.value(value) {
                return Some((value, array));
            }
        }
        None
    }
}
