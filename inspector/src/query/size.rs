//! Where a file's bytes go.

use super::{Inspector, cost::even_shares};
use crate::Result;
use mxray_format::{BlobId, Class, EntityId, Instruction, InstructionId, SectionKind, op};
use std::collections::{BTreeMap, HashSet};

/// A file's length, divided in two ways that each add up to it.
#[derive(Clone, Debug, Default)]
pub struct Size {
    /// The file's length.
    pub total: u64,
    /// Its sections, in file order.
    pub sections: Vec<Part>,
    /// For each node, its share of the constants that it reads, as they are stored.
    pub weights: Vec<u64>,
    /// For each node, its share of the code objects that compute it, for all targets.
    pub code: Vec<u64>,
    /// The rest: tables, listings, padding, and weights and code that name no node.
    pub other: u64,
    /// Each stored constant with its bytes, largest first. Those that share storage appear once.
    pub constants: Vec<(InstructionId, u64)>,
}

/// A section of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub kind: SectionKind,
    /// Its length.
    pub bytes: u64,
}

impl Size {
    /// For each node, its weights and its code together.
    pub fn by_node(&self) -> Vec<u64> {
        self.weights.iter().zip(&self.code).map(|(weights, code)| weights + code).collect()
    }
}

/// A run of the file's bytes, and the instructions that share it.
#[derive(Default)]
struct Stored {
    bytes: u64,
    holders: Vec<InstructionId>,
}

/// Tells runs of bytes apart.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Offset(u64),
    /// A MIGraphX file repeats a code object for each instruction that launches it.
    Copy(BlobId, InstructionId),
    Blob(BlobId),
}

impl Inspector {
    /// Divides up a file. Reads every instruction, but no weight.
    ///
    /// A `.mxray` knows its own length. For a `.mxr`, pass it as `length`; for a program that is in
    /// no file, its weights and code are all that is counted.
    pub fn size(&self, length: Option<u64>) -> Result<Size> {
        let (mut weights, mut code) = (BTreeMap::new(), BTreeMap::new());
        for id in self.instruction_ids() {
            let instruction = self.program.instruction(id)?;
            if let Some(blob) = instruction.data {
                self.add_holder(&mut weights, blob, id)?;
            }
            if let Some(launch) = instruction.launch {
                for object in self.program.kernel(launch.kernel)?.code {
                    self.add_holder(&mut code, object.blob, id)?;
                }
            }
        }
        let sum = |runs: &BTreeMap<Place, Stored>| {
            runs.values().fold(0, |sum: u64, run| sum.saturating_add(run.bytes))
        };
        let sections = self.sections(length, sum(&weights), sum(&code));
        let mut size = Size {
            total: sections.iter().map(|part| part.bytes).sum(),
            sections,
            weights: self.divide(weights.values(), |id| self.readers(id))?,
            code: self.divide(code.values(), |id| self.cost_bearers(&self.program.instruction(id)?))?,
            other: 0,
            constants: weights.values().map(|run| (run.holders[0], run.bytes)).collect(),
        };
        size.other = size.by_node().into_iter().fold(size.total, u64::saturating_sub);
        size.constants.sort_by_key(|&(id, bytes)| (std::cmp::Reverse(bytes), id));
        Ok(size)
    }

    fn add_holder(
        &self,
        runs: &mut BTreeMap<Place, Stored>,
        blob: BlobId,
        holder: InstructionId,
    ) -> Result<()> {
        let (place, bytes) = match self.program.blob_storage(blob)? {
            Some(storage) => (Place::Offset(storage.offset), storage.size),
            None if self.is_migraphx() => (Place::Copy(blob, holder), self.program.blob(blob)?.stored_size()),
            None => (Place::Blob(blob), self.program.blob(blob)?.size()),
        };
        let run = runs.entry(place).or_default();
        run.bytes = run.bytes.max(bytes);
        run.holders.push(holder);
        Ok(())
    }

    fn sections(&self, length: Option<u64>, weights: u64, code: u64) -> Vec<Part> {
        if let Some(layout) = self.program.layout() {
            let sections = layout.sections.iter();
            return sections
                .map(|part| Part { name: part.name.clone(), kind: part.kind, bytes: part.size })
                .collect();
        }
        let mut left = length.unwrap_or(weights.saturating_add(code));
        let part = |(kind, bytes): (SectionKind, u64)| {
            let bytes = bytes.min(left);
            left -= bytes;
            Part { name: kind.name().into(), kind, bytes }
        };
        [(SectionKind::Weights, weights), (SectionKind::Code, code), (SectionKind::Program, u64::MAX)]
            .map(part)
            .into()
    }

    /// For each node, its share of these runs: each is divided among its holders, then their nodes.
    fn divide<'a>(
        &self,
        runs: impl Iterator<Item = &'a Stored>,
        nodes_of: impl Fn(InstructionId) -> Result<Vec<EntityId>>,
    ) -> Result<Vec<u64>> {
        let mut by_node = vec![0u64; self.program.node_count() as usize];
        for (holder, bytes) in runs.flat_map(|run| even_shares(run.bytes, &run.holders)) {
            for (node, share) in even_shares(bytes, &nodes_of(holder)?) {
                by_node[node.index()] += share;
            }
        }
        Ok(by_node)
    }

    /// The nodes that a constant is kept for, as exactly as the file says.
    fn readers(&self, constant: InstructionId) -> Result<Vec<EntityId>> {
        let own = self.cost_bearers(&self.program.instruction(constant)?)?;
        if self.is_migraphx() && !own.is_empty() {
            return Ok(own);
        }
        let (mut nodes, mut pending, mut seen) = (Vec::new(), vec![constant], HashSet::new());
        while let Some(value) = pending.pop() {
            for id in self.direct_users(value)?.into_iter().filter(|&id| seen.insert((value, id))) {
                let user = self.program.instruction(id)?;
                let named = self.nodes_reading(&user, value)?;
                if self.class(&user) == Class::View && (named.is_empty() || !self.is_migraphx()) {
                    pending.push(id);
                } else {
                    nodes.extend(named);
                }
            }
        }
        nodes.sort();
        nodes.dedup();
        Ok(if nodes.is_empty() { own } else { nodes })
    }

    /// The nodes of the body's parameter for an operand or, failing that, of the whole instruction.
    fn nodes_reading(&self, user: &Instruction, operand: InstructionId) -> Result<Vec<EntityId>> {
        let slot = user.inputs.iter().position(|value| value.instruction == operand);
        // A body starts with its parameters.
        let body = self.body(user)?;
        let parameter = slot.and_then(|slot| body.get(slot).copied());
        let parameter = parameter.map(|id| self.program.instruction(id)).transpose()?;
        let exact = parameter.filter(|line| line.op == op::PARAMETER && !line.origins.is_empty());
        self.cost_bearers(exact.as_ref().unwrap_or(user))
    }
}
