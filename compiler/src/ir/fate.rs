//! What became of each source entity and tensor.

use super::graph::Graph;
use super::ids::{InstructionId, Value};
use super::op::{Op, View};
use mxray_format::model::{EntityId, Fate, ModuleKind, Origin, RewriteId, Role, TensorId};
use rustc_hash::FxHashMap;

impl Graph {
    /// The fate of each of the first `count` entities, and the rewrite that decided it.
    pub fn fates(&self, count: usize) -> Vec<(Fate, RewriteId)> {
        let mut fates = vec![(Fate::Unknown, RewriteId(0)); count];
        let mut offer = |entity: EntityId, fate: Fate, step: RewriteId| {
            if let Some(best) = fates.get_mut(entity.index()).filter(|best| fate < best.0) {
                *best = (fate, step);
            }
        };
        self.evaluated.iter().for_each(|(&entity, &step)| offer(entity, Fate::Folded, step));
        for module in
            [ModuleKind::Body, ModuleKind::Graph].into_iter().flat_map(|kind| self.live_modules(kind))
        {
            let (order, is_body) = (self.order(module), self[module].kind == ModuleKind::Body);
            let computes = |op: &Op| op.is_pure() && !op.only_indexes() && op.as_constant().is_none();
            let is_copy = is_body && !order.iter().any(|&id| computes(&self[id].op));
            for instruction in order.into_iter().map(|id| &self[id]) {
                let expands = matches!(instruction.op, Op::View(View::Broadcast { .. }))
                    && !self.shape(instruction.inputs[0]).strides.is_empty();
                for origin in &instruction.origins {
                    let (fate, step) = match (&instruction.op, origin.role) {
                        (Op::Dispatch | Op::Check(_) | Op::Measure { .. }, _)
                        | (Op::Parameter | Op::Return | Op::Constant(_), Role::Inserted) => continue,
                        (Op::Constant(_), _) => (Fate::Folded, RewriteId(0)),
                        (Op::Opaque { .. }, _) => (Fate::Opaque, RewriteId(0)),
                        (_, Role::Merged) => {
                            (Fate::Merged, *self.merged.get(&origin.entity).unwrap_or(&origin.added_by))
                        }
                        // Expanding a constant, or assisting a duplicate, is not the node's own work.
                        (_, Role::Inserted)
                            if (is_copy && expands) || self.merged.contains_key(&origin.entity) =>
                        {
                            continue;
                        }
                        (op, _) if op.only_indexes() && !is_copy => (Fate::View, origin.added_by),
                        _ => (Fate::Kernel, origin.added_by),
                    };
                    offer(origin.entity, fate, step);
                }
            }
        }
        for (at, fate) in fates.iter_mut().enumerate().filter(|(_, fate)| fate.0 == Fate::Unknown) {
            *fate = (Fate::Removed, self.dropped.get(&EntityId::at(at)).copied().unwrap_or_default());
        }
        fates
    }

    /// Whether the compiler took an instruction's value, as it does one that decides a shape.
    pub fn was_evaluated(&self, id: InstructionId) -> bool {
        self[id].origins.iter().any(|origin| self.evaluated.contains_key(&origin.entity))
    }

    /// Whether these are the origins of something that was made for a node that no output depends on.
    pub fn is_unneeded(&self, origins: &[Origin]) -> bool {
        origins.iter().any(|origin| self.unneeded.contains(&origin.entity))
    }

    /// The live value that holds each source tensor, where one does.
    pub fn tensor_values(&self) -> Vec<(TensorId, Value)> {
        // Remembering where a walk ended keeps a long chain of replacements linear.
        let mut ends: FxHashMap<Value, Value> = FxHashMap::default();
        let mut follow = |start: Value| {
            let (mut path, mut value) = (Vec::new(), start);
            while let Some(&next) = ends.get(&value).or_else(|| self.successors.get(&value)) {
                path.push(std::mem::replace(&mut value, next));
            }
            ends.extend(path.into_iter().map(|passed| (passed, value)));
            value
        };
        let values = self.tensors.iter().map(|&(tensor, value)| (tensor, follow(value)));
        values.filter(|(_, value)| self[value.instruction].is_live()).collect()
    }
}
