//! Constants that take more room than they need.

use super::{Inspector, Size};
use crate::Result;
use mxray_format::model::{Blob, InstructionId, TensorType};
use std::{collections::HashMap, ops::Range};
use xxhash_rust::xxh3::Xxh3;

/// A row repeated in fewer bytes than this is not worth a mention.
const NEGLIGIBLE: u64 = 64;

/// A constant that could be stored in less.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Waste {
    /// The constant.
    pub constant: InstructionId,
    /// What is wrong with it.
    pub cause: Cause,
    /// The bytes of the file that could be saved.
    pub bytes: u64,
}

/// Why a constant is wasteful.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It is a second copy of this earlier constant.
    Duplicate(InstructionId),
    /// It is one row, stored this many times.
    RepeatedRow(u64),
}

impl Inspector {
    /// The wasteful ones among a file's constants, the worst first. Reads the weights.
    pub fn waste(&self, size: &Size) -> Result<Vec<Waste>> {
        let mut found = Vec::new();
        let mut alike = HashMap::<u64, usize>::new();
        size.constants.iter().for_each(|&(_, bytes)| *alike.entry(bytes).or_default() += 1);
        let mut firsts = HashMap::new();
        for &(constant, bytes) in size.constants.iter().filter(|&&(_, bytes)| bytes > 0) {
            // Only constants of one size can be equal, so the others need not be hashed.
            let instruction = self.program.get(constant)?;
            let blob = instruction.data.filter(|_| alike[&bytes] > 1);
            let hash = blob.map(|blob| self.program.blob_hash(blob)).transpose()?;
            let first = hash.map_or(constant, |hash| *firsts.entry(hash).or_insert(constant));
            if first != constant {
                found.push(Waste { constant, cause: Cause::Duplicate(first), bytes });
            } else if bytes >= NEGLIGIBLE
                && let (Some(blob), Some(result)) = (instruction.data, instruction.results.first())
                && let Some(times) = repetitions(&result.shape, &self.program.blob(blob)?)?
            {
                found.push(Waste {
                    constant,
                    cause: Cause::RepeatedRow(times),
                    bytes: bytes - bytes / times,
                });
            }
        }
        found.sort_by_key(|waste| (std::cmp::Reverse(waste.bytes), waste.constant));
        Ok(found)
    }
}

/// How often the stored data repeats its shortest row, if it is nothing else.
fn repetitions(shape: &TensorType, blob: &Blob) -> Result<Option<u64>> {
    let size = blob.size();
    let axes =
        shape.extents().iter().zip(shape.effective_strides()).filter(|&(&dim, stride)| dim > 1 && stride > 0);
    let rows = axes.filter_map(|(_, stride)| stride.checked_mul(shape.element().bytes()));
    let mut periods: Vec<_> = rows
        .filter(|&row| row < size && size.is_multiple_of(row))
        .map(|row| Period::new(row, size))
        .collect();
    let mut start = 0;
    for batch in blob.batches()? {
        let batch = batch?;
        periods.retain_mut(|period| period.may_hold(start, &batch));
        start += batch.len() as u64;
    }
    Ok(periods.iter().filter(|period| period.holds()).map(|period| size / period.row).max())
}

/// Data repeats a row if it is the same without its first row as without its last. A row may be too
/// long to keep, so the two are compared by their hashes.
struct Period {
    row: u64,
    parts: [(Range<u64>, Xxh3); 2],
}

impl Period {
    fn new(row: u64, size: u64) -> Self {
        Self { row, parts: [row..size, 0..size - row].map(|part| (part, Xxh3::new())) }
    }

    /// Takes in the batch at `start`. Most weights are ruled out by their first bytes.
    fn may_hold(&mut self, start: u64, batch: &[u8]) -> bool {
        let within = |offset: u64| offset.min(batch.len() as u64) as usize;
        if !batch.starts_with(&batch[within(self.row)..]) {
            return false;
        }
        for (part, hasher) in &mut self.parts {
            hasher.update(
                &batch[within(part.start.saturating_sub(start))..within(part.end.saturating_sub(start))],
            );
        }
        true
    }

    fn holds(&self) -> bool {
        self.parts[0].1.digest128() == self.parts[1].1.digest128()
    }
}
