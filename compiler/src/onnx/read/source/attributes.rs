//! A node's attributes: as lowerings read them, and as the program's file shows them.

use crate::eval::{self, Scalar};
use crate::ir::{Array, DType};
use crate::onnx::read::data::Reader;
use crate::onnx::read::node::AttributeValue;
use crate::onnx::read::proto::{AttributeProto, AttributeType};
use mxray_format::Bytes;
use mxray_format::model::Attribute;

/// The most elements of a tensor, and of a list, that the file keeps.
const MAX_SHOWN_ELEMENTS: u64 = 16;
const MAX_SHOWN_ITEMS: usize = 1024;

/// Any attribute but a graph.
pub fn read(proto: &AttributeProto, data: &mut Reader) -> AttributeValue {
    use {AttributeType as Type, AttributeValue::*};
    // The oldest models do not state the type, and some writers leave out a value that is zero.
    match (proto.r#type(), proto) {
        (_, AttributeProto { t: Some(tensor), .. }) => Tensor(data.dense(tensor).into()),
        (_, AttributeProto { sparse_tensor: Some(tensor), .. }) => Tensor(data.sparse(tensor).into()),
        (Type::Int, _) | (Type::Undefined, AttributeProto { i: Some(_), .. }) => Int(proto.i()),
        (Type::Float, _) | (Type::Undefined, AttributeProto { f: Some(_), .. }) => Float(proto.f()),
        (Type::String, _) | (Type::Undefined, AttributeProto { s: Some(_), .. }) => {
            Text(proto.s.clone().unwrap_or_default())
        }
        (kind, _) if kind == Type::Ints || !proto.ints.is_empty() => Ints(proto.ints.clone()),
        (kind, _) if kind == Type::Floats || !proto.floats.is_empty() => Floats(proto.floats.clone()),
        (kind, _) if kind == Type::Strings || !proto.strings.is_empty() => Texts(proto.strings.clone()),
        _ => Other,
    }
}

pub fn show(value: &AttributeValue) -> Attribute {
    match value {
        AttributeValue::Int(value) => Attribute::Int((*value).into()),
        AttributeValue::Float(value) => single(*value),
        AttributeValue::Text(bytes) => string(bytes),
        AttributeValue::Ints(items) => list(items, |&item| Attribute::Int(item.into())),
        AttributeValue::Floats(items) => list(items, |&item| single(item)),
        AttributeValue::Texts(items) => list(items, string),
        AttributeValue::Tensor(data) => {
            data.as_ref().as_ref().map_or_else(|_| Attribute::Text("tensor".into()), tensor)
        }
        AttributeValue::Graph(_) => Attribute::Text("graph".into()),
        AttributeValue::Other => Attribute::Null,
    }
}

/// About how many bytes the attribute takes in memory, in both of its forms.
pub fn footprint(value: &AttributeValue) -> usize {
    const ITEM: usize = 64;
    match value {
        AttributeValue::Text(bytes) => ITEM + bytes.len(),
        AttributeValue::Ints(items) => ITEM * (1 + items.len()),
        AttributeValue::Floats(items) => ITEM * (1 + items.len()),
        AttributeValue::Texts(items) => items.iter().map(|item| ITEM + item.len()).sum::<usize>() + ITEM,
        _ => ITEM * 4,
    }
}

/// The number that was meant: 0.1, not the 0.10000000149 that the nearest `f32` is.
fn single(value: f32) -> Attribute {
    Attribute::Float(value.to_string().parse().unwrap_or(value.into()))
}

fn string(bytes: &Bytes) -> Attribute {
    String::from_utf8(bytes.to_vec())
        .map_or_else(|error| Attribute::Bytes(error.into_bytes()), Attribute::Text)
}

fn list<T>(items: &[T], show: impl Fn(&T) -> Attribute) -> Attribute {
    match items.len() {
        ..=MAX_SHOWN_ITEMS => Attribute::List(items.iter().map(show).collect()),
        count => Attribute::Text(format!("{count} values")),
    }
}

fn tensor(array: &Array) -> Attribute {
    let shape = Attribute::Text(array.shape.to_string());
    if array.shape.elements() > MAX_SHOWN_ELEMENTS {
        return shape;
    }
    let values = eval::elements(array).map(|element| match element {
        Scalar::Int(value) => Attribute::Int(value),
        Scalar::Float(value) if array.shape.dtype == DType::F64 => Attribute::Float(value),
        Scalar::Float(value) => single(value as f32),
    });
    Attribute::Map(vec![("shape".into(), shape), ("values".into(), Attribute::List(values.collect()))])
}
