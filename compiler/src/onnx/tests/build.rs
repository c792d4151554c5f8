//! Writes small models in a line or two.

use crate::eval::{Scalar, array_of};
use crate::ir::{Array, DType};
use crate::onnx::read::element_type;
use crate::onnx::read::proto::*;
use mxray_format::Bytes;

pub fn bytes(text: &str) -> Bytes {
    Bytes::copy_from_slice(text.as_bytes())
}

/// `graph("x:f32[n,3]", "w = f32[] 2; y = Mul(x, w); z = Elu(y) alpha=0.5", "z")`.
pub fn graph(inputs: &str, statements: &str, outputs: &str) -> GraphProto {
    let [input, output] = [inputs, outputs].map(|list| list.split_whitespace().map(value_info).collect());
    let mut graph = GraphProto { input, output, ..GraphProto::default() };
    for (names, definition) in statements.split(';').filter_map(|statement| statement.split_once(" = ")) {
        match definition.contains('(') {
            true => graph.node.push(node(names, definition)),
            false => graph.initializer.push(tensor(names.trim(), &array(definition))),
        }
    }
    graph
}

pub fn model(opset: i64, graph: GraphProto) -> ModelProto {
    let opset_import = vec![OperatorSetIdProto { domain: Bytes::new(), version: opset }];
    ModelProto { ir_version: 10, graph: Some(graph), opset_import, ..ModelProto::default() }
}

/// A function of the domain `local`.
pub fn function(name: &str, body: GraphProto) -> FunctionProto {
    let [input, output] =
        [body.input, body.output].map(|list| list.into_iter().map(|info| info.name).collect());
    FunctionProto {
        name: bytes(name),
        domain: bytes("local"),
        input,
        output,
        node: body.node,
        ..FunctionProto::default()
    }
}

impl GraphProto {
    /// Gives the first node of an operator a subgraph.
    pub fn with(mut self, op_type: &str, attribute: &str, subgraph: Self) -> Self {
        let node = self.node.iter_mut().find(|node| node.op_type == op_type).unwrap();
        let g = Some(subgraph.into());
        node.attribute.push(AttributeProto { name: bytes(attribute), g, ..AttributeProto::default() });
        self
    }
}

/// `f32[2,2] 1 2 3 4`.
pub fn array(text: &str) -> Array {
    let mut words = text.split_whitespace();
    let (dtype, dims) = split_type(words.next().unwrap());
    let dims: Vec<u64> = dims.map(|dim| dim.parse().unwrap()).collect();
    let number = |word: &str| word.parse().map_or_else(|_| Scalar::Float(word.parse().unwrap()), Scalar::Int);
    array_of(dtype, dims, words.map(number))
}

pub fn tensor(name: &str, array: &Array) -> TensorProto {
    TensorProto {
        name: bytes(name),
        dims: array.shape.dims.iter().map(|&dim| dim as i64).collect(),
        data_type: type_code(array.shape.dtype),
        raw_data: array.data.clone(),
        ..TensorProto::default()
    }
}

/// The same tensor, with its data in another file.
pub fn external(tensor: &TensorProto, entries: &[(&str, &str)]) -> TensorProto {
    let external_data = entries.iter().map(|&(key, value)| entry(key, value)).collect();
    TensorProto { raw_data: Bytes::new(), is_external: true, external_data, ..tensor.clone() }
}

pub fn entry(key: &str, value: &str) -> Entry {
    Entry { key: bytes(key), value: bytes(value) }
}

/// `name`, or `name:f32[2,batch,?]`.
pub fn value_info(text: &str) -> ValueInfoProto {
    let (name, declared) = text.split_once(':').unwrap_or((text, ""));
    let dimension = |word: &str| Dimension {
        dim_value: word.parse().ok(),
        dim_param: if word.starts_with(char::is_alphabetic) { bytes(word) } else { Bytes::new() },
    };
    let r#type = (!declared.is_empty()).then(|| {
        let (dtype, dims) = split_type(declared);
        let shape = Some(TensorShapeProto { dim: dims.map(dimension).collect() });
        TypeProto {
            tensor_type: Some(TensorType { elem_type: type_code(dtype), shape }),
            ..TypeProto::default()
        }
    });
    ValueInfoProto { name: bytes(name), r#type, ..ValueInfoProto::default() }
}

/// `name=1`, `0.5`, `word`, `[1,2]`, `[0.5]`, `[word]`, or `@name` for an attribute of the function's call.
pub fn attribute(text: &str) -> AttributeProto {
    let (name, value) = text.split_once('=').unwrap();
    let mut attribute = AttributeProto { name: bytes(name), ..AttributeProto::default() };
    let items = value.trim_matches(['[', ']']).split_terminator(',');
    match (value.starts_with('['), value.contains('.')) {
        (true, true) => attribute.floats = items.map(|item| item.parse().unwrap()).collect(),
        (true, false) if value[1..].starts_with(char::is_alphabetic) => {
            attribute.strings = items.map(bytes).collect();
        }
        (true, false) => {
            attribute.set_type(AttributeType::Ints);
            attribute.ints = items.map(|item| item.parse().unwrap()).collect();
        }
        (false, true) => attribute.f = value.parse().ok(),
        _ if value.starts_with('@') => attribute.ref_attr_name = bytes(&value[1..]),
        _ if value.starts_with(char::is_alphabetic) => attribute.s = Some(bytes(value)),
        _ => attribute.i = value.parse().ok(),
    }
    attribute
}

/// `domain.Op(a, b) attributes…`, where `_` is an omitted input or output.
fn node(outputs: &str, call: &str) -> NodeProto {
    let (operator, rest) = call.split_once('(').unwrap();
    let (inputs, attributes) = rest.split_once(')').unwrap();
    let (domain, op_type) = operator.rsplit_once('.').unwrap_or(("", operator));
    let name = |name: &str| if name.trim() == "_" { Bytes::new() } else { bytes(name.trim()) };
    let [input, output] = [inputs, outputs].map(|names| names.split_terminator(',').map(name).collect());
    let attribute = attributes.split_whitespace().map(attribute).collect();
    NodeProto {
        input,
        output,
        op_type: bytes(op_type),
        domain: bytes(domain),
        attribute,
        ..NodeProto::default()
    }
}

fn split_type(text: &str) -> (DType, impl Iterator<Item = &str>) {
    let (dtype, dims) = text.trim_end_matches(']').split_once('[').unwrap();
    (DType::from_name(dtype).unwrap(), dims.split_terminator(','))
}

fn type_code(dtype: DType) -> i32 {
    (1..).find(|&code| element_type(code.into()).is_ok_and(|found| found == dtype)).unwrap()
}
