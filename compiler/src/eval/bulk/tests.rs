//! Holds each bulk path to the element-by-element definition.

use super::{in_bulk, rounded};
use crate::eval::{Scalar, array_of, by_element, elements, integer_range, packed, stored};
use crate::ir::DType::*;
use crate::ir::{
    Array, Binary, Checks, Compare, DType, Kind, Layout, Op, Reduction, Shape, Unary, View, dims, infer,
};
use half::f16;
use mxray_format::Bytes;

const NUMBERS: [DType; 10] = [I8, I16, I32, I64, U8, U16, U32, U64, F32, F64];
const ONLY_MOVED: [DType; 12] =
    [F16, BF16, I4, U4, I2, U2, F4E2M1, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ, F8E8M0];

fn computed_with() -> impl Iterator<Item = DType> {
    NUMBERS.into_iter().chain([Bool])
}

/// Whether the operands fit the primitive. If so, its path must agree with the definition.
fn agrees(op: &Op, operands: &[&Array]) -> bool {
    let shapes: Vec<_> = operands.iter().map(|array| Shape::from(&array.shape)).collect();
    let Ok(result) = infer(op, &shapes.iter().collect::<Vec<_>>(), &mut Checks::default()) else {
        return false;
    };
    let result = result.fixed().unwrap();
    let case = format!("{op:?} of {shapes:?}");
    let Some(actual) = in_bulk(op, operands, &result) else {
        let is_empty = result.elements() == 0 || operands.iter().any(|array| array.shape.elements() == 0);
        assert!(is_empty || *op == Op::Binary(Binary::Pow), "{case} has no path");
        return true;
    };
    assert_eq!(
        (actual.shape.packed(), actual.data.len() as u64),
        (result.clone(), actual.shape.bytes()),
        "{case}"
    );
    let (actual, expected) = (packed(&actual).unwrap(), by_element(op, operands, &result));
    if matches!(op.kind(), Kind::Indexing | Kind::Copying | Kind::Positional) || *op == Op::Select {
        assert!(stored(&actual).eq(stored(&expected)), "{case}");
    }
    for (at, (actual, expected)) in elements(&actual).zip(elements(&expected)).enumerate() {
        assert!(is_near(op, result.dtype, actual, expected), "{case}: {actual:?} at {at}, not {expected:?}");
    }
    true
}

fn is_near(op: &Op, dtype: DType, actual: Scalar, expected: Scalar) -> bool {
    use Unary::*;
    let (Scalar::Float(actual), Scalar::Float(expected)) = (actual, expected) else {
        return actual == expected;
    };
    let ulp = if dtype == F64 { f64::EPSILON } else { f32::EPSILON.into() };
    let error = (actual - expected).abs();
    let is_rounding = match op {
        Op::Unary(Exp | Expm1 | Log | Log1p | Sin | Cos | Atan | Tanh | Erf) | Op::Binary(Binary::Pow) => {
            error > 0.0 && error <= 2.0 * ulp * expected.abs()
        }
        // Which of two zeros wins depends on the order, which is not defined.
        Op::Reduce { kind: Reduction::Min | Reduction::Max, .. } => error == 0.0,
        Op::Reduce { .. } | Op::Dot { .. } | Op::Convolution { .. } => {
            error <= 256.0 * ulp * expected.abs().max(1.0)
        }
        _ => false,
    };
    actual.to_bits() == expected.to_bits()
        || actual.is_nan() && expected.is_nan()
        || is_rounding && expected.is_finite()
}

fn check(op: Op, operands: &[&Array]) {
    assert!(agrees(&op, operands), "the operands do not fit {op:?}");
}

fn awkward(dtype: DType) -> Vec<Scalar> {
    if !dtype.is_float() {
        let (least, greatest) = integer_range(dtype);
        let small =
            [0, 1, -1, 2, 3, 7, 8, 31, 32, 63, 64, -100, 65519, (1 << 24) + 1, (1 << 60) + (1 << 36) + 1];
        return small.into_iter().chain([least, least + 1, greatest]).map(Scalar::Int).collect();
    }
    let sizes = [
        0.0, 1e-320, 1e-42, 3e-8, 0.1, 0.5, 1.0, 2.5, 3.0, 8388607.5, 88.0, 300.0, 65520.0, 3e9, 1e19, 3e38,
        1e300,
    ];
    sizes.into_iter().chain([f64::INFINITY, f64::NAN]).flat_map(|x| [x, -x]).map(Scalar::Float).collect()
}

/// Floats whose sums hardly depend on their order.
fn tame(dtype: DType) -> Vec<Scalar> {
    if dtype.is_float() { [0.9, -1.1, 1.0, -0.7, 1.4].map(Scalar::Float).into() } else { awkward(dtype) }
}

/// A mix of these values, with these strides.
fn mixed(dtype: DType, dims: &[u64], strides: &[u64], values: &[Scalar]) -> Array {
    let shape = Layout { dtype, dims: dims.into(), strides: strides.into() };
    let pick = |at: u64| {
        values[(at.wrapping_mul(at + 7).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as usize % values.len()]
    };
    Array { data: array_of(dtype, [shape.span()], (0..shape.span()).map(pick)).data, shape }
}

/// Packed, unaligned, transposed with gaps, and repeating on its first and on its last axis.
fn layouts(dtype: DType, dims: &[u64], values: &[Scalar]) -> [Array; 5] {
    let plain = mixed(dtype, dims, &[], values);
    let unaligned = Array { data: Bytes::from([&[0], &plain.data[..]].concat()).slice(1..), ..plain.clone() };
    let reversed = dims.iter().scan(3, |stride, dim| Some(std::mem::replace(stride, *stride * dim + 1)));
    let repeating = |axis: usize| {
        let mut strides = plain.shape.effective_strides();
        strides[axis] = 0;
        mixed(dtype, dims, &strides, values)
    };
    let (first, last) = (repeating(0), repeating(dims.len() - 1));
    [plain, unaligned, mixed(dtype, dims, &reversed.collect::<Vec<_>>(), values), first, last]
}

#[test]
fn pointwise_primitives_agree_on_every_pair_of_awkward_values() {
    use {Binary::*, Compare::*, Unary::*};
    let unary = [Neg, Abs, Not, Floor, Ceil, Round, Sqrt, Exp, Expm1, Log, Log1p, Sin, Cos, Atan, Tanh, Erf];
    let binary = [Add, Sub, Mul, Div, Rem, Pow, Min, Max, And, Or, Xor, Shl, Shr].map(Op::Binary);
    for dtype in computed_with() {
        let count = awkward(dtype).len() as u64;
        let [row, column] = [[1, count], [count, 1]].map(|dims| array_of(dtype, dims, awkward(dtype)));
        let mut fitting = unary.iter().filter(|&&op| agrees(&Op::Unary(op), &[&row])).count();
        fitting += binary.iter().filter(|op| agrees(op, &[&column, &row])).count();
        assert!(fitting >= 6);
        [Eq, Ne, Lt, Le, Gt, Ge].into_iter().for_each(|op| check(Op::Compare(op), &[&column, &row]));
    }
}

#[test]
fn any_byte_but_zero_is_true() {
    let bools = |dims: [u64; 2]| Array { shape: Layout::new(Bool, dims), data: vec![0, 1, 2, 255].into() };
    let (row, column) = (bools([1, 4]), bools([4, 1]));
    for op in [Op::Binary(Binary::And), Op::Binary(Binary::Xor), Op::Compare(Compare::Lt)] {
        check(op, &[&column, &row]);
    }
    check(Op::Convert { to: F32 }, &[&row]);
    check(Op::Select, &[&row, &column, &row]);
}

#[test]
fn conversions_agree_between_all_types() {
    for from in computed_with().chain(ONLY_MOVED) {
        let values = if from.bits() <= 8 { (0..256).map(Scalar::Int).collect() } else { awkward(from) };
        let all = array_of(from, [values.len() as u64], values.clone());
        for to in computed_with().chain(ONLY_MOVED) {
            assert!(agrees(&Op::Convert { to }, &[&all]) || to.is_narrow());
            agrees(&Op::Bitcast { to }, &[&all]);
        }
        for x in layouts(from, &[3, 5], &values) {
            check(Op::Convert { to: F64 }, &[&x]);
        }
    }
}

#[test]
fn rounding_agrees_at_every_tie_and_beside_it() {
    let between = |bits: u16| (f16::from_bits(bits).to_f32() + f16::from_bits(bits + 1).to_f32()) / 2.0;
    let ties = (0..0x7C00)
        .map(between)
        .chain([65520.0])
        .chain((0..0x7F80).map(|bits| f32::from_bits(bits << 16 | 0x8000)));
    let values = ties.flat_map(|tie| [tie, -tie.next_up(), tie.next_down()]).map(|x| Scalar::Float(x.into()));
    let values: Vec<_> = values.chain(awkward(F32)).collect();
    let x = array_of(F32, [values.len() as u64], values);
    for to in [F16, BF16] {
        for (actual, x) in elements(&rounded(&x, to)).zip(elements(&x)) {
            assert!(
                is_near(&Op::Convert { to }, to, actual, x.convert(to)),
                "{x:?} gives {actual:?} as {to}"
            );
        }
    }
}

#[test]
fn pointwise_operands_may_have_any_layout() {
    for dims in [[2, 3, 5], [2, 0, 5], [3, 2, 700]] {
        let [row, one] = [&dims[2..], &[]].map(|dims| mixed(F32, dims, &[], &awkward(F32)));
        let condition = mixed(Bool, &[dims[1], 1], &[], &awkward(Bool));
        for x in layouts(F32, &dims, &awkward(F32)) {
            check(Op::Binary(Binary::Sub), &[&x, &row]);
            check(Op::Select, &[&condition, &one, &x]);
        }
    }
}

#[test]
fn moves_keep_every_bit() {
    let views = [
        View::Reshape { dims: dims![2, 6, 1, 5] },
        View::Reshape { dims: dims![3, 2, 2, 5] },
        View::Transpose { perm: vec![2, 0, 1] },
        View::Broadcast { dims: dims![2, 3, 4, 5] },
        View::Slice { starts: dims![1, 0, 1], steps: vec![i64::MAX, 0, 2], dims: dims![1, 3, 2] },
        View::Slice { starts: dims![2, 1, 4], steps: vec![-1, 1, -2], dims: dims![3, 2, 3] },
        View::Slice { starts: dims![9, 0, 0], steps: vec![1, 1, 1], dims: dims![0, 4, 5] },
        View::Window { sizes: vec![2, 2], strides: vec![1, 2], dilations: vec![2, 1] },
    ];
    for dtype in [U2, I4, Bool, F16, F32, I64] {
        let other = |dims: &[u64]| mixed(dtype, dims, &[], &awkward(dtype)[2..]);
        let pad = |gaps: [u64; 3]| Op::Pad { low: dims![1, 0, 2], high: dims![0, 2, 1], gaps: gaps.into() };
        check(pad([1, 1, 1]), &[&other(&[3, 0, 5]), &other(&[])]);
        for x in &layouts(dtype, &[3, 4, 5], &awkward(dtype)) {
            views.iter().for_each(|view| check(Op::View(view.clone()), &[x]));
            for starts in layouts(I64, &[3], &awkward(I64)) {
                check(Op::SliceAt { steps: vec![1, -1, 2], dims: dims![2, 2, 2] }, &[x, &starts]);
            }
            [[0, 0, 0], [1, 0, 2]].into_iter().for_each(|gaps| check(pad(gaps), &[x, &other(&[1])]));
            for axis in 0..3 {
                let part =
                    |extent| other(&[0, 1, 2].map(|at| if at == axis { extent } else { x.shape.dims[at] }));
                check(Op::Concat { axis }, &[&part(1), x, &part(0), x]);
                for index in [I4, I32, I64] {
                    check(Op::Gather { axis }, &[x, &mixed(index, &[4, 6], &[1, 5], &awkward(index))]);
                }
            }
        }
    }
}

#[test]
fn reductions_agree_over_any_axes() {
    use Reduction::*;
    for dtype in computed_with() {
        for kind in [Sum, Product, Min, Max].into_iter().skip(if dtype == Bool { 2 } else { 0 }) {
            let values = if matches!(kind, Min | Max) { awkward(dtype) } else { tame(dtype) };
            for x in
                layouts(dtype, &[3, 2, 19], &values).iter().chain([&mixed(dtype, &[2, 0, 2], &[], &values)])
            {
                for axes in [&[][..], &[0], &[1], &[2], &[0, 2], &[0, 1, 2]] {
                    check(Op::Reduce { kind, axes: axes.into() }, &[x]);
                }
            }
        }
    }
}

#[test]
fn dots_agree_whichever_type_sums_them() {
    let within = |greatest: i128| [greatest, -greatest, greatest - 1, 1, 0].map(Scalar::Int).to_vec();
    let cases =
        [(F32, tame(F32)), (F64, tame(F64)), (I8, awkward(I8)), (I32, within(255)), (I32, within(1 << 20))];
    for (dtype, values) in cases.into_iter().chain([I32, U64].map(|dtype| (dtype, awkward(dtype)))) {
        for [m, k, n] in [[1, 19, 3], [4, 5, 3], [2, 0, 3], [0, 2, 3]] {
            for a in layouts(dtype, &[2, 1, m, k], &values) {
                let columns = mixed(dtype, &[k, n], &[1, k], &values);
                for b in layouts(dtype, &[2, k, n], &values).iter().chain([&columns]) {
                    check(Op::Dot { to: None }, &[&a, b]);
                }
            }
        }
    }
}

#[test]
fn sums_pass_on_what_is_not_finite() {
    let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0].map(Scalar::Float);
    let values = [&tame(F32).repeat(8)[..], &odd].concat();
    let matrix = |dims: [u64; 2]| mixed(F32, &dims, &[], &values);
    for rows in [1, 20] {
        check(Op::Dot { to: None }, &[&matrix([rows, 6]), &matrix([6, 40])]);
    }
    for kind in [Reduction::Sum, Reduction::Product] {
        (0..2).for_each(|axis| check(Op::Reduce { kind, axes: vec![axis] }, &[&matrix([17, 18])]));
    }
}

fn convolution(groups: u64, [stride, dilation, low]: [u64; 3]) -> Op {
    let (strides, dilations) = (vec![stride, 1], vec![1, dilation]);
    Op::Convolution { strides, dilations, low: dims![low, 0], high: dims![0, low], groups, to: None }
}

#[test]
fn convolutions_agree_with_any_groups() {
    for dtype in [F32, I8, I64] {
        for (groups, outputs) in [(1, 3), (2, 6), (4, 4)] {
            let weights = layouts(dtype, &[outputs, 4 / groups, 2, 2], &tame(dtype));
            for (x, w) in layouts(dtype, &[2, 4, 4, 5], &tame(dtype)).iter().zip(&weights) {
                check(convolution(groups, [1, 1, 0]), &[x, w]);
                check(convolution(groups, [2, 3, 2]), &[x, w]);
            }
        }
    }
}

#[test]
fn pieces_and_tiles_meet() {
    let array = |dims: &[u64]| mixed(F32, dims, &[], &tame(F32));
    let (x, indices) = (array(&[45, 3001]), mixed(I32, &[2500], &[], &awkward(I32)));
    check(Op::Binary(Binary::Mul), &[&x, &array(&[45, 1])]);
    (0..2).for_each(|axis| check(Op::Reduce { kind: Reduction::Sum, axes: vec![axis] }, &[&x]));
    check(Op::Iota { len: 5.into() }, &[]);
    check(Op::Dot { to: None }, &[&array(&[1, 2]), &array(&[2, 4100])]);
    check(Op::Gather { axis: 1 }, &[&array(&[3, 70]), &indices]);
    check(Op::Dot { to: None }, &[&array(&[260, 2]), &array(&[2, 270])]);
    check(convolution(1, [1, 1, 1]), &[&array(&[1, 2, 23, 25]), &array(&[3, 2, 3, 3])]);
}
