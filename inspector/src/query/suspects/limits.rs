//! What each kind of evidence leaves open, and so tells the others.

use indexmap::{IndexMap, IndexSet};
use mxray_format::model::InstructionId;
use std::collections::{HashMap, HashSet};

/// The launches that are not known to have finished.
#[derive(Default)]
pub(super) struct InFlight {
    /// Each instruction's latest launch, likeliest first.
    pub launches: IndexMap<InstructionId, Latest>,
    /// The instructions that launched each kernel, which for a library's is known in no other way.
    pub by_name: HashMap<String, IndexSet<InstructionId>>,
    /// What each launch with pointers may be, finished or not.
    pub owners: HashMap<usize, Vec<InstructionId>>,
}

#[derive(Clone, Copy)]
pub(super) struct Latest {
    /// Its position in the log.
    pub at: usize,
    /// How many launches follow it.
    pub later: usize,
}

pub(super) struct Limits<'a> {
    /// Each holds the culprit, if it is about the same launch at all.
    pub sets: Vec<HashSet<InstructionId>>,
    pub in_flight: &'a InFlight,
}

impl Limits<'_> {
    /// Those candidates that the other evidence allows, likeliest first.
    pub fn narrow(&self, mut candidates: Vec<InstructionId>) -> Vec<InstructionId> {
        let mut keep = |is_allowed: &dyn Fn(&InstructionId) -> bool| {
            if candidates.iter().any(is_allowed) {
                candidates.retain(is_allowed);
            }
        };
        self.sets.iter().for_each(|set| keep(&|id| set.contains(id)));
        keep(&|id| self.in_flight.launches.contains_key(id));
        candidates.sort_by_key(|id| self.in_flight.launches.get_index_of(id));
        candidates
    }
}
