//! Gives each dispatch its kernel. Those with equal plans share one.

use super::schedule::Schedule;
use crate::ir::{Extent, Graph, InstructionId, Numbering, Op, Value};
use crate::kernel::Plan;
use crate::target::Destination;
use crate::{DebugSource, Options};
use mxray_format::model::{self, Builder, Geometry, Kernel, KernelId, Launch, Role, Sizes};
use rustc_hash::FxHashMap;

/// A program's distinct kernels, in the order of the file's.
pub struct Kernels<'a> {
    pub(super) all: Vec<Scheduled>,
    pub(super) destinations: &'a [Destination],
    sizes: Sizes,
}

pub struct Scheduled {
    pub plan: Plan,
    /// One for each destination.
    pub schedules: Vec<Schedule>,
    /// Those that launch it.
    pub dispatches: Vec<model::InstructionId>,
    /// What the first of them calls each line of the body.
    pub names: Vec<String>,
}

/// Adds the kernels to the file, as yet without code, and the launches. There is at least one destination.
pub fn schedule<'a>(
    graph: &Graph,
    numbering: &Numbering,
    file: &mut Builder,
    destinations: &'a [Destination],
    options: &Options,
) -> Kernels<'a> {
    let (mut all, mut known) = (Vec::<Scheduled>::new(), FxHashMap::default());
    // Debug information that speaks of one dispatch makes its kernel differ from the others.
    let is_shared = options.debug_source == DebugSource::Kernel && !options.unoptimized;
    for id in graph.top_level() {
        let Some((plan, lines)) = Plan::of(graph, id) else { continue };
        let kernel: KernelId =
            *known.entry((plan, (!is_shared).then_some(id))).or_insert_with_key(|(plan, _)| {
                let mut kernel = Kernel::new(format!("{}_{}", plan.body.summary(), all.len()));
                let count = plan.body.arguments().len() + plan.body.variables().len();
                kernel.argument_offsets = (0..count as u32).map(|number| number * 8).collect();
                let schedules = destinations.iter().map(|it| Schedule::of(plan, it.capabilities)).collect();
                let names = debug_names(graph, id, &lines, file);
                all.push(Scheduled { plan: plan.clone(), schedules, dispatches: Vec::new(), names });
                file.add_kernel(kernel)
            });
        all[kernel.index()].dispatches.push(numbering.instruction(id));
    }
    let kernels = Kernels { all, destinations, sizes: graph.sizes() };
    (0..kernels.all.len()).for_each(|at| kernels.record(at, file));
    kernels
}

impl Kernels<'_> {
    /// Writes a kernel's schedules and launches to the file. A launch has the size of the first target, and that of each
    /// other where it differs.
    pub(super) fn record(&self, at: usize, file: &mut Builder) {
        let (Scheduled { plan, schedules, dispatches, .. }, id) = (&self.all[at], KernelId::at(at));
        let sized = |schedule: &Schedule| {
            let grid = (schedule.workgroups() * schedule.work_items).stored();
            (Geometry::new(self.sizes.greatest(&grid).unwrap_or(u64::MAX), schedule.work_items as u32), grid)
        };
        let (first, scalars) = (sized(&schedules[0]), plan.body.variables().into_iter().map(Extent::stored));
        let mut launch = Launch::new(id, first.0).with_scalars(scalars.collect());
        if first.1.fixed().is_none() {
            launch = launch.with_grid(None, first.1.clone(), first.0);
        }
        file[id].schedules.clear();
        for (Destination { target, .. }, schedule) in self.destinations.iter().zip(schedules) {
            if let Some((geometry, grid)) = Some(sized(schedule)).filter(|its| *its != first) {
                launch = launch.with_grid(Some(target.name()), grid, geometry);
            }
            if file.facts().targets.iter().any(|name| name == target.name()) {
                file[id].schedules.push(schedule.explain().stored(target.name()));
            }
        }
        dispatches.iter().for_each(|&dispatch| file[dispatch].launch = Some(launch.clone()));
    }
}

/// The tensor that each line of a body holds. An argument that holds none is named after the
/// tensor that it is a copy of, or else after the entity that it comes from.
fn debug_names(
    graph: &Graph,
    dispatch: InstructionId,
    body: &[InstructionId],
    file: &Builder,
) -> Vec<String> {
    let name =
        |&id: &InstructionId| graph[id].results.first().map(|result| result.name.clone()).unwrap_or_default();
    let mut names: Vec<_> = body.iter().map(name).collect();
    let returned = body.last().map_or(&[][..], |&id| &graph[id].inputs);
    let results = returned
        .iter()
        .filter_map(|&value| Some((body.iter().position(|&id| id == value.instruction)?, value)));
    for (line, value) in graph[dispatch].inputs.iter().copied().enumerate().chain(results) {
        let copied = |value: &Value| {
            let instruction = &graph[value.instruction];
            match instruction.op {
                Op::Dispatch => {
                    Some(graph[*graph.order(instruction.submodules[0]).last()?].inputs[value.result as usize])
                }
                Op::Convert { .. } => Some(instruction.inputs[0]),
                ref op => op.is_view().then(|| instruction.inputs[0]),
            }
        };
        let mut sources = std::iter::successors(Some(value), copied);
        names[line] = sources.find(|&source| !graph[source].name.is_empty()).map_or_else(
            || {
                let origins = &graph[value.instruction].origins;
                let weight = origins
                    .iter()
                    .find(|origin| origin.role == Role::Folded && file[origin.entity].op_type.is_empty());
                let entity = weight.or(origins.last()).map(|origin| origin.entity);
                entity.map(|entity| file[entity].symbol(entity).into_owned()).unwrap_or_default()
            },
            |source| graph[source].name.clone(),
        );
    }
    names
}
