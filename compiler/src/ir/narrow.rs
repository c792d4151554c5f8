//! How the narrow floats with a sign lay out their bits.

use super::tensor::DType;

#[derive(Clone, Copy)]
pub struct NarrowFloat {
    pub mantissa_bits: i64,
    pub bias: i64,
    pub sign_bit: i64,
    /// The bits of the greatest finite value.
    pub greatest: i64,
    /// Those of a positive NaN. Where they are the sign bit, zero has no sign.
    pub nan: Option<i64>,
    pub infinity: Option<i64>,
}

impl NarrowFloat {
    pub fn of(dtype: DType) -> Option<Self> {
        let (mantissa_bits, bias, greatest, nan, infinity) = match dtype {
            DType::F4E2M1 => (1, 1, 0x7, None, None),
            DType::F8E4M3FN => (3, 7, 0x7e, Some(0x7f), None),
            DType::F8E4M3FNUZ => (3, 8, 0x7f, Some(0x80), None),
            DType::F8E5M2 => (2, 15, 0x7b, Some(0x7e), Some(0x7c)),
            DType::F8E5M2FNUZ => (2, 16, 0x7f, Some(0x80), None),
            _ => return None,
        };
        Some(Self { mantissa_bits, bias, sign_bit: 1 << (dtype.bits() - 1), greatest, nan, infinity })
    }

    pub fn has_one_zero(self) -> bool {
        self.nan == Some(self.sign_bit)
    }

    /// How many more bits an `f32`'s mantissa has.
    pub fn shift(self) -> i64 {
        23 - self.mantissa_bits
    }
}
