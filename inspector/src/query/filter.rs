//! Searching nodes and instructions by name, operator, type and fate.

use super::Inspector;
use crate::Result;
use mxray_format::model::{Entity, EntityId, InstructionId};
use std::collections::HashSet;
use wildmatch::WildMatch;

/// Terms that must all hold, such as `layer.3 op:MatMul type:f16 -fate:folded`. Case is ignored.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Filter(Vec<Term>);

#[derive(Clone, Debug, PartialEq)]
struct Term {
    field: Field,
    pattern: WildMatch,
    is_negated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Field {
    /// A name or an operator, anywhere in it.
    Any,
    Name,
    Operator,
    Type,
    Fate,
}

const FIELDS: [(&str, Field); 4] =
    [("name:", Field::Name), ("op:", Field::Operator), ("type:", Field::Type), ("fate:", Field::Fate)];

/// What a [`Filter`] lets through.
#[derive(Debug, Default)]
pub(crate) struct Matches {
    /// For each source entity, whether it matches.
    pub entities: Vec<bool>,
    pub instructions: HashSet<InstructionId>,
}

impl Filter {
    /// Any text is a filter: what has no known prefix is a part of a name, colons and all.
    pub fn parse(text: &str) -> Self {
        let term = |word: &str| {
            let negated = word.strip_prefix('-');
            let word = negated.unwrap_or(word);
            let prefixed =
                FIELDS.iter().find_map(|&(prefix, field)| Some((field, word.strip_prefix(prefix)?)));
            let (field, wanted) = prefixed.unwrap_or((Field::Any, word));
            // Operators match from their start, so that `op:Mul` is not MatMul.
            let before = if matches!(field, Field::Any | Field::Name) { "*" } else { "" };
            let pattern = WildMatch::new_case_insensitive(&format!("{before}{wanted}*"));
            (!wanted.is_empty()).then_some(Term { field, pattern, is_negated: negated.is_some() })
        };
        Self(text.split_whitespace().filter_map(term).collect())
    }

    /// Whether a line of plain text has every term somewhere in it.
    pub fn accepts_text(&self, line: &str) -> bool {
        let has = |term: &Term| line.split(' ').any(|word| term.pattern.matches(word));
        self.0.iter().all(|term| has(term) != term.is_negated)
    }
}

impl Term {
    fn finds(&self, field: Field, text: &str) -> bool {
        let applies =
            self.field == field || self.field == Field::Any && matches!(field, Field::Name | Field::Operator);
        applies && self.pattern.matches(text)
    }
}

impl Inspector {
    /// The entities, and those of `instructions`, that match. An instruction also has the names,
    /// operators and fates of its nodes. Reads every entity.
    pub(crate) fn matches(
        &self,
        filter: &Filter,
        instructions: impl Iterator<Item = InstructionId>,
    ) -> Result<Matches> {
        let terms = &filter.0;
        let mut found = Matches::default();
        let mut by_term = vec![Vec::new(); terms.len()];
        for id in (0..self.program.entity_count()).map(EntityId) {
            let entity = self.program.get(id)?;
            let mut holds = true;
            for (term, finds) in terms.iter().zip(&mut by_term) {
                let is_found = self.finds_entity(term, id, &entity)?;
                finds.push(is_found && term.field != Field::Type);
                holds &= is_found != term.is_negated;
            }
            found.entities.push(holds);
        }
        for id in instructions {
            let row = self.row(id)?;
            let holds = |(term, finds): (&Term, &Vec<bool>)| {
                let results = &row.instruction.results;
                let is_found = row
                    .symbols
                    .iter()
                    .any(|symbol| finds.get(symbol.entity.index()) == Some(&true))
                    || term.finds(Field::Name, &row.label)
                    || term.finds(Field::Name, row.title())
                    || term.finds(Field::Operator, row.title())
                    || term.finds(Field::Operator, &row.instruction.op)
                    || results.iter().any(|result| term.finds(Field::Name, &result.name))
                    || term.field == Field::Type
                        && results.iter().any(|result| term.finds(Field::Type, &result.shape.to_string()));
                is_found != term.is_negated
            };
            if terms.iter().zip(&by_term).all(holds) {
                found.instructions.insert(id);
            }
        }
        Ok(found)
    }

    fn finds_entity(&self, term: &Term, id: EntityId, entity: &Entity) -> Result<bool> {
        if term.field != Field::Type {
            return Ok(term.finds(Field::Name, &entity.symbol(id))
                || term.finds(Field::Operator, &entity.op_type)
                || term.finds(Field::Fate, entity.fate_name()));
        }
        for &output in entity.outputs.iter().flatten() {
            if self
                .program
                .get(output)?
                .shape
                .is_some_and(|shape| term.finds(Field::Type, &shape.to_string()))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
