//! Origins as text: `from "Add_1", inserted "Cast_2", initializer "w", "Mul" via "Gelu_3"`.
//!
//! The text has no source graph. An entity is known by its kind and symbol, and those that share
//! both are told apart by `~2`, `~3` in the order in which they appear.

use super::cursor::Cursor;
use crate::model::{Builder, Entity, EntityId, EntityKind, Instruction, Origin, RewriteId, Role, op};
use crate::order::needs_first;
use crate::words::{Namesakes, Quoted};
use crate::{Program, Result};
use std::collections::HashMap;
use std::io::Write;

/// The role that goes without saying. `roles` is the one that the text declares, if it does.
pub fn usual_role(roles: Option<Role>, op: &str) -> Role {
    roles.unwrap_or(if op == op::CONSTANT { Role::Folded } else { Role::Computes })
}

/// Prints origins, and remembers which entities it has named.
#[derive(Default)]
pub struct OriginPrinter {
    spellings: HashMap<EntityId, String>,
    namesakes: HashMap<String, u32>,
}

impl OriginPrinter {
    pub fn print(
        &mut self,
        program: &Program,
        origin: &Origin,
        usual: Role,
        out: &mut dyn Write,
    ) -> Result<()> {
        if origin.inferred {
            write!(out, "inferred ")?;
        }
        if origin.role != usual {
            write!(out, "{} ", origin.role.name())?;
        }
        write!(out, "{}", self.spelling(program, origin.entity)?)?;
        if let Some(call) = origin.call_site {
            write!(out, " via {}", self.spelling(program, call)?)?;
        }
        Ok(())
    }

    fn spelling(&mut self, program: &Program, id: EntityId) -> Result<&str> {
        if !self.spellings.contains_key(&id) {
            let entity = program.reader().entity_heading(id)?;
            let name = match entity.kind {
                EntityKind::Node => Quoted(&entity.symbol(id)).to_string(),
                kind => format!("{} {}", kind.name(), Quoted(&entity.symbol(id))),
            };
            let namesakes = *self.namesakes.entry(name.clone()).and_modify(|count| *count += 1).or_insert(0);
            self.spellings.insert(id, format!("{name}{}", Namesakes(namesakes)));
        }
        Ok(&self.spellings[&id])
    }
}

/// Parses origins, and makes an entity for each new name.
#[derive(Default)]
pub struct OriginParser {
    entities: Vec<Entity>,
    ids: HashMap<(EntityKind, String, u64), EntityId>,
}

impl OriginParser {
    pub fn parse(&mut self, cursor: &mut Cursor, usual: Role) -> Result<Origin> {
        let inferred = qualifier(cursor, |word| (word == "inferred").then_some(())).is_some();
        let role = qualifier(cursor, Role::from_name).unwrap_or(usual);
        let entity = self.entity(cursor)?;
        let call_site = cursor.eat_word("via").then(|| self.entity(cursor)).transpose()?;
        Ok(Origin { entity, role, inferred, call_site, added_by: RewriteId(0) })
    }

    fn entity(&mut self, cursor: &mut Cursor) -> Result<EntityId> {
        let kind = qualifier(cursor, EntityKind::from_name).unwrap_or_default();
        let key = (kind, cursor.name("a node's name")?, cursor.ordinal()?);
        Ok(*self.ids.entry(key).or_insert_with_key(|(kind, name, _)| {
            self.entities.push(Entity { kind: *kind, name: name.clone(), ..Entity::default() });
            EntityId::at(self.entities.len() - 1)
        }))
    }

    /// Gives the builder its entities. Origins are kept by id, so the ids are chosen to agree with the
    /// order in which each instruction lists them.
    pub fn finish(mut self, builder: &mut Builder) {
        let mut earlier = vec![Vec::new(); self.entities.len()];
        for [first, second] in
            builder.instructions.iter().flat_map(|instruction| instruction.origins.array_windows())
        {
            earlier[second.entity.index()].push(first.entity.index());
        }
        let mut order = needs_first(earlier.len(), 0..earlier.len(), |id| earlier[id].iter().copied());
        order.sort_by_key(|&id| self.entities[id].kind != EntityKind::Node);
        let mut new_ids = vec![EntityId(0); order.len()];
        for (new, &old) in order.iter().enumerate() {
            new_ids[old] = EntityId::at(new);
            builder.entities.push(std::mem::take(&mut self.entities[old]));
        }
        for Instruction { origins, .. } in &mut builder.instructions {
            for origin in origins.iter_mut() {
                origin.entity = new_ids[origin.entity.index()];
                origin.call_site = origin.call_site.map(|call| new_ids[call.index()]);
            }
            origins.sort_by_key(|origin| origin.entity);
        }
    }
}

/// Takes a word that qualifies the name after it. With no name after it, the word is the name.
fn qualifier<T>(cursor: &mut Cursor, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
    let after = cursor.after_word();
    let name_follows = after.at("\"") || !matches!(after.peek_word(), "" | "via");
    let meaning = meaning(cursor.peek_word()).filter(|_| name_follows)?;
    *cursor = after;
    Some(meaning)
}
