//! One side of a comparison, under names that survive renumbering.

use super::{Change, Pairing};
use crate::{Inspector, Result, parallel::side_by_side};
use mxray_format::{
    Program, migraphx,
    model::{Entity, EntityId, Instruction, InstructionId},
};

/// A number that an entity shares only with its counterpart in the other program.
pub(super) type Key = usize;

pub(super) struct Build<'a> {
    pub inspector: &'a Inspector,
    /// For each entity; none unless both sides have symbols.
    keys: Vec<Key>,
}

impl<'a> Build<'a> {
    /// Both sides. Entities of one name are each other's counterparts in the order in which they come.
    pub fn both(a: &'a Inspector, b: &'a Inspector) -> Result<[Self; 2]> {
        let by_node = a.program().node_count() > 0 && b.program().node_count() > 0;
        let names = |side: &Inspector| if by_node { names(side.program()) } else { Ok(Vec::new()) };
        let names: [_; 2] = side_by_side(|| names(a), || names(b))?.into();
        let mut pairing = Pairing::new(names[0].len(), names[1].len());
        pairing.by(&names[0], &names[1], |(_, name)| Some(name));
        let mut keys = names.each_ref().map(|names| vec![0; names.len()]);
        for (key, pair) in pairing.all().enumerate() {
            for (side, at) in pair.into_iter().enumerate() {
                at.into_iter().for_each(|at| keys[side][names[side][at].0.index()] = key);
            }
        }
        let [in_a, in_b] = keys;
        Ok([Self { inspector: a, keys: in_a }, Self { inspector: b, keys: in_b }])
    }

    pub fn program(&self) -> &Program {
        self.inspector.program()
    }

    pub fn node_keys(&self) -> &[Key] {
        self.keys.get(..self.program().node_count() as usize).unwrap_or_default()
    }

    /// The keys of all that an instruction stands for, sorted.
    pub fn keys_of(&self, instruction: &Instruction) -> Vec<Key> {
        let keys = instruction.origins.iter().filter_map(|origin| self.keys.get(origin.entity.index()));
        let mut keys: Vec<_> = keys.copied().collect();
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    pub fn input_names(&self, node: &Entity) -> Result<String> {
        let names = node.inputs.iter().flatten().map(|&id| Ok(self.program().get(id)?.name));
        Ok(names.collect::<Result<Vec<_>>>()?.join(", "))
    }
}

/// Each entity with a name that does not depend on its number.
fn names(program: &Program) -> Result<Vec<(EntityId, String)>> {
    let mut names = Vec::new();
    for id in (0..program.entity_count()).map(EntityId) {
        let entity = program.get(id)?;
        let first_output = entity.outputs.iter().flatten().next().filter(|_| entity.name.is_empty());
        // The numbers in the symbols of unnamed nodes shift when anything is added before them.
        let (name, order) = match (first_output, migraphx::unnamed_symbol(&entity.name)) {
            (Some(&tensor), _) => (format!("{} of {}", entity.op_type, program.get(tensor)?.name), 0),
            (None, Some((op_type, number))) => (format!("unnamed {op_type}"), number),
            (None, None) => ([entity.kind.name(), &entity.name].join(" "), 0),
        };
        names.push((order, id, name));
    }
    names.sort();
    Ok(names.into_iter().map(|(_, id, name)| (id, name)).collect())
}

/// Says that a change concerns an instruction of the first program or, without one, of the second.
pub(super) fn about(sides: [&Inspector; 2], ids: [Option<InstructionId>; 2]) -> Result<Change> {
    let row = |side: usize| ids[side].map(|id| sides[side].shared_row(id)).transpose();
    let (in_a, in_b) = (row(0)?, row(1)?);
    let rows = || in_a.iter().chain(&in_b);
    let subject = match rows().find(|row| !row.symbols.is_empty()) {
        Some(row) => row.symbols.iter().map(|symbol| symbol.name.clone()).collect(),
        None => rows().take(1).map(|row| row.heading()).collect(),
    };
    let node = in_a.as_ref().and_then(|row| row.symbols.first()).map(|symbol| symbol.entity);
    Ok(Change { subject, node, instruction: ids[0], ..Change::default() })
}
