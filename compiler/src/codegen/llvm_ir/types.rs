//! The types of LLVM IR that kernels use.

use std::fmt;

/// A scalar, or a vector of several lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    kind: Kind,
    lanes: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Int(u8),
    Half,
    BFloat,
    Float,
    Double,
    /// Into this address space.
    Pointer(u8),
}

impl Type {
    pub const BOOL: Self = Self::int(1);
    pub const HALF: Self = Self::of(Kind::Half);
    pub const BFLOAT: Self = Self::of(Kind::BFloat);
    pub const FLOAT: Self = Self::of(Kind::Float);
    pub const DOUBLE: Self = Self::of(Kind::Double);

    const fn of(kind: Kind) -> Self {
        Self { kind, lanes: 1 }
    }

    pub const fn int(bits: u8) -> Self {
        Self::of(Kind::Int(bits))
    }

    pub fn pointer(space: u8) -> Self {
        Self::of(Kind::Pointer(space))
    }

    pub fn is_float(self) -> bool {
        !matches!(self.kind, Kind::Int(_) | Kind::Pointer(_))
    }

    /// The bits in one lane.
    pub fn bits(self) -> u8 {
        match self.kind {
            Kind::Int(bits) => bits,
            Kind::Half | Kind::BFloat => 16,
            Kind::Float => 32,
            Kind::Double | Kind::Pointer(_) => 64,
        }
    }

    /// The bytes in one lane.
    pub fn bytes(self) -> u64 {
        self.bits().div_ceil(8).into()
    }

    pub fn lanes(self) -> u64 {
        self.lanes.into()
    }

    /// The same scalar type in this many lanes.
    pub fn vector(self, lanes: u64) -> Self {
        Self { lanes: lanes as u16, ..self }
    }

    pub fn scalar(self) -> Self {
        self.vector(1)
    }

    /// As in the name of an intrinsic.
    pub fn suffix(self) -> String {
        let lanes = if self.lanes > 1 { format!("v{}", self.lanes) } else { String::new() };
        format!("{lanes}{}{}", if self.is_float() { 'f' } else { 'i' }, self.bits())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            _ if self.lanes > 1 => write!(f, "<{} x {}>", self.lanes, self.scalar()),
            Kind::Int(bits) => write!(f, "i{bits}"),
            Kind::Half => f.write_str("half"),
            Kind::BFloat => f.write_str("bfloat"),
            Kind::Float => f.write_str("float"),
            Kind::Double => f.write_str("double"),
            Kind::Pointer(0) => f.write_str("ptr"),
            Kind::Pointer(space) => write!(f, "ptr addrspace({space})"),
        }
    }
}
