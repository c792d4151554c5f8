//! A second evaluation of the program, in which each tensor that has a reference is replaced by that. What a node then gets
//! wrong is its own doing.

use crate::{Result, plan::Plan};
use mxray_format::{
    Program,
    model::{Array, Element, InstructionId, ModuleId, TensorType, Value, op},
};
use std::collections::{HashMap, HashSet};

/// A value of the second evaluation, and what lies between it and the last tensors that were replaced.
#[derive(Clone, Default)]
pub(super) struct Trail {
    pub local: Local,
    /// The default tolerance of the coarsest type on the way.
    pub tolerance: f64,
    /// The kernel whose result was furthest from what its own body makes of its own operands.
    pub kernel: Option<(InstructionId, f64)>,
}

#[derive(Clone, Default)]
pub(super) enum Local {
    /// It is what the program itself has.
    #[default]
    Same,
    Other(Array),
    Unknown,
}

/// The trails of the values in memory, for as long as the program will read them.
pub(super) struct Trails {
    /// For a reshape or a branch's parameter, the value whose memory it is.
    owners: HashMap<Value, Value>,
    /// For what a branch returns, the results of its `if` that it becomes.
    leads_to: HashMap<Value, Vec<Value>>,
    of_loops: HashSet<Value>,
    /// Each owner with the number of steps after which nothing needs it, the last first.
    ends: Vec<(usize, Value)>,
    live: HashMap<Value, Trail>,
}

/// The error that rounding to a type may leave, with room to spare.
pub(super) fn tolerance_of(element: Element) -> f64 {
    match element {
        Element::BF16 => 5e-2,
        Element::F16 => 1e-2,
        _ if element.bits() <= 8 && element != Element::BOOL => 5e-2,
        _ => 1e-3,
    }
}

impl Trail {
    /// Takes in what lies behind an operand.
    pub fn follow(&mut self, operand: &Self) {
        self.tolerance = self.tolerance.max(operand.tolerance);
        self.kernel = self.kernel.into_iter().chain(operand.kernel).max_by(|a, b| a.1.total_cmp(&b.1));
    }
}

impl Trails {
    pub fn new(program: &Program, plan: &Plan) -> Result<Self> {
        let (mut owners, mut joins, mut of_loops) = (HashMap::new(), Vec::new(), HashSet::new());
        let mut ends = HashMap::<Value, usize>::new();
        let mut modules = vec![(ModuleId(0), Vec::new(), None)];
        let mut needs = Vec::new();
        while let Some((module, arguments, branching)) = modules.pop() {
            let mut arguments = arguments.into_iter();
            for id in program.get(module)?.instructions.map(InstructionId) {
                let (instruction, first) = (program.get(id)?, Value { instruction: id, result: 0 });
                let results = (0..instruction.results.len() as u32).map(|result| Value { result, ..first });
                match instruction.op.as_str() {
                    op::RESHAPE => owners.extend(instruction.inputs.first().map(|&owner| (first, owner))),
                    op::PARAMETER => owners.extend(arguments.next().map(|owner| (first, owner))),
                    op::IF => {
                        let captures = instruction.inputs.get(1..).unwrap_or_default();
                        modules.extend(
                            instruction.submodules.iter().map(|&it| (it, captures.to_vec(), Some(id))),
                        );
                    }
                    op::LOOP => of_loops.extend(results),
                    op::RETURN => {
                        for (result, &returned) in (0..).zip(&instruction.inputs) {
                            let joined = branching.map(|instruction| Value { instruction, result });
                            joins.extend(joined.map(|joined| (returned, joined)));
                            needs.push((returned, joined));
                        }
                    }
                    _ => needs.extend(instruction.inputs.iter().map(|&operand| (operand, Some(first)))),
                }
            }
        }
        let mut trails =
            Self { owners, of_loops, leads_to: HashMap::new(), ends: Vec::new(), live: HashMap::new() };
        joins.into_iter().for_each(|(returned, joined)| {
            trails.leads_to.entry(trails.owner(returned)).or_default().push(joined)
        });
        for (value, user) in needs {
            let step =
                user.and_then(|user| plan.values.get(&user)?.written_by).map_or(usize::MAX, |step| step + 1);
            ends.entry(trails.owner(value)).and_modify(|end| *end = step.max(*end)).or_insert(step);
        }
        trails.ends = ends.into_iter().map(|(value, end)| (end, value)).collect();
        trails.ends.sort_unstable_by(|a, b| b.cmp(a));
        Ok(trails)
    }

    fn owner(&self, value: Value) -> Value {
        // A plan has no circle of values.
        std::iter::successors(Some(value), |value| self.owners.get(value).copied()).last().unwrap_or(value)
    }

    /// The trail of a value that has this shape now. Loops are not evaluated again, so once the run `has_strayed` from the
    /// reference, their own errors cannot be told from those that they inherit.
    pub fn get(&self, value: Value, shape: &TensorType, has_strayed: bool) -> Trail {
        let owner = self.owner(value);
        let mut trail = match self.live.get(&owner) {
            Some(trail) => trail.clone(),
            None if has_strayed && self.of_loops.contains(&owner) => {
                Trail { local: Local::Unknown, ..Trail::default() }
            }
            None => Trail::default(),
        };
        if let Local::Other(array) = &trail.local {
            let reshaped = TensorType::new(array.shape.element(), shape.extents());
            let fits = reshaped.elements() == array.shape.elements();
            trail.local =
                if fits { Local::Other(Array::new(reshaped, array.data.clone())) } else { Local::Unknown };
        }
        trail
    }

    /// Its array must be packed.
    pub fn set(&mut self, value: Value, trail: Trail) {
        self.live.insert(self.owner(value), trail);
    }

    /// Carries trails out of the branches that have ended, and forgets those that nothing will read.
    pub fn advance(&mut self, steps: usize) {
        while let Some((_, owner)) = self.ends.pop_if(|(end, _)| *end <= steps) {
            let Some(trail) = self.live.remove(&owner) else { continue };
            for &joined in self.leads_to.get(&owner).into_iter().flatten() {
                self.live.entry(joined).or_insert_with(|| trail.clone());
            }
        }
    }
}
