//! A node as its lowering sees it.

use crate::ir::Array;
use crate::onnx::fault::Result;
use mxray_format::Bytes;

/// What lowering needs of a node, beside its entity.
#[derive(Clone, Default)]
pub struct Node {
    /// The version of the node's domain that the model or function imports.
    pub opset: i64,
    /// With references to the attributes of a function's call resolved.
    pub attributes: Vec<(String, AttributeValue)>,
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
