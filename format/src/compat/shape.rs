//! Element types, shapes and arrays.

use crate::model::{self, Element, TensorType};
use bytes::Bytes;
use std::fmt;

/// An [`Element`] of the first release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum DType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
    /// Any other type; [`Shape::spelling`] says which.
    #[default]
    Other,
}

const ELEMENTS: [(DType, Element); 14] = [
    (DType::Bool, Element::BOOL),
    (DType::I8, Element::I8),
    (DType::I16, Element::I16),
    (DType::I32, Element::I32),
    (DType::I64, Element::I64),
    (DType::U8, Element::U8),
    (DType::U16, Element::U16),
    (DType::U32, Element::U32),
    (DType::U64, Element::U64),
    (DType::F16, Element::F16),
    (DType::BF16, Element::BF16),
    (DType::F32, Element::F32),
    (DType::F64, Element::F64),
    (DType::Other, Element::OTHER),
];

impl From<DType> for Element {
    fn from(dtype: DType) -> Self {
        ELEMENTS[dtype as usize].1
    }
}

impl From<Element> for DType {
    fn from(element: Element) -> Self {
        ELEMENTS.iter().find(|row| row.1 == element).map_or(Self::Other, |row| row.0)
    }
}

impl DType {
    /// The name in the text form, such as `f32`.
    pub fn name(self) -> &'static str {
        Element::from(self).name()
    }

    /// The type with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        ELEMENTS.iter().find(|row| row.1.name() == name).map(|row| row.0)
    }

    /// The bytes in one element.
    pub fn size(self) -> u64 {
        Element::from(self).bytes()
    }

    /// Whether this is a floating-point type.
    pub fn is_float(self) -> bool {
        Element::from(self).is_float()
    }

    /// Whether this is a signed integer type.
    pub fn is_signed(self) -> bool {
        Element::from(self).is_signed()
    }

    /// The element that starts `bytes`, as the nearest `f64`.
    pub fn read(self, bytes: &[u8]) -> Option<f64> {
        Element::from(self).read(bytes)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A [`TensorType`] of the first release.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The type of the elements.
    pub dtype: DType,
    /// The extent of each axis; none for a scalar.
    pub dims: Vec<u64>,
    /// Elements between neighbours on each axis, 0 to broadcast. Empty means packed, row by row.
    pub strides: Vec<u64>,
    /// The producer's own words for a shape that the fields above cannot hold: a tuple, dynamic
    /// dimensions, another element type, or no value at all.
    pub spelling: Option<String>,
}

impl From<Shape> for TensorType {
    fn from(Shape { dtype, dims, strides, spelling }: Shape) -> Self {
        let ty = Self { element: dtype.into(), extents: dims, strides, spelling, free: None };
        // `DType` lacks the 8-bit floats, so only the spelling names them.
        let named = ty.spelling().and_then(|spelling| Element::from_name(spelling.split_once('[')?.0));
        let named = named.filter(|element| dtype == DType::Other && element.bits() == 8);
        let exact = named.map(|element| Self { element, spelling: None, ..ty.clone() });
        exact.filter(|exact| exact.to_string() == ty.to_string()).unwrap_or(ty)
    }
}

impl From<TensorType> for Shape {
    fn from(ty: TensorType) -> Self {
        let dtype = DType::from(ty.element);
        if ty.element.bits() < 8 {
            // A row of bytes, like a tuple, so that it keeps its size.
            return Self {
                dtype,
                dims: vec![ty.bytes()],
                strides: Vec::new(),
                spelling: Some(ty.to_string()),
            };
        }
        let is_expressed = Element::from(dtype) == ty.element && ty.is_fixed();
        let spelling = if is_expressed { ty.spelling } else { Some(ty.to_string()) };
        Self { dtype, dims: ty.extents, strides: ty.strides, spelling }
    }
}

impl Shape {
    /// A packed shape.
    pub fn new(dtype: DType, dims: impl Into<Vec<u64>>) -> Self {
        TensorType::new(dtype.into(), dims).into()
    }

    /// The number of elements, saturating.
    pub fn elements(&self) -> u64 {
        TensorType::from(self.clone()).elements()
    }

    /// The strides, also where the shape is packed.
    pub fn effective_strides(&self) -> Vec<u64> {
        TensorType::from(self.clone()).effective_strides()
    }

    /// The bytes from the first element to the end of the last, saturating.
    pub fn bytes(&self) -> u64 {
        TensorType::from(self.clone()).bytes()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        TensorType::from(self.clone()).fmt(f)
    }
}

/// A [`model::Array`] of the first release.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    /// Its type and layout.
    pub shape: Shape,
    /// `shape.bytes()` bytes, at any alignment.
    pub data: Bytes,
}

impl From<Array> for model::Array {
    fn from(Array { shape, data }: Array) -> Self {
        Self::new(shape.into(), data)
    }
}

impl From<model::Array> for Array {
    fn from(array: model::Array) -> Self {
        Self { shape: array.shape.into(), data: array.data }
    }
}
