//! Time for each instruction and node, from a profiler's trace.

mod join;

mod schedule;

use super::Inspector;
use crate::{
    Error, Result,
    evidence::{Timing, Trace},
};
use join::Verdict;
use mxray_format::model::InstructionId;
use std::collections::{BTreeMap, HashMap};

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

impl Inspector {
    /// Joins a trace to the program, on kernel names, launch sizes and order.
    pub fn profile(&self, trace: &Trace) -> Result<Profile> {
        let schedule = self.schedule()?;
        let (verdicts, notes) = join::join(&schedule, trace);
        let mut profile = Profile { source: trace.source, notes, ..Profile::default() };
        // Events share their lists of candidates, which are too long to compare for each.
        let mut by_list = HashMap::<(&str, *const [usize]), (&[usize], Timing)>::new();
        for (event, verdict) in trace.events.iter().zip(&verdicts) {
            let timing = match verdict {
                Verdict::Enclosing => continue,
                Verdict::At(slot) => profile.instructions.entry(schedule.slots[*slot].id).or_default(),
                Verdict::Among(_) | Verdict::Foreign => {
                    let slots: &[usize] = if let Verdict::Among(slots) = verdict { slots } else { &[] };
                    &mut by_list.entry((&event.name, slots)).or_insert((slots, Timing::default())).1
                }
            };
            timing.add(event.timing);
            profile.total.add(event.timing);
        }
        let mut unplaced = BTreeMap::<(&str, &[usize]), Timing>::new();
        for ((name, _), (slots, timing)) in by_list {
            unplaced.entry((name, slots)).or_default().add(timing);
        }
        for ((name, slots), timing) in unplaced {
            let list = if slots.is_empty() { &mut profile.unmatched } else { &mut profile.ambiguous };
            let candidates = slots.iter().map(|&slot| schedule.slots[slot].id).collect();
            list.push(Unplaced { name: name.into(), candidates, timing });
        }
        for list in [&mut profile.ambiguous, &mut profile.unmatched] {
            list.sort_by_key(|unplaced| std::cmp::Reverse(unplaced.timing.time));
        }
        if profile.instructions.is_empty() && profile.ambiguous.is_empty() {
            return Err(misfit(&profile));
        }

        profile.nodes = vec![0; self.program.node_count() as usize];
        for (&id, timing) in &profile.instructions {
            for (node, time) in self.time_by_node(id, timing.time)? {
                profile.nodes[node.index()] = profile.nodes[node.index()].saturating_add(time);
            }
        }
        Ok(profile)
    }
}

fn misfit(profile: &Profile) -> Error {
    let example =
        || format!("it has kernels such as `{}`", profile.unmatched.first().map_or("", |first| &first.name));
    let reason = profile.notes.first().cloned().unwrap_or_else(example);
    Error::NoMatch(format!("nothing in the trace is in this program: {reason}"))
}
