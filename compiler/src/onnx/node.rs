//! A node as its lowering sees it, and why a lowering can fail.

use super::ops::Row;
use crate::{Error, ir::IrError};
use mxray_format::{Array, Bytes, DType};
use std::fmt::Display;

/// What lowering needs of a node, beside its entity.
#[derive(Clone, Default)]
pub struct Node {
    /// The version of the node's domain that the model or function imports.
    pub opset: i64,
    /// With references to the attributes of a function's call resolved.
    pub attributes: Vec<(String, AttributeValue)>,
    pub row: Option<&'static Row>,
    /// If it calls a function of the model, the graph that is that function's body for this call.
    pub body: Option<usize>,
}

impl Node {
    pub fn attribute(&self, name: &str) -> Option<&AttributeValue> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// The graphs that it holds or calls.
    pub fn graphs(&self) -> impl Iterator<Item = usize> {
        let graph =
            |(_, value): &(_, _)| if let AttributeValue::Graph(graph) = value { Some(*graph) } else { None };
        self.attributes.iter().filter_map(graph).chain(self.body)
    }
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
    /// A value that decides a shape depends on these graph inputs, or on control flow if none.
    #[error("{context}{}", not_constant(inputs))]
    NotConstant { inputs: Vec<String>, context: String },
    /// Why the node's subgraphs cannot be submodules, whose shapes are fixed.
    #[error("{0}")]
    Varies(String),
    /// It needs a node that failed, whose fault is already recorded.
    #[error("a node that it needs failed")]
    Upstream,
}

fn not_constant(inputs: &[String]) -> String {
    if inputs.is_empty() {
        return "a value that decides a shape is only known at run time".into();
    }
    let flags: Vec<_> = inputs.iter().map(|name| format!("--const {name}=FILE.npy")).collect();
    format!("a shape depends on the value of an input; fix it with {}", flags.join(" "))
}

impl From<IrError> for Fault {
    fn from(error: IrError) -> Self {
        match error {
            IrError::Invalid(message) | IrError::TooLarge(message) => Self::Invalid(message),
            IrError::NotConstant { inputs } => Self::NotConstant { inputs, context: String::new() },
        }
    }
}

impl Fault {
    pub fn is_unsupported(&self) -> bool {
        !matches!(self, Self::Invalid(_) | Self::Upstream)
    }

    /// The error of whatever has this fault.
    pub fn about(&self, subject: impl Display) -> Error {
        let message = format!("{subject}: {self}");
        if self.is_unsupported() { Error::Unsupported(message) } else { Error::Invalid(message) }
    }

    /// Adds why the node's subgraphs were being inlined.
    pub fn after(self, reason: &str) -> Self {
        let context = format!("{reason}, so it must be decided while compiling, but ");
        match self {
            Self::NotConstant { inputs, .. } => Self::NotConstant { inputs, context },
            Self::Unsupported(message) => Self::Unsupported(context + &message),
            fault => fault,
        }
    }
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

pub fn data_dependent() -> Fault {
    unsupported!("the shape of its result depends on data, and every shape must be known when compiling")
}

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
