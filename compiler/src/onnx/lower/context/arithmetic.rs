//! Pointwise primitives as operators and methods, so that a lowering reads like its formula.
//!
//! A number stands for a scalar of the other operand's type. A primitive that fails leaves its fault
//! with the context and gives an operand back.

use super::{Result, Val};
use crate::eval::Scalar;
use crate::ir::{Binary, Compare, DType, Extent, Op, Unary};
use std::ops;

/// A value, a number or an extent.
pub trait Operand<'a>: Copy {
    /// As a value that can be combined with `other`.
    fn beside(self, other: Val<'a>) -> Val<'a>;
}

impl<'a> Operand<'a> for Val<'a> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a, T: Into<Scalar> + Copy> Operand<'a> for T {
    fn beside(self, other: Val<'a>) -> Val<'a> {
        other.or_defer(other.cx.full(other.dtype(), &[], self))
    }
}

impl<'a> Operand<'a> for Extent {
    fn beside(self, other: Val<'a>) -> Val<'a> {
        other.or_defer(other.cx.extent(other.dtype(), self))
    }
}

impl From<f64> for Scalar {
    fn from(value: f64) -> Self {
        Self::Float(value)
    }
}

macro_rules! integer_scalars {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Scalar {
            fn from(value: $integer) -> Self {
                Self::Int(value.into())
            }
        }
    )*};
}
integer_scalars!(i32, i64, u64, i128);

macro_rules! unary_methods {
    ($($method:ident $member:ident),*) => {$(
        pub fn $method(self) -> Self {
            self.pointwise(Op::Unary(Unary::$member), &[self])
        }
    )*};
}

macro_rules! binary_methods {
    ($family:ident: $($method:ident $member:ident),*) => {$(
        pub fn $method(self, other: impl Operand<'a>) -> Self {
            self.pointwise(Op::$family($family::$member), &[self, other.beside(self)])
        }
    )*};
}

impl<'a> Val<'a> {
    unary_methods!(abs Abs, floor Floor, ceil Ceil, round Round, sqrt Sqrt, exp Exp, expm1 Expm1);
    unary_methods!(log Log, log1p Log1p, sin Sin, cos Cos, atan Atan, tanh Tanh, erf Erf);
    binary_methods!(Binary: pow Pow, min Min, max Max);
    binary_methods!(Compare: eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge);

    pub fn binary(self, binary: Binary, other: impl Operand<'a>) -> Self {
        self.pointwise(Op::Binary(binary), &[self, other.beside(self)])
    }

    /// This value where the condition holds, and `otherwise` elsewhere.
    pub fn when(self, condition: Self, otherwise: impl Operand<'a>) -> Self {
        self.pointwise(Op::Select, &[condition, self, otherwise.beside(self)])
    }

    /// `instead` where the condition holds, and this value elsewhere.
    pub fn unless(self, condition: Self, instead: impl Operand<'a>) -> Self {
        instead.beside(self).when(condition, self)
    }

    pub fn clamp(self, least: impl Operand<'a>, greatest: impl Operand<'a>) -> Self {
        self.max(least).min(greatest)
    }

    /// Multiplied by a factor that is often 1.
    pub fn scaled(self, factor: f64) -> Self {
        if factor == 1.0 { self } else { self * factor }
    }

    pub fn square(self) -> Self {
        self * self
    }

    pub fn sigmoid(self) -> Self {
        1.0 / ((-self).exp() + 1.0)
    }

    /// This value, but 0 for an infinity or a NaN.
    pub fn finite_or_zero(self) -> Self {
        self.when(self.abs().lt(f64::INFINITY), 0)
    }

    pub fn cast(self, to: DType) -> Self {
        match self.dtype() {
            from if from == to => self,
            from if to.is_narrow() && (from.element().is_float() || to.element().is_float()) => {
                self.narrowed(to)
            }
            _ => self.pointwise(Op::Convert { to }, &[self]),
        }
    }

    pub fn bitcast(self, to: DType) -> Self {
        if self.dtype() == to { self } else { self.pointwise(Op::Bitcast { to }, &[self]) }
    }

    /// A float of fewer bits as `f32`, so that a formula of several steps is rounded once.
    pub fn wide(self) -> Self {
        self.wider_type().map_or(self, |wider| self.cast(wider))
    }

    /// The type of the [`wide`](Self::wide) value, if that is another.
    pub fn wider_type(self) -> Option<DType> {
        (self.dtype().element().is_float() && self.dtype().bits() < 32).then_some(DType::F32)
    }

    /// The formula on the [`wide`](Self::wide) value, rounded to this one's type.
    pub fn widened(self, formula: impl FnOnce(Self) -> Self) -> Self {
        formula(self.wide()).cast(self.dtype())
    }

    /// [`wide`](Self::wide), and an integer as `f64`.
    pub fn real(self) -> Self {
        if self.dtype().is_float() { self.wide() } else { self.cast(DType::F64) }
    }

    /// The formula on the [`real`](Self::real) value, rounded or truncated to this one's type.
    pub fn through_real(self, formula: impl FnOnce(Self) -> Self) -> Self {
        formula(self.real()).cast(self.dtype())
    }

    /// A scalar of this value's type.
    pub fn scalar(self, number: impl Operand<'a>) -> Self {
        number.beside(self)
    }

    fn pointwise(self, op: Op, operands: &[Self]) -> Self {
        self.or_defer(self.cx.op(op, operands))
    }

    fn or_defer(self, result: Result<Self>) -> Self {
        result.unwrap_or_else(|fault| {
            self.cx.deferred.get_or_init(|| fault);
            self
        })
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $member:ident),*) => {$(
        impl<'a, T: Operand<'a>> ops::$trait<T> for Val<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Binary::$member, other)
            }
        }

        impl<'a> ops::$trait<Val<'a>> for f64 {
            type Output = Val<'a>;

            fn $method(self, other: Val<'a>) -> Val<'a> {
                other.scalar(self).binary(Binary::$member, other)
            }
        }
    )*};
}
operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem);
operators!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr Shr);

impl ops::Neg for Val<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.pointwise(Op::Unary(Unary::Neg), &[self])
    }
}

impl ops::Not for Val<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.pointwise(Op::Unary(Unary::Not), &[self])
    }
}
