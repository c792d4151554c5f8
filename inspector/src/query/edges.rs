//! The edges of the source graph.

use super::Inspector;
use crate::Result;
use mxray_format::model::EntityId;

impl Inspector {
    /// The entities that define what a node reads, in the order of its inputs.
    pub(crate) fn producers(&self, node: EntityId) -> Result<Vec<EntityId>> {
        let mut producers = Vec::new();
        for tensor in self.program.get(node)?.inputs.into_iter().flatten() {
            producers.extend(self.program.get(tensor)?.producer);
        }
        producers.dedup();
        Ok(producers)
    }

    /// The entities that read what a node defines, by id. Reads every entity.
    pub(crate) fn consumers(&self, node: EntityId) -> Result<Vec<EntityId>> {
        let mut outputs: Vec<_> = self.program.get(node)?.outputs.into_iter().flatten().collect();
        outputs.sort();
        let mut consumers = Vec::new();
        for id in (0..self.program.entity_count()).map(EntityId) {
            if self.program.get(id)?.inputs.iter().flatten().any(|input| outputs.binary_search(input).is_ok())
            {
                consumers.push(id);
            }
        }
        Ok(consumers)
    }
}
