//! Rounding to the narrow types, which no primitive does.

use super::Val;
use crate::eval::integer_range;
use crate::ir::{DType, NarrowFloat};

/// Where a number goes that lies between two powers of two.
#[derive(Clone, Copy)]
pub enum Rounding {
    Up,
    Down,
    Nearest,
}

impl Val<'_> {
    /// A number that is out of range becomes the greatest of its sign.
    pub(super) fn narrowed(self, to: DType) -> Self {
        if to.element().is_float() {
            return self.encoded(to, true, Rounding::Up);
        }
        let (least, greatest) = integer_range(to);
        self.cast(DType::I32).clamp(least, greatest).cast(to)
    }

    /// The nearest narrow float, with ties to even. Unless it `saturates`, what is too large becomes an infinity or,
    /// without that, a NaN. `rounding` is for `f8e8m0`.
    pub fn encoded(self, to: DType, saturates: bool, rounding: Rounding) -> Self {
        let x = self.cast(DType::F32);
        let bits = x.bitcast(DType::I32) & i32::MAX;
        let code = match NarrowFloat::of(to) {
            Some(layout) => x.code(bits, layout, saturates),
            None => {
                let carry = match rounding {
                    Rounding::Up => 0x7f_ffff,
                    Rounding::Down => 0,
                    Rounding::Nearest => 0x40_0000,
                };
                // The least power is subnormal in `f32`.
                let normal = bits.min(0x7f80_0000) + (bits - (1 << 23)).min(0);
                let code = ((normal.max(0) + carry) >> 23).min(if saturates { 0xfe } else { 0xff });
                code.unless(if saturates { x.ne(x) } else { normal.lt(0) }, 0xff)
            }
        };
        code.cast(if to.bits() == 8 { DType::U8 } else { DType::U4 }).bitcast(to)
    }

    fn code(self, bits: Self, layout: NarrowFloat, saturates: bool) -> Self {
        let NarrowFloat { mantissa_bits, bias, sign_bit, greatest, nan, infinity } = layout;
        let (size, shift) = (self.abs(), layout.shift());
        let rounded = (bits + ((bits >> shift) & 1) + ((1i64 << (shift - 1)) - 1)) >> shift;
        let subnormal = (size * 2f64.powi((bias - 1 + mantissa_bits) as i32)).round().cast(DType::I32);
        let magnitude =
            subnormal.when(size.lt(2f64.powi(1 - bias as i32)), rounded - ((127 - bias) << mantissa_bits));
        let too_large = infinity.or(nan).filter(|_| !saturates).unwrap_or(greatest);
        let magnitude = magnitude.unless(magnitude.gt(greatest), too_large);
        let mut is_negative = self.bitcast(DType::I32).lt(0);
        if layout.has_one_zero() {
            is_negative = is_negative & magnitude.ne(0);
        }
        (magnitude | sign_bit).when(is_negative, magnitude).unless(self.ne(self), nan.unwrap_or(sign_bit))
    }
}
