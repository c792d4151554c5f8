//! One side of a comparison, under names that survive renumbering.

use super::Change;
use crate::{Inspector, Result, query::InstructionRow};
use mxray_format::{Entity, EntityId, Program, mxr};
use std::collections::HashMap;

/// A name for an entity, and how many earlier ones have it too.
pub(super) type Key = (String, usize);

pub(super) struct Build<'a> {
    pub inspector: &'a Inspector,
    /// For each entity; none unless both sides have symbols.
    keys: Vec<Key>,
}

impl<'a> Build<'a> {
    pub fn of(inspector: &'a Inspector, by_node: bool) -> Result<Self> {
        let program = inspector.program();
        let mut names = Vec::new();
        for id in (0..if by_node { program.entity_count() } else { 0 }).map(EntityId) {
            let entity = program.entity(id)?;
            let first_output = entity.outputs.iter().flatten().next().filter(|_| entity.name.is_empty());
            // The numbers in the symbols of unnamed nodes shift when anything is added before them.
            let (name, order) = match (first_output, mxr::unnamed_symbol(&entity.name)) {
                (Some(&tensor), _) => (format!("{} of {}", entity.op_type, program.tensor(tensor)?.name), 0),
                (None, Some((op_type, number))) => (format!("unnamed {op_type}"), number),
                (None, None) => (format!("{} {}", entity.kind.name(), entity.name), 0),
            };
            names.push((order, id, name));
        }
        names.sort();
        let (mut keys, mut counts) = (vec![Key::default(); names.len()], HashMap::new());
        for (_, id, name) in names {
            let count = counts.entry(name.clone()).or_insert(0);
            keys[id.index()] = (name, *count);
            *count += 1;
        }
        Ok(Self { inspector, keys })
    }

    pub fn program(&self) -> &Program {
        self.inspector.program()
    }

    pub fn node_keys(&self) -> &[Key] {
        self.keys.get(..self.program().node_count() as usize).unwrap_or_default()
    }

    /// The keys of all that an instruction stands for, sorted.
    pub fn keys_of(&self, row: &InstructionRow) -> Vec<&Key> {
        let mut keys: Vec<_> =
            row.symbols.iter().filter_map(|symbol| self.keys.get(symbol.entity.index())).collect();
        keys.sort();
        keys
    }

    pub fn input_names(&self, node: &Entity) -> Result<String> {
        let names = node.inputs.iter().flatten().map(|&id| Ok(self.program().tensor(id)?.name));
        Ok(names.collect::<Result<Vec<_>>>()?.join(", "))
    }
}

/// Says that a change concerns an instruction of the first program or, without one, of the second.
pub(super) fn about([in_a, in_b]: [Option<&InstructionRow>; 2]) -> Change {
    let rows = || in_a.into_iter().chain(in_b);
    let subject = match rows().find(|row| !row.symbols.is_empty()) {
        Some(row) => row.symbols.iter().map(|symbol| symbol.name.clone()).collect(),
        None => rows().take(1).map(|row| row.heading()).collect(),
    };
    let node = in_a.and_then(|row| row.symbols.first()).map(|symbol| symbol.entity);
    Change { subject, node, instruction: in_a.map(|row| row.id), ..Change::default() }
}
