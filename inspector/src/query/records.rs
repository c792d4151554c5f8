//! Records that are decoded once, however often they are asked for.
//!
//! An instruction may have any number of origins, operands and users, and a node any number of
//! inputs. Decoding such a record anew for each of its neighbours would cost the square of that.

use super::{Inspector, NamedRow};
use crate::Result;
use mxray_format::model::{
    Attribute, Attributes, Entity, EntityId, Instruction, InstructionId, Kernel, KernelId, Origin, Rewrite,
    RewriteId,
};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

/// A value of more items than this is kept for good.
const WIDE: usize = 64;
/// So many of the others are kept, since neighbours are mostly asked for together.
const RECENT: usize = 64;
/// So many bytes of text take about as long to decode as one item.
const BYTES_PER_ITEM: usize = 256;

#[derive(Default)]
pub(super) struct Records {
    instructions: Kept<Instruction>,
    rows: Kept<NamedRow>,
    brief_rows: Kept<NamedRow>,
    entities: Kept<Entity>,
    kernels: Kept<Kernel>,
    rewrites: Kept<Rewrite>,
    users: Kept<Vec<InstructionId>>,
}

impl Inspector {
    /// No row on a screen has room for more origins than this.
    pub(crate) const BRIEF: usize = 256;

    /// An instruction's record.
    pub(crate) fn record(&self, id: InstructionId) -> Result<Arc<Instruction>> {
        self.indexes.records.instructions.get(id.0, instruction_items, || {
            let mut instruction = self.program.get(id)?;
            // `origins_for` relies on their order, which decoding does not check.
            instruction.origins.sort_by_key(|origin| origin.entity);
            Ok(instruction)
        })
    }

    /// The same as [`Self::row`], for one that may be asked for many times.
    pub(crate) fn shared_row(&self, id: InstructionId) -> Result<Arc<NamedRow>> {
        let items = |row: &NamedRow| instruction_items(&row.instruction);
        self.indexes.records.rows.get(id.0, items, || self.row_of(id, Instruction::clone(&*self.record(id)?)))
    }

    /// An instruction with only its first [`Self::BRIEF`] origins.
    pub(crate) fn row_in_brief(&self, id: InstructionId) -> Result<Arc<NamedRow>> {
        let items = |row: &NamedRow| instruction_items(&row.instruction);
        self.indexes.records.brief_rows.get(id.0, items, || {
            let mut instruction = Instruction::clone(&*self.record(id)?);
            instruction.origins.truncate(Self::BRIEF);
            self.row_of(id, instruction)
        })
    }

    /// A source entity's record.
    pub(crate) fn entity(&self, id: EntityId) -> Result<Arc<Entity>> {
        let items = |entity: &Entity| {
            let texts = entity.metadata.iter().map(|(_, value)| value).chain([&entity.doc]);
            let bytes: usize = texts.map(String::len).sum();
            entity.inputs.len() + entity.outputs.len() + items_of(&entity.attributes) + bytes / BYTES_PER_ITEM
        };
        self.indexes.records.entities.get(id.0, items, || Ok(self.program.get(id)?))
    }

    pub(super) fn kernel(&self, id: KernelId) -> Result<Arc<Kernel>> {
        let items = |kernel: &Kernel| {
            let texts = kernel.schedules.iter().map(|it| it.name.len() + it.details.len() + it.reason.len());
            let tiles = kernel.schedules.iter().map(|it| 1 + it.tile.len()).sum::<usize>();
            kernel.lines.len() + kernel.argument_offsets.len() + tiles + texts.sum::<usize>() / BYTES_PER_ITEM
        };
        self.indexes.records.kernels.get(id.0, items, || Ok(self.program.get(id)?))
    }

    pub(super) fn rewrite(&self, id: RewriteId) -> Result<Arc<Rewrite>> {
        let items = |rewrite: &Rewrite| rewrite.took.len() + rewrite.made.len();
        self.indexes.records.rewrites.get(id.0, items, || Ok(self.program.get(id)?))
    }

    /// The same as [`Self::users`], for an instruction that many entities may share.
    pub(super) fn shared_users(&self, id: InstructionId) -> Result<Arc<Vec<InstructionId>>> {
        let sharers = self.record(id)?.origins.len();
        self.indexes.records.users.get(id.0, |users| users.len() + sharers, || self.users(id))
    }
}

/// Those origins of a [record](Inspector::record) that name an entity.
pub(crate) fn origins_for(record: &Instruction, entity: EntityId) -> &[Origin] {
    let rest = &record.origins[record.origins.partition_point(|origin| origin.entity < entity)..];
    &rest[..rest.partition_point(|origin| origin.entity == entity)]
}

fn instruction_items(instruction: &Instruction) -> usize {
    let Instruction { inputs, results, submodules, origins, attributes, life, .. } = instruction;
    let lists = [inputs.len(), results.len(), submodules.len(), origins.len(), life.past_inputs.len()];
    lists.iter().sum::<usize>() + items_of(attributes)
}

fn items_of(attributes: &Attributes) -> usize {
    fn items(value: &Attribute) -> usize {
        1 + match value {
            Attribute::Text(text) => text.len() / BYTES_PER_ITEM,
            Attribute::Bytes(bytes) => bytes.len() / BYTES_PER_ITEM,
            Attribute::List(list) => list.iter().map(items).sum(),
            Attribute::Map(entries) => items_of(entries),
            _ => 0,
        }
    }
    attributes.iter().map(|(_, value)| items(value)).sum()
}

/// Values by id: all the wide ones that were ever made, and the latest of the others.
struct Kept<V>(Mutex<Shelves<V>>);

struct Shelves<V> {
    wide: HashMap<u32, Arc<V>>,
    recent: [Option<(u32, Arc<V>)>; RECENT],
}

impl<V> Default for Kept<V> {
    fn default() -> Self {
        Self(Mutex::new(Shelves { wide: HashMap::new(), recent: [const { None }; RECENT] }))
    }
}

impl<V> Kept<V> {
    fn get(
        &self,
        id: u32,
        items: impl FnOnce(&V) -> usize,
        make: impl FnOnce() -> Result<V>,
    ) -> Result<Arc<V>> {
        let (shelves, place) =
            (|| self.0.lock().unwrap_or_else(PoisonError::into_inner), id as usize % RECENT);
        {
            let Shelves { wide, recent } = &*shelves();
            let recent = recent[place].as_ref().filter(|(known, _)| *known == id).map(|(_, value)| value);
            if let Some(value) = recent.or_else(|| wide.get(&id)) {
                return Ok(value.clone());
            }
        }
        // Made outside the lock, so that it does not hold up another thread.
        let value = Arc::new(make()?);
        if items(&value) > WIDE {
            shelves().wide.insert(id, value.clone());
        } else {
            shelves().recent[place] = Some((id, value.clone()));
        }
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_wide_values_outlast_those_after_them() {
        let (kept, mut made) = (Kept::<usize>::default(), Vec::new());
        let narrow = RECENT as u32;
        for id in [0, narrow, narrow, 2 * narrow, 0, narrow] {
            let items = if id == 0 { WIDE + 1 } else { id as usize / RECENT };
            let make = || {
                made.push(id);
                Ok(items)
            };
            assert_eq!(*kept.get(id, |&items| items, make).unwrap(), items);
        }
        assert_eq!(made, [0, narrow, 2 * narrow, narrow]);
    }
}
