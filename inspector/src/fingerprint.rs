//! What tells a weight from others after it was transposed, repeated or converted.

use crate::Result;
use half::f16;
use mxray_format::model::{Attribute, Blob, Element};
use std::{convert::identity, iter::Sum, ops::Range, sync::LazyLock};

/// The value of every `f16`, by its bits.
pub static HALVES: LazyLock<Vec<f32>> =
    LazyLock::new(|| (0..=u16::MAX).map(|bits| f16::from_bits(bits).to_f32()).collect());
/// Where rounding to an `f16` only drops the low bits of the mantissa, which is many times faster.
const NORMAL_HALVES: Range<f32> = f16::MIN_POSITIVE.to_f32_const()..f16::MAX.to_f32_const();
const DROPPED_BITS: u32 = f32::MANTISSA_DIGITS - f16::MANTISSA_DIGITS;
/// So many hashes add up in 64 bits.
const SUMMED_AT_ONCE: usize = 1 << 16;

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
    pub fn of(element: Element, data: &[u8], round: impl Fn(f32) -> f32) -> Self {
        let size = element.bytes() as usize;
        let of_stretch = |data: &[u8]| match element {
            // Most weights are of these types, and go several times faster without asking for it each time.
            Element::F32 => {
                Self::of_values(data.as_chunks().0.iter().map(|&bytes| round(f32::from_le_bytes(bytes))))
            }
            Element::F16 => {
                let (halves, bits) = (&*HALVES, data.as_chunks().0.iter().copied().map(u16::from_le_bytes));
                Self::of_values(bits.map(|bits| halves[usize::from(bits)]))
            }
            _ => Self::of_values(
                data.chunks_exact(size).filter_map(|it| element.read(it)).map(|it| round(it as f32)),
            ),
        };
        data.chunks(SUMMED_AT_ONCE * size).map(of_stretch).sum()
    }

    /// Each product is of two 32-bit numbers, which every processor can take several at a time.
    fn of_values(values: impl Iterator<Item = f32>) -> Self {
        let (mut sum, mut count, mut negatives) = (0u64, 0u32, 0u32);
        for bits in values.map(f32::to_bits) {
            let mixed = u64::from(bits) * 0x9e37_79b1;
            sum += (((mixed ^ mixed >> 32) & 0xffff_ffff) * 0x85eb_ca6b) >> 16;
            (count, negatives) = (count + 1, negatives + (bits >> 31));
        }
        Self { sum: sum.into(), count: count.into(), negatives: negatives.into() }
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

#[inline]
pub fn to_nearest_half(value: f32) -> f32 {
    let bits = value.to_bits();
    let to_even = bits.wrapping_add((1 << (DROPPED_BITS - 1)) - 1 + (bits >> DROPPED_BITS & 1));
    if NORMAL_HALVES.contains(&value.abs()) {
        f32::from_bits(to_even >> DROPPED_BITS << DROPPED_BITS)
    } else {
        f16::from_f32(value).into()
    }
}

#[inline]
pub fn to_half_towards_zero(value: f32) -> f32 {
    if NORMAL_HALVES.contains(&value.abs()) {
        return f32::from_bits(value.to_bits() >> DROPPED_BITS << DROPPED_BITS);
    }
    let nearest = f16::from_f32(value);
    let overshoots = f32::from(nearest).abs() > value.abs();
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
    fn dropping_bits_rounds_as_the_type_does() {
        for value in (0..=u32::MAX).step_by(4096).map(f32::from_bits).filter(|value| !value.is_nan()) {
            assert_eq!(to_nearest_half(value), f16::from_f32(value).to_f32(), "{value}");
        }
    }

    #[test]
    fn a_fingerprint_is_blind_to_order_repeats_and_type() {
        let mean = |element, data: &[u8]| Fingerprint::of(element, data, identity).mean();
        let floats = [3.0f32, 1.0, 2.0, 2.0, 1.0, 3.0].map(f32::to_le_bytes).concat();
        assert_eq!(mean(Element::F32, &floats), mean(Element::U8, &[1, 2, 3]));
        assert_ne!(mean(Element::U8, &[2, 2, 2]), mean(Element::U8, &[1, 2, 3]));
    }
}
