//! One element, and the pointwise primitives on it.

use crate::ir::{Binary, Compare, DType, Reduction, Unary};
use half::{bf16, f16};

/// An element of any type, held exactly. A `bool` is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Scalar {
    Int(i128),
    Float(f64),
}

use Scalar::{Float, Int};

/// The least and greatest value of an integer type.
pub fn integer_range(dtype: DType) -> (i128, i128) {
    let bits = if dtype == DType::Bool { 1 } else { dtype.bits() };
    if dtype.is_signed() { (-1 << (bits - 1), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) }
}

impl Scalar {
    /// The element that starts `bytes`.
    pub fn load(dtype: DType, bytes: &[u8]) -> Self {
        if dtype.is_float() {
            return Float(dtype.element().read(bytes).unwrap_or(f64::NAN));
        }
        let size = dtype.size() as usize;
        let mut wide = [0; 16];
        wide[..size].copy_from_slice(&bytes[..size]);
        Int(i128::from_le_bytes(wide)).convert(dtype)
    }

    /// The number that an element of this type stands for. That of a narrow float is held as its bits.
    pub fn decoded(self, dtype: DType) -> Self {
        match self {
            Int(bits) if dtype.element().is_float() => {
                Float(dtype.element().read(&[bits as u8]).unwrap_or(f64::NAN))
            }
            _ => self,
        }
    }

    /// Appends the element, converted to `dtype`, in whole bytes.
    pub fn store(self, dtype: DType, out: &mut Vec<u8>) {
        match (self.convert(dtype), dtype) {
            (Int(value), _) => out.extend_from_slice(&value.to_le_bytes()[..dtype.size() as usize]),
            (Float(value), DType::F16) => out.extend(f16::from_f64(value).to_le_bytes()),
            (Float(value), DType::BF16) => out.extend(bf16::from_f64(value).to_le_bytes()),
            (Float(value), DType::F32) => out.extend((value as f32).to_le_bytes()),
            (Float(value), _) => out.extend(value.to_le_bytes()),
        }
    }

    pub fn as_f64(self) -> f64 {
        match self {
            Int(value) => value as f64,
            Float(value) => value,
        }
    }

    /// The nearest `i64` towards zero.
    pub fn as_i64(self) -> i64 {
        match self {
            Int(value) => value.clamp(i64::MIN.into(), i64::MAX.into()) as i64,
            Float(value) => value as i64,
        }
    }

    /// What the `convert` primitive gives. Narrow floats are rounded through `f32`, as in kernels.
    pub fn convert(self, to: DType) -> Self {
        let single = || match self {
            Int(value) => value as f32,
            Float(value) => value as f32,
        };
        match (self, to) {
            (_, DType::Bool) => Int((self.as_f64() != 0.0).into()),
            (_, DType::F64) => Float(self.as_f64()),
            (_, DType::F32) => Float(single().into()),
            (_, DType::F16) => Float(f16::from_f32(single()).into()),
            (_, DType::BF16) => Float(bf16::from_f32(single()).into()),
            (Float(value), _) => {
                let (least, greatest) = integer_range(to);
                Int((value as i128).clamp(least, greatest))
            }
            (Int(value), _) => {
                let spare = 128 - to.bits();
                Int(if to.is_signed() { value << spare >> spare } else { value & integer_range(to).1 })
            }
        }
    }

    /// What a reduction gives over no elements.
    pub fn identity(kind: Reduction, dtype: DType) -> Self {
        match (kind, dtype.is_float()) {
            (Reduction::Sum, _) => Int(0).convert(dtype),
            (Reduction::Product, _) => Int(1).convert(dtype),
            (Reduction::Min, true) => Float(f64::INFINITY),
            (Reduction::Max, true) => Float(f64::NEG_INFINITY),
            (Reduction::Min, false) => Int(integer_range(dtype).1),
            (Reduction::Max, false) => Int(integer_range(dtype).0),
        }
    }

    /// The result before it is rounded or wrapped to its type.
    pub(super) fn unary(self, unary: Unary, dtype: DType) -> Self {
        let x = match (self, unary) {
            (Int(x), Unary::Neg) => return Int(-x),
            (Int(x), Unary::Abs) => return Int(x.abs()),
            (Int(x), _) => return Int(if dtype == DType::Bool { x ^ 1 } else { !x }),
            (Float(x), _) => x,
        };
        // The `libm` crate gives the same bits on every machine, which the system's does not.
        Float(match unary {
            Unary::Neg => -x,
            Unary::Abs => x.abs(),
            Unary::Not => f64::NAN,
            Unary::Floor => x.floor(),
            Unary::Ceil => x.ceil(),
            Unary::Round => x.round_ties_even(),
            Unary::Sqrt => x.sqrt(),
            Unary::Exp => libm::exp(x),
            Unary::Expm1 => libm::expm1(x),
            Unary::Log => libm::log(x),
            Unary::Log1p => libm::log1p(x),
            Unary::Sin => libm::sin(x),
            Unary::Cos => libm::cos(x),
            Unary::Atan => libm::atan(x),
            Unary::Tanh => libm::tanh(x),
            Unary::Erf => libm::erf(x),
        })
    }

    /// The result before it is rounded or wrapped to its type.
    pub(super) fn binary(self, binary: Binary, other: Self) -> Self {
        let (Int(a), Int(b)) = (self, other) else {
            let (a, b) = (self.as_f64(), other.as_f64());
            return Float(match binary {
                Binary::Add => a + b,
                Binary::Sub => a - b,
                Binary::Mul => a * b,
                Binary::Div => a / b,
                Binary::Rem => a % b,
                Binary::Pow => libm::pow(a, b),
                Binary::Min if a < b || a.is_nan() => a,
                Binary::Max if a > b || a.is_nan() => a,
                Binary::Min | Binary::Max => b,
                Binary::And | Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr => f64::NAN,
            });
        };
        let count = if (0..64).contains(&b) { b } else { 64 };
        Int(match binary {
            Binary::Add => a.wrapping_add(b),
            Binary::Sub => a.wrapping_sub(b),
            Binary::Mul => a.wrapping_mul(b),
            Binary::Div => a.checked_div(b).unwrap_or(0),
            Binary::Rem => a.checked_rem(b).unwrap_or(0),
            Binary::Pow if b < 0 && a.abs() != 1 => 0,
            // `wrapping_pow` takes 32 bits of the exponent at a time.
            Binary::Pow => {
                let high = a.wrapping_pow((b >> 32) as u32).wrapping_pow(1 << 16).wrapping_pow(1 << 16);
                high.wrapping_mul(a.wrapping_pow(b as u32))
            }
            Binary::Min => a.min(b),
            Binary::Max => a.max(b),
            Binary::And => a & b,
            Binary::Or => a | b,
            Binary::Xor => a ^ b,
            Binary::Shl => a << count,
            Binary::Shr => a >> count,
        })
    }

    pub(super) fn compare(self, compare: Compare, other: Self) -> Self {
        let holds = match compare {
            Compare::Eq => self == other,
            Compare::Ne => self != other,
            Compare::Lt => self < other,
            Compare::Le => self <= other,
            Compare::Gt => self > other,
            Compare::Ge => self >= other,
        };
        Int(holds.into())
    }
}
