//! What the runtime's kernel ids add: launches with one id ran the same code.

use super::schedule::Schedule;
use super::sets::Sets;
use super::verdict::Verdict;
use crate::evidence::Process;
use rustc_hash::{FxHashMap, FxHashSet};

/// Some writers give every kernel one id.
pub(super) fn has_sound_ids(process: &Process) -> bool {
    let mut names = FxHashMap::default();
    process
        .kernels
        .iter()
        .all(|kernel| kernel.id.is_none_or(|id| *names.entry(id).or_insert(&kernel.name) == &kernel.name))
}

/// Narrows each ambiguous launch to what the certain launches with its id are.
pub(super) fn narrow(schedule: &Schedule, process: &Process, verdicts: &mut [Verdict], sets: &mut Sets) {
    let id_of = |at: usize| process.kernels.at(process.launches[at].kernel).id;
    let mut seen_at = FxHashMap::<u64, FxHashSet<usize>>::default();
    for (at, verdict) in verdicts.iter().enumerate() {
        if let (&Verdict::At(slot), Some(id)) = (verdict, id_of(at)) {
            seen_at.entry(id).or_default().insert(slot);
        }
    }
    let code = |slot: &usize| schedule.slots[*slot].kernel;
    // MIGraphX loads each instruction's code anew, so its ids are those of instructions. The trace must show that.
    let placed: FxHashSet<_> = seen_at.values().flatten().filter(|slot| code(slot).is_some()).collect();
    let shares_code = placed.iter().map(|slot| code(slot)).collect::<FxHashSet<_>>().len() < placed.len();
    let is_per_instruction = shares_code
        && seen_at.values().all(|slots| slots.len() == 1 || slots.iter().all(|slot| code(slot).is_none()));

    let mut known = FxHashMap::default();
    for (at, verdict) in verdicts.iter_mut().enumerate() {
        let (Verdict::Among(set), Some(id)) = (*verdict, id_of(at)) else { continue };
        let Some(seen) = seen_at.get(&id) else { continue };
        *verdict = *known.entry((id, set)).or_insert_with(|| {
            let codes: FxHashSet<_> = seen.iter().map(code).collect();
            let fits = |slot| match code(&slot) {
                None => true,
                Some(_) if is_per_instruction => seen.contains(&slot),
                own => codes.contains(&own),
            };
            match Verdict::among(sets.filtered(set, fits), sets) {
                Verdict::Foreign => Verdict::Among(set),
                narrowed => narrowed,
            }
        });
    }
}
