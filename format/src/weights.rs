//! Taking a program's weights out, and putting them back.

use crate::Result;
use crate::model::{Attributes, Blob, BlobId, Builder, InstructionId, WithoutWeights};
use std::collections::HashMap;

impl Builder {
    /// Leaves only the size, the hash and the `statistics` of each constant that is not
    /// [small](Self::SMALL_CONSTANT). `version` and `compressed` are for [`WithoutWeights`]. The build id stays.
    pub fn remove_weights<E: From<crate::Error>>(
        &mut self,
        version: Option<u32>,
        compressed: bool,
        mut statistics: impl FnMut(InstructionId) -> Result<Attributes, E>,
    ) -> Result<(), E> {
        self.blobs = self.blobs.iter().cloned().map(Blob::hashed).collect::<Result<_>>()?;
        self.settle_build_id()?;
        self.facts.without_weights.get_or_insert(WithoutWeights { bytes: 0, version, compressed });
        for (at, instruction) in self.instructions.iter().enumerate() {
            let blob = instruction.data.and_then(|id| self.blobs.get_mut(id.index()));
            let (Some(blob), Some(result)) = (blob, instruction.results.first()) else { continue };
            let is_small = blob.size() <= Self::SMALL_CONSTANT * u64::from(result.shape.element.bits()) / 8;
            if !is_small && blob.absence().is_none() {
                *blob = Blob::absent(blob.size(), blob.hash()?, statistics(InstructionId::at(at))?);
            }
        }
        self.recount_absent_bytes();
        Ok(())
    }

    /// Takes those of the `offered` blobs that have the size and hash of an absent weight, and gives the weights
    /// that are still absent. With none left, the program is whole again.
    pub fn restore_weights(&mut self, offered: impl IntoIterator<Item = Blob>) -> Result<Vec<BlobId>> {
        let mut wanted = HashMap::<u64, HashMap<u128, Vec<usize>>>::new();
        for (at, blob) in self.blobs.iter().enumerate().filter(|(_, blob)| blob.absence().is_some()) {
            wanted.entry(blob.size()).or_default().entry(blob.hash()?).or_default().push(at);
        }
        for blob in offered.into_iter().filter(|blob| blob.absence().is_none()) {
            let Some(of_its_size) = wanted.get_mut(&blob.size()).filter(|it| !it.is_empty()) else {
                continue;
            };
            let blob = blob.hashed()?;
            for at in of_its_size.remove(&blob.hash()?).unwrap_or_default() {
                self.blobs[at] = blob.clone();
            }
        }
        let mut missing: Vec<_> =
            wanted.into_values().flat_map(HashMap::into_values).flatten().map(BlobId::at).collect();
        missing.sort();
        self.facts.without_weights.take_if(|_| missing.is_empty());
        self.recount_absent_bytes();
        Ok(missing)
    }

    pub(crate) fn absent_bytes(&self) -> u64 {
        let absent = self.blobs.iter().filter(|blob| blob.absence().is_some());
        absent.map(Blob::size).fold(0, u64::saturating_add)
    }

    pub(crate) fn recount_absent_bytes(&mut self) {
        self.facts.without_weights =
            self.facts.without_weights.map(|lack| WithoutWeights { bytes: self.absent_bytes(), ..lack });
    }
}
