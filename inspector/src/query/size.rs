//! Where a file's bytes go.

use super::{
    Inspector,
    cost::{even_shares, summed_even_shares},
};
use crate::Result;
use mxray_format::{
    SectionKind,
    model::{BlobId, Class, Instruction, InstructionId, op},
};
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
    /// Divides up a file. Reads every constant and dispatch, but no weight.
    ///
    /// A `.mxray` knows its own length. For a `.mxr`, pass it as `length`; for a program that is in
    /// no file, its weights and code are all that is counted.
    pub fn size(&self, length: Option<u64>) -> Result<Size> {
        let (weights, mut code) = (self.stored_weights()?, BTreeMap::new());
        let mut dispatches = self.links()?.dispatches.clone();
        dispatches.sort_by_key(|&(_, id)| id);
        for (kernel, id) in dispatches {
            for object in &self.kernel(kernel)?.code {
                self.add_holder(&mut code, object.blob, id)?;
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
            code: self.divide(code.values(), |id| Ok(vec![id]))?,
            other: 0,
            constants: weights.values().map(|run| (run.holders[0], run.bytes)).collect(),
        };
        size.other = size.by_node().into_iter().fold(size.total, u64::saturating_sub);
        size.constants.sort_by_key(|&(id, bytes)| (std::cmp::Reverse(bytes), id));
        Ok(size)
    }

    /// Each run of bytes that holds a constant: one of its instructions, and its length.
    pub(super) fn stored_constants(&self) -> Result<impl Iterator<Item = (InstructionId, u64)>> {
        Ok(self.stored_weights()?.into_values().map(|run| (run.holders[0], run.bytes)))
    }

    fn stored_weights(&self) -> Result<BTreeMap<Place, Stored>> {
        let (mut weights, is_whole) = (BTreeMap::new(), self.program.facts().without_weights.is_none());
        for &(id, blob) in &self.links()?.constants {
            if is_whole || self.program.blob(blob)?.absence().is_none() {
                self.add_holder(&mut weights, blob, id)?;
            }
        }
        Ok(weights)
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

    /// For each node, its share of these runs. Each is divided among its holders, then among the
    /// nodes of the instructions that `payers_of` gives for a holder.
    fn divide<'a>(
        &self,
        runs: impl Iterator<Item = &'a Stored>,
        payers_of: impl Fn(InstructionId) -> Result<Vec<InstructionId>>,
    ) -> Result<Vec<u64>> {
        let shares = runs.flat_map(|run| even_shares(run.bytes, &run.holders));
        let mut shares =
            shares.map(|(holder, bytes)| Ok((payers_of(holder)?, bytes))).collect::<Result<Vec<_>>>()?;
        // A kernel with many nodes may read as many constants, so its nodes are gone through once for all.
        shares.sort_unstable();
        let mut by_node = vec![0u64; self.program.node_count() as usize];
        for alike in shares.chunk_by(|a, b| a.0 == b.0) {
            let mut nodes = Vec::new();
            for &payer in &alike[0].0 {
                nodes.extend(self.cost_bearers(&*self.record(payer)?)?);
            }
            nodes.sort();
            nodes.dedup();
            let sums = summed_even_shares(alike.iter().map(|&(_, bytes)| bytes), nodes.len());
            nodes.iter().zip(sums).for_each(|(node, sum)| by_node[node.index()] += sum);
        }
        Ok(by_node)
    }

    /// The instructions whose nodes a constant is kept for, as exactly as the file says.
    fn readers(&self, constant: InstructionId) -> Result<Vec<InstructionId>> {
        if self.is_migraphx() && self.names_a_node(constant)? {
            return Ok(vec![constant]);
        }
        let (mut readers, mut pending, mut seen) = (Vec::new(), vec![constant], HashSet::new());
        while let Some(value) = pending.pop() {
            for (id, slot) in self.uses(value)? {
                let user = self.record(id)?;
                let reader = self.parameter_with_origins(&user, slot)?.unwrap_or(id);
                let is_named = self.names_a_node(reader)?;
                if self.class_of(&user) == Class::View && !(is_named && self.is_migraphx()) {
                    pending.extend(seen.insert(id).then_some(id));
                } else if is_named {
                    readers.push(reader);
                }
            }
        }
        readers.sort();
        readers.dedup();
        Ok(if readers.is_empty() { vec![constant] } else { readers })
    }

    /// The line of a dispatch's body that stands for an operand, if that says whose it is.
    fn parameter_with_origins(&self, user: &Instruction, slot: usize) -> Result<Option<InstructionId>> {
        // A body starts with its parameters.
        let Some(id) = self.body_range(user)?.nth(slot).map(InstructionId) else { return Ok(None) };
        let line = self.record(id)?;
        Ok((line.op == op::PARAMETER && !line.origins.is_empty()).then_some(id))
    }

    fn names_a_node(&self, id: InstructionId) -> Result<bool> {
        // Nodes come first.
        Ok(self.record(id)?.origins.first().is_some_and(|origin| origin.entity.0 < self.program.node_count()))
    }
}
