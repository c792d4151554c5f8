//! The instructions that a kernel may be, which a log names without its place in a run.

use super::limits::InFlight;
use crate::evidence::{Kernel, Process};
use crate::query::profile::join::Join;
use crate::{Inspector, Result, text};
use mxray_format::model::{InstructionId, KernelId};

/// For each kernel, in the program's order.
pub(super) fn candidates(
    inspector: &Inspector,
    join: &mut Join,
    kernels: &[&Kernel],
    in_flight: &InFlight,
) -> Result<Vec<Vec<InstructionId>>> {
    let of_kernel = |&kernel: &&Kernel| {
        // Alone, since the lengths of other kernels' objects must not count against it.
        let mut process = Process::default();
        process.kernels.number(kernel.clone());
        let verdict = join.place(&process).kernels[0];
        let mut ids = join.instructions(verdict);
        if ids.is_empty() {
            ids = in_flight
                .by_name
                .get(&kernel.name)
                .map(|ids| ids.iter().copied().collect())
                .unwrap_or_default();
        }
        if ids.is_empty() {
            ids = join.callers(&kernel.name);
        }
        if ids.is_empty() && kernel.size.is_none() {
            ids = by_object(inspector, kernel)?;
        }
        Ok(ids)
    };
    kernels.iter().map(of_kernel).collect()
}

/// The dispatches whose code object has the right length, and a function of that name if there is one.
fn by_object(inspector: &Inspector, function: &Kernel) -> Result<Vec<InstructionId>> {
    let (Some(bytes), mut ids) = (function.code_bytes, Vec::new()) else { return Ok(Vec::new()) };
    for kernel in (0..inspector.program().kernel_count()).map(KernelId) {
        if !inspector.code_lengths(kernel)?.contains(&bytes) {
            continue;
        }
        let Ok(Some(code)) = inspector.kernel_code(kernel) else { continue };
        let has = |name| code.object.function(name).is_ok();
        if function.name.is_empty() || has(function.symbol.as_ref().unwrap_or(&function.name)) {
            ids.extend(inspector.dispatches(kernel)?);
        }
    }
    ids.sort();
    Ok(ids)
}

pub(super) fn quoted(kernel: &Kernel) -> String {
    format!("`{}`", text::shorten(&kernel.name, 120))
}

/// Why a kernel has no candidates.
pub(super) fn explain_stranger(join: &Join, kernel: &Kernel) -> String {
    let name = kernel.symbol.as_ref().unwrap_or(&kernel.name);
    match kernel.size.filter(|_| join.schedule.slots.iter().any(|slot| slot.name == *name)) {
        _ if name.is_empty() => "the log has waves, but does not say of which kernel".into(),
        Some((grid, workgroup)) => format!(
            "this program never launches {} with grid {grid} and workgroup {workgroup}: the log is of another \
             program or build",
            quoted(kernel)
        ),
        None => format!("{} is not a kernel of this program: the log is of another program", quoted(kernel)),
    }
}
