//! Operators that make a tensor from attributes and shapes.

use super::{LATEST, Row, row};
use crate::eval::{self, Scalar};
use crate::ir::{Array, DType, Extent};
use crate::onnx::lower::{Cx, Result, Val, ensure, invalid, unsupported};

pub const ROWS: &[Row] = &[
    row("Constant", 1..=LATEST, constant),
    row("ConstantOfShape", 9..=LATEST, constant_of_shape),
    row("Shape", 1..=LATEST, shape),
    row("Size", 1..=LATEST, |cx| cx.extent(DType::I64, cx.input(0)?.elements())),
    row("Range", 11..=LATEST, range),
    row("EyeLike", 9..=LATEST, eye_like),
];

fn constant(cx: &Cx) -> Result<Val<'_>> {
    if let Some(array) = cx.maybe("value")?.or(cx.maybe("sparse_value")?) {
        cx.constant(array)
    } else if let Some(value) = cx.maybe::<f64>("value_float")? {
        cx.full(DType::F32, &[], value)
    } else if let Some(value) = cx.maybe::<i64>("value_int")? {
        cx.full(DType::I64, &[], value)
    } else if let Some(values) = cx.maybe::<Vec<f64>>("value_floats")? {
        cx.array(DType::F32, [values.len() as u64], values)
    } else if let Some(values) = cx.maybe::<Vec<i64>>("value_ints")? {
        cx.array(DType::I64, [values.len() as u64], values)
    } else if cx.maybe::<String>("value_string")?.is_some()
        || cx.maybe::<Vec<String>>("value_strings")?.is_some()
    {
        Err(unsupported!("the element type string is not supported"))
    } else {
        Err(invalid!("it has no value"))
    }
}

fn constant_of_shape(cx: &Cx) -> Result<Val<'_>> {
    let dims = cx.input(0)?.lengths("length")?;
    let Some(value) = cx.maybe::<Array>("value")? else {
        return cx.full(DType::F32, &dims, 0);
    };
    let element = eval::elements(&value).next().filter(|_| value.shape.elements() == 1);
    cx.full(value.shape.dtype, &dims, element.ok_or_else(|| invalid!("`value` must have one element"))?)
}

fn shape(cx: &Cx) -> Result<Val<'_>> {
    let dims = cx.input(0)?.dims();
    let rank = dims.len() as i64;
    let position = |axis: i64| if axis < 0 { axis + rank } else { axis }.clamp(0, rank) as usize;
    let (start, end) = (position(cx.attr_or("start", 0)?), position(cx.attr_or("end", rank)?));
    cx.extents(dims.get(start..end).unwrap_or_default())
}

fn range(cx: &Cx) -> Result<Val<'_>> {
    let [start, limit, delta] = cx.inputs()?;
    let count: Extent = match [start, limit, delta].iter().all(|bound| bound.is_decided()) {
        true => fixed_count(start.number()?, limit.number()?, delta.number()?)?.into(),
        false => {
            count(start.scalar_shaped()?, limit.scalar_shaped()?, delta.scalar_shaped()?).length("length")?
        }
    };
    let start = start.scalar_shaped()?;
    let origin = start.wide();
    Ok((origin + cx.iota(count)?.cast(origin.dtype()) * delta.scalar_shaped()?.wide()).cast(start.dtype()))
}

/// Exact for any bounds, which kernels' integers are too narrow to be.
fn fixed_count(first: Scalar, end: Scalar, step: Scalar) -> Result<u64> {
    ensure!(step.as_f64() != 0.0, "the step is zero");
    Ok(match (first, end, step) {
        (Scalar::Int(first), Scalar::Int(end), Scalar::Int(step)) => {
            ((end - first + step - step.signum()) / step).clamp(0, u64::MAX.into()) as u64
        }
        _ => ((end.as_f64() - first.as_f64()) / step.as_f64()).ceil() as u64,
    })
}

/// It is −1, which no run accepts, for a step of zero.
fn count<'a>(first: Val<'a>, end: Val<'a>, step: Val<'a>) -> Val<'a> {
    let exact = if first.dtype().is_float() { DType::F64 } else { DType::I64 };
    let [first, end, step] = [first, end, step].map(|bound| bound.cast(exact));
    let (distance, stride) = ((end - first).when(step.gt(0), first - end).max(0), step.abs());
    let count =
        if exact.is_float() { (distance / stride).ceil() } else { (distance + (stride - 1)) / stride };
    count.cast(DType::I64).unless(step.eq(0), -1)
}

fn eye_like(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let [rows, columns] = x.shaped()?;
    Ok(diagonals(cx, rows, columns)?
        .eq(cx.attr_or::<i64>("k", 0)?)
        .cast(cx.maybe_type("dtype")?.unwrap_or(x.dtype())))
}

/// For each element of a matrix, how far above the main diagonal it is.
pub fn diagonals(cx: &Cx, rows: Extent, columns: Extent) -> Result<Val<'_>> {
    Ok(cx.iota(columns)? - cx.iota_on(rows, 0, 2)?)
}
