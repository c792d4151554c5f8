//! The compiler's own types of elements and tensors. They hold only what it can compute with.

use super::extent::{Extent, Variables, volume};
use mxray_format::Bytes;
use mxray_format::model::{self, Element, Sizes, TensorType};
use std::fmt;

macro_rules! dtypes {
    ($($variant:ident = $element:ident,)*) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum DType { $($variant,)* }

        impl DType {
            pub fn of(element: Element) -> Option<Self> {
                match element { $(Element::$element => Some(Self::$variant),)* _ => None }
            }

            /// As a file has it.
            pub fn element(self) -> Element {
                match self { $(Self::$variant => Element::$element,)* }
            }
        }
    };
}

dtypes! {
    Bool = BOOL,
    I8 = I8,
    I16 = I16,
    I32 = I32,
    I64 = I64,
    U8 = U8,
    U16 = U16,
    U32 = U32,
    U64 = U64,
    F16 = F16,
    BF16 = BF16,
    F32 = F32,
    F64 = F64,
    I4 = I4,
    U4 = U4,
    I2 = I2,
    U2 = U2,
    F4E2M1 = F4E2M1,
    F8E4M3FN = F8E4M3FN,
    F8E4M3FNUZ = F8E4M3FNUZ,
    F8E5M2 = F8E5M2,
    F8E5M2FNUZ = F8E5M2FNUZ,
    F8E8M0 = F8E8M0,
}

impl DType {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::of(Element::from_name(name)?)
    }

    pub fn name(self) -> &'static str {
        self.element().name()
    }

    /// The bytes in one element, rounded up.
    pub fn size(self) -> u64 {
        self.element().bytes()
    }

    pub fn bits(self) -> u64 {
        self.element().bits().into()
    }

    /// Whether it is only moved and converted, and not computed with.
    pub fn is_narrow(self) -> bool {
        self.element().is_narrow()
    }

    /// A narrow float is none: the compiler holds its bits, as an unsigned integer.
    pub fn is_float(self) -> bool {
        self.element().is_float() && !self.is_narrow()
    }

    pub fn is_signed(self) -> bool {
        self.element().is_signed()
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.element().fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape<Length = Extent> {
    pub dtype: DType,
    pub dims: Vec<Length>,
    /// Elements between neighbours on each axis, 0 to broadcast. Empty means packed, row by row, as all but
    /// constants are.
    pub strides: Vec<u64>,
}

/// The shape of data that is at hand.
pub type Layout = Shape<u64>;

impl<Length: Clone> Shape<Length> {
    /// A packed shape.
    pub fn new(dtype: DType, dims: impl Into<Vec<Length>>) -> Self {
        Self { dtype, dims: dims.into(), strides: Vec::new() }
    }

    pub fn packed(&self) -> Self {
        Self::new(self.dtype, &self.dims[..])
    }
}

impl Shape {
    /// A file's type, if it is a tensor of elements and variables that the compiler knows.
    pub fn read(stored: &TensorType, variables: &Variables) -> Option<Self> {
        let dtype = DType::of(stored.element()).filter(|_| stored.spelling().is_none())?;
        let dims = stored.dims().map(|dim| variables.extent(&dim)).collect::<Option<_>>()?;
        Some(Self { dtype, dims, strides: stored.strides().unwrap_or_default().into() })
    }

    /// As a file with variables of these sizes has it.
    pub fn stored(&self, sizes: &Sizes) -> TensorType {
        let bounded = |dim: &Extent| {
            let stored = dim.stored();
            let greatest = sizes.greatest(&stored).unwrap_or(u64::MAX);
            (stored, greatest)
        };
        TensorType::with_dims(self.dtype.element(), self.dims.iter().map(bounded))
            .with_strides(&self.strides[..])
    }

    /// The same, if it is so in every run.
    pub fn fixed(&self) -> Option<Layout> {
        let dims = self.dims.iter().map(|dim| dim.fixed()).collect::<Option<_>>()?;
        Some(Layout { dtype: self.dtype, dims, strides: self.strides.clone() })
    }

    pub fn is_free(&self) -> bool {
        self.dims.iter().any(|dim| dim.is_free())
    }

    /// Whether it has so few elements, and always as many, that they can be followed one by one.
    pub fn is_list(&self) -> bool {
        const MAX_ELEMENTS: u64 = 64;
        !self.is_free() && self.elements().most() <= MAX_ELEMENTS
    }

    pub fn elements(&self) -> Extent {
        volume(&self.dims)
    }

    /// The strides, also where the shape is packed.
    pub fn effective_strides(&self) -> Vec<Extent> {
        match &self.strides[..] {
            [] => (0..self.dims.len()).map(|axis| volume(&self.dims[axis + 1..])).collect(),
            strides => strides.iter().map(Extent::from).collect(),
        }
    }
}

impl From<&Layout> for Shape {
    fn from(Layout { dtype, dims, strides }: &Layout) -> Self {
        Self { dtype: *dtype, dims: dims.iter().map(Extent::from).collect(), strides: strides.clone() }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stored(&Sizes::default()).fmt(f)
    }
}

impl Layout {
    /// A file's type, if it is a tensor of a fixed shape and of elements that the compiler knows.
    pub fn of(stored: &TensorType) -> Option<Self> {
        let dtype = DType::of(stored.element()).filter(|_| stored.spelling().is_none())?;
        let dims = stored.dims().map(|dim| dim.fixed()).collect::<Option<_>>()?;
        Some(Self { dtype, dims, strides: stored.strides().unwrap_or_default().into() })
    }

    /// As a file has it.
    pub fn stored(&self) -> TensorType {
        TensorType::new(self.dtype.element(), &self.dims[..]).with_strides(&self.strides[..])
    }

    /// It saturates, as do the strides and the bytes.
    pub fn elements(&self) -> u64 {
        self.dims.iter().fold(1, |count, &dim| count.saturating_mul(dim))
    }

    /// The strides, also where the shape is packed.
    pub fn effective_strides(&self) -> Vec<u64> {
        self.stored().effective_strides()
    }

    /// The bytes from the first element to the end of the last.
    pub fn bytes(&self) -> u64 {
        if self.strides.is_empty() && self.dtype.bits() >= 8 {
            self.elements().saturating_mul(self.dtype.size())
        } else {
            self.stored().bytes()
        }
    }

    /// The elements from the first to the last.
    pub fn span(&self) -> u64 {
        Self { dtype: DType::U8, ..self.clone() }.bytes()
    }

    /// Whether these may be a quantised weight's codes, which must not grow before a kernel needs them.
    pub fn holds_codes(&self) -> bool {
        const LEAST_BYTES: u64 = 1024;
        self.dtype.bits() <= 8 && self.dtype != DType::Bool && self.bytes() >= LEAST_BYTES
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stored().fmt(f)
    }
}

/// A tensor with its data, laid out as its shape says.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    pub shape: Layout,
    pub data: Bytes,
}

impl Array {
    pub fn of(stored: &model::Array) -> Option<Self> {
        Some(Self { shape: Layout::of(&stored.shape)?, data: stored.data.clone() })
    }

    pub fn stored(&self) -> model::Array {
        model::Array::new(self.shape.stored(), self.data.clone())
    }
}
