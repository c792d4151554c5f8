//! Tells the launches with which MIGraphX times candidate kernels from those of a run. They have the same names.

use super::paths::Narrowed;
use super::sets::Set;
use rustc_hash::FxHashSet;

/// A candidate of several kernels repeats with this period at most.
const LONGEST_CANDIDATE: usize = 4;

/// Whether the launches before `end` leave the program's order by repeating themselves. A trace that merely starts
/// late or misses a launch does not.
pub(super) fn repeats(candidates: &[Set], narrowed: &Narrowed, end: usize) -> bool {
    let is_repeat =
        |&at: &usize| candidates[at.saturating_sub(LONGEST_CANDIDATE)..at].contains(&candidates[at]);
    narrowed.breaks.iter().take_while(|&&at| at <= end).any(is_repeat)
}

/// Whether the kernels before the first run were loaded for those launches alone.
pub(super) fn were_unloaded(
    mut before: impl Iterator<Item = Option<u64>>,
    after: impl Iterator<Item = Option<u64>>,
) -> bool {
    let later: FxHashSet<_> = after.collect();
    before.all(|id| id.is_some() && !later.contains(&id))
}
