//! The time in which a stream ran nothing.

use super::join::{Join, Placement, Verdict};
use crate::evidence::{Process, Timing};
use mxray_format::model::InstructionId;
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default)]
pub(crate) struct Gaps {
    /// Within a run, by the instruction that was waited for.
    pub before: BTreeMap<InstructionId, Timing>,
    pub between_runs: Timing,
}

impl Gaps {
    pub fn within_runs(&self) -> Timing {
        Timing::sum(self.before.values().copied())
    }

    pub(super) fn add(&mut self, join: &Join, process: &Process, placement: &Placement) {
        let mut by_slot = vec![Timing::default(); join.schedule.slots.len()];
        for (_, launches) in placement.streams.iter().filter(|_| process.is_ordered) {
            let (mut busy_until, mut previous, mut idle) = (None, None, 0u64);
            for &at in launches {
                let launch = &process.launches[at];
                let Some(start) = launch.start else { continue };
                idle = idle.saturating_add(busy_until.map_or(0, |end| start.saturating_sub(end)));
                busy_until = busy_until.max(Some(start.saturating_add(launch.timing.time)));
                let slot = match placement.launches[at] {
                    Verdict::At(slot) => Some(slot),
                    Verdict::Foreign => continue,
                    Verdict::Among(_) | Verdict::Tuning => None,
                };
                match previous.zip(slot) {
                    Some((previous, slot)) if join.schedule.starts_over(previous, slot) => {
                        self.between_runs.add(Timing::once(idle))
                    }
                    Some((_, slot)) => by_slot[slot].add(Timing::once(idle)),
                    None => {}
                }
                (previous, idle) = (slot, 0);
            }
        }
        for (slot, timing) in join.schedule.slots.iter().zip(by_slot).filter(|(_, timing)| timing.time > 0) {
            self.before.entry(slot.id).or_default().add(timing);
        }
    }
}
