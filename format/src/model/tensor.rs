//! The types of tensors, and tensors in memory.

use super::{dim::Dim, element::Element};
use bytes::Bytes;
use std::fmt;

/// The element type, dimensions and layout of a value. The default is a type that is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TensorType {
    pub(crate) element: Element,
    pub(crate) extents: Vec<u64>,
    pub(crate) strides: Vec<u64>,
    pub(crate) spelling: Option<String>,
    /// One for each axis, unless all are fixed.
    pub(crate) free: Option<Box<[Dim]>>,
}

impl TensorType {
    /// A tensor of fixed extents, packed row by row.
    pub fn new(element: Element, extents: impl Into<Vec<u64>>) -> Self {
        Self { element, extents: extents.into(), ..Self::default() }
    }

    /// A packed tensor whose lengths a run may decide, each with the greatest that it can be.
    pub fn with_dims(element: Element, dims: impl IntoIterator<Item = (Dim, u64)>) -> Self {
        let bounded = dims.into_iter().map(|(dim, greatest)| (dim.fixed().unwrap_or(greatest), dim));
        let (extents, dims): (Vec<_>, Vec<_>) = bounded.unzip();
        let free = dims.iter().any(|dim| dim.fixed().is_none()).then(|| dims.into());
        Self { free, ..Self::new(element, extents) }
    }

    /// The same with a stride for each axis or, with none, packed.
    pub fn with_strides(self, strides: impl Into<Vec<u64>>) -> Self {
        Self { strides: strides.into(), ..self }
    }

    /// The same with a [`spelling`](Self::spelling).
    pub fn spelled(self, spelling: impl Into<String>) -> Self {
        Self { spelling: Some(spelling.into()), ..self }
    }

    /// The type of the elements.
    pub fn element(&self) -> Element {
        self.element
    }

    /// The number of axes; 0 for a scalar.
    pub fn rank(&self) -> usize {
        self.extents.len()
    }

    /// The length of each axis.
    pub fn dims(&self) -> impl ExactSizeIterator<Item = Dim> {
        let dim =
            |(axis, &extent): (usize, &u64)| self.free.as_ref().map_or(extent.into(), |it| it[axis].clone());
        self.extents.iter().enumerate().map(dim)
    }

    /// The length of each axis as a number: the greatest, where it is not fixed.
    pub fn extents(&self) -> &[u64] {
        &self.extents
    }

    /// The elements between neighbours on each axis, 0 to broadcast; `None` if it is packed, row by row.
    pub fn strides(&self) -> Option<&[u64]> {
        (!self.strides.is_empty()).then_some(&self.strides)
    }

    /// The producer's own words for a type that the rest cannot describe: a tuple, dynamic
    /// dimensions, another element type, or no value at all.
    pub fn spelling(&self) -> Option<&str> {
        self.spelling.as_deref()
    }

    /// The number of elements, saturating.
    pub fn elements(&self) -> u64 {
        self.extents.iter().fold(1, |count, &dim| count.saturating_mul(dim))
    }

    /// The strides, also where the shape is packed.
    pub fn effective_strides(&self) -> Vec<u64> {
        if !self.strides.is_empty() {
            return self.strides.clone();
        }
        let mut strides = vec![1u64; self.extents.len()];
        for axis in (1..strides.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(self.extents[axis]);
        }
        strides
    }

    /// The bytes from the first element to the end of the last, saturating.
    pub fn bytes(&self) -> u64 {
        match (self.span(), self.element.bits()) {
            (span, bits @ ..8) if span < u64::MAX => span.div_ceil((8 / bits).into()),
            (span, _) => span.saturating_mul(self.element.bytes()),
        }
    }

    /// Whether every length is the same in every run.
    pub fn is_fixed(&self) -> bool {
        self.free.is_none()
    }

    /// Its text, with these for the lengths of its axes.
    pub(crate) fn text_with(&self, lengths: impl Iterator<Item = impl ToString>) -> String {
        fn list(items: impl Iterator<Item = impl ToString>) -> String {
            items.map(|item| item.to_string()).collect::<Vec<_>>().join(",")
        }
        let strides = self.strides().map(|strides| format!("{{{}}}", list(strides.iter())));
        format!("{}[{}]{}", self.element, list(lengths), strides.unwrap_or_default())
    }

    /// The stored elements from the first to the last, saturating.
    pub(crate) fn span(&self) -> u64 {
        if self.strides.is_empty() || self.extents.contains(&0) {
            return self.elements();
        }
        let reach = |(&dim, &stride): (&u64, &u64)| (dim - 1).saturating_mul(stride);
        self.extents.iter().zip(&self.strides).map(reach).fold(1, u64::saturating_add)
    }
}

/// Prints `f32[2,3]`, or `f32[2,3]{0,1}` with strides.
impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.spelling {
            Some(spelling) => f.write_str(spelling),
            None => f.write_str(&self.text_with(self.dims())),
        }
    }
}

/// A tensor with its data, laid out as its type says.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Array {
    /// Its type and layout.
    pub shape: TensorType,
    /// `shape.bytes()` bytes, at any alignment.
    pub data: Bytes,
}

impl Array {
    /// A tensor of this type with these bytes.
    pub fn new(shape: TensorType, data: impl Into<Bytes>) -> Self {
        Self { shape, data: data.into() }
    }
}
