//! Turns each dispatch's body into machine code, for every target from the same description.

mod assembler;
mod body;
mod dwarf;
mod element;
mod index;
mod kernel;
mod listing;
mod machine;
mod maths;
mod pointwise;
mod schedule;

use crate::ir::{Graph, Numbering, Op};
use crate::{DebugSource, Error, Options, Result};
use body::Body;
use machine::Device;
use mxray_format::{Blob, BlobId, Bytes, Code, Draft, InstructionId, Kernel, KernelId, Launch, Role, Value};
use mxray_llvm::{Job, Llvm, Target};
use rustc_hash::FxHashMap;
use schedule::Schedule;
use std::sync::atomic::{AtomicU64, Ordering};

/// Kernels are compiled this many at a time, so that their IR is not all in memory at once.
const BATCH: usize = 256;

/// A distinct kernel.
pub struct Planned {
    body: Body,
    schedule: Schedule,
    /// The first dispatch that launches it, by its id in the file.
    dispatch: InstructionId,
    /// What that dispatch calls each line of the body.
    names: Vec<String>,
}

/// Gives each dispatch of the draft its kernel, as yet without code.
pub fn plan(graph: &Graph, numbering: &Numbering, draft: &mut Draft, options: &Options) -> Vec<Planned> {
    let (mut planned, mut known) = (Vec::<Planned>::new(), FxHashMap::default());
    for id in graph.top_level().into_iter().filter(|&id| graph[id].op == Op::Dispatch) {
        let (order, dispatch) = (graph.order(graph[id].submodules[0]), numbering.instruction(id));
        // Debug information that speaks of one dispatch makes its kernel differ from the others.
        let is_shared = options.debug_source == DebugSource::Kernel && !options.unoptimized;
        let key = (Body::new(graph, &order), (!is_shared).then_some(id));
        let at = *known.entry(key).or_insert_with_key(|(body, _)| {
            let argument_offsets = (0..body.arguments().len() as u32).map(|number| number * 8).collect();
            let symbol = format!("{}_{}", body.summary(), planned.len());
            draft.kernels.push(Kernel { symbol, argument_offsets, ..Kernel::default() });
            let names = debug_names(graph, id, &order, draft);
            planned.push(Planned { body: body.clone(), schedule: Schedule::of(body), dispatch, names });
            planned.len() - 1
        });
        let schedule = &planned[at].schedule;
        let (grid, workgroup) = (schedule.workgroups() * schedule.work_items, schedule.work_items as u32);
        draft.instructions[dispatch.index()].launch =
            Some(Launch { kernel: KernelId::at(at), grid, workgroup });
    }
    planned
}

/// The tensor that each line of a body holds. An argument that holds none is named after the
/// tensor that it is a copy of, or else after the entity that it comes from.
fn debug_names(graph: &Graph, dispatch: InstructionId, body: &[InstructionId], draft: &Draft) -> Vec<String> {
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
                let weight = origins.iter().find(|origin| {
                    origin.role == Role::Folded && draft.entities[origin.entity.index()].op_type.is_empty()
                });
                let entity = weight.or(origins.last()).map(|origin| origin.entity);
                entity
                    .map(|entity| draft.entities[entity.index()].symbol(entity).into_owned())
                    .unwrap_or_default()
            },
            |source| graph[source].name.clone(),
        );
    }
    names
}

/// Adds the listing, and each kernel's code for each target.
pub fn generate(
    planned: &[Planned],
    targets: &[Target],
    draft: &mut Draft,
    options: &Options,
    progress: &(dyn Fn(u64, u64) + Sync),
) -> Result<()> {
    let llvm = Llvm::get()?;
    draft.meta.llvm = llvm.version().into();
    let listing = listing::add(
        draft,
        &planned.iter().map(|kernel| kernel.dispatch).collect::<Vec<_>>(),
        options.debug_source,
    )?;
    let (done, total, optimize) =
        (AtomicU64::new(0), (planned.len() * targets.len()) as u64, !options.unoptimized);
    for first in (0..planned.len()).step_by(BATCH) {
        let batch: Vec<_> = (first..planned.len().min(first + BATCH))
            .flat_map(|at| targets.iter().map(move |target| (at, target)))
            .collect();
        let module = |&(at, target): &(usize, &Target)| {
            let (Planned { body, schedule, names, .. }, Kernel { symbol, lines, .. }) =
                (&planned[at], &draft.kernels[at]);
            let source = dwarf::Source {
                symbol,
                listing: &listing.name,
                header_line: listing.header_lines[at],
                lines,
                names,
            };
            kernel::module(
                body,
                schedule,
                &source,
                if target.is_host() { Device::Host } else { Device::Gpu },
                optimize,
            )
        };
        let modules: Vec<_> = batch.iter().map(module).collect();
        let jobs: Vec<_> =
            batch.iter().zip(&modules).map(|(&(_, target), ir)| Job { ir, target, optimize }).collect();
        let objects = llvm.compile(&jobs, || progress(done.fetch_add(1, Ordering::Relaxed) + 1, total));
        for ((at, target), object) in batch.into_iter().zip(objects) {
            let object = object.map_err(|error| blame(draft, &planned[at], error))?;
            draft.kernels[at]
                .code
                .push(Code { target: target.name().into(), blob: BlobId::at(draft.blobs.len()) });
            draft.blobs.push(Blob::new(Bytes::from(object)));
        }
    }
    Ok(())
}

/// Says which part of the model LLVM failed on.
fn blame(draft: &Draft, kernel: &Planned, error: mxray_llvm::Error) -> Error {
    if error.is_unsupported() {
        return error.into();
    }
    let entities = draft.instructions[kernel.dispatch.index()].origins.iter().map(|origin| origin.entity);
    let nodes: Vec<_> = entities.map(|entity| draft.entities[entity.index()].symbol(entity)).collect();
    Error::Internal(format!("the kernel of {} did not compile: {error}", nodes.join(", ")))
}
