//! Where ONNX Runtime ran each node.

use super::times::{Profile, Unplaced};
use crate::evidence::{Timing, Trace};
use crate::{Inspector, Result};
use mxray_format::model::EntityId;

/// A node, or a part of the model that a provider compiled as a whole.
#[derive(Clone, Debug)]
pub(crate) struct ProviderTime {
    pub name: String,
    pub op_type: String,
    pub provider: String,
    pub node: Option<EntityId>,
    pub timing: Timing,
}

impl ProviderTime {
    pub fn is_on_cpu(&self) -> bool {
        self.provider == "CPUExecutionProvider"
    }
}

impl Inspector {
    /// Longest first. They become the profile's times if it has no launches, which they would include.
    pub(super) fn provider_times(&self, trace: &Trace, profile: &mut Profile) -> Result<Vec<ProviderTime>> {
        let mut times = Vec::new();
        for run in trace.processes.iter().flat_map(|process| &process.node_runs) {
            // Its optimiser names a fused node after one of the old ones.
            let fused =
                run.name.trim_end_matches('/').rsplit_once('/').filter(|(_, last)| last.ends_with("Fusion"));
            let mut named = self.program.entities_named(&run.name)?;
            named.extend(
                fused.map(|(name, _)| self.program.entities_named(name)).transpose()?.into_iter().flatten(),
            );
            let node = named.into_iter().find(|id| id.0 < self.program.node_count());
            let (name, op_type, provider) = (run.name.clone(), run.op_type.clone(), run.provider.clone());
            times.push(ProviderTime { name, op_type, provider, node, timing: run.timing });
        }
        times.sort_by_key(|time| std::cmp::Reverse(time.timing.time));
        if profile.total.calls == 0 {
            for ProviderTime { name, node, timing, .. } in &times {
                profile.total.add(*timing);
                match node {
                    Some(node) => {
                        profile.nodes[node.index()] = profile.nodes[node.index()].saturating_add(timing.time)
                    }
                    None => profile.unmatched.push(Unplaced {
                        name: name.clone(),
                        candidates: Vec::new(),
                        timing: *timing,
                    }),
                }
            }
        }
        Ok(times)
    }
}
