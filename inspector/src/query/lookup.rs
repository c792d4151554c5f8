//! From what a user types to the nodes or the instruction that it means.

use super::Inspector;
use crate::{Error, Result, text};
use mxray_format::{EntityId, InstructionId, TensorId};
use wildmatch::WildMatch;

const SUGGESTIONS: usize = 5;

impl Inspector {
    /// The source entities that `query` means, by id; never none.
    ///
    /// It is tried as a name, an `OpType#id` and a tensor's name, all through stored indexes. Failing
    /// those it is a glob of `*` and `?`, which reads every name, as does suggesting near misses.
    pub fn find_nodes(&self, query: &str) -> Result<Vec<EntityId>> {
        let mut found = self.nodes_called(query)?;
        if found.is_empty() {
            found = self.nodes_matching(query)?;
        }
        found.sort();
        found.dedup();
        if found.is_empty() { Err(Error::NoMatch(self.explain_no_node(query)?)) } else { Ok(found) }
    }

    /// The instruction of the final program that `query` means: `13`, `@13` or a MIGraphX label.
    pub fn find_instruction(&self, query: &str) -> Result<InstructionId> {
        let count = self.program.instruction_count();
        let digits = query.strip_prefix('@').unwrap_or(query);
        if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            let index = digits.parse().ok().filter(|&index| index < count);
            let beyond =
                || format!("there is no instruction {digits}: the program has {count}, counted from 0");
            return index.map(InstructionId).ok_or_else(|| Error::NoMatch(beyond()));
        }
        let name = query.strip_prefix('%').unwrap_or(query);
        for id in self.instruction_ids() {
            if !name.is_empty()
                && self.program.instruction(id)?.results.iter().any(|result| result.name == name)
            {
                return Ok(id);
            }
        }
        Err(Error::NoMatch(format!(
            "no instruction is called `{query}`; `dump --symbols` lists their indices"
        )))
    }

    fn nodes_called(&self, name: &str) -> Result<Vec<EntityId>> {
        if name.is_empty() {
            return Ok(Vec::new());
        }
        let mut found = self.program.entities_named(name)?;
        if let Some((op_type, id)) = name.rsplit_once('#')
            && let Some(id) = id.parse().ok().filter(|&id| id < self.program.node_count()).map(EntityId)
            && (op_type.is_empty() || self.program.entity(id)?.op_type == op_type)
        {
            found.push(id);
        }
        if !found.iter().any(|id| id.0 < self.program.node_count()) {
            for tensor in self.program.tensors_named(name)? {
                found.extend(self.program.tensor(tensor)?.producer);
            }
        }
        Ok(found)
    }

    /// The nodes whose symbols match or, if none does, the other entities, or the tensors' producers.
    fn nodes_matching(&self, glob: &str) -> Result<Vec<EntityId>> {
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
                let tensor = self.program.tensor(id)?;
                found.extend(tensor.producer.filter(|_| matches(&tensor.name)));
            }
        }
        Ok(found)
    }

    fn explain_no_node(&self, query: &str) -> Result<String> {
        if let Some(reason) = self.why_no_nodes() {
            return Ok(format!("no node matches `{query}`: {reason}"));
        }
        let symbols = (0..self.program.entity_count()).map(|id| self.program.symbol(EntityId(id)));
        let tensors = (0..self.program.tensor_count()).map(|id| Ok(self.program.tensor(TensorId(id))?.name));
        let mut hint = suggest(query, &symbols.collect::<Result<Vec<_>, _>>()?);
        if hint.is_empty() {
            hint = suggest(query, &tensors.collect::<Result<Vec<_>>>()?);
        }
        Ok(format!("no node or tensor matches `{query}`{hint}"))
    }

    /// Why the file names no source entities, and what to do about it; `None` if it names some.
    pub fn why_no_nodes(&self) -> Option<&'static str> {
        match self.program.entity_count() {
            0 if self.program.meta().stripped => {
                Some("the file was stripped; use the original with its build id")
            }
            0 if self.is_migraphx() => Some("the file has no debug symbols; `--onnx MODEL` infers them"),
            0 => Some("the file has no source graph"),
            _ => None,
        }
    }
}

/// `; did you mean` and the nearest names, one a line; empty if none is near.
pub(crate) fn suggest(query: &str, names: &[String]) -> String {
    let wanted = query.replace(['*', '?'], "").to_lowercase();
    let mut near: Vec<_> =
        names.iter().filter_map(|name| Some((distance(&wanted, &name.to_lowercase())?, name))).collect();
    near.sort_by_key(|&(distance, _)| distance);
    near.dedup();
    let best = near.first().map_or(0, |nearest| nearest.0);
    let shown = near.iter().take_while(|other| other.0 <= best + 1).take(SUGGESTIONS);
    let lines: String = shown.map(|(_, name)| format!("\n  {}", text::safe(name))).collect();
    if lines.is_empty() { lines } else { format!("; did you mean{lines}") }
}

/// How far a name is from what was typed: 0 for the same, 1 if it holds it, else by the edits that
/// it, or as many of its last parts as were typed, would need. `None` if that is too far.
fn distance(wanted: &str, name: &str) -> Option<usize> {
    if name.contains(wanted) {
        return Some(usize::from(name != wanted));
    }
    let parts = wanted.trim_start_matches('/').split('/').count();
    let tail = name.rmatch_indices('/').nth(parts - 1).map_or(name, |(at, _)| &name[at + 1..]);
    let allowed = (wanted.len() / 3).clamp(1, 6);
    [name, tail].into_iter().filter_map(|name| edits(wanted, name, allowed)).min()
}

fn edits(a: &str, b: &str, allowed: usize) -> Option<usize> {
    // Long names mostly agree at both ends, and the rest costs the square of its length.
    const LONGEST_COMPARED: usize = 128;
    let agreeing = |(a, b): (char, char)| (a == b).then_some(a.len_utf8());
    if a.len().abs_diff(b.len()) > allowed {
        return None;
    }
    let start: usize = a.chars().zip(b.chars()).map_while(agreeing).sum();
    let (a, b) = (&a[start..], &b[start..]);
    let end: usize = a.chars().rev().zip(b.chars().rev()).map_while(agreeing).sum();
    let (a, b) = (&a[..a.len() - end], &b[..b.len() - end]);
    (a.len() <= LONGEST_COMPARED).then(|| strsim::osa_distance(a, b)).filter(|&edits| edits <= allowed)
}
