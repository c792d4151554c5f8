//! A trace's time, divided among instructions and nodes.

use super::join::{Join, Placement, Verdict};
use crate::evidence::{Process, Timing};
use crate::{Inspector, Result};
use mxray_format::model::InstructionId;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// A trace's time, divided among a program's instructions. Each launch is counted once.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// What wrote the trace.
    pub source: &'static str,
    /// All that the trace holds: the sum of the placed, the ambiguous and the unmatched.
    pub total: Timing,
    /// The instructions that the trace certainly timed, by index.
    pub instructions: BTreeMap<InstructionId, Timing>,
    /// For each node, its share of those instructions' nanoseconds.
    pub nodes: Vec<u64>,
    /// What may belong to any of several instructions, and so is given to none; longest first.
    pub ambiguous: Vec<Unplaced>,
    /// What is not in the program; longest first.
    pub unmatched: Vec<Unplaced>,
    /// What a reader should know about the fit.
    pub notes: Vec<String>,
}

/// Launches of one name that belong to no one instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unplaced {
    /// The kernel's name in the trace.
    pub name: String,
    /// The instructions that they may be.
    pub candidates: Vec<InstructionId>,
    /// Their time.
    pub timing: Timing,
}

#[derive(Default)]
pub(super) struct Tally {
    by_slot: BTreeMap<usize, Timing>,
    /// By name and candidates.
    unplaced: BTreeMap<(String, Vec<InstructionId>), Timing>,
    pub tuning: Timing,
}

impl Tally {
    pub fn add(&mut self, join: &Join, process: &Process, placement: &Placement) {
        let mut alike = FxHashMap::<(u32, Verdict), Timing>::default();
        for (launch, &verdict) in process.launches.iter().zip(&placement.launches) {
            alike.entry((launch.kernel, verdict)).or_default().add(launch.timing);
        }
        for ((kernel, verdict), timing) in alike {
            let timings = match verdict {
                // The time of a branch or a loop is that of the launches inside it.
                _ if join.encloses(verdict) => continue,
                Verdict::At(slot) => self.by_slot.entry(slot).or_default(),
                _ => self
                    .unplaced
                    .entry((process.kernels.at(kernel).name.clone(), join.instructions(verdict)))
                    .or_default(),
            };
            timings.add(timing);
            if verdict == Verdict::Tuning {
                self.tuning.add(timing);
            }
        }
    }

    /// Each instruction's nanoseconds in an average run. Outside a loop, a kernel is launched once in each.
    pub fn per_run(&self, join: &Join) -> BTreeMap<InstructionId, u64> {
        let slots = || self.by_slot.iter().map(|(&at, timing)| (&join.schedule.slots[at], timing));
        let runs = slots().filter(|(slot, _)| slot.launches_once()).map(|(_, timing)| timing.calls).max();
        let runs = runs.or(slots().map(|(_, timing)| timing.calls).min()).unwrap_or(1).max(1);
        slots()
            .map(|(slot, timing)| {
                (slot.id, if slot.launches_once() { timing.mean() } else { timing.time / runs })
            })
            .collect()
    }

    pub fn finish(self, inspector: &Inspector, join: &Join) -> Result<Profile> {
        let mut profile = Profile {
            total: Timing::sum(self.by_slot.values().chain(self.unplaced.values()).copied()),
            instructions: self
                .by_slot
                .into_iter()
                .map(|(at, timing)| (join.schedule.slots[at].id, timing))
                .collect(),
            ..Profile::default()
        };
        for ((name, candidates), timing) in self.unplaced {
            let list = if candidates.is_empty() { &mut profile.unmatched } else { &mut profile.ambiguous };
            list.push(Unplaced { name, candidates, timing });
        }
        for list in [&mut profile.ambiguous, &mut profile.unmatched] {
            list.sort_by_key(|unplaced| std::cmp::Reverse(unplaced.timing.time));
        }
        profile.nodes =
            inspector.times_by_node(profile.instructions.iter().map(|(&id, timing)| (id, timing.time)))?;
        Ok(profile)
    }
}

impl Inspector {
    /// For each node, its share of these instructions' times.
    pub(super) fn times_by_node(
        &self,
        times: impl Iterator<Item = (InstructionId, u64)>,
    ) -> Result<Vec<u64>> {
        let mut nodes = vec![0u64; self.program.node_count() as usize];
        for (id, time) in times {
            for (node, share) in self.time_by_node(id, time)? {
                nodes[node.index()] = nodes[node.index()].saturating_add(share);
            }
        }
        Ok(nodes)
    }
}
