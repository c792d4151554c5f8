//! What tells a weight from others after it was transposed, repeated or converted.

use crate::Result;
use half::f16;
use mxray_format::model::{Attribute, Blob, Element};
use std::{convert::identity, iter::Sum};

/// Its key among the statistics of an absent weight.
pub const KEY: &str = "fingerprint";

/// The sum of a hash of each value. Its mean is the same for any order of the values, any number of
/// repeats and any type that holds them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fingerprint {
    sum: u128,
    pub count: u64,
    pub negatives: u64,
}

impl Fingerprint {
    pub fn of(element: Element, data: &[u8], round: impl Fn(f64) -> f64) -> Self {
        let one = |value: f64| {
            let bits = round(value).to_bits();
            let mixed = (bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let hash = (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            Self { sum: hash.into(), count: 1, negatives: bits >> 63 }
        };
        let values = data.chunks_exact(element.bytes() as usize).filter_map(|bytes| element.read(bytes));
        match element {
            // Most weights are of this type, and go several times faster without asking for it each time.
            Element::F32 => {
                data.as_chunks().0.iter().map(|&bytes| one(f32::from_le_bytes(bytes).into())).sum()
            }
            _ => values.map(one).sum(),
        }
    }

    /// That of a blob's values or, if it is absent, the one that was kept.
    pub fn of_blob(element: Element, blob: &Blob) -> Result<Self> {
        let Some(kept) = blob.absence() else {
            return blob.batches()?.map(|batch| Ok(Self::of(element, &batch?, identity))).sum();
        };
        Ok(kept
            .iter()
            .find(|(key, _)| key == KEY)
            .and_then(|(_, it)| Self::from_stored(it))
            .unwrap_or_default())
    }

    pub fn mean(self) -> Option<u128> {
        self.sum.checked_div(self.count.into())
    }

    pub fn stored(self) -> Attribute {
        let numbers = [self.sum as u64, (self.sum >> 64) as u64, self.count, self.negatives];
        Attribute::List(numbers.map(|number| Attribute::Int(number.into())).into())
    }

    fn from_stored(stored: &Attribute) -> Option<Self> {
        let Attribute::List(items) = stored else { return None };
        let number =
            |item: &Attribute| if let Attribute::Int(it) = *item { it.try_into().ok() } else { None };
        let [low, high, count, negatives] = items.iter().map(number).collect::<Option<Vec<u64>>>()?[..]
        else {
            return None;
        };
        Some(Self { sum: u128::from(high) << 64 | u128::from(low), count, negatives })
    }
}

impl Sum for Fingerprint {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |all, part| Self {
            sum: all.sum + part.sum,
            count: all.count + part.count,
            negatives: all.negatives + part.negatives,
        })
    }
}

pub fn to_nearest_half(value: f64) -> f64 {
    f16::from_f64(value).into()
}

pub fn to_half_towards_zero(value: f64) -> f64 {
    let nearest = f16::from_f64(value);
    let overshoots = f64::from(nearest).abs() > value.abs();
    f16::from_bits(nearest.to_bits() - u16::from(overshoots)).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_round_both_ways() {
        // Halves between 2048 and 4096 are 2 apart.
        assert_eq!([2051.5, -2051.5, 2050.0].map(to_nearest_half), [2052.0, -2052.0, 2050.0]);
        assert_eq!(
            [2051.5, -2051.5, 2050.0, 1e9].map(to_half_towards_zero),
            [2050.0, -2050.0, 2050.0, 65504.0]
        );
    }

    #[test]
    fn a_fingerprint_is_blind_to_order_repeats_and_type() {
        let mean = |element, data: &[u8]| Fingerprint::of(element, data, identity).mean();
        let floats = [3.0f32, 1.0, 2.0, 2.0, 1.0, 3.0].map(f32::to_le_bytes).concat();
        assert_eq!(mean(Element::F32, &floats), mean(Element::U8, &[1, 2, 3]));
        assert_ne!(mean(Element::U8, &[2, 2, 2]), mean(Element::U8, &[1, 2, 3]));
    }
}
