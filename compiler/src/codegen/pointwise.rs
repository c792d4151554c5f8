//! Pointwise primitives on registers. `f16` and `bf16` are held as `float`, `bool` as `i1`, and a narrow type as `i8`.

use super::llvm_ir::{Function, Register, Type};
use super::maths;
use crate::eval::{Scalar, integer_range};
use crate::ir::{Binary, Compare, DType, NarrowFloat, Unary};

pub fn register_type(dtype: DType) -> Type {
    match dtype {
        DType::Bool => Type::BOOL,
        DType::F16 | DType::BF16 => Type::FLOAT,
        _ => memory_type(dtype),
    }
}

pub fn memory_type(dtype: DType) -> Type {
    match dtype {
        DType::F16 => Type::HALF,
        DType::F32 => Type::FLOAT,
        DType::F64 => Type::DOUBLE,
        _ => Type::int(dtype.size() as u8 * 8),
    }
}

pub fn constant(function: &Function, value: Scalar, dtype: DType) -> Register<'_> {
    match value.convert(dtype) {
        Scalar::Float(value) => function.float(register_type(dtype), value),
        // LLVM takes an integer's bits as a signed number.
        Scalar::Int(value) => {
            let spare = 64 - register_type(dtype).bits();
            function.integer(register_type(dtype), (value as i64) << spare >> spare)
        }
    }
}

pub fn from_memory(stored: Register, dtype: DType) -> Register {
    match dtype {
        DType::Bool => stored.compare("ne", 0),
        DType::BF16 => stored.resize(Type::int(32), false).apply("shl", 16).cast("bitcast", Type::FLOAT),
        _ => low_bits(stored.resize(register_type(dtype), false), dtype),
    }
}

/// Rounds to nearest, ties to even, where the register is wider than the type.
pub fn to_memory(value: Register, dtype: DType) -> Register {
    if dtype != DType::BF16 {
        return value.resize(memory_type(dtype), false);
    }
    let bits = value.cast("bitcast", Type::int(32));
    let rounded = bits + (bits.apply("lshr", 16) & 1) + 0x7fff;
    rounded.unless(value.is_nan(), bits | 0x40_0000).apply("lshr", 16).resize(Type::int(16), false)
}

/// The same for a value that the type has.
pub fn to_memory_exactly(value: Register, dtype: DType) -> Register {
    if dtype != DType::BF16 {
        return to_memory(value, dtype);
    }
    value.cast("bitcast", Type::int(32)).apply("lshr", 16).resize(Type::int(16), false)
}

/// The nearest value that the type has.
pub fn round(value: Register, dtype: DType) -> Register {
    if matches!(dtype, DType::F16 | DType::BF16) {
        from_memory(to_memory(value, dtype), dtype)
    } else {
        low_bits(value, dtype)
    }
}

/// What an element of fewer than 8 bits is, whatever the bits above it are.
fn low_bits(value: Register, dtype: DType) -> Register {
    match 8 - dtype.bits() as i64 {
        spare @ 1.. => {
            value.apply("shl", spare).apply(if dtype.is_signed() { "ashr" } else { "lshr" }, spare)
        }
        _ => value,
    }
}

/// A narrow float's bits go to their places in an `f32`, which is then off by the difference of the biases.
fn decode(code: Register, dtype: DType) -> Register {
    let code = code.resize(Type::int(32), false);
    let Some(layout) = NarrowFloat::of(dtype) else {
        return code
            .apply("shl", 23)
            .unless(code.compare("eq", 0), 0x40_0000)
            .unless(code.compare("eq", 0xff), 0x7fc0_0000)
            .cast("bitcast", Type::FLOAT);
    };
    let magnitude = code & (layout.sign_bit - 1);
    let mut size = magnitude.apply("shl", layout.shift()).cast("bitcast", Type::FLOAT)
        * 2f64.powi(127 - layout.bias as i32);
    if layout.nan.is_some() {
        let is_nan = if layout.has_one_zero() {
            code.compare("eq", layout.sign_bit)
        } else {
            magnitude.compare("ugt", layout.greatest)
        };
        size = size.unless(is_nan, f64::NAN);
    }
    if let Some(infinity) = layout.infinity {
        size = size.unless(magnitude.compare("eq", infinity), f64::INFINITY);
    }
    size.unless(code.compare("uge", layout.sign_bit), -size)
}

pub fn convert(x: Register, from: DType, to: DType) -> Register {
    if from.is_narrow() && from.element().is_float() {
        return convert(decode(x, from), DType::F32, to);
    }
    let ty = register_type(to);
    let converted = match (from.is_float(), to.is_float()) {
        (true, _) if to == DType::Bool => x.compare("une", 0.0),
        (false, _) if to == DType::Bool => x.compare("ne", 0),
        (true, false) => x.truncate(ty, to.is_signed()),
        (false, true) => x.cast(if from.is_signed() { "sitofp" } else { "uitofp" }, ty),
        _ => x.resize(ty, from.is_signed()),
    };
    round(converted, to)
}

pub fn bitcast(x: Register, from: DType, to: DType) -> Register {
    from_memory(to_memory(x, from).cast("bitcast", memory_type(to)), to)
}

/// The result before it is rounded to its type.
pub fn unary(unary: Unary, x: Register, dtype: DType) -> Register {
    match unary {
        Unary::Neg => -x,
        Unary::Abs if dtype.is_float() => x.intrinsic("fabs", &[]),
        Unary::Abs if dtype.is_signed() => x.unless(x.compare("slt", 0), -x),
        Unary::Abs => x,
        Unary::Not => !x,
        Unary::Floor => x.intrinsic("floor", &[]),
        Unary::Ceil => x.intrinsic("ceil", &[]),
        Unary::Round => maths::nearest(x),
        Unary::Sqrt => x.intrinsic("sqrt", &[]),
        Unary::Exp => maths::exp(x),
        Unary::Expm1 => maths::expm1(x),
        Unary::Log => maths::log(x),
        Unary::Log1p => maths::log1p(x),
        Unary::Sin => maths::sine(x, 0),
        Unary::Cos => maths::sine(x, 1),
        Unary::Atan => maths::atan(x),
        Unary::Tanh => maths::tanh(x),
        Unary::Erf => maths::erf(x),
    }
}

/// The result before it is rounded to its type.
pub fn binary<'f>(binary: Binary, a: Register<'f>, b: Register<'f>, dtype: DType) -> Register<'f> {
    match binary {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div if dtype.is_float() => a / b,
        Binary::Rem if dtype.is_float() => maths::remainder(a, b),
        Binary::Div | Binary::Rem => divide(binary, a, b, dtype),
        Binary::Pow if dtype.is_float() => maths::pow(a, b),
        Binary::Pow => integer_power(a, b, dtype),
        Binary::Min | Binary::Max => {
            let wins = compare(if binary == Binary::Min { Compare::Lt } else { Compare::Gt }, a, b, dtype);
            b.unless(if dtype.is_float() { wins | a.is_nan() } else { wins }, a)
        }
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl | Binary::Shr => {
            let width = i64::from(a.ty.bits());
            let too_far = b.compare("uge", width);
            match binary {
                Binary::Shr if dtype.is_signed() => a.apply("ashr", b.unless(too_far, width - 1)),
                Binary::Shr => a.apply("lshr", b).unless(too_far, 0),
                _ => a.apply("shl", b).unless(too_far, 0),
            }
        }
    }
}

/// Integer division traps on the host by zero, and of the least number by −1.
fn divide<'f>(binary: Binary, a: Register<'f>, b: Register<'f>, dtype: DType) -> Register<'f> {
    let by_zero = b.compare("eq", 0);
    let (traps, opcodes) = if dtype.is_signed() {
        (by_zero | (b.compare("eq", -1) & a.compare("eq", integer_range(dtype).0 as i64)), ["sdiv", "srem"])
    } else {
        (by_zero, ["udiv", "urem"])
    };
    a.apply(opcodes[usize::from(binary == Binary::Rem)], b.unless(traps, 1)).unless(by_zero, 0)
}

/// By squaring, which wraps as multiplying does.
fn integer_power<'f>(base: Register<'f>, exponent: Register<'f>, dtype: DType) -> Register<'f> {
    let [power, ..] = base.function.iterate([base.like(1), base, exponent], |[power, square, bits]| {
        let (power, higher) =
            (power.unless((bits & 1).compare("ne", 0), power * square), bits.apply("lshr", 1));
        ([power, square * square, higher], higher.compare("ne", 0))
    });
    if !dtype.is_signed() {
        return power;
    }
    power.unless(exponent.compare("slt", 0) & base.compare("ne", 1) & base.compare("ne", -1), 0)
}

pub fn compare<'f>(compare: Compare, a: Register<'f>, b: Register<'f>, dtype: DType) -> Register<'f> {
    let prefix = match compare {
        Compare::Ne if dtype.is_float() => "u",
        _ if dtype.is_float() => "o",
        Compare::Eq | Compare::Ne => "",
        _ if dtype.is_signed() => "s",
        _ => "u",
    };
    a.compare(&format!("{prefix}{}", compare.primitive().name()), b)
}
