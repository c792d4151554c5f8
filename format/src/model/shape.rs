//! Element types, shapes and tensors in memory.

use crate::Bytes;
use std::fmt;

/// The type of a tensor's elements. Data is little-endian; a `Bool` is one byte, 0 or 1.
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

const DTYPES: [(DType, &str, u64); 14] = [
    (DType::Bool, "bool", 1),
    (DType::I8, "i8", 1),
    (DType::I16, "i16", 2),
    (DType::I32, "i32", 4),
    (DType::I64, "i64", 8),
    (DType::U8, "u8", 1),
    (DType::U16, "u16", 2),
    (DType::U32, "u32", 4),
    (DType::U64, "u64", 8),
    (DType::F16, "f16", 2),
    (DType::BF16, "bf16", 2),
    (DType::F32, "f32", 4),
    (DType::F64, "f64", 8),
    (DType::Other, "other", 1),
];

impl DType {
    /// The name in the text form, such as `f32`.
    pub fn name(self) -> &'static str {
        DTYPES[self as usize].1
    }

    /// The type with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        DTYPES.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    /// The bytes in one element.
    pub fn size(self) -> u64 {
        DTYPES[self as usize].2
    }

    /// Whether this is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// Whether this is a signed integer type.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The element that starts `bytes`, as the nearest `f64`.
    pub fn read(self, bytes: &[u8]) -> Option<f64> {
        Some(match self {
            Self::Bool | Self::U8 => f64::from(*bytes.first()?),
            Self::I8 => f64::from(bytes.first()?.cast_signed()),
            Self::I16 => i16::from_le_bytes(*bytes.first_chunk()?).into(),
            Self::I32 => i32::from_le_bytes(*bytes.first_chunk()?).into(),
            Self::I64 => i64::from_le_bytes(*bytes.first_chunk()?) as f64,
            Self::U16 => u16::from_le_bytes(*bytes.first_chunk()?).into(),
            Self::U32 => u32::from_le_bytes(*bytes.first_chunk()?).into(),
            Self::U64 => u64::from_le_bytes(*bytes.first_chunk()?) as f64,
            Self::F16 => half::f16::from_le_bytes(*bytes.first_chunk()?).into(),
            Self::BF16 => half::bf16::from_le_bytes(*bytes.first_chunk()?).into(),
            Self::F32 => f32::from_le_bytes(*bytes.first_chunk()?).into(),
            Self::F64 => f64::from_le_bytes(*bytes.first_chunk()?),
            Self::Other => return None,
        })
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The type and layout of a value.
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

impl Shape {
    /// A packed shape.
    pub fn new(dtype: DType, dims: impl Into<Vec<u64>>) -> Self {
        Self { dtype, dims: dims.into(), strides: Vec::new(), spelling: None }
    }

    /// The number of elements, saturating.
    pub fn elements(&self) -> u64 {
        self.dims.iter().fold(1, |count, &dim| count.saturating_mul(dim))
    }

    /// The strides, also where the shape is packed.
    pub fn effective_strides(&self) -> Vec<u64> {
        if !self.strides.is_empty() {
            return self.strides.clone();
        }
        let mut strides = vec![1u64; self.dims.len()];
        for axis in (1..strides.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(self.dims[axis]);
        }
        strides
    }

    /// The bytes from the first element to the end of the last, saturating.
    pub fn bytes(&self) -> u64 {
        let span = if self.strides.is_empty() || self.dims.contains(&0) {
            self.elements()
        } else {
            let reach = |(&dim, &stride): (&u64, &u64)| (dim - 1).saturating_mul(stride);
            self.dims.iter().zip(&self.strides).map(reach).fold(1, u64::saturating_add)
        };
        span.saturating_mul(self.dtype.size())
    }
}

/// Prints `f32[2,3]`, or `f32[2,3]{0,1}` with strides.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(spelling) = &self.spelling {
            return f.write_str(spelling);
        }
        let list = |items: &[u64]| items.iter().map(u64::to_string).collect::<Vec<_>>().join(",");
        write!(f, "{}[{}]", self.dtype, list(&self.dims))?;
        if !self.strides.is_empty() {
            write!(f, "{{{}}}", list(&self.strides))?;
        }
        Ok(())
    }
}

/// A tensor with its data, laid out as its shape says.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    /// Its type and layout.
    pub shape: Shape,
    /// `shape.bytes()` bytes, at any alignment.
    pub data: Bytes,
}
