//! What became slower or faster between two builds.

use super::Analysis;
use crate::{Inspector, Result};
use indexmap::IndexMap;
use mxray_format::model::EntityId;

/// A node's nanoseconds in an average run of each of two builds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Slowdown {
    /// The node's symbol or, unless both builds have symbols, the name of some kernels.
    pub name: String,
    /// In the first.
    pub before: u64,
    /// In the second.
    pub after: u64,
}

impl Inspector {
    /// Each node that took time in either build, the most slowed first.
    pub fn slowdowns(&self, ours: &Analysis, other: &Self, theirs: &Analysis) -> Result<Vec<Slowdown>> {
        let by_node = self.program.node_count() > 0 && other.program.node_count() > 0;
        let mut times = IndexMap::<String, [u64; 2]>::new();
        for (side, (inspector, analysis)) in [(self, ours), (other, theirs)].into_iter().enumerate() {
            for (name, time) in inspector.named_times(analysis, by_node)? {
                let sum = &mut times.entry(name).or_default()[side];
                *sum = sum.saturating_add(time);
            }
        }
        let mut all: Vec<_> =
            times.into_iter().map(|(name, [before, after])| Slowdown { name, before, after }).collect();
        all.sort_by_key(|one| i128::from(one.before) - i128::from(one.after));
        Ok(all)
    }

    fn named_times(&self, analysis: &Analysis, by_node: bool) -> Result<Vec<(String, u64)>> {
        let per_run = analysis.per_run.iter().map(|(&id, &time)| (id, time));
        if !by_node {
            return per_run.map(|(id, time)| Ok((self.row(id)?.title().into(), time))).collect();
        }
        let mut nodes = self.times_by_node(per_run)?;
        for time in analysis.providers.iter().filter(|_| analysis.per_run.is_empty()) {
            time.node.into_iter().for_each(|node| nodes[node.index()] = time.timing.mean());
        }
        let timed = nodes.into_iter().enumerate().filter(|(_, time)| *time > 0);
        timed.map(|(at, time)| Ok((self.program.symbol(EntityId::at(at))?, time))).collect()
    }
}
