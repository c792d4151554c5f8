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
use dispatches::Scheduled;
use mxray_format::Bytes;
use mxray_format::model::{Blob, Builder, Code, Kernel, KernelId};
use mxray_llvm::{Job, Llvm, Target};
use std::sync::atomic::{AtomicU64, Ordering};

/// Kernels are compiled this many at a time, so that their IR is not all in memory at once.
const BATCH: usize = 256;

/// Adds the listing, and each kernel's code for each target.
pub fn generate(
    kernels: &[Scheduled],
    targets: &[Target],
    file: &mut Builder,
    options: &Options,
    progress: &(dyn Fn(u64, u64) + Sync),
) -> Result<()> {
    let llvm = Llvm::get()?;
    file.facts_mut().llvm = llvm.version().into();
    let listing = listing::add(
        file,
        &kernels.iter().map(|kernel| kernel.dispatch).collect::<Vec<_>>(),
        options.debug_source,
    )?;
    let (done, total, optimize) =
        (AtomicU64::new(0), (kernels.len() * targets.len()) as u64, !options.unoptimized);
    for first in (0..kernels.len()).step_by(BATCH) {
        let batch: Vec<_> = (first..kernels.len().min(first + BATCH))
            .flat_map(|at| (0..targets.len()).map(move |target| (at, target)))
            .collect();
        let module = |&(at, target): &(usize, usize)| {
            let (Scheduled { plan, schedules, names, .. }, Kernel { symbol, lines, .. }) =
                (&kernels[at], &file.kernels()[at]);
            let source = dwarf::Source {
                symbol,
                listing: &listing.name,
                header_line: listing.header_lines[at],
                lines,
                names,
            };
            module::write(
                &plan.body,
                &schedules[target],
                &source,
                if targets[target].is_host() { Platform::Host } else { Platform::Gpu },
                optimize,
            )
        };
        let modules: Vec<_> = batch.iter().map(module).collect();
        let jobs: Vec<_> = batch
            .iter()
            .zip(&modules)
            .map(|(&(_, target), ir)| Job { ir, target: &targets[target], optimize })
            .collect();
        let objects = llvm.compile(&jobs, || progress(done.fetch_add(1, Ordering::Relaxed) + 1, total));
        for ((at, target), object) in batch.into_iter().zip(objects) {
            let object = object.map_err(|error| blame(file, &kernels[at], error))?;
            let blob = file.add_blob(Blob::new(Bytes::from(object)));
            file[KernelId::at(at)].code.push(Code { target: targets[target].name().into(), blob });
        }
    }
    Ok(())
}

/// Says which part of the model LLVM failed on.
fn blame(file: &Builder, kernel: &Scheduled, error: mxray_llvm::Error) -> Error {
    if error.is_unsupported() {
        return error.into();
    }
    let entities = file[kernel.dispatch].origins.iter().map(|origin| origin.entity);
    let nodes: Vec<_> = entities.map(|entity| file[entity].symbol(entity)).collect();
    Error::Internal(format!("the kernel of {} did not compile: {error}", nodes.join(", ")))
}
