//! Copies parts of a model so that they need neither its data files nor functions that were left behind.

use super::tag::{attribute, function, graph, node, sparse, tensor};
use super::wire::{Message, fields, last_of};
use crate::onnx::read::data::Reader;
use crate::onnx::read::proto::{TensorProto, text};
use crate::{Error, Result};
use mxray_format::Bytes;
use prost::Message as _;
use rustc_hash::FxHashMap;
use std::{collections::BTreeMap, path::Path};

/// Messages inside one another, as many as protobuf's readers take.
const MAX_NESTING: usize = 100;

/// The messages that may hold a tensor or a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Graph,
    Function,
    Node,
    Attribute,
    Tensor,
    SparseTensor,
}

impl Kind {
    fn of_field(self, tag: u32) -> Option<Self> {
        use Kind::*;
        Some(match (self, tag) {
            (Attribute, attribute::GRAPH | attribute::GRAPHS) => Graph,
            (Graph, graph::NODE) | (Function, function::NODE) => Node,
            (Node, node::ATTRIBUTE) | (Function, function::DEFAULT) => Attribute,
            (Graph, graph::INITIALIZER)
            | (Attribute, attribute::TENSOR | attribute::TENSORS)
            | (SparseTensor, sparse::VALUES | sparse::INDICES) => Tensor,
            (Graph, graph::SPARSE_INITIALIZER)
            | (Attribute, attribute::SPARSE_TENSOR | attribute::SPARSE_TENSORS) => SparseTensor,
            _ => return None,
        })
    }
}

pub struct Copier {
    data: Reader,
    /// The model's functions with their positions: those that no copy calls so far, and those yet to be copied.
    uncalled: FxHashMap<[Bytes; 3], (usize, Bytes)>,
    called: Vec<(usize, Bytes)>,
}

impl Copier {
    pub fn new(model: &Path, functions: impl Iterator<Item = Bytes>) -> Self {
        let keyed = functions.enumerate().map(|(position, body)| {
            (operator(&body, [function::DOMAIN, function::NAME, function::OVERLOAD]), (position, body))
        });
        Self { data: Reader::beside(model), uncalled: keyed.collect(), called: Vec::new() }
    }

    /// The same message, with all external data inside it.
    pub fn copy(&mut self, kind: Kind, message: &Bytes) -> Result<Message> {
        self.copy_at(0, kind, message)
    }

    /// The functions that the copies call, directly or not, in the model's order.
    pub fn into_functions(mut self) -> Result<impl Iterator<Item = Message>> {
        let mut copies = BTreeMap::new();
        while let Some((position, body)) = self.called.pop() {
            copies.insert(position, self.copy(Kind::Function, &body)?);
        }
        Ok(copies.into_values())
    }

    fn copy_at(&mut self, depth: usize, kind: Kind, message: &Bytes) -> Result<Message> {
        if depth > MAX_NESTING {
            return Err(Error::Invalid("the graphs in a node's attributes are nested too deep".into()));
        } else if kind == Kind::Tensor {
            return self.inlined(message);
        } else if kind == Kind::Node {
            let callee = operator(message, [node::DOMAIN, node::OP_TYPE, node::OVERLOAD]);
            self.called.extend(self.uncalled.remove(&callee));
        }
        fields(message).try_fold(Message::default(), |copy, field| {
            Ok(match kind.of_field(field.tag) {
                Some(inner) => copy.message(field.tag, self.copy_at(depth + 1, inner, &field.contents)?),
                None => copy.verbatim(field.whole),
            })
        })
    }

    fn inlined(&mut self, message: &Bytes) -> Result<Message> {
        if !fields(message).any(|field| field.tag == tensor::LOCATION && field.integer() != Some(0)) {
            return Ok(Message::default().verbatim(message.clone()));
        }
        let proto = TensorProto::decode(message.clone())
            .map_err(|error| Error::Invalid(format!("a tensor in an attribute is damaged ({error})")))?;
        let array = self.data.dense(&proto);
        let array = array.map_err(|fault| fault.about(format_args!("tensor {:?}", text(&proto.name))))?;
        let kept = fields(message).filter(|field| {
            ![tensor::RAW_DATA, tensor::EXTERNAL_DATA, tensor::LOCATION].contains(&field.tag)
        });
        let copy = kept.fold(Message::default(), |copy, field| copy.verbatim(field.whole));
        Ok(copy.bytes(tensor::RAW_DATA, array.data))
    }
}

/// The domain, name and overload that these fields hold.
fn operator(message: &Bytes, tags: [u32; 3]) -> [Bytes; 3] {
    let [domain, name, overload] = tags.map(|tag| last_of(message, tag));
    [if domain == "ai.onnx" { Bytes::new() } else { domain }, name, overload]
}
