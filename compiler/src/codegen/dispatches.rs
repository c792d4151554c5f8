//! Gives each dispatch its kernel. Those with equal plans share one.

use super::schedule::Schedule;
use crate::ir::{Extent, Graph, InstructionId, Numbering, Op, Value};
use crate::kernel::Plan;
use crate::target::Capabilities;
use crate::{DebugSource, Options};
use mxray_format::model::{self, Builder, Geometry, Kernel, KernelId, Launch, Role};
use rustc_hash::FxHashMap;

/// A distinct kernel.
pub struct Scheduled {
    pub(super) plan: Plan,
    /// One for each target.
    pub(super) schedules: Vec<Schedule>,
    /// The first dispatch that launches it.
    pub(super) dispatch: model::InstructionId,
    /// What that dispatch calls each line of the body.
    pub(super) names: Vec<String>,
}

/// Adds the kernels to the file, as yet without code, and the launches. There is at least one target.
pub fn schedule(
    graph: &Graph,
    numbering: &Numbering,
    file: &mut Builder,
    targets: &[(String, Capabilities)],
    options: &Options,
) -> Vec<Scheduled> {
    let (mut kernels, mut known) = (Vec::<Scheduled>::new(), FxHashMap::default());
    let sizes = graph.sizes();
    // Debug information that speaks of one dispatch makes its kernel differ from the others.
    let is_shared = options.debug_source == DebugSource::Kernel && !options.unoptimized;
    for id in graph.top_level() {
        let Some((plan, lines)) = Plan::of(graph, id) else { continue };
        let dispatch = numbering.instruction(id);
        let kernel: KernelId =
            *known.entry((plan, (!is_shared).then_some(id))).or_insert_with_key(|(plan, _)| {
                let mut kernel = Kernel::new(format!("{}_{}", plan.body.summary(), kernels.len()));
                let count = plan.body.arguments().len() + plan.body.variables().len();
                kernel.argument_offsets = (0..count as u32).map(|number| number * 8).collect();
                let schedules = Vec::from_iter(targets.iter().map(|(_, target)| Schedule::of(plan, target)));
                let targets = targets.iter().filter(|(name, _)| file.facts().targets.contains(name));
                kernel.schedules =
                    targets.zip(&schedules).map(|((name, _), it)| it.explain().stored(name)).collect();
                let names = debug_names(graph, id, &lines, file);
                kernels.push(Scheduled { plan: plan.clone(), schedules, dispatch, names });
                file.add_kernel(kernel)
            });
        let Scheduled { plan, schedules, .. } = &kernels[kernel.index()];
        let sized = |schedule: &Schedule| {
            let grid = (schedule.workgroups() * schedule.work_items).stored();
            (Geometry::new(sizes.greatest(&grid).unwrap_or(u64::MAX), schedule.work_items as u32), grid)
        };
        let (geometry, grid) = sized(&schedules[0]);
        let mut launch = Launch::new(kernel, geometry)
            .with_scalars(plan.body.variables().into_iter().map(Extent::stored).collect());
        if grid.fixed().is_none() {
            launch = launch.with_grid(None, grid.clone(), geometry);
        }
        for ((target, _), (its_geometry, its_grid)) in targets.iter().zip(schedules.iter().map(sized)) {
            if (its_geometry, &its_grid) != (geometry, &grid) {
                launch = launch.with_grid(Some(target), its_grid, its_geometry);
            }
        }
        file[dispatch].launch = Some(launch);
    }
    kernels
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
