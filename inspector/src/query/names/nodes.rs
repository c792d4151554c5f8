//! The readings of a name that lead to nodes.

use super::suggest::suggest;
use crate::{Inspector, Result, text};
use mxray_format::{
    Setting,
    model::{EntityId, TensorId},
};
use wildmatch::WildMatch;

impl Inspector {
    /// By a name, an `OpType#id` or the name of a tensor that they make, all through stored indexes.
    pub(super) fn nodes_called(&self, name: &str) -> Result<Vec<EntityId>> {
        if name.is_empty() {
            return Ok(Vec::new());
        }
        let mut found = self.program.entities_named(name)?;
        if let Some((op_type, id)) = name.rsplit_once('#')
            && let Some(id) = id.parse().ok().filter(|&id| id < self.program.node_count()).map(EntityId)
            && (op_type.is_empty() || self.program.get(id)?.op_type == op_type)
        {
            found.push(id);
        }
        if !found.iter().any(|id| id.0 < self.program.node_count()) {
            for tensor in self.program.tensors_named(name)? {
                found.extend(self.program.get(tensor)?.producer);
            }
        }
        Ok(found)
    }

    /// The nodes whose symbols match or, if none does, the other entities, or the tensors' producers.
    pub(super) fn nodes_matching(&self, glob: &str) -> Result<Vec<EntityId>> {
        let pattern = WildMatch::new(glob);
        // A name may be typed as our own output spells it.
        let matches =
            |name: &str| pattern.matches(name) || text::safe(name) == glob || text::field(name) == glob;
        let mut found = Vec::new();
        for id in (0..self.program.entity_count()).map(EntityId) {
            if id.0 == self.program.node_count() && !found.is_empty() {
                break;
            }
            if matches(&self.program.symbol(id)?) {
                found.push(id);
            }
        }
        if found.is_empty() {
            for id in (0..self.program.tensor_count()).map(TensorId) {
                let tensor = self.program.get(id)?;
                found.extend(tensor.producer.filter(|_| matches(&tensor.name)));
            }
        }
        Ok(found)
    }

    pub(super) fn explain_no_node(&self, query: &str) -> Result<String> {
        if let Some(reason) = self.explain_no_nodes() {
            return Ok(format!("no node matches `{query}`: {reason}"));
        }
        let symbols = (0..self.program.entity_count()).map(|id| self.program.symbol(EntityId(id)));

        let mut hint = suggest(query, &symbols.collect::<Result<Vec<_>, _>>()?);
        if hint.is_empty() {
            hint = suggest(query, &self.tensor_names()?);
        }
        Ok(format!("no node or tensor matches `{query}`{hint}"))
    }

    /// Why the file names no source entities, and what to do about it; `None` if it names some.
    pub fn explain_no_nodes(&self) -> Option<String> {
        Some(match self.program.entity_count() {
            0 if self.program.facts().stripped => {
                "the file was stripped; use the original with its build id".into()
            }
            0 if self.is_migraphx() => format!(
                "the file has no debug symbols; `{}` infers them",
                self.wording.of(Setting::Model, "MODEL")
            ),
            0 => "the file has no source graph".into(),
            _ => return None,
        })
    }
}
