//! The bytes that the model's file has for a node or a tensor.

use super::selection::Selection;
use crate::onnx::read::Source;
use crate::onnx::read::proto::text;
use crate::onnx::write::tag::{attribute, graph, model, node, sparse, tensor, value_info};
use crate::onnx::write::{Field, contents_of, fields, last_of};
use mxray_format::Bytes;
use mxray_format::model::{EntityId, TensorId};
use rustc_hash::FxHashMap;

/// Those of the main graph, and of the branches that a selection reaches into.
pub struct Original<'a> {
    source: &'a Source,
    nodes: FxHashMap<EntityId, Bytes>,
    /// By the node that holds their graph, and their name as the source has it.
    tensors: FxHashMap<(Option<EntityId>, String), Mentions>,
}

/// What a graph says of one of its tensors.
#[derive(Default)]
pub struct Mentions {
    /// It need not be UTF-8.
    pub name: Bytes,
    /// A dense or a sparse one.
    pub initializer: Option<Field>,
    /// Its `TypeProto`.
    pub declared: Option<Bytes>,
}

impl<'a> Original<'a> {
    pub fn new(source: &'a Source, file: &Bytes, selection: &Selection) -> Self {
        let mut original = Self { source, nodes: FxHashMap::default(), tensors: FxHashMap::default() };
        original.add_graph(None, 0, contents_of(file, model::GRAPH));
        // A node's id is above that of the node which holds it.
        for (&owner, &(label, branch)) in &selection.branches {
            let graph = original.attribute(owner, label).map(|it| contents_of(&it, attribute::GRAPH));
            original.add_graph(Some(owner), branch, graph.into_iter().flatten());
        }
        original
    }

    pub fn node(&self, id: EntityId) -> Bytes {
        self.nodes.get(&id).cloned().unwrap_or_default()
    }

    pub fn mentions(&self, id: TensorId) -> Option<&Mentions> {
        let tensor = &self.source.tensors[id.index()];
        self.tensors.get(&(self.source.entities[tensor.producer?.index()].parent, tensor.name.clone()))
    }

    pub fn name(&self, id: TensorId) -> Bytes {
        self.mentions(id).map_or_else(|| self.source.name(id).to_owned().into(), |it| it.name.clone())
    }

    /// The `TensorProto` of the Constant node that makes a tensor.
    pub fn constant(&self, id: TensorId) -> Option<Bytes> {
        let maker = self.source.tensors[id.index()].producer?;
        let entity = &self.source.entities[maker.index()];
        let is_constant = entity.op_type == "Constant" && entity.domain.is_empty();
        contents_of(&is_constant.then(|| self.attribute(maker, "value"))??, attribute::TENSOR).last()
    }

    fn attribute(&self, id: EntityId, name: &str) -> Option<Bytes> {
        contents_of(&self.node(id), node::ATTRIBUTE).find(|it| last_of(it, attribute::NAME) == name)
    }

    /// Protobuf lets a message come in several `parts`.
    fn add_graph(&mut self, owner: Option<EntityId>, position: usize, parts: impl Iterator<Item = Bytes>) {
        let mut ids = self.source.graphs[position].nodes.clone();
        ids.sort();
        let mut ids = ids.into_iter();
        for field in parts.flat_map(|part| fields(&part)) {
            let contents = field.contents.clone();
            match field.tag {
                graph::NODE => {
                    for name in contents_of(&contents, node::OUTPUT) {
                        self.mention(owner, name);
                    }
                    self.nodes.extend(ids.next().map(|id| (id, contents)));
                }
                graph::INITIALIZER => {
                    self.mention(owner, last_of(&contents, tensor::NAME)).initializer = Some(field);
                }
                graph::SPARSE_INITIALIZER => {
                    let name = last_of(&last_of(&contents, sparse::VALUES), tensor::NAME);
                    self.mention(owner, name).initializer = Some(field);
                }
                graph::INPUT | graph::OUTPUT | graph::VALUE_INFO => {
                    let declared = &mut self.mention(owner, last_of(&contents, value_info::NAME)).declared;
                    *declared = declared.take().or(contents_of(&contents, value_info::TYPE).last());
                }
                _ => {}
            }
        }
    }

    fn mention(&mut self, owner: Option<EntityId>, name: Bytes) -> &mut Mentions {
        self.tensors.entry((owner, text(&name))).or_insert(Mentions { name, ..Mentions::default() })
    }
}
