use super::evaluate;
use crate::eval::{Scalar, array_of, elements, packed};
use crate::ir::DType::*;
use crate::ir::{Array, Binary, Compare, DType, Extent, Layout, Op, View, dims};
use crate::{Error, Result};
use mxray_format::Category;
use mxray_format::model::{Instruction, ModuleId, Output, Sizes, TensorType, Variable};

/// Halfway between 1 and the next `f16`.
const TIE: f64 = 1.0 + 1.0 / 2048.0;

fn vector(dtype: DType, values: &[f64]) -> Array {
    array_of(dtype, [values.len() as u64], values.iter().map(|&value| Scalar::Float(value)))
}

fn ones(dims: &[u64]) -> Array {
    Array {
        shape: Layout { dtype: F32, dims: dims.into(), strides: vec![0; dims.len()] },
        ..vector(F32, &[1.0])
    }
}

fn line(op: &Op, result: TensorType) -> Instruction {
    let mut line = Instruction::new(ModuleId(0), op.name());
    (line.attributes, line.results) = (op.attributes(), vec![Output::new("", result)]);
    line
}

/// Each operand comes with its declared type.
fn run(op: Op, operands: &[(Array, DType)], dtype: DType, dims: &[u64]) -> Result<Array> {
    let (arrays, declared): (Vec<_>, Vec<_>) =
        operands.iter().map(|(array, declared)| (array.stored(), declared.element())).unzip();
    let result =
        evaluate(&line(&op, Layout::new(dtype, dims).stored()), &arrays, &declared, &Sizes::default())?;
    Ok(Array::of(&result).unwrap())
}

#[test]
fn only_the_result_of_arithmetic_is_rounded() {
    let operands = [(vector(F32, &[TIE, TIE]), F16), (vector(F16, &[1.0, 0.0]), F16)];
    assert_eq!(run(Op::Binary(Binary::Sub), &operands, F16, &[2]).unwrap(), vector(F32, &[TIE - 1.0, 1.0]));
    assert_eq!(run(Op::Compare(Compare::Gt), &operands, Bool, &[2]).unwrap(), vector(Bool, &[1.0, 1.0]));
    assert_eq!(run(Op::Convert { to: F32 }, &operands[..1], F32, &[2]).unwrap(), operands[0].0);
    assert_eq!(run(Op::Convert { to: F16 }, &operands[..1], F16, &[2]).unwrap(), vector(F32, &[1.0, 1.0]));
    let fine = [(vector(F64, &[1.0 + f64::EPSILON]), F32), (vector(F32, &[1.0]), F32)];
    assert_eq!(run(Op::Binary(Binary::Sub), &fine, F32, &[1]).unwrap(), vector(F32, &[f64::EPSILON]));
}

#[test]
fn moves_widen_only_operands_that_differ() {
    let (half, single) = ((vector(F16, &[2.0]), F16), (vector(F32, &[TIE]), F16));
    let joined = |parts: [_; 2]| run(Op::Concat { axis: 0 }, &parts, F16, &[2]).unwrap();
    assert_eq!(joined([half.clone(), half.clone()]), vector(F16, &[2.0, 2.0]));
    assert_eq!(joined([half, single]), vector(F32, &[2.0, TIE]));
}

#[test]
fn a_slice_shares_its_operands_bytes() {
    let x = vector(F32, &[0.0, 1.0, 2.0, 3.0]);
    let odd = Op::View(View::Slice { starts: dims![1], steps: vec![2], dims: dims![2] });
    let result = run(odd, &[(x.clone(), F32)], F32, &[2]).unwrap();
    assert_eq!(result.data.as_ptr(), x.data[4..].as_ptr());
    assert_eq!(packed(&result).unwrap(), vector(F32, &[1.0, 3.0]));
}

#[test]
fn a_bitcast_reads_the_declared_type() {
    for (declared, bits) in [(F16, 0x3C00), (BF16, 0x3F80)] {
        let result = run(Op::Bitcast { to: U16 }, &[(vector(F32, &[TIE]), declared)], U16, &[1]).unwrap();
        assert_eq!(elements(&result).collect::<Vec<_>>(), [Scalar::Int(bits)]);
    }
}

#[test]
fn variables_take_their_sizes() {
    let variable = Variable::new("n", 1, 9);
    let (len, mut sizes) = (Extent::variable(&variable) + 1, Sizes::new([&variable]));
    let iota = line(&Op::Iota { len }, TensorType::with_dims(I64.element(), [(len.stored(), 10)]));
    assert!(matches!(evaluate(&iota, &[], &[], &sizes), Err(Error::Invalid(_))));
    sizes.set("n", 2..=2);
    assert_eq!(evaluate(&iota, &[], &[], &sizes).unwrap(), vector(I64, &[0.0, 1.0, 2.0]).stored());
}

#[test]
fn a_line_that_does_not_fit_is_invalid() {
    let (x, add) = (vector(F32, &[1.0, 2.0]), Op::Binary(Binary::Add));
    let with = |other: Array, declared| run(add.clone(), &[(x.clone(), F32), (other, declared)], F32, &[2]);
    let results = [
        run(Op::Parameter, &[], F32, &[2]),
        run(add.clone(), &[(x.clone(), F32)], F32, &[2]),
        run(add.clone(), &[(x.clone(), F32), (x.clone(), F32)], F32, &[3]),
        with(x.clone(), F16),
        with(ones(&[3]), F32),
        with(vector(I32, &[1.0]), F32),
        with(Array { data: x.data.slice(1..), ..x.clone() }, F32),
        with(Array { shape: Layout { strides: vec![u64::MAX], ..x.shape.clone() }, ..x.clone() }, F32),
    ];
    for result in results {
        assert_eq!(result.unwrap_err().category(), Category::Invalid);
    }
}

#[test]
fn only_the_size_of_the_result_is_limited() {
    let outer = |rows| {
        let operands = [(ones(&[rows, 1]), F32), (ones(&[1 << 14]), F32)];
        run(Op::Binary(Binary::Add), &operands, F32, &[rows, 1 << 14])
    };
    assert!(outer(1 << 14).is_ok());
    assert_eq!(outer((1 << 14) + 1).unwrap_err().category(), Category::Unsupported);

    let far = 1 << 36;
    let (low, high) = (dims![far], dims![0]);
    let sparse = Op::Convolution { strides: vec![far], dilations: vec![1], low, high, groups: 1, to: None };
    let result = run(sparse, &[(ones(&[1, 1, 1]), F32), (ones(&[1, 1, 1]), F32)], F32, &[1, 1, 2]).unwrap();
    assert_eq!(result.data, vector(F32, &[0.0, 1.0]).data);
}
