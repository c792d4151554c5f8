//! Operators that make a tensor from attributes and shapes.

use super::{LATEST, Row, row};
use crate::eval::{self, Scalar};
use crate::ir::{Array, DType};
use crate::onnx::fault::data_dependent;
use crate::onnx::lower::{Cx, Result, Val, ensure, invalid, unsupported};

pub const ROWS: &[Row] = &[
    row("Constant", 1..=LATEST, constant),
    row("ConstantOfShape", 9..=LATEST, constant_of_shape),
    row("Shape", 1..=LATEST, shape),
    row("Size", 1..=LATEST, |cx| cx.full(DType::I64, &[], cx.input(0)?.elements())),
    row("Range", 11..=LATEST, range),
    row("NonZero", 9..=LATEST, non_zero),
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
    let dims = cx.input(0)?.extents()?;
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
    let part = dims.get(start..end).unwrap_or_default();
    cx.array(DType::I64, [part.len() as u64], part.iter().copied())
}

fn range(cx: &Cx) -> Result<Val<'_>> {
    let [start, limit, delta] = cx.inputs()?;
    let (first, end, step) = (start.number()?, limit.number()?, delta.number()?);
    ensure!(step.as_f64() != 0.0, "the step is zero");
    let count = match (first, end, step) {
        (Scalar::Int(first), Scalar::Int(end), Scalar::Int(step)) => {
            ((end - first + step - step.signum()) / step).clamp(0, u64::MAX.into()) as u64
        }
        _ => ((end.as_f64() - first.as_f64()) / step.as_f64()).ceil() as u64,
    };
    let start = start.reshape([])?;
    let origin = start.wide();
    Ok((origin + cx.iota(count)?.cast(origin.dtype()) * delta.reshape([])?.wide()).cast(start.dtype()))
}

/// Only of a constant: before Range existed, PyTorch spelled `arange` as NonZero of ones.
fn non_zero(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let array = x.known().ok_or_else(data_dependent).and_then(|_| x.require())?;
    let set = (0u64..).zip(eval::elements(&array)).filter(|(_, element)| element.as_f64() != 0.0);
    let positions: Vec<_> = set.map(|(position, _)| position).collect();
    let axes = array.shape.effective_strides().into_iter().zip(x.dims());
    let coordinates = axes.flat_map(|(stride, extent)| positions.iter().map(move |at| at / stride % extent));
    cx.array(DType::I64, [x.rank() as u64, positions.len() as u64], coordinates)
}

fn eye_like(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let [rows, columns] = x.shaped()?;
    Ok(diagonals(cx, rows, columns)?
        .eq(cx.attr_or::<i64>("k", 0)?)
        .cast(cx.maybe_type("dtype")?.unwrap_or(x.dtype())))
}

/// For each element of a matrix, how far above the main diagonal it is.
pub fn diagonals(cx: &Cx, rows: u64, columns: u64) -> Result<Val<'_>> {
    Ok(cx.iota(columns)? - cx.iota_on(rows, 0, 2)?)
}
