//! Weights that were removed from a program, and what stands in their place.

use super::{Inspector, Statistics, statistics::BINS};
use crate::{
    Result,
    fingerprint::{self, Fingerprint},
};
use mxray_format::model::{
    Attribute::{self, Float, Int, List},
    Attributes, Instruction, InstructionId,
};

impl Inspector {
    /// What [`remove_weights`](mxray_format::model::Builder::remove_weights) is to keep of a constant, so that
    /// every question but that for its values has the same answer.
    pub fn stand_in(&self, constant: InstructionId) -> Result<Attributes> {
        let instruction = self.program.get(constant)?;
        let (Some(blob), Some(result)) = (instruction.data, instruction.results.first()) else {
            return Ok(Attributes::new());
        };
        let print = Fingerprint::of_blob(result.shape.element(), &self.program.blob(blob)?)?;
        let statistics = self.statistics(constant)?.into_iter().flat_map(|statistics| statistics.stored());
        let entries = statistics.chain([(fingerprint::KEY, print.stored())]);
        Ok(entries.map(|(key, value)| (key.into(), value)).collect())
    }

    pub(crate) fn is_absent(&self, instruction: &Instruction) -> Result<bool> {
        let blob = instruction.data.filter(|_| self.program.facts().without_weights.is_some());
        Ok(blob.map(|blob| self.program.blob(blob)).transpose()?.is_some_and(|blob| blob.absence().is_some()))
    }
}

impl Statistics {
    fn stored(&self) -> [(&'static str, Attribute); 7] {
        let number = |&count: &u64| Int(count.into());
        [
            ("count", number(&self.count)),
            ("nans", number(&self.nans)),
            ("infinities", number(&self.infinities)),
            ("zeros", number(&self.zeros)),
            ("range", List(self.range.into_iter().flat_map(<[_; 2]>::from).map(Float).collect())),
            ("mean", Float(self.mean)),
            ("histogram", List(self.histogram.iter().map(number).collect())),
        ]
    }

    pub(super) fn from_stored(stored: &Attributes) -> Option<Self> {
        let get = |key| stored.iter().find(|entry| entry.0 == key).map(|entry| &entry.1);
        let number = |value: &Attribute| if let Int(count) = *value { count.try_into().ok() } else { None };
        let (List(range), &Float(mean), List(histogram)) = (get("range")?, get("mean")?, get("histogram")?)
        else {
            return None;
        };
        Some(Self {
            count: number(get("count")?)?,
            nans: number(get("nans")?)?,
            infinities: number(get("infinities")?)?,
            zeros: number(get("zeros")?)?,
            range: if let [Float(least), Float(greatest)] = range[..] {
                Some((least, greatest))
            } else {
                None
            },
            mean,
            histogram: histogram
                .iter()
                .map(number)
                .collect::<Option<Vec<_>>>()
                .filter(|bins| bins.len() == BINS)?,
        })
    }
}
