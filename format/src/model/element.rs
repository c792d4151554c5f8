//! The types of a tensor's elements.

use super::narrow;
use std::fmt;

/// The type of a tensor's elements. Data is little-endian; a `BOOL` is one byte, 0 or 1. Those of
/// fewer than eight bits share a byte, from its low bits up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Element(u8);

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Signed,
    Unsigned,
    Float,
    Other,
}

struct Row {
    name: &'static str,
    bits: u32,
    family: Family,
    read: fn(&[u8]) -> Option<f64>,
}

/// One row a type: its constant, name, bits and family, and how to read one.
macro_rules! elements {
    ($($(#[$doc:meta])* $constant:ident = $name:literal, $bits:literal, $family:ident, $read:expr;)*) => {
        #[allow(clippy::upper_case_acronyms)]
        enum Position { $($constant,)* }

        const ROWS: &[Row] = &[$(Row { name: $name, bits: $bits, family: Family::$family, read: $read },)*];

        impl Element {
            $(
                #[doc = concat!("`", $name, "`.")]
                $(#[$doc])*
                pub const $constant: Self = Self(Position::$constant as u8);
            )*
        }
    };
}

macro_rules! read {
    (byte $convert:expr) => {
        |bytes| bytes.first().copied().map($convert).map(f64::from)
    };
    (nearest $type:ty) => {
        |bytes| Some(<$type>::from_le_bytes(*bytes.first_chunk()?) as f64)
    };
    ($type:ty) => {
        |bytes| Some(f64::from(<$type>::from_le_bytes(*bytes.first_chunk()?)))
    };
}

elements! {
    BOOL = "bool", 8, Other, read!(u8);
    I8 = "i8", 8, Signed, read!(i8);
    I16 = "i16", 16, Signed, read!(i16);
    I32 = "i32", 32, Signed, read!(i32);
    I64 = "i64", 64, Signed, read!(nearest i64);
    U8 = "u8", 8, Unsigned, read!(u8);
    U16 = "u16", 16, Unsigned, read!(u16);
    U32 = "u32", 32, Unsigned, read!(u32);
    U64 = "u64", 64, Unsigned, read!(nearest u64);
    F16 = "f16", 16, Float, read!(half::f16);
    BF16 = "bf16", 16, Float, read!(half::bf16);
    F32 = "f32", 32, Float, read!(f32);
    F64 = "f64", 64, Float, read!(f64);
    /// Any other type, taken as bytes; [`TensorType::spelling`](super::TensorType::spelling) says which.
    OTHER = "other", 8, Other, |_| None;
    I4 = "i4", 4, Signed, read!(byte |bits| (bits << 4).cast_signed() >> 4);
    U4 = "u4", 4, Unsigned, read!(byte |bits| bits & 0xf);
    I2 = "i2", 2, Signed, read!(byte |bits| (bits << 6).cast_signed() >> 6);
    U2 = "u2", 2, Unsigned, read!(byte |bits| bits & 3);
    F4E2M1 = "f4e2m1", 4, Float, read!(byte narrow::e2m1);
    F8E4M3FN = "f8e4m3fn", 8, Float, read!(byte narrow::e4m3fn);
    F8E4M3FNUZ = "f8e4m3fnuz", 8, Float, read!(byte narrow::e4m3fnuz);
    F8E5M2 = "f8e5m2", 8, Float, read!(byte narrow::e5m2);
    F8E5M2FNUZ = "f8e5m2fnuz", 8, Float, read!(byte narrow::e5m2fnuz);
    F8E8M0 = "f8e8m0", 8, Float, read!(byte narrow::e8m0);
}

impl Element {
    /// The type with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        ROWS.iter().position(|row| row.name == name).map(|position| Self(position as u8))
    }

    /// The name in the text form, such as `f32`.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// The bits that one element takes in a tensor.
    pub fn bits(self) -> u32 {
        self.row().bits
    }

    /// The whole bytes that one element takes on its own.
    pub fn bytes(self) -> u64 {
        self.bits().div_ceil(8).into()
    }

    /// Whether this is a floating-point type.
    pub fn is_float(self) -> bool {
        self.row().family == Family::Float
    }

    /// Whether this is a signed integer type.
    pub fn is_signed(self) -> bool {
        self.row().family == Family::Signed
    }

    /// Whether this is an unsigned integer type.
    pub fn is_unsigned(self) -> bool {
        self.row().family == Family::Unsigned
    }

    /// The element that starts `bytes`, as the nearest `f64`.
    pub fn read(self, bytes: &[u8]) -> Option<f64> {
        (self.row().read)(bytes)
    }

    /// Whether this is an integer of fewer than eight bits, or a float of fewer than sixteen.
    pub fn is_narrow(self) -> bool {
        self.bits() < if self.is_float() { 16 } else { 8 }
    }

    /// Every whole element in these bytes, also of a type whose elements share them, as the nearest `f64`.
    pub fn read_all(self, data: &[u8]) -> impl Iterator<Item = f64> {
        let bits = self.bits() as usize;
        (0..data.len() * 8 / bits).filter_map(move |at| match at * bits % 8 {
            0 => self.read(&data[at * bits / 8..]),
            shift => self.read(&[data[at * bits / 8] >> shift]),
        })
    }

    fn row(self) -> &'static Row {
        &ROWS[usize::from(self.0)]
    }
}

impl Default for Element {
    fn default() -> Self {
        Self::OTHER
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
