//! Each pointwise primitive as a loop over a block of elements of one type.

use super::buffer::{Plain, typed, typed_mut, with_type};
use crate::eval::Scalar;
use crate::ir::{Binary, Compare, DType, Op, Unary};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use libm::Libm;
use zerocopy::IntoBytes;

/// Fills a block of the result from one of each operand.
pub type Loop = Box<dyn Fn(&[&[u8]], &mut [u8]) + Sync>;

/// The loop of a primitive whose last operand has this type. Arithmetic on `f16` and `bf16` has none.
pub fn of(op: &Op, dtype: DType) -> Option<Loop> {
    match *op {
        Op::Unary(op) => unary(op, dtype),
        Op::Binary(op) => binary(op, dtype),
        Op::Compare(op) if dtype == DType::Bool => Some(comparison(op, |x: u8| x != 0)),
        Op::Compare(op) => with_type!(dtype, numbers, T => comparison(op, |x: T| x)),
        Op::Select => Some(match dtype.size() {
            1 => select::<u8>(),
            2 => select::<u16>(),
            4 => select::<u32>(),
            _ => select::<u64>(),
        }),
        _ => None,
    }
}

fn map<A: Plain, R: Plain>(each: impl Fn(A) -> R + Sync + 'static) -> Loop {
    Box::new(move |blocks, out| {
        typed_mut(out).iter_mut().zip(typed(blocks[0])).for_each(|(out, &x)| *out = each(x));
    })
}

fn zip<A: Plain, R: Plain>(each: impl Fn(A, A) -> R + Sync + 'static) -> Loop {
    Box::new(move |blocks, out| {
        let pairs = typed(blocks[0]).iter().zip(typed(blocks[1]));
        typed_mut(out).iter_mut().zip(pairs).for_each(|(out, (&a, &b))| *out = each(a, b));
    })
}

fn select<T: Plain>() -> Loop {
    Box::new(|blocks, out| {
        let pairs = typed::<T>(blocks[1]).iter().zip(typed::<T>(blocks[2]));
        for ((out, &condition), (&a, &b)) in typed_mut(out).iter_mut().zip(blocks[0]).zip(pairs) {
            *out = std::hint::select_unpredictable(condition != 0, a, b);
        }
    })
}

fn unary(op: Unary, dtype: DType) -> Option<Loop> {
    if dtype == DType::Bool {
        return Some(map(|x: u8| u8::from(x == 0)));
    }
    let integer = with_type!(dtype, integers, T => match op {
        Unary::Neg => map(T::wrapping_neg),
        Unary::Abs => map(|x: T| x.abs_diff(0)),
        _ => map(|x: T| !x),
    });
    integer.or(with_type!(dtype, floats, T => match op {
        Unary::Neg => map(|x: T| -x),
        Unary::Abs => map(T::abs),
        Unary::Not => return None,
        Unary::Floor => map(T::floor),
        Unary::Ceil => map(T::ceil),
        // From 1 / ε on, floats are whole. Unlike `round_ties_even`, this needs no call on x86-64.
        Unary::Round => map(|x: T| {
            let whole = 1.0 / T::EPSILON;
            if x.abs() < whole { (x.abs() + whole - whole).copysign(x) } else { x }
        }),
        Unary::Sqrt => map(T::sqrt),
        // Every softmax has one, and the system's is several times as fast.
        Unary::Exp => map(T::exp),
        Unary::Expm1 => map(Libm::<T>::expm1),
        Unary::Log => map(Libm::<T>::log),
        Unary::Log1p => map(Libm::<T>::log1p),
        Unary::Sin => map(Libm::<T>::sin),
        Unary::Cos => map(Libm::<T>::cos),
        Unary::Atan => map(Libm::<T>::atan),
        Unary::Tanh => map(Libm::<T>::tanh),
        Unary::Erf => map(Libm::<T>::erf),
    }))
}

fn binary(op: Binary, dtype: DType) -> Option<Loop> {
    if dtype == DType::Bool {
        return Some(match op {
            Binary::And | Binary::Min => zip(|a: u8, b| u8::from((a != 0) & (b != 0))),
            Binary::Or | Binary::Max => zip(|a: u8, b| u8::from(a | b != 0)),
            _ => comparison(Compare::Ne, |x: u8| x != 0),
        });
    }
    let integer = with_type!(dtype, integers, T => match op {
        Binary::Add => zip(T::wrapping_add),
        Binary::Sub => zip(T::wrapping_sub),
        Binary::Mul => zip(T::wrapping_mul),
        Binary::Div => zip(|a: T, b| if b == 0 { 0 } else { a.wrapping_div(b) }),
        Binary::Rem => zip(|a: T, b| a.checked_rem(b).unwrap_or(0)),
        Binary::Pow => return None,
        Binary::Min => zip(T::min),
        Binary::Max => zip(T::max),
        Binary::And => zip(|a: T, b| a & b),
        Binary::Or => zip(|a: T, b| a | b),
        Binary::Xor => zip(|a: T, b| a ^ b),
        Binary::Shl => zip(|a: T, b| a.unbounded_shl(shift(b))),
        Binary::Shr => zip(|a: T, b| a.unbounded_shr(shift(b))),
    });
    integer.or(with_type!(dtype, floats, T => match op {
        Binary::Add => zip(|a: T, b| a + b),
        Binary::Sub => zip(|a: T, b| a - b),
        Binary::Mul => zip(|a: T, b| a * b),
        Binary::Div => zip(|a: T, b| a / b),
        Binary::Rem => zip(|a: T, b| a % b),
        Binary::Pow => zip(Libm::<T>::pow),
        Binary::Min => zip(|a: T, b| if a < b || a.is_nan() { a } else { b }),
        Binary::Max => zip(|a: T, b| if a > b || a.is_nan() { a } else { b }),
        Binary::And | Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr => return None,
    }))
}

fn shift(count: impl TryInto<u32>) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

fn comparison<T: Plain, V: PartialOrd>(op: Compare, value: impl Fn(T) -> V + Sync + 'static) -> Loop {
    match op {
        Compare::Eq => zip(move |a, b| u8::from(value(a) == value(b))),
        Compare::Ne => zip(move |a, b| u8::from(value(a) != value(b))),
        Compare::Lt => zip(move |a, b| u8::from(value(a) < value(b))),
        Compare::Le => zip(move |a, b| u8::from(value(a) <= value(b))),
        Compare::Gt => zip(move |a, b| u8::from(value(a) > value(b))),
        Compare::Ge => zip(move |a, b| u8::from(value(a) >= value(b))),
    }
}

/// The loop of a `convert`. `f16` and `bf16` have one only to and from `f32`.
pub fn conversion(from: DType, to: DType) -> Option<Loop> {
    match (from, to) {
        (DType::F16, DType::F32) => {
            Some(Box::new(|x, out| typed::<f16>(x[0]).convert_to_f32_slice(typed_mut(out))))
        }
        (DType::F32, DType::F16) => {
            Some(Box::new(|x, out| typed_mut::<f16>(out).convert_from_f32_slice(typed(x[0]))))
        }
        (DType::BF16, DType::F32) => Some(map(bf16::to_f32)),
        (DType::F32, DType::BF16) => Some(map(bf16::from_f32)),
        // Packing drops the bits that are left over.
        _ if to.is_narrow() => conversion(from, DType::U8),
        (DType::U4 | DType::U2, _) => conversion(DType::U8, to),
        _ if from.is_narrow() || from == DType::Bool => with_type!(to, numbers, T => table::<T>(from, to))
            .or_else(|| (to == DType::Bool).then(|| table::<u8>(from, to))),
        (_, DType::Bool) => with_type!(from, numbers, T => map(|x: T| u8::from(x != T::default()))),
        _ => with_type!(from, numbers, A => with_type!(to, numbers, R => map(|x: A| x as R)))?,
    }
}

/// Looks up what the definition gives for each byte.
fn table<T: Plain>(from: DType, to: DType) -> Loop {
    let (mut bytes, mut table) = (Vec::new(), [T::default(); 256]);
    (0..=u8::MAX).for_each(|code| Scalar::load(from, &[code]).decoded(from).store(to, &mut bytes));
    table.as_mut_bytes().copy_from_slice(&bytes);
    map(move |code: u8| table[usize::from(code)])
}

/// Takes each `f32` to the nearest value that `f16` or `bf16` has.
pub fn rounding(half: DType) -> Loop {
    if half == DType::BF16 {
        return map(|x: f32| bf16::from_f32(x).to_f32());
    }
    map(|x: f32| {
        // Adding a power of two whose last place is that of the `f16` makes the hardware round there.
        let power = f32::from_bits(x.to_bits() & f32::INFINITY.to_bits());
        let lift = power.clamp(f16::MIN_POSITIVE.to_f32_const(), 65536.0) * 8192.0;
        let magnitude = (x.abs() + lift) - lift;
        if magnitude > f16::MAX.to_f32_const() { f32::INFINITY } else { magnitude }.copysign(x)
    })
}
