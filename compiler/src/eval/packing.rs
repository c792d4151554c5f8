//! Elements that share bytes, seen as if each had one to itself.

use crate::ir::{Array, DType};
use mxray_format::Bytes;

static BYTES: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// The bytes of the stored element at this position.
pub fn element(array: &Array, position: u64) -> &[u8] {
    let (position, bits) = (position as usize, array.shape.dtype.bits() as usize);
    if bits >= 8 {
        return &array.data[position * (bits / 8)..][..bits / 8];
    }
    let byte = array.data[position * bits / 8] >> (position * bits % 8);
    &BYTES[usize::from(byte) % (1 << bits)..][..1]
}

/// The data of elements that each have whole bytes so far.
pub fn pack(dtype: DType, elements: Vec<u8>) -> Bytes {
    let bits = dtype.bits() as usize;
    if bits >= 8 {
        return elements.into();
    }
    let join = |codes: &[u8]| codes.iter().rfold(0, |byte, code| (byte << bits) | (code % (1 << bits)));
    elements.chunks(8 / bits).map(join).collect()
}
