//! Constants that take more room than they need.

use super::{Inspector, Size};
use crate::Result;
use mxray_format::{Array, InstructionId};
use std::collections::HashMap;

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
            let blob = self.program.instruction(constant)?.data.filter(|_| alike[&bytes] > 1);
            let hash = blob.map(|blob| self.program.blob_hash(blob)).transpose()?;
            let first = hash.map_or(constant, |hash| *firsts.entry(hash).or_insert(constant));
            if first != constant {
                found.push(Waste { constant, cause: Cause::Duplicate(first), bytes });
            } else if bytes >= NEGLIGIBLE
                && let Some(times) = self.constant(constant)?.as_ref().and_then(repetitions)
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
fn repetitions(Array { shape, data }: &Array) -> Option<u64> {
    let axes =
        shape.dims.iter().zip(shape.effective_strides()).filter(|&(&dim, stride)| dim > 1 && stride > 0);
    let rows = axes.filter_map(|(_, stride)| usize::try_from(stride.checked_mul(shape.dtype.size())?).ok());
    let repeats =
        |&row: &usize| row < data.len() && data.len() % row == 0 && data[row..] == data[..data.len() - row];
    rows.filter(repeats).min().map(|row| (data.len() / row) as u64)
}
