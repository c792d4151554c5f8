//! One constant's values, or the statistics that were kept in their place.

use super::{
    NonFiniteWeight,
    search::{self, Tally},
};
use crate::{Result, query::Statistics};
use mxray_format::{
    Bytes,
    model::{Blob, InstructionId, TensorId, TensorType},
};

/// Some values, and who holds them.
pub struct Weight {
    pub blob: Blob,
    pub shape: TensorType,
    pub instructions: Vec<InstructionId>,
    pub tensor: Option<TensorId>,
}

impl Weight {
    pub fn new(blob: Blob, shape: &TensorType, tensor: Option<TensorId>) -> Self {
        Self { blob, shape: shape.clone(), instructions: Vec::new(), tensor }
    }

    /// A finding with its numbers, but no names yet.
    pub fn count(&self) -> Result<Option<NonFiniteWeight>> {
        let mut finding = NonFiniteWeight::default();
        if let Some(kept) = self.blob.absence() {
            let kept = Statistics::from_stored(kept).unwrap_or_default();
            (finding.nans, finding.infinities) = (kept.nans, kept.infinities);
        } else {
            let Tally { nans, positive, negative, first } = Tally::of(self.shape.element(), self.batches()?)?;
            (finding.nans, finding.infinities) = (nans, positive + negative);
            finding.negative_infinities = Some(negative);
            finding.first = first.and_then(|position| search::index_of(&self.shape, position));
        }
        Ok((finding.nans > 0 || finding.infinities > 0).then_some(finding))
    }

    pub fn has_one_finite_value(&self) -> Result<bool> {
        match self.blob.absence().and_then(Statistics::from_stored) {
            Some(kept) => Ok(kept.range.is_none_or(|(least, greatest)| least == greatest)),
            None => search::has_one_finite_value(self.shape.element(), self.batches()?),
        }
    }

    fn batches(&self) -> Result<impl Iterator<Item = Result<Bytes>>> {
        Ok(self.blob.batches()?.map(|batch| Ok(batch?)))
    }
}
