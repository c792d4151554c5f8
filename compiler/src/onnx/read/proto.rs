//! The messages of `onnx.proto`, with the fields that we read.
//!
//! Strings are [`Bytes`]: they need not be UTF-8, and like weights they stay in the mapping.

use mxray_format::Bytes;
use prost::bytes::{Buf, BufMut};
use prost::encoding::{self, DecodeContext, WireType};
use prost::{DecodeError, Message};

#[derive(Clone, Message)]
pub struct ModelProto {
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    #[prost(bytes = "bytes", tag = "2")]
    pub producer_name: Bytes,
    #[prost(bytes = "bytes", tag = "3")]
    pub producer_version: Bytes,
    #[prost(bytes = "bytes", tag = "6")]
    pub doc_string: Bytes,
    #[prost(message, optional, tag = "7")]
    pub graph: Option<GraphProto>,
    #[prost(message, repeated, tag = "8")]
    pub opset_import: Vec<OperatorSetIdProto>,
    #[prost(message, repeated, tag = "14")]
    pub metadata_props: Vec<Entry>,
    #[prost(message, repeated, tag = "25")]
    pub functions: Vec<FunctionProto>,
}

#[derive(Clone, Message)]
pub struct OperatorSetIdProto {
    #[prost(bytes = "bytes", tag = "1")]
    pub domain: Bytes,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

/// `StringStringEntryProto`.
#[derive(Clone, Message)]
pub struct Entry {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

#[derive(Clone, Message)]
pub struct GraphProto {
    #[prost(message, repeated, tag = "1")]
    pub node: Vec<NodeProto>,
    #[prost(bytes = "bytes", tag = "2")]
    pub name: Bytes,
    #[prost(message, repeated, tag = "5")]
    pub initializer: Vec<TensorProto>,
    #[prost(message, repeated, tag = "11")]
    pub input: Vec<ValueInfoProto>,
    #[prost(message, repeated, tag = "12")]
    pub output: Vec<ValueInfoProto>,
    #[prost(message, repeated, tag = "13")]
    pub value_info: Vec<ValueInfoProto>,
    #[prost(message, repeated, tag = "15")]
    pub sparse_initializer: Vec<SparseTensorProto>,
}

#[derive(Clone, Message)]
pub struct FunctionProto {
    #[prost(bytes = "bytes", tag = "1")]
    pub name: Bytes,
    #[prost(bytes = "bytes", repeated, tag = "4")]
    pub input: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "5")]
    pub output: Vec<Bytes>,
    #[prost(message, repeated, tag = "7")]
    pub node: Vec<NodeProto>,
    #[prost(message, repeated, tag = "9")]
    pub opset_import: Vec<OperatorSetIdProto>,
    #[prost(bytes = "bytes", tag = "10")]
    pub domain: Bytes,
    /// The attributes that have defaults.
    #[prost(message, repeated, tag = "11")]
    pub attribute_proto: Vec<AttributeProto>,
    #[prost(message, repeated, tag = "12")]
    pub value_info: Vec<ValueInfoProto>,
    #[prost(bytes = "bytes", tag = "13")]
    pub overload: Bytes,
}

#[derive(Clone, Message)]
pub struct NodeProto {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub input: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub output: Vec<Bytes>,
    #[prost(bytes = "bytes", tag = "3")]
    pub name: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    pub op_type: Bytes,
    #[prost(message, repeated, tag = "5")]
    pub attribute: Vec<AttributeProto>,
    #[prost(bytes = "bytes", tag = "6")]
    pub doc_string: Bytes,
    #[prost(bytes = "bytes", tag = "7")]
    pub domain: Bytes,
    #[prost(bytes = "bytes", tag = "8")]
    pub overload: Bytes,
    #[prost(message, repeated, tag = "9")]
    pub metadata_props: Vec<Entry>,
}

#[derive(Clone, Message)]
pub struct AttributeProto {
    #[prost(bytes = "bytes", tag = "1")]
    pub name: Bytes,
    #[prost(float, optional, tag = "2")]
    pub f: Option<f32>,
    #[prost(int64, optional, tag = "3")]
    pub i: Option<i64>,
    #[prost(bytes = "bytes", optional, tag = "4")]
    pub s: Option<Bytes>,
    #[prost(message, optional, boxed, tag = "5")]
    pub t: Option<Box<TensorProto>>,
    #[prost(message, optional, boxed, tag = "6")]
    pub g: Option<Box<GraphProto>>,
    #[prost(float, repeated, tag = "7")]
    pub floats: Vec<f32>,
    #[prost(int64, repeated, tag = "8")]
    pub ints: Vec<i64>,
    #[prost(bytes = "bytes", repeated, tag = "9")]
    pub strings: Vec<Bytes>,
    #[prost(enumeration = "AttributeType", tag = "20")]
    pub r#type: i32,
    /// In a function's body, the attribute of the call that gives this one its value.
    #[prost(bytes = "bytes", tag = "21")]
    pub ref_attr_name: Bytes,
    #[prost(message, optional, boxed, tag = "22")]
    pub sparse_tensor: Option<Box<SparseTensorProto>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum AttributeType {
    Undefined = 0,
    Float = 1,
    Int = 2,
    String = 3,
    Tensor = 4,
    Graph = 5,
    Floats = 6,
    Ints = 7,
    Strings = 8,
    SparseTensor = 11,
}

#[derive(Clone, Message)]
pub struct ValueInfoProto {
    #[prost(bytes = "bytes", tag = "1")]
    pub name: Bytes,
    #[prost(message, optional, tag = "2")]
    pub r#type: Option<TypeProto>,
    #[prost(bytes = "bytes", tag = "3")]
    pub doc_string: Bytes,
    #[prost(message, repeated, tag = "4")]
    pub metadata_props: Vec<Entry>,
}

/// Sequences, maps and optionals have no `tensor_type`.
#[derive(Clone, Message)]
pub struct TypeProto {
    #[prost(message, optional, tag = "1")]
    pub tensor_type: Option<TensorType>,
    #[prost(message, optional, boxed, tag = "4")]
    pub sequence_type: Option<Box<Holder>>,
    #[prost(message, optional, boxed, tag = "9")]
    pub optional_type: Option<Box<Holder>>,
}

/// The type of a sequence, or of an optional.
#[derive(Clone, Message)]
pub struct Holder {
    #[prost(message, optional, tag = "1")]
    pub elem_type: Option<TypeProto>,
}

#[derive(Clone, Message)]
pub struct TensorType {
    #[prost(int32, tag = "1")]
    pub elem_type: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<TensorShapeProto>,
}

impl TensorType {
    /// None either for a scalar or where the rank is not known.
    pub fn dims(&self) -> &[Dimension] {
        self.shape.as_ref().map_or(&[], |shape| &shape.dim)
    }
}

#[derive(Clone, Message)]
pub struct TensorShapeProto {
    #[prost(message, repeated, tag = "1")]
    pub dim: Vec<Dimension>,
}

#[derive(Clone, Message)]
pub struct Dimension {
    #[prost(int64, optional, tag = "1")]
    pub dim_value: Option<i64>,
    #[prost(bytes = "bytes", tag = "2")]
    pub dim_param: Bytes,
}

impl Dimension {
    /// Some exporters write -1 for an open dimension.
    pub fn extent(&self) -> Option<u64> {
        self.dim_value?.try_into().ok()
    }

    pub fn symbol(&self) -> Option<String> {
        (self.extent().is_none() && !self.dim_param.is_empty()).then(|| text(&self.dim_param))
    }
}

#[derive(Clone, Message)]
pub struct TensorProto {
    #[prost(int64, repeated, packed = "false", tag = "1")]
    pub dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub data_type: i32,
    #[prost(oneof = "Reals", tags = "4, 10")]
    pub real_data: Option<Reals>,
    #[prost(int32, repeated, tag = "5")]
    pub int32_data: Vec<i32>,
    #[prost(int64, repeated, tag = "7")]
    pub int64_data: Vec<i64>,
    #[prost(bytes = "bytes", tag = "8")]
    pub name: Bytes,
    #[prost(bytes = "bytes", tag = "9")]
    pub raw_data: Bytes,
    #[prost(uint64, repeated, tag = "11")]
    pub uint64_data: Vec<u64>,
    #[prost(bytes = "bytes", tag = "12")]
    pub doc_string: Bytes,
    #[prost(message, repeated, tag = "13")]
    pub external_data: Vec<Entry>,
    /// `data_location`, whose only values are 0 and `EXTERNAL`.
    #[prost(bool, tag = "14")]
    pub is_external: bool,
    #[prost(message, repeated, tag = "16")]
    pub metadata_props: Vec<Entry>,
}

/// `float_data` or `double_data`. Packed, as writers store them, they are the very bytes of the
/// tensor, so they are decoded by hand and stay in the mapping.
#[derive(Clone, Debug, Default)]
pub struct Reals {
    pub tag: u32,
    pub first: Bytes,
    /// What follows the first run of values.
    pub rest: Vec<u8>,
}

impl Reals {
    pub fn bytes(&self) -> Bytes {
        if self.rest.is_empty() { self.first.clone() } else { [&self.first[..], &self.rest].concat().into() }
    }

    fn merge(
        field: &mut Option<Self>,
        tag: u32,
        wire_type: WireType,
        buffer: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        let (mut run, mut single, mut double) = (Bytes::new(), 0, 0);
        match wire_type {
            WireType::ThirtyTwoBit => encoding::fixed32::merge(wire_type, &mut single, buffer, context)
                .map(|()| run = Bytes::copy_from_slice(&single.to_le_bytes()))?,
            WireType::SixtyFourBit => encoding::fixed64::merge(wire_type, &mut double, buffer, context)
                .map(|()| run = Bytes::copy_from_slice(&double.to_le_bytes()))?,
            _ => encoding::bytes::merge(wire_type, &mut run, buffer, context)?,
        }
        match field {
            Some(reals) => reals.rest.extend_from_slice(&run),
            None => *field = Some(Self { tag, first: run, rest: Vec::new() }),
        }
        Ok(())
    }

    fn encode(&self, buffer: &mut impl BufMut) {
        encoding::bytes::encode(self.tag, &self.bytes(), buffer);
    }

    fn encoded_len(&self) -> usize {
        encoding::bytes::encoded_len(self.tag, &self.bytes())
    }
}

#[derive(Clone, Message)]
pub struct SparseTensorProto {
    #[prost(message, required, tag = "1")]
    pub values: TensorProto,
    #[prost(message, required, tag = "2")]
    pub indices: TensorProto,
    #[prost(int64, repeated, tag = "3")]
    pub dims: Vec<i64>,
}

/// A string of the model as text. Bytes that are not UTF-8 become `\xNN`.
pub fn text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

pub fn pairs(entries: &[Entry]) -> impl Iterator<Item = (String, String)> {
    entries.iter().map(|entry| (text(&entry.key), text(&entry.value)))
}
