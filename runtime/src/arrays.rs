//! Changing the layout and the type of arrays in memory.

use crate::{Error, Result};
use half::{bf16, f16};
use mxray_format::model::{Array, Element, TensorType};
use std::collections::HashMap;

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
    // The last axes that are packed already are copied in one piece.
    let (size, own) = (element.bytes() as usize, shape.effective_strides());
    let outer = (0..dims.len())
        .rfind(|&axis| dims[axis] != 1 && strides[axis] != own[axis])
        .map_or(0, |axis| axis + 1);
    let (piece, dims) = (dims[outer..].iter().product::<u64>(), &dims[..outer]);
    let mut elements = reserve(shape.bytes())?;
    let mut index = vec![0; dims.len()];
    let mut at = 0;
    for _ in 0..shape.elements() / piece.max(1) {
        elements.extend_from_slice(&data[at as usize * size..][..piece as usize * size]);
        for ((index, &dim), &stride) in index.iter_mut().zip(dims).zip(&strides[..outer]).rev() {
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
    array.shape.element().read_all(&array.data).take(span(&array.shape) as usize)
}

/// The elements from the first to the last.
pub(crate) fn span(shape: &TensorType) -> u64 {
    TensorType::new(Element::U8, shape.extents()).with_strides(shape.strides().unwrap_or_default()).bytes()
}

/// The same floats, rounded to another type of 16 bits or more. Any other array stays as it is.
pub fn rounded(array: &Array, element: Element) -> Result<Array> {
    let from = array.shape.element();
    if from == element || [from, element].iter().any(|it| !it.is_float() || it.is_narrow()) {
        return Ok(array.clone());
    }
    let (array, shape) = (packed(array)?, TensorType::new(element, array.shape.extents()));
    let mut data = reserve(shape.bytes())?;
    elements(&array).for_each(|value| match element {
        Element::F16 => data.extend(f16::from_f64(value).to_le_bytes()),
        Element::BF16 => data.extend(bf16::from_f64(value).to_le_bytes()),
        Element::F32 => data.extend((value as f32).to_le_bytes()),
        _ => data.extend(value.to_le_bytes()),
    });
    Ok(Array::new(shape, data))
}

/// The type that stands for this one where NumPy has none.
pub(crate) fn carrier(element: Element) -> Element {
    match element {
        _ if element != Element::BF16 && !element.is_narrow() => element,
        _ if element.is_float() => Element::F32,
        _ if element.is_signed() => Element::I8,
        _ => Element::U8,
    }
}

/// The same values, exactly, in a type that NumPy has.
pub fn widened(array: &Array) -> Array {
    let (values, element) = (elements(array), carrier(array.shape.element()));
    let data: Vec<u8> = match element {
        _ if element == array.shape.element() => return array.clone(),
        Element::F32 => values.flat_map(|value| (value as f32).to_le_bytes()).collect(),
        _ => values.map(|value| value as i8 as u8).collect(),
    };
    Array::new(
        TensorType::new(element, array.shape.extents())
            .with_strides(array.shape.strides().unwrap_or_default()),
        data,
    )
}

/// Undoes that for a packed array. It rounds to `bf16`, and fails with a value that a narrow type lacks.
pub(crate) fn narrowed(array: &Array, element: Element) -> Result<Array, f64> {
    let shape = TensorType::new(element, array.shape.extents());
    if element == Element::BF16 {
        let data = elements(array).flat_map(|value| bf16::from_f32(value as f32).to_le_bytes());
        return Ok(Array::new(shape, Vec::from_iter(data)));
    }
    let (key, bits) =
        (|value: f64| if value.is_nan() { u64::MAX } else { value.to_bits() }, element.bits() as usize);
    let codes: HashMap<_, _> = (0..=u8::MAX >> (8 - bits))
        .rev()
        .filter_map(|code| Some((key(element.read(&[code])?), code)))
        .collect();
    let mut data = vec![0; shape.bytes() as usize];
    for (at, value) in elements(array).enumerate() {
        // Adding 0 takes the sign off a zero.
        let code = codes.get(&key(value)).or(codes.get(&key(value + 0.0))).ok_or(value)?;
        data[at * bits / 8] |= code << (at * bits % 8);
    }
    Ok(Array::new(shape, data))
}
