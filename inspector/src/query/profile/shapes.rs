//! The shapes that a program with free dimensions ran at, as the grids of its launches tell.

use super::join::{Join, Placement, Verdict, solve};
use crate::evidence::{Process, Timing};
use crate::{Inspector, text};
use indexmap::IndexMap;
use mxray_format::model::{Dim, InstructionId, Variable};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The steps of all searches together, so that a trace with ever new grids takes no longer than its length allows.
const BUDGET: usize = 1 << 19;
/// Where a trace does not tell a length, time is divided among fused nodes as if it were near this.
const TYPICAL: u64 = 128;

/// The runs whose grids fit the same sizes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shape {
    /// Those that a grid depends on, each with the values that it may have had.
    pub variables: Vec<Variable>,
    /// A call is a run.
    pub timing: Timing,
    pub instructions: BTreeMap<InstructionId, Timing>,
}

impl Shape {
    /// `batch=2, length=65..128`
    pub fn spell(&self) -> String {
        text::some_of(self.variables.iter().map(|it| format!("{}={}", it.name, it.spell_range())), 8)
    }
}

/// A run's launches: their slots and times.
type Launches = Vec<(usize, Timing)>;
/// The numbers of a run's formulas, each with a grid that it gave.
type Grids = Vec<(usize, u64)>;

pub(super) struct Tally<'a> {
    inspector: &'a Inspector,
    formulas: Vec<Dim>,
    /// For each slot outside a loop whose grid varies. Within one a variable has many values.
    formula_of: Vec<Option<usize>>,
    /// The shape of the runs with some grids, if any fits them.
    solved: FxHashMap<Grids, Option<usize>>,
    shapes: IndexMap<Vec<(String, u64, u64)>, Shape>,
    misfits: usize,
    budget: usize,
}

impl<'a> Tally<'a> {
    pub fn new(inspector: &'a Inspector, join: &Join) -> Self {
        let mut formulas = indexmap::IndexSet::new();
        let grids = join.schedule.slots.iter().map(|slot| slot.varying.as_ref().filter(|_| !slot.in_loop));
        let formula_of = grids.map(|varying| Some(formulas.insert_full(varying?.grid.clone()).0)).collect();
        let (formulas, (solved, shapes)) = (formulas.into_iter().collect(), Default::default());
        Self { inspector, formulas, formula_of, solved, shapes, misfits: 0, budget: BUDGET }
    }

    pub fn add(&mut self, join: &Join, process: &Process, placement: &Placement) {
        if self.formulas.is_empty() || !process.is_ordered {
            return;
        }
        for (_, positions) in &placement.streams {
            let (mut launches, mut grids) = (Launches::new(), Grids::new());
            for &at in positions {
                let (Verdict::At(slot), launch) = (placement.launches[at], &process.launches[at]) else {
                    continue;
                };
                if launches.last().is_some_and(|&(previous, _)| join.schedule.starts_over(previous, slot)) {
                    self.add_run(join, std::mem::take(&mut launches), std::mem::take(&mut grids));
                }
                launches.push((slot, launch.timing));
                grids.extend(
                    self.formula_of[slot].zip(process.kernels.at(launch.kernel).size.map(|size| size.0)),
                );
            }
            self.add_run(join, launches, grids);
        }
    }

    fn add_run(&mut self, join: &Join, launches: Launches, mut grids: Grids) {
        if grids.is_empty() {
            return;
        }
        grids.sort_unstable();
        grids.dedup();
        let position = *self.solved.entry(grids).or_insert_with_key(|grids| {
            let equations: Vec<_> =
                grids.iter().map(|&(formula, grid)| (&self.formulas[formula], grid)).collect();
            let variables = solve(self.inspector.program.sizes(), &equations, &mut self.budget)?;
            let entry = self
                .shapes
                .entry(variables.iter().map(|it| (it.name.clone(), it.least, it.greatest)).collect());
            let position = entry.index();
            entry.or_insert(Shape { variables, ..Shape::default() });
            Some(position)
        });
        let Some(shape) = position.map(|at| &mut self.shapes[at]) else {
            self.misfits += 1;
            return;
        };
        shape.timing.add(Timing { time: Timing::sum(launches.iter().map(|launch| launch.1)).time, calls: 1 });
        for (slot, timing) in launches {
            shape.instructions.entry(join.schedule.slots[slot].id).or_default().add(timing);
        }
    }

    /// Longest first.
    pub fn finish(self, notes: &mut Vec<String>) -> Vec<Shape> {
        if self.misfits > 0 {
            let runs = text::counted(self.misfits, "run");
            notes.push(format!(
                "no sizes in the program's ranges give the grids of {runs}: is the trace of another build?"
            ));
        }
        let mut shapes: Vec<_> = self.shapes.into_values().collect();
        shapes.sort_by_key(|shape| std::cmp::Reverse(shape.timing.time));
        shapes.iter_mut().skip(1).for_each(|shape| shape.instructions.clear());
        shapes
    }
}

impl Inspector {
    /// The program where its variables keep to these ranges.
    pub(super) fn within(&self, variables: &[Variable]) -> Self {
        if variables.is_empty() { self.clone() } else { self.of_snapshot(self.program.narrowed(variables)) }
    }

    /// The program at one shape in its ranges, for the proportions of its nodes' work.
    pub(super) fn at_typical_sizes(&self) -> Self {
        let pinned = |it: &Variable| {
            let value = TYPICAL.max(it.least).min(it.greatest);
            Variable::new(&it.name, value, value)
        };
        self.within(&Vec::from_iter(self.program.facts().variables.iter().map(pinned)))
    }
}
