//! Turns each dispatch's body into machine code, for every target from the same description.

mod dispatches;
mod dwarf;
mod element;
mod listing;
mod llvm_ir;
mod machine;
mod maths;
mod module;
mod pointwise;
mod positions;
mod schedule;
mod tensor;

pub use dispatches::schedule;

use crate::target::Platform;
use crate::{Error, Options, Result};
use dispatches::{Kernels, Scheduled};
use listing::Listing;
use mxray_format::Bytes;
use mxray_format::code::Object;
use mxray_format::model::{Blob, Builder, Code, Kernel, KernelId};
use mxray_llvm::{Job, Llvm, Target};
use schedule::Schedule;
use std::sync::atomic::{AtomicU64, Ordering};

/// Kernels are compiled this many at a time, so that their IR is not all in memory at once.
const BATCH: usize = 256;

/// A kernel with one destination's schedule, and the target to compile that for.
#[derive(Clone, Copy)]
struct Task<'a> {
    kernel: usize,
    destination: usize,
    target: &'a Target,
}

struct Generator<'a> {
    file: &'a Builder,
    listing: &'a Listing,
    optimize: bool,
}

/// Adds the listing, and each kernel's code for each destination.
pub fn generate(
    mut kernels: Kernels,
    file: &mut Builder,
    options: &Options,
    progress: &(dyn Fn(u64, u64) + Sync),
) -> Result<()> {
    file.facts_mut().llvm = Llvm::get()?.version().into();
    let (destinations, count) = (kernels.destinations, kernels.all.len());
    let dispatches = Vec::from_iter(kernels.all.iter().map(|kernel| kernel.dispatches[0]));
    let listing = Listing::of(file, &dispatches, options.debug_source)?;
    let (done, total, mut is_rescheduled) = (AtomicU64::new(0), (count * destinations.len()) as u64, false);
    for first in (0..count).step_by(BATCH) {
        let each = |kernel| {
            let task = move |destination: usize| Task {
                kernel,
                destination,
                target: destinations[destination].judge(),
            };
            (0..destinations.len()).map(task)
        };
        let tasks = Vec::from_iter((first..count.min(first + BATCH)).flat_map(each));
        let generator = Generator { file, listing: &listing, optimize: !options.unoptimized };
        let on_done = || progress(done.fetch_add(1, Ordering::Relaxed) + 1, total);
        let mut objects = generator.compile(&kernels.all, &tasks, &on_done)?;
        let rescheduled = generator.avoid_spills(&mut kernels.all, &tasks, &mut objects)?;
        // An emulated GPU's code was only wanted for the schedule that it settles on.
        let own = tasks.iter().map(|task| Task { target: &destinations[task.destination].target, ..*task });
        let (places, emulated): (Vec<_>, Vec<_>) =
            own.enumerate().filter(|(at, own)| own.target != tasks[*at].target).unzip();
        let on_host = generator.compile(&kernels.all, &emulated, &|| ())?;
        places.into_iter().zip(on_host).for_each(|(at, object)| objects[at] = object);

        for (task, object) in tasks.iter().zip(objects) {
            let (target, blob) =
                (destinations[task.destination].target.name(), Blob::new(Bytes::from(object)));
            let code = Code { target: target.into(), blob: file.add_blob(blob) };
            file[KernelId::at(task.kernel)].code.push(code);
        }
        is_rescheduled |= !rescheduled.is_empty();
        rescheduled.into_iter().for_each(|kernel| kernels.record(kernel, file));
    }
    // A listing may show launches. Its lines stay where they are.
    let listing =
        if is_rescheduled { Listing::of(file, &dispatches, options.debug_source)? } else { listing };
    listing.attach(file);
    Ok(())
}

impl Generator<'_> {
    fn compile(
        &self,
        kernels: &[Scheduled],
        tasks: &[Task],
        on_done: &(dyn Fn() + Sync),
    ) -> Result<Vec<Vec<u8>>> {
        let module = |&Task { kernel, destination, target }: &Task| {
            let (Scheduled { plan, schedules, names, .. }, Kernel { symbol, lines, .. }) =
                (&kernels[kernel], &self.file.kernels()[kernel]);
            let (listing, header_line) = (&self.listing.name, self.listing.header_lines[kernel]);
            let source = dwarf::Source { symbol, listing, header_line, lines, names };
            let platform = if target.is_host() { Platform::Host } else { Platform::Gpu };
            module::write(&plan.body, &schedules[destination], &source, platform, self.optimize)
        };
        let (modules, optimize) = (Vec::from_iter(tasks.iter().map(module)), self.optimize);
        let jobs = Vec::from_iter(tasks.iter().zip(&modules).map(|(task, ir)| Job {
            ir,
            target: task.target,
            optimize,
        }));
        let objects = Llvm::get()?.compile(&jobs, on_done).into_iter().zip(tasks);
        objects
            .map(|(object, task)| object.map_err(|error| blame(self.file, &kernels[task.kernel], error)))
            .collect()
    }

    /// Only LLVM knows how many registers code takes. Where it spills some, this tries smaller schedules until it does not, or
    /// there is none. It gives the kernels that have another schedule now.
    fn avoid_spills(
        &self,
        kernels: &mut [Scheduled],
        tasks: &[Task],
        objects: &mut [Vec<u8>],
    ) -> Result<Vec<usize>> {
        let (mut pending, mut rescheduled) = (Vec::from_iter(0..tasks.len()), Vec::new());
        while !pending.is_empty() {
            pending.retain(|&at| {
                let (Task { kernel, destination, .. }, object) = (tasks[at], &objects[at]);
                let Scheduled { plan, schedules, .. } = &mut kernels[kernel];
                let smaller = spills(object, &self.file.kernels()[kernel].symbol)
                    .then(|| schedules[destination].smaller(plan));
                smaller.flatten().map(|smaller: Schedule| schedules[destination] = smaller).is_some()
            });
            let again = Vec::from_iter(pending.iter().map(|&at| tasks[at]));
            pending
                .iter()
                .zip(self.compile(kernels, &again, &|| ())?)
                .for_each(|(&at, object)| objects[at] = object);
            rescheduled.extend(again.iter().map(|task| task.kernel));
        }
        Ok(rescheduled)
    }
}

fn spills(object: &[u8], symbol: &str) -> bool {
    let metadata = Object::parse(object).and_then(|object| object.metadata(symbol)).ok().flatten();
    metadata.is_some_and(|it| it.vgpr_spills + it.sgpr_spills + it.scratch_bytes > 0)
}

/// Says which part of the model LLVM failed on.
fn blame(file: &Builder, kernel: &Scheduled, error: mxray_llvm::Error) -> Error {
    if error.is_unsupported() {
        return error.into();
    }
    let entities = file[kernel.dispatches[0]].origins.iter().map(|origin| origin.entity);
    let nodes: Vec<_> = entities.map(|entity| file[entity].symbol(entity)).collect();
    Error::Internal(format!("the kernel of {} did not compile: {error}", nodes.join(", ")))
}
