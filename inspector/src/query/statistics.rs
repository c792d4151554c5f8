//! What a tensor's values are like.

use super::Inspector;
use crate::{Result, text};
use mxray_format::model::{Array, Class, Element, Instruction, InstructionId, TensorType};
use mxray_runtime::arrays::widened;
use std::{convert::Infallible, fmt};

pub(super) const BINS: usize = 32;

/// A summary of a tensor's elements. Range, mean and histogram are of the finite ones.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statistics {
    /// How many elements there are.
    pub count: u64,
    /// How many are NaN.
    pub nans: u64,
    /// How many are infinite.
    pub infinities: u64,
    /// How many are zero.
    pub zeros: u64,
    /// The least and the greatest; `None` if no element is finite.
    pub range: Option<(f64, f64)>,
    /// Their mean; 0 if no element is finite.
    pub mean: f64,
    /// How many fall into each of 32 equal parts of the range.
    pub histogram: Vec<u64>,
}

impl Inspector {
    /// Whether this is a constant that the file only describes, as a print does.
    pub(crate) fn lacks_values(&self, instruction: &Instruction) -> bool {
        let has_elements = instruction.results.iter().any(|result| result.shape.elements() > 0);
        instruction.data.is_none() && has_elements && self.class_of(instruction) == Class::Constant
    }

    /// A constant's data; `None` for any other instruction. Reads, checks and decompresses it.
    pub fn data_of(&self, id: InstructionId) -> Result<Option<Array>> {
        let instruction = self.program.get(id)?;
        let (Some(blob), Some(result)) = (instruction.data, instruction.results.first()) else {
            return Ok(None);
        };
        Ok(Some(Array::new(result.shape.clone(), self.program.blob(blob)?.bytes()?)))
    }

    /// A summary of a constant's data, read in bounded memory or kept in its place. `None` for any other
    /// instruction, and for an element type that we cannot read.
    pub fn statistics(&self, id: InstructionId) -> Result<Option<Statistics>> {
        let instruction = self.program.get(id)?;
        let (Some(blob), Some(result)) = (instruction.data, instruction.results.first()) else {
            return Ok(None);
        };
        let (blob, shape) = (self.program.blob(blob)?, &result.shape);
        if let Some(kept) = blob.absence() {
            return Ok(Statistics::from_stored(kept));
        } else if leaves_gaps(shape, blob.size()) {
            return Ok(self.data_of(id)?.as_ref().and_then(Statistics::of_array));
        }
        Statistics::gather(shape, |visit| {
            for batch in blob.batches()? {
                shape.element().read_all(&batch?).for_each(&mut *visit);
            }
            Ok(())
        })
    }
}

impl Statistics {
    /// Summarises an array in time proportional to its stored size, however far it is broadcast.
    /// `None` if its element type is not one that we can read.
    pub fn of_array(array: &Array) -> Option<Self> {
        let array = &if array.shape.element().bits() < 8 { widened(array) } else { array.clone() };
        let Ok(found) = Self::gather::<Infallible>(&array.shape, |visit| {
            for_each_stored(array, visit);
            Ok(())
        });
        found
    }

    /// `pass` visits the stored elements, and is called twice.
    fn gather<E>(
        shape: &TensorType,
        pass: impl Fn(&mut dyn FnMut(f64)) -> Result<(), E>,
    ) -> Result<Option<Self>, E> {
        if shape.element() == Element::OTHER {
            return Ok(None);
        }
        // A last byte may have room to spare.
        let pass = |visit: &mut dyn FnMut(f64)| {
            let mut left = if shape.element().bits() < 8 { stored_axes(shape).1 } else { u64::MAX };
            pass(&mut |value| {
                if let Some(rest) = left.checked_sub(1) {
                    left = rest;
                    visit(value);
                }
            })
        };
        let mut found = Self { histogram: vec![0; BINS], ..Self::default() };
        let (mut least, mut greatest, mut finite) = (f64::INFINITY, f64::NEG_INFINITY, 0u64);
        pass(&mut |value| {
            found.count += 1;
            found.nans += u64::from(value.is_nan());
            found.infinities += u64::from(value.is_infinite());
            found.zeros += u64::from(value == 0.0);
            if value.is_finite() {
                (least, greatest, finite) = (least.min(value), greatest.max(value), finite + 1);
            }
        })?;
        found.range = (finite > 0).then_some((least, greatest));

        // Halved, and divided before summing, so that the extremes of f64 do not overflow.
        let half_span = greatest / 2.0 - least / 2.0;
        pass(&mut |value| {
            if value.is_finite() {
                found.mean += value / finite as f64;
                let bin = (value / 2.0 - least / 2.0) / half_span * BINS as f64;
                found.histogram[(bin as usize).min(BINS - 1)] += 1;
            }
        })?;

        let repeats = shape.elements() / found.count.max(1);
        let counts = [&mut found.count, &mut found.nans, &mut found.infinities, &mut found.zeros];
        for count in counts.into_iter().chain(&mut found.histogram) {
            *count *= repeats;
        }
        Ok(Some(found))
    }
}

/// Prints `min -1, max 2.5, mean 0.25, 3 NaN, 0 infinite`.
impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((least, greatest)) = self.range {
            let [least, greatest, mean] = [least, greatest, self.mean].map(text::number);
            write!(f, "min {least}, max {greatest}, mean {mean}, ")?;
        }
        write!(f, "{} NaN, {} infinite", self.nans, self.infinities)
    }
}

/// The extent and stride of each axis that is not broadcast, and the number of elements along them.
fn stored_axes(shape: &TensorType) -> (Vec<(u64, u64)>, u64) {
    let axes = shape.extents().iter().copied().zip(shape.effective_strides());
    let axes: Vec<(u64, u64)> = axes.filter(|&(dim, stride)| stride != 0 || dim == 0).collect();
    let distinct = axes.iter().fold(1u64, |count, axis| count.saturating_mul(axis.0));
    (axes, distinct)
}

/// Whether the strides skip some of the elements in this many bytes.
fn leaves_gaps(shape: &TensorType, bytes: u64) -> bool {
    stored_axes(shape).1 < bytes / shape.element().bytes()
}

/// Visits the elements in the order of their storage, and a broadcast one just once.
fn for_each_stored(Array { shape, data, .. }: &Array, mut visit: impl FnMut(f64)) {
    if !leaves_gaps(shape, data.len() as u64) {
        return shape.element().read_all(data).for_each(visit);
    }
    let (size, (axes, distinct)) = (shape.element().bytes() as usize, stored_axes(shape));
    for mut index in 0..distinct {
        let mut offset = 0u64;
        for &(dim, stride) in axes.iter().rev() {
            offset = offset.saturating_add((index % dim).saturating_mul(stride));
            index /= dim;
        }
        let bytes = usize::try_from(offset).ok().and_then(|offset| data.get(offset.checked_mul(size)?..));
        bytes.and_then(|bytes| shape.element().read(bytes)).into_iter().for_each(&mut visit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statistics(dims: &[u64], strides: &[u64], values: &[f32]) -> Statistics {
        let shape = TensorType::new(Element::F32, dims).with_strides(strides);
        let data: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        Statistics::of_array(&Array::new(shape, data)).unwrap()
    }

    #[test]
    fn values_that_are_not_finite_are_counted_apart() {
        let found = statistics(&[6], &[], &[-1.0, 0.0, 3.0, 2.0, f32::NAN, f32::NEG_INFINITY]);
        assert_eq!(found.to_string(), "min -1, max 3, mean 1, 1 NaN, 1 infinite");
        let filled: Vec<_> = (0..BINS).filter(|&bin| found.histogram[bin] == 1).collect();
        assert_eq!((found.count, found.zeros, filled), (6, 1, vec![0, 8, 24, 31]));
    }

    #[test]
    fn strides_decide_what_counts() {
        let broadcast = statistics(&[1 << 40, 2], &[0, 1], &[1.0, f32::NAN]);
        assert_eq!((broadcast.count, broadcast.nans, broadcast.histogram[0]), (2 << 40, 1 << 40, 1 << 40));
        assert_eq!(statistics(&[2], &[2], &[1.0, 99.0, 3.0]).range, Some((1.0, 3.0)));
        assert_eq!(statistics(&[0, 3], &[], &[]).to_string(), "0 NaN, 0 infinite");
    }
}
