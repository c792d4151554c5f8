//! The values of floats of eight bits and fewer.

/// A float with a sign, an exponent and a mantissa, from the highest bit down.
fn float(bits: u8, exponent_bits: u32, mantissa_bits: u32, bias: i32) -> f64 {
    let field = |shift: u32, width: u32| i32::from(bits >> shift) & ((1 << width) - 1);
    let (exponent, mantissa) = (field(mantissa_bits, exponent_bits), field(0, mantissa_bits));
    let significand = mantissa + (i32::from(exponent > 0) << mantissa_bits);
    let size = f64::from(significand) * 2f64.powi(exponent.max(1) - bias - mantissa_bits as i32);
    if field(exponent_bits + mantissa_bits, 1) == 1 { -size } else { size }
}

pub fn e4m3fn(bits: u8) -> f64 {
    if bits & 0x7f == 0x7f { f64::NAN } else { float(bits, 4, 3, 7) }
}

pub fn e4m3fnuz(bits: u8) -> f64 {
    if bits == 0x80 { f64::NAN } else { float(bits, 4, 3, 8) }
}

pub fn e5m2(bits: u8) -> f64 {
    if bits & 0x7f > 0x7c { f64::NAN } else { half::f16::from_bits(u16::from(bits) << 8).into() }
}

pub fn e5m2fnuz(bits: u8) -> f64 {
    if bits == 0x80 { f64::NAN } else { float(bits, 5, 2, 16) }
}

pub fn e8m0(bits: u8) -> f64 {
    if bits == 0xff { f64::NAN } else { 2f64.powi(i32::from(bits) - 127) }
}

pub fn e2m1(bits: u8) -> f64 {
    float(bits, 2, 1, 1)
}
