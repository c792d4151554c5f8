//! Finds NaNs and infinities in stored floats, by their bits.

use crate::Result;
use mxray_format::{
    Bytes,
    model::{Element, TensorType},
};

/// The bytes that are tested together, with no branch for each element. Only a block with a hit is decoded.
const BLOCK: usize = 4096;

/// How many stored values are not finite.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    pub nans: u64,
    pub positive: u64,
    pub negative: u64,
    /// Its position among the stored values.
    pub first: Option<u64>,
}

impl Tally {
    pub fn of(element: Element, batches: impl Iterator<Item = Result<Bytes>>) -> Result<Self> {
        let (mut tally, mut done) = (Self::default(), 0);
        for batch in batches {
            for block in batch?.chunks(BLOCK) {
                if is_suspect(element, block) {
                    (done..)
                        .zip(element.read_all(block))
                        .for_each(|(position, value)| tally.add(position, value));
                }
                done += block.len() as u64 * 8 / u64::from(element.bits());
            }
        }
        Ok(tally)
    }

    fn add(&mut self, position: u64, value: f64) {
        self.nans += u64::from(value.is_nan());
        self.positive += u64::from(value == f64::INFINITY);
        self.negative += u64::from(value == f64::NEG_INFINITY);
        self.first = self.first.or((!value.is_finite()).then_some(position));
    }
}

/// Whether the finite values are all one.
pub fn has_one_finite_value(element: Element, batches: impl Iterator<Item = Result<Bytes>>) -> Result<bool> {
    let mut seen = None;
    for batch in batches {
        if element.read_all(&batch?).any(|value| value.is_finite() && *seen.get_or_insert(value) != value) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The first index that leads to a stored position; `None` if the strides skip it.
pub fn index_of(shape: &TensorType, mut position: u64) -> Option<Vec<u64>> {
    let (strides, mut index) = (shape.effective_strides(), vec![0; shape.rank()]);
    let mut axes: Vec<_> = (0..shape.rank()).filter(|&axis| strides[axis] > 0).collect();
    axes.sort_by_key(|&axis| std::cmp::Reverse(strides[axis]));
    for axis in axes {
        index[axis] = (position / strides[axis]).min(shape.extents()[axis].saturating_sub(1));
        position -= index[axis] * strides[axis];
    }
    (position == 0).then_some(index)
}

fn is_suspect(element: Element, block: &[u8]) -> bool {
    fn any<const N: usize>(block: &[u8], is_hit: impl Fn([u8; N]) -> bool) -> bool {
        block.as_chunks().0.iter().fold(false, |found, &word| found | is_hit(word))
    }
    match element {
        Element::F64 => any(block, |word| !f64::from_le_bytes(word).is_finite()),
        Element::F32 => any(block, |word| !u32::from_le_bytes(word) & 0x7f80_0000 == 0),
        Element::BF16 => any(block, |word| !u16::from_le_bytes(word) & 0x7f80 == 0),
        Element::F16 => any(block, |word| !u16::from_le_bytes(word) & 0x7c00 == 0),
        Element::F8E5M2 => any(block, |[byte]| !byte & 0x7c == 0),
        Element::F8E4M3FN => any(block, |[byte]| !byte & 0x7f == 0),
        Element::F8E4M3FNUZ | Element::F8E5M2FNUZ => block.contains(&0x80),
        Element::F8E8M0 => block.contains(&0xff),
        Element::F4E2M1 => false,
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bits_tell_what_decoding_does() {
        let names = "f64 f32 bf16 f16 f8e5m2 f8e4m3fn f8e4m3fnuz f8e5m2fnuz f8e8m0 f4e2m1";
        for element in names.split(' ').map(|name| Element::from_name(name).unwrap()) {
            for highest in 0..=u16::MAX {
                let word = (u64::from(highest) << 48).to_le_bytes();
                let bytes = &word[8 - element.bytes() as usize..];
                let is_finite = element.read_all(bytes).all(f64::is_finite);
                assert_eq!(is_suspect(element, bytes), !is_finite, "{element} {highest:#x}");
            }
        }
    }

    #[test]
    fn positions_count_across_blocks_and_batches() {
        let mut values = vec![1f32; 3 * BLOCK];
        (values[2 * BLOCK + 5], values[3 * BLOCK - 1]) = (f32::NEG_INFINITY, f32::NAN);
        let batches =
            values.chunks(BLOCK + 2).map(|it| Ok(it.iter().flat_map(|it| it.to_le_bytes()).collect()));
        let expected = Tally { nans: 1, positive: 0, negative: 1, first: Some(2 * BLOCK as u64 + 5) };
        assert_eq!(Tally::of(Element::F32, batches).unwrap(), expected);
    }

    #[test]
    fn an_index_follows_the_strides() {
        let index = |strides: &[u64], at| {
            index_of(&TensorType::new(Element::F32, [2, 1, 3]).with_strides(strides), at)
        };
        assert_eq!(index(&[], 4), Some(vec![1, 0, 1]));
        assert_eq!(index(&[1, 1, 2], 4), Some(vec![0, 0, 2]));
        assert_eq!(index(&[0, 0, 1], 2), Some(vec![0, 0, 2]));
        assert_eq!(index(&[8, 8, 2], 3), None);
    }
}
