//! ONNX's element types.

use crate::ir::DType;
use crate::onnx::fault::{Result, ensure, unsupported};
use mxray_format::model::Element;

/// In the order of their codes.
const ELEMENT_TYPES: [(&str, Option<DType>); 29] = [
    ("undefined", None),
    ("float", Some(DType::F32)),
    ("uint8", Some(DType::U8)),
    ("int8", Some(DType::I8)),
    ("uint16", Some(DType::U16)),
    ("int16", Some(DType::I16)),
    ("int32", Some(DType::I32)),
    ("int64", Some(DType::I64)),
    ("string", None),
    ("bool", Some(DType::Bool)),
    ("float16", Some(DType::F16)),
    ("double", Some(DType::F64)),
    ("uint32", Some(DType::U32)),
    ("uint64", Some(DType::U64)),
    ("complex64", None),
    ("complex128", None),
    ("bfloat16", Some(DType::BF16)),
    ("float8e4m3fn", Some(DType::F8E4M3FN)),
    ("float8e4m3fnuz", Some(DType::F8E4M3FNUZ)),
    ("float8e5m2", Some(DType::F8E5M2)),
    ("float8e5m2fnuz", Some(DType::F8E5M2FNUZ)),
    ("uint4", Some(DType::U4)),
    ("int4", Some(DType::I4)),
    ("float4e2m1", Some(DType::F4E2M1)),
    ("float8e8m0", Some(DType::F8E8M0)),
    ("uint2", Some(DType::U2)),
    ("int2", Some(DType::I2)),
    ("float6e2m3", None),
    ("float6e3m2", None),
];

/// The element type that has this code in `TensorProto.DataType`.
pub fn element_type(code: i64) -> Result<DType> {
    ensure!(code > 0, "the element type is undefined");
    match ELEMENT_TYPES.get(code as usize) {
        Some((name, None)) => Err(unsupported!("the element type {name} is not supported")),
        Some(&(_, Some(dtype))) => Ok(dtype),
        None => Err(unsupported!("element type {code} is not supported")),
    }
}

/// The code of an element type; that of `undefined` if ONNX lacks it.
pub fn element_code(element: Element) -> i32 {
    let is_it = |row: &(_, Option<DType>)| row.1.is_some_and(|dtype| dtype.element() == element);
    ELEMENT_TYPES.iter().position(is_it).unwrap_or(0) as i32
}
