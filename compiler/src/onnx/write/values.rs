//! The messages that we make ourselves: types, tensors and casts.

use super::tag::{attribute, node, tensor, value_info};
use super::wire::Message;
use crate::onnx::read::element_code;
use crate::onnx::read::proto::{AttributeType, Dimension, Holder, TensorShapeProto, TensorType, TypeProto};
use mxray_format::Bytes;
use mxray_format::model::{self, Array, Element};
use prost::Message as _;

/// The type of a graph's input or output.
#[derive(Clone)]
pub enum ValueType {
    /// A length that is not fixed is left open.
    Tensor(model::TensorType),
    Sequence(Element),
    /// A `TypeProto` of the model.
    Declared(Bytes),
}

pub fn value_info(name: Bytes, kind: &ValueType) -> Message {
    let encoded = match kind {
        ValueType::Tensor(shape) => declaration(shape).encode_to_vec().into(),
        ValueType::Sequence(element) => {
            let holder = Holder { elem_type: Some(of_tensor(*element, None)) };
            TypeProto { sequence_type: Some(holder.into()), ..TypeProto::default() }.encode_to_vec().into()
        }
        ValueType::Declared(encoded) => encoded.clone(),
    };
    Message::default().bytes(value_info::NAME, name).bytes(value_info::TYPE, encoded)
}

pub fn declaration(shape: &model::TensorType) -> TypeProto {
    let dimension = |dim: model::Dim| Dimension {
        dim_value: dim.fixed().and_then(|length| length.try_into().ok()),
        dim_param: Bytes::new(),
    };
    of_tensor(shape.element(), Some(TensorShapeProto { dim: shape.dims().map(dimension).collect() }))
}

fn of_tensor(element: Element, shape: Option<TensorShapeProto>) -> TypeProto {
    TypeProto {
        tensor_type: Some(TensorType { elem_type: element_code(element), shape }),
        ..TypeProto::default()
    }
}

/// A packed array as a `TensorProto`.
pub fn tensor(name: Bytes, Array { shape, data, .. }: &Array) -> Message {
    let dims = shape.extents().iter().fold(Message::default(), |dims, &dim| dims.integer(tensor::DIM, dim));
    dims.integer(tensor::ELEMENT, element_code(shape.element()) as u64)
        .bytes(tensor::NAME, name)
        .bytes(tensor::RAW_DATA, data.clone())
}

/// A node that gives back the very values that were widened, if the opset has one.
pub fn cast(from: Bytes, to: Bytes, element: Element, opset: i64) -> Option<Message> {
    let first_opset = match element {
        Element::BF16 => 13,
        Element::I4 | Element::U4 => 21,
        Element::F4E2M1 => 23,
        Element::F8E8M0 => 24,
        Element::I2 | Element::U2 => 25,
        _ => 19,
    };
    let integer = |name: &'static str, value| {
        let named = Message::default().bytes(attribute::NAME, name);
        named.integer(attribute::INT, value).integer(attribute::TYPE, AttributeType::Int as u64)
    };
    let mut cast = Message::default()
        .bytes(node::INPUT, from)
        .bytes(node::OUTPUT, to)
        .bytes(node::OP_TYPE, "Cast")
        .message(node::ATTRIBUTE, integer("to", element_code(element) as u64));
    // The one narrow type with infinities would lose them.
    if element == Element::F8E5M2 {
        cast = cast.message(node::ATTRIBUTE, integer("saturate", 0));
    }
    (opset >= first_opset).then_some(cast)
}
