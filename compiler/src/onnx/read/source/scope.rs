//! The names that a graph or a function's body can see.

use crate::onnx::read::proto::{FunctionProto, GraphProto};
use mxray_format::Bytes;
use mxray_format::model::{EntityId, TensorId};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub enum Body<'a> {
    Graph(&'a GraphProto),
    Function(&'a FunctionProto),
}

pub struct Scope<'a> {
    pub body: Body<'a>,
    /// The node that holds or calls it.
    pub owner: Option<EntityId>,
    /// The owner's attribute, or the function's name.
    pub label: String,
    /// The scope whose tensors it sees. A function sees none.
    pub outer: Option<usize>,
    /// The innermost call that it is a part of.
    pub call: Option<(EntityId, &'a FunctionProto)>,
    pub depth: usize,
    pub names: FxHashMap<Bytes, Definition>,
}

#[derive(Clone, Copy)]
pub struct Definition {
    /// `None` for a function's input that the call leaves out.
    pub tensor: Option<TensorId>,
    pub node: Option<EntityId>,
}

impl<'a> Scope<'a> {
    pub fn new(body: Body<'a>, label: String) -> Self {
        Self { body, owner: None, label, outer: None, call: None, depth: 0, names: FxHashMap::default() }
    }

    /// A tensor of this very scope.
    pub fn tensor(&self, name: &Bytes) -> Option<TensorId> {
        self.names.get(name)?.tensor
    }
}

/// What a name means to a node of a scope, and who reads it where it is defined: that node itself,
/// or the one whose subgraphs hold it.
pub fn look_up(
    scopes: &[Scope],
    mut scope: usize,
    mut reader: Option<EntityId>,
    name: &Bytes,
) -> Option<(Definition, Option<EntityId>)> {
    loop {
        if let Some(&definition) = scopes[scope].names.get(name) {
            return Some((definition, reader));
        }
        (reader, scope) = (scopes[scope].owner, scopes[scope].outer?);
    }
}
