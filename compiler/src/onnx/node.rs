//! A node as its lowering sees it, and why a lowering can fail.

use crate::ir::IrError;
use mxray_format::{Array, Bytes, DType};

/// What a lowering may ask of a node, with references to a function's attributes resolved.
#[derive(Clone, Default)]
pub struct Node {
    /// The version of the node's domain that the model or function imports.
    pub opset: i64,
    pub attributes: Vec<(String, AttributeValue)>,
    /// For each output, whether it has a name.
    pub outputs: Vec<bool>,
}

#[derive(Clone)]
pub enum AttributeValue {
    Int(i64),
    Float(f32),
    Text(Bytes),
    Ints(Vec<i64>),
    Floats(Vec<f32>),
    Texts(Vec<Bytes>),
    /// A tensor that cannot be read is only a fault once it is needed.
    Tensor(Box<Result<Array>>),
    /// A position in the source's list of graphs.
    Graph(usize),
    Other,
}

/// What is wrong with a node or a tensor. Whoever knows which one it is adds its name.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Unsupported(String),
    #[error(transparent)]
    Ir(#[from] IrError),
}

pub type Result<T> = std::result::Result<T, Fault>;

/// A [`Fault::Invalid`], formatted.
macro_rules! invalid {
    ($($message:tt)*) => { $crate::onnx::node::Fault::Invalid(format!($($message)*)) };
}

/// A [`Fault::Unsupported`], formatted. Say what is missing: "training mode is not supported".
macro_rules! unsupported {
    ($($message:tt)*) => { $crate::onnx::node::Fault::Unsupported(format!($($message)*)) };
}

/// Returns a [`Fault::Invalid`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::onnx::node::invalid!($($message)*));
        }
    };
}
pub(super) use {ensure, invalid, unsupported};

/// ONNX's element types, in the order of their codes.
const ELEMENT_TYPES: [(&str, DType); 29] = [
    ("undefined", DType::Other),
    ("float", DType::F32),
    ("uint8", DType::U8),
    ("int8", DType::I8),
    ("uint16", DType::U16),
    ("int16", DType::I16),
    ("int32", DType::I32),
    ("int64", DType::I64),
    ("string", DType::Other),
    ("bool", DType::Bool),
    ("float16", DType::F16),
    ("double", DType::F64),
    ("uint32", DType::U32),
    ("uint64", DType::U64),
    ("complex64", DType::Other),
    ("complex128", DType::Other),
    ("bfloat16", DType::BF16),
    ("float8e4m3fn", DType::Other),
    ("float8e4m3fnuz", DType::Other),
    ("float8e5m2", DType::Other),
    ("float8e5m2fnuz", DType::Other),
    ("uint4", DType::Other),
    ("int4", DType::Other),
    ("float4e2m1", DType::Other),
    ("float8e8m0", DType::Other),
    ("uint2", DType::Other),
    ("int2", DType::Other),
    ("float6e2m3", DType::Other),
    ("float6e3m2", DType::Other),
];

/// The element type that has this code in `TensorProto.DataType`.
pub fn element_type(code: i64) -> Result<DType> {
    ensure!(code > 0, "the element type is undefined");
    match ELEMENT_TYPES.get(code as usize) {
        Some((name, DType::Other)) => Err(unsupported!("the element type {name} is not supported")),
        Some(&(_, dtype)) => Ok(dtype),
        None => Err(unsupported!("element type {code} is not supported")),
    }
}
