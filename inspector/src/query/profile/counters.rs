//! Hardware counters for each instruction and node.

use super::join::{Join, Placement, Verdict};
use crate::evidence::{Numbered, Process};
use crate::{Inspector, Result};
use mxray_format::model::{EntityId, InstructionId};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Derived counters that are totals, though their names are written as those of averages and percentages are.
const TOTALS: [&str; 4] = ["Wavefronts", "FetchSize", "WriteSize", "MemWrites32B"];
/// Words in a name that make it an average, an extreme, a rate or a constant.
const NOT_TOTALS: [&str; 15] = [
    "avr",
    "avg",
    "mean",
    "min",
    "max",
    "util",
    "utilization",
    "percent",
    "pct",
    "rate",
    "ratio",
    "bandwidth",
    "bw",
    "occupancy",
    "per",
];
const CONSTANTS: [&str; 4] = ["SE_NUM", "SIMD_NUM", "CU_NUM", "XCC_NUM"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Counters {
    names: Numbered<String>,
    /// Over the whole trace, also what was not placed.
    pub total: Values,
    pub instructions: BTreeMap<InstructionId, Values>,
    pub nodes: BTreeMap<EntityId, Values>,
}

/// For each counter that was read, the sum of its values and how many those are.
#[derive(Clone, Debug, Default)]
pub(crate) struct Values(BTreeMap<u32, (f64, f64)>);

impl Values {
    fn add(&mut self, counter: u32, sum: f64, count: f64) {
        let known = self.0.entry(counter).or_default();
        *known = (known.0 + sum, known.1 + count);
    }
}

impl Counters {
    /// Whether a counter's values add up. The hardware's own are in capitals, and all do.
    pub fn is_count(name: &str) -> bool {
        let is_hardware = !name.trim_end_matches("_sum").contains(char::is_lowercase);
        let is_reduced =
            name.split('_').any(|word| NOT_TOTALS.iter().any(|known| word.eq_ignore_ascii_case(known)));
        TOTALS.contains(&name) || is_hardware && !is_reduced && !CONSTANTS.contains(&name)
    }

    /// Each counter's name, with the sum of a count or the mean of a ratio.
    pub fn read<'a>(&'a self, values: &'a Values) -> impl Iterator<Item = (&'a str, f64)> {
        values.0.iter().map(|(&counter, &(sum, count))| {
            let name = self.names.at(counter);
            (&**name, if Self::is_count(name) { sum } else { sum / count })
        })
    }

    pub(super) fn add(&mut self, join: &Join, process: &Process, placement: &Placement) {
        let counters = self.names.adopt(process.counters.iter().cloned());
        let mut by_slot = FxHashMap::<usize, Values>::default();
        for reading in &process.readings {
            let (counter, count) = (counters[reading.counter as usize], reading.count.into());
            self.total.add(counter, reading.sum, count);
            if let Some(Verdict::At(slot)) =
                process.position_of(reading.launch).map(|at| placement.launches[at])
            {
                by_slot.entry(slot).or_default().add(counter, reading.sum, count);
            }
        }
        for (slot, values) in by_slot {
            let known = self.instructions.entry(join.schedule.slots[slot].id).or_default();
            values.0.into_iter().for_each(|(counter, (sum, count))| known.add(counter, sum, count));
        }
    }

    /// A node gets the same share of an instruction's counts as of its time, and so the same ratios.
    pub(super) fn divide_among_nodes(&mut self, inspector: &Inspector) -> Result<()> {
        const WHOLE: u64 = 1 << 40;
        for (&id, values) in &self.instructions {
            for (node, share) in inspector.time_by_node(id, WHOLE)?.into_iter().filter(|share| share.1 > 0) {
                let (known, share) = (self.nodes.entry(node).or_default(), share as f64 / WHOLE as f64);
                values
                    .0
                    .iter()
                    .for_each(|(&counter, (sum, count))| known.add(counter, sum * share, count * share));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// By their expressions in rocprofiler's own definitions.
    #[test]
    fn only_totals_are_counts() {
        for name in [
            "SQ_WAVES",
            "TCC_HIT_sum",
            "TCC_HIT[3]",
            "FETCH_SIZE",
            "FetchSize",
            "Wavefronts",
            "GRBM_GUI_ACTIVE",
        ] {
            assert!(Counters::is_count(name), "{name}");
        }
        for name in [
            "L2CacheHit",
            "VALUInsts",
            "OccupancyPercent",
            "TA_BUSY_avr",
            "TCC_WRREQ_STALL_max",
            "GPU_UTIL",
            "CU_NUM",
        ] {
            assert!(!Counters::is_count(name), "{name}");
        }
    }
}
