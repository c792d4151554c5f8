//! Functions that the AMDGPU back end does not lower, as the same IR for every target.
//!
//! Each reduces its argument to a short interval and evaluates a polynomial there. The polynomials
//! are series or are fitted while compiling, so there is no table of coefficients to get wrong.

use super::llvm_ir::{Register, Type};
use crate::target::Platform;
use std::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI, FRAC_PI_2, LN_2, LOG2_E, PI, SQRT_2};

/// What `LN_2` and `FRAC_PI_2` lack of the true numbers.
const LN_2_REST: f64 = 2.3190468138462996e-17;
const FRAC_PI_2_REST: [f64; 2] = [6.123233995736766e-17, -1.4973849048591698e-33];
/// The binary digits of 2/π, 24 at a time: enough for the largest `f32`.
const FRAC_2_PI_DIGITS: [u32; 8] =
    [0xA2F983, 0x6E4E44, 0x1529FC, 0x2757D1, 0xF534DD, 0xC0DB62, 0x95993C, 0x439041];

/// One choice for `float` and another for `double`.
fn by_width<T>(x: Register, single: T, double: T) -> T {
    if is_single(x) { single } else { double }
}

fn is_single(x: Register) -> bool {
    x.ty.bits() == 32
}

fn abs(x: Register) -> Register {
    x.intrinsic("fabs", &[])
}

fn with_sign<'f>(magnitude: Register<'f>, sign: Register<'f>) -> Register<'f> {
    magnitude.intrinsic("copysign", &[sign])
}

/// A NaN stays one.
fn at_most(x: Register, limit: f64) -> Register {
    x.unless(x.compare("ogt", limit), limit)
}

/// `a * b + c`, rounded once.
fn fused<'f>(a: Register<'f>, b: f64, c: Register<'f>) -> Register<'f> {
    a.intrinsic("fma", &[a.like(b), c])
}

pub fn nearest(x: Register) -> Register {
    x.intrinsic("roundeven", &[])
}

/// The polynomial with these coefficients, the constant one first.
fn polynomial(x: Register, coefficients: impl DoubleEndedIterator<Item = f64>) -> Register {
    coefficients
        .rev()
        .map(|coefficient| x.like(coefficient))
        .reduce(|higher, lower| higher.multiply_add(x, lower))
        .unwrap_or(x)
}

/// Approximates a smooth function on `low..=high` by interpolating it at Chebyshev points.
fn fitted(x: Register, [low, high]: [f64; 2], terms: usize, function: fn(f64) -> f64) -> Register {
    let (middle, radius) = ((high + low) / 2.0, (high - low) / 2.0);
    // The cosine of `multiple` times the angle of a point, reduced exactly first.
    let cosine = |multiple: usize, point: usize| {
        libm::cos(PI * (multiple * (2 * point + 1) % (4 * terms)) as f64 / (2 * terms) as f64)
    };
    let mut coefficients = vec![0.0; terms];
    let (mut previous, mut chebyshev) = (vec![0.0; terms + 1], vec![0.0; terms + 1]);
    chebyshev[0] = 1.0;
    for degree in 0..terms {
        let sum: f64 = (0..terms)
            .map(|point| function(middle + radius * cosine(1, point)) * cosine(degree, point))
            .sum();
        let twice = if degree == 0 { 1.0 } else { 2.0 };
        coefficients
            .iter_mut()
            .zip(&chebyshev)
            .for_each(|(total, part)| *total += twice * sum / terms as f64 * part);
        let shifted = std::iter::once(&0.0).chain(&chebyshev);
        let next = shifted.zip(&previous).map(|(higher, lower)| twice * higher - lower).collect();
        previous = std::mem::replace(&mut chebyshev, next);
    }
    polynomial(x.multiply_add(1.0 / radius, -middle / radius), coefficients.into_iter())
}

fn alternating(k: u32) -> f64 {
    if k.is_multiple_of(2) { 1.0 } else { -1.0 }
}

fn inverse_factorial(n: u32) -> f64 {
    1.0 / (1..=n).map(f64::from).product::<f64>()
}

/// eˣ − 1 by its series, for `x` within ln 2 / 2 of 0.
fn small_expm1(x: Register) -> Register {
    x * polynomial(x, (1..=by_width(x, 7, 13)).map(inverse_factorial))
}

pub fn exp(x: Register) -> Register {
    // On the host LLVM would call the C library for each lane.
    if is_single(x) && x.function.platform == Platform::Gpu {
        return x.intrinsic("exp", &[]);
    }
    let x = with_sign(at_most(abs(x), by_width(x, 110.0, 800.0)), x);
    let (integer, fraction_bits, bias) =
        (Type::int(x.ty.bits()), by_width(x, 23, 52), by_width(x, 127, 1023));
    // Beside this, a number is rounded to a whole one, which the lowest bits of the sum then hold.
    let rounder = x.like(1.5 * 2f64.powi(fraction_bits as i32));
    let sum = fused(x, LOG2_E, rounder);
    let (doublings, ln_2) = (sum - rounder, by_width(x, f64::from(LN_2 as f32), LN_2));
    let rest = fused(doublings, ln_2 - LN_2 - LN_2_REST, fused(doublings, -ln_2, x));
    // Two factors reach the subnormals and infinity, which one exponent field cannot.
    let doublings = sum.cast("bitcast", integer) - rounder.cast("bitcast", integer);
    let half = doublings.apply("ashr", 1);
    let [first, second] = [half, doublings - half]
        .map(|power| (power + bias).apply("shl", fraction_bits).cast("bitcast", x.ty));
    (small_expm1(rest) + 1.0) * first * second
}

/// eˣ as a weight in a softmax, for a `float` that is not positive. On a GPU its error grows with |x|, while the weight
/// shrinks far faster.
pub fn weight(x: Register) -> Register {
    if x.function.platform == Platform::Host {
        return exp(x);
    }
    let power = x * LOG2_E;
    Register::of_lanes((0..x.lanes()).map(|lane| power.lane(lane).intrinsic("amdgcn.exp2", &[])))
}

pub fn expm1(x: Register) -> Register {
    (exp(x) - 1.0).unless(abs(x).compare("olt", LN_2 / 2.0), small_expm1(x))
}

pub fn log(x: Register) -> Register {
    if is_single(x) {
        return x.intrinsic("log", &[]);
    }
    let subnormal = x.compare("olt", f64::MIN_POSITIVE);
    let bits = x.unless(subnormal, x * 2f64.powi(54)).cast("bitcast", Type::int(64));
    // Counting from √½ puts the mantissa between that and √2.
    let exponent = (bits - (SQRT_2 / 2.0).to_bits() as i64).apply("ashr", 52);
    let mantissa = (bits - exponent.apply("shl", 52)).cast("bitcast", Type::DOUBLE);
    let exponent =
        exponent.unless(subnormal, exponent - 54).resize(Type::int(32), true).cast("sitofp", Type::DOUBLE);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let series = ratio * polynomial(ratio * ratio, (0..11).map(|k| 2.0 / f64::from(2 * k + 1)));
    fused(exponent, LN_2, fused(exponent, LN_2_REST, series))
        .unless(x.compare("oeq", f64::INFINITY), x)
        .unless(x.compare("oeq", 0.0), f64::NEG_INFINITY)
        .unless(x.compare("ult", 0.0), f64::NAN)
}

/// The quotient undoes the rounding of 1 + x.
pub fn log1p(x: Register) -> Register {
    let sum = x + 1.0;
    (log(sum) * (x / (sum - 1.0))).unless(sum.compare("oeq", 1.0) | sum.compare("oeq", f64::INFINITY), x)
}

pub fn tanh(x: Register) -> Register {
    let grown = expm1(at_most(abs(x), 20.0) * 2.0);
    with_sign(grown / (grown + 2.0), x)
}

pub fn erf(x: Register) -> Register {
    let (magnitude, saturated) = (abs(x), by_width(x, 4.0, 6.0));
    let term = |k: u32| FRAC_2_SQRT_PI * alternating(k) * inverse_factorial(k) / f64::from(2 * k + 1);
    let near = magnitude * polynomial(x * x, (0..by_width(x, 10, 18)).map(term));
    // Without its leading −x², what is left of ln erfc is small, and so is the fit's rounding.
    let far = at_most(magnitude, saturated);
    let rest =
        fitted(far, [1.0, saturated], by_width(x, 10, 26), |x| libm::log(libm::erfc(x) * libm::exp(x * x)));
    let log_erfc = far.multiply_add(-far, rest);
    with_sign((x.like(1.0) - exp(log_erfc)).unless(magnitude.compare("olt", 1.0), near), x)
}

/// Turning by an eighth or a quarter leaves a slope of at most √2 − 1 for the series.
pub fn atan(x: Register) -> Register {
    let (rise, one) = (abs(x), x.like(1.0));
    let (past_half, is_steep) = (rise.compare("ogt", SQRT_2 - 1.0), rise.compare("ogt", SQRT_2 + 1.0));
    let slope = rise.unless(past_half, rise - 1.0).unless(is_steep, -1.0)
        / one.unless(past_half, rise + 1.0).unless(is_steep, rise);
    let turned = x.like(0.0).unless(past_half, FRAC_PI_2 / 2.0).unless(is_steep, FRAC_PI_2);
    let series = (0..by_width(x, 9, 20)).map(|k| alternating(k) / f64::from(2 * k + 1));
    with_sign(slope.multiply_add(polynomial(slope * slope, series), turned), x)
}

/// The sine of `x` plus a number of quarter turns. The hardware's own is too coarse away from 0.
pub fn sine(x: Register, quarter_turns: i64) -> Register {
    let wide = x.resize(Type::DOUBLE, true);
    let (quadrant, rest) = if is_single(x) { reduce_single(wide) } else { reduce_double(wide) };
    let series = |first: u32| {
        let term = move |k: u32| inverse_factorial(2 * k + first) * alternating(k);
        polynomial(rest * rest, (0..by_width(x, 6, 9)).map(term))
    };
    let quadrant = quadrant.truncate(Type::int(32), true) + quarter_turns;
    let value = (rest * series(1)).unless((quadrant & 1).compare("ne", 0), series(0));
    let value = value.unless((quadrant & 2).compare("ne", 0), -value).resize(x.ty, true);
    // The reduction loses the sign of a zero.
    if quarter_turns == 0 { value.unless(x.compare("oeq", 0.0), x) } else { value }
}

/// An `f32` as quarter turns and a rest. Each product is exact, so its whole turns drop out exactly.
fn reduce_single(x: Register) -> (Register, Register) {
    let part =
        |(digits, place): (&u32, i32)| without_whole_turns(x * (f64::from(*digits) * 2f64.powi(-24 * place)));
    let quarters = FRAC_2_PI_DIGITS.iter().zip(1..).map(part).reduce(|sum, part| sum + part).unwrap_or(x);
    let quadrant = nearest(quarters);
    (quadrant, (quarters - quadrant) * FRAC_PI_2)
}

/// Past 2⁴⁶ three parts of π/2 no longer do, and the rest is NaN rather than wrong.
fn reduce_double(x: Register) -> (Register, Register) {
    let quarters = nearest(x * FRAC_2_PI);
    let rest = [FRAC_PI_2, FRAC_PI_2_REST[0], FRAC_PI_2_REST[1]]
        .iter()
        .fold(x, |rest, part| fused(quarters, -part, rest));
    (without_whole_turns(quarters), rest.unless(abs(x).compare("ogt", 2f64.powi(46)), f64::NAN))
}

fn without_whole_turns(quarters: Register) -> Register {
    fused(nearest(quarters * 0.25), -4.0, quarters)
}

/// As C's `pow`. It is computed in `double`, where the logarithm's error is below an `f32`'s ulp.
pub fn pow<'f>(base: Register<'f>, exponent: Register<'f>) -> Register<'f> {
    let (x, y) = (base.resize(Type::DOUBLE, true), exponent.resize(Type::DOUBLE, true));
    let is_whole = nearest(y).compare("oeq", y);
    let is_odd = is_whole & nearest(y * 0.5).compare("une", y * 0.5);
    let mut magnitude = exp(y * log(abs(x)));
    if !is_single(base) {
        // The logarithm is no finer than the result, and 3² must be 9 exactly.
        let is_small = is_whole & y.compare("oge", 0.0) & y.compare("olt", 64.0);
        magnitude = magnitude.unless(is_small, by_squaring(abs(x), y.truncate(Type::int(32), false)));
    }
    let magnitude = magnitude.unless(abs(x).compare("oeq", 1.0) & !y.is_nan(), 1.0);
    magnitude
        .unless(is_odd, with_sign(magnitude, x))
        .unless(x.compare("olt", 0.0) & x.compare("one", f64::NEG_INFINITY) & !is_whole, f64::NAN)
        .unless(y.compare("oeq", 0.0) | x.compare("oeq", 1.0), 1.0)
        .resize(base.ty, true)
}

/// For an exponent below 64.
fn by_squaring<'f>(base: Register<'f>, exponent: Register<'f>) -> Register<'f> {
    let step = |(product, square): (Register<'f>, Register<'f>), bit: i64| {
        (product.unless((exponent & (1 << bit)).compare("ne", 0), product * square), square * square)
    };
    (0..6).fold((base.like(1.0), base), step).0
}

/// As C's `fmod`, by long division of the significands. Before LLVM 22, `frem` on AMDGPU is
/// `a - trunc(a / b) * b`, which is wrong once the quotient is rounded.
pub fn remainder<'f>(a: Register<'f>, b: Register<'f>) -> Register<'f> {
    let (integer, fraction_bits) = (Type::int(a.ty.bits()), by_width(a, 23, 52));
    let spare_bits = i64::from(integer.bits()) - fraction_bits - 1;
    let at_least = |x: Register<'f>, least: i64| x.intrinsic("smax", &[x.like(least)]);
    let bits = [a, b].map(|x| abs(x).cast("bitcast", integer));
    // A subnormal has the exponent of the least normal number, and no leading one.
    let exponents = bits.map(|bits| at_least(bits.apply("lshr", fraction_bits) - 1, 0));
    let [dividend, divisor] = [0, 1].map(|at| bits[at] - exponents[at].apply("shl", fraction_bits));
    let (divisor, shift) = (at_least(divisor, 1), at_least(exponents[0] - exponents[1], 0));
    let [rest, _] = a.function.iterate([dividend, shift], |[rest, shift]| {
        let step = shift.intrinsic("smin", &[shift.like(spare_bits)]);
        ([rest.apply("shl", step) % divisor, shift - step], shift.compare("ne", step))
    });
    let last_place = (bits[1] | 1).cast("bitcast", a.ty) - (bits[1] & !1).cast("bitcast", a.ty);
    with_sign(rest.cast("uitofp", a.ty) * last_place, a)
        .unless(abs(a).compare("olt", abs(b)), a)
        .unless(abs(a).compare("ueq", f64::INFINITY) | b.compare("ueq", 0.0), f64::NAN)
}
