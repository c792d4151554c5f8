//! Changing the layout and the type of arrays in memory.

use crate::{Error, Result};
use half::bf16;
use mxray_format::model::{Array, Element, TensorType};

/// The index on each axis of the element at `position`, counting row by row.
pub fn coordinates(dims: &[u64], mut position: u64) -> Vec<u64> {
    let mut index = vec![0; dims.len()];
    for (at, &dim) in index.iter_mut().zip(dims).rev() {
        (position, *at) = (position / dim.max(1), position % dim.max(1));
    }
    index
}

/// The same elements, row by row without gaps.
pub fn packed(array: &Array) -> Result<Array> {
    let (element, dims) = (array.shape.element(), array.shape.extents());
    let Some(data) = array.data.get(..array.shape.bytes() as usize) else {
        return Err(Error::Data(format!("{} bytes are too few for {}", array.data.len(), array.shape)));
    };
    let shape = TensorType::new(element, dims);
    let Some(strides) = array.shape.strides() else {
        return Ok(Array::new(shape, array.data.slice_ref(data)));
    };
    if element.bits() < 8 {
        return Err(Error::Unsupported(format!(
            "{} cannot be packed: its elements share bytes",
            array.shape
        )));
    }
    let size = element.bytes() as usize;
    let mut elements = reserve(shape.bytes())?;
    let mut index = vec![0; dims.len()];
    let mut at = 0;
    for _ in 0..shape.elements() {
        elements.extend_from_slice(&data[at as usize * size..][..size]);
        for ((index, &dim), &stride) in index.iter_mut().zip(dims).zip(strides).rev() {
            if *index + 1 < dim {
                *index += 1;
                at += stride;
                break;
            }
            at -= stride * std::mem::take(index);
        }
    }
    Ok(Array::new(shape, elements))
}

/// An empty vector with room for `bytes`, or an error where there is not that much memory.
pub(crate) fn reserve(bytes: u64) -> Result<Vec<u8>> {
    let mut vector = Vec::new();
    vector.try_reserve_exact(bytes as usize).map_err(|_| no_memory(bytes))?;
    Ok(vector)
}

pub(crate) fn no_memory(bytes: u64) -> Error {
    Error::Device(format!("there is no memory for a tensor of {bytes} bytes"))
}

/// Every element that the data holds, as the nearest `f64`.
pub(crate) fn elements(array: &Array) -> impl Iterator<Item = f64> {
    let element = array.shape.element();
    array.data.chunks_exact(element.bytes() as usize).filter_map(move |bytes| element.read(bytes))
}

/// Rounds a packed `f32` array to `bf16`, which `.npy` files cannot hold.
pub(crate) fn narrowed(array: &Array) -> Array {
    converted(array, Element::BF16, |bytes| bf16::from_f32(f32::from_le_bytes(bytes)).to_le_bytes())
}

/// Widens a packed `bf16` array to `f32`, exactly.
pub(crate) fn widened(array: &Array) -> Array {
    converted(array, Element::F32, |bytes| bf16::from_le_bytes(bytes).to_f32().to_le_bytes())
}

fn converted<const FROM: usize, const TO: usize>(
    array: &Array,
    element: Element,
    convert: impl Fn([u8; FROM]) -> [u8; TO],
) -> Array {
    let data: Vec<u8> = array.data.as_chunks().0.iter().flat_map(|&bytes| convert(bytes)).collect();
    Array::new(TensorType::new(element, array.shape.extents()), data)
}
