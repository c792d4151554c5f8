//! How well a trace fits its program as a whole.

use super::{names::Fit, schedule::Schedule, sets::Sets, verdict::Verdict};
use crate::evidence::{Kernel, Process};
use crate::text::counted;
use rustc_hash::FxHashSet;

#[derive(Default)]
pub(super) struct Doubts {
    /// The places where the trace leaves the program's order.
    pub breaks: usize,
    tuning: usize,
    /// The launches with one of the program's names that are none of its own.
    misfits: usize,
    /// How the first of those differs.
    example: Option<String>,
    /// The launches of other kernels that a compiler of models made.
    strangers: usize,
    fitting: usize,
    shown: FxHashSet<Verdict>,
}

/// Whether a name is as MIGraphX or we would give it.
fn is_generated(name: &str) -> bool {
    let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    let is_numbered = name.rsplit_once('_').is_some_and(|(_, number)| number.parse::<u32>().is_ok());
    is_plain && (name.ends_with("_kernel") || name.starts_with("mlir_") || is_numbered)
}

fn difference(kernel: &Kernel, fit: Fit) -> String {
    let (name, (grid, workgroup)) = (&kernel.name, kernel.size.unwrap_or_default());
    match kernel.code_bytes.filter(|_| fit == Fit::OtherCode) {
        Some(bytes) => {
            format!("other code than in this file, such as `{name}` from an object of {bytes} bytes")
        }
        None => format!(
            "other sizes than in this file, such as `{name}` with grid {grid} and workgroup {workgroup}"
        ),
    }
}

impl Doubts {
    pub fn add(&mut self, process: &Process, fits: &[Fit], verdicts: &[Verdict], schedule: &Schedule) {
        let generated: Vec<_> = process.kernels.iter().map(|kernel| is_generated(&kernel.name)).collect();
        for (launch, &verdict) in process.launches.iter().zip(verdicts) {
            let label = process.kernels.at(launch.kernel).label.as_ref();
            let is_own =
                |label: &str| matches!(verdict, Verdict::At(slot) if schedule.slots[slot].label == label);
            match (verdict, fits[launch.kernel as usize]) {
                (Verdict::Tuning, _) => self.tuning += 1,
                (_, Fit::Unknown | Fit::Slots(_)) if label.is_some_and(|label| !is_own(label)) => {
                    self.strangers += 1;
                    self.shown.insert(verdict);
                }
                (Verdict::Foreign, Fit::Unknown) => {
                    self.strangers += usize::from(generated[launch.kernel as usize])
                }
                (Verdict::Foreign, fit) => {
                    self.misfits += 1;
                    self.example.get_or_insert_with(|| difference(process.kernels.at(launch.kernel), fit));
                }
                (_, Fit::Unknown) => {}
                _ => {
                    self.fitting += 1;
                    self.shown.insert(verdict);
                }
            }
        }
    }

    /// Most of the program's kernels are missing, and most of the generated kernels in the trace are not its own.
    pub fn is_chance(&self, schedule: &Schedule, sets: &Sets) -> bool {
        let has_kernels = schedule.slots.iter().any(|slot| slot.kernel.is_some());
        let counts = |slot: &usize| schedule.slots[*slot].kernel.is_some() || !has_kernels;
        let shown: FxHashSet<_> =
            self.shown.iter().flat_map(|verdict| verdict.slots(sets)).copied().filter(counts).collect();
        let all = (0..schedule.slots.len()).filter(counts).count();
        2 * shown.len() < all && self.misfits + self.strangers > self.fitting
    }

    pub fn notes(&self) -> Vec<String> {
        let misfits = self.example.as_ref().map(|example| {
            let count = counted(self.misfits, "launch");
            format!("{count} of the program's kernels had {example}: is the trace of another build?")
        });
        let breaks = (self.breaks > 0).then(|| {
            let count = counted(self.breaks, "place");
            format!("the trace leaves the program's order in {count}: launches are missing or mixed")
        });
        let tuning = (self.tuning > 0).then(|| {
            format!(
                "{} before the first run tuned kernels, and went to no node",
                counted(self.tuning, "launch")
            )
        });
        [misfits, breaks, tuning].into_iter().flatten().collect()
    }
}
