//! What a constant is in the model: its initializers, the nodes that read it, and whether it is a mask.

use super::{NonFiniteWeight, weight::Weight};
use crate::{Inspector, Result};
use mxray_format::model::{Class, EntityId, EntityKind, InstructionId, TensorId};
use std::collections::{BTreeSet, HashMap};

/// For each tensor of the source graph, the nodes that read it.
type Readers = HashMap<TensorId, Vec<EntityId>>;

impl Inspector {
    pub(super) fn readers_of_tensors(&self) -> Result<Readers> {
        let mut readers = Readers::new();
        for id in self.node_ids() {
            for tensor in self.program.get(id)?.inputs.into_iter().flatten() {
                readers.entry(tensor).or_default().push(id);
            }
        }
        Ok(readers)
    }

    pub(super) fn name_finding(
        &self,
        mut finding: NonFiniteWeight,
        weight: &Weight,
        readers: &Readers,
    ) -> Result<NonFiniteWeight> {
        let (mut makers, mut names, mut labels) = (BTreeSet::new(), Vec::new(), Vec::new());
        if let Some(tensor) = weight.tensor.map(|id| self.program.get(id)).transpose()? {
            makers.extend(tensor.producer);
            names.push(tensor.name);
        }
        for &id in &weight.instructions {
            let row = self.row(id)?;
            makers.extend(row.symbols.iter().map(|symbol| symbol.entity));
            names.extend(row.tensor_name().map(str::to_owned));
            labels.push(row.label);
        }
        (finding.shape, finding.instructions) = (weight.shape.clone(), weight.instructions.clone());
        finding.name = names.into_iter().chain(labels).next().unwrap_or_default();
        let mut nodes = BTreeSet::new();
        for &id in &makers {
            let maker = self.entity(id)?;
            let is_initializer = maker.kind == EntityKind::Initializer;
            finding.initializers.extend(is_initializer.then(|| maker.name.clone()));
            // MIGraphX names a constant after the node that reads it.
            if is_initializer || !self.is_migraphx() {
                nodes.extend(maker.outputs.iter().flatten().filter_map(|it| readers.get(it)).flatten());
            }
        }
        if !self.is_migraphx() {
            nodes.retain(|node| !makers.contains(node));
        }
        if nodes.is_empty() {
            nodes = self.nodes_of_users(&weight.instructions)?;
        }
        finding.readers = nodes.into_iter().map(|id| self.program.symbol(id)).collect::<Result<_, _>>()?;

        // Neither MIGraphX's symbols nor a stripped file can show that something is no initializer.
        let is_made_by_nodes = !self.is_migraphx() && !makers.is_empty() && finding.initializers.is_empty();
        let is_negative = finding.negative_infinities.is_none_or(|count| count == finding.infinities);
        finding.is_mask =
            finding.nans == 0 && is_negative && (is_made_by_nodes || weight.has_one_finite_value()?);
        Ok(finding)
    }

    fn nodes_of_users(&self, constants: &[InstructionId]) -> Result<BTreeSet<EntityId>> {
        let mut nodes = BTreeSet::new();
        for id in self.users_of_any(constants)? {
            let user = self.record(id)?;
            let entities = user
                .origins
                .iter()
                .map(|origin| origin.entity)
                .filter(|_| self.class_of(&user) != Class::Other);
            nodes.extend(entities.filter(|entity| entity.0 < self.program.node_count()));
        }
        Ok(nodes)
    }
}
