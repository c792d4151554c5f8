//! The source graph: every node of a model in one list, with names resolved to tensors.

mod attributes;
mod flatten;
mod order;
mod scope;

use super::data::Reader;
use super::file;
use super::node::{AttributeValue, Node};
use super::proto::{Dimension, TypeProto, text};
use super::types::element_type;
use crate::Result;
use crate::ir::{Array, DType};
use crate::onnx::fault;
use crate::options::Wording;
use mxray_format::Bytes;
use mxray_format::model::{self, Element, Entity, EntityId, Facts, Tensor, TensorId, TensorType};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{collections::BTreeMap, path::Path, rc::Rc};

/// Whether the compiler has an operator of this domain and name in this opset.
type BuiltIn = fn(&str, &str, i64) -> bool;

#[derive(Clone, Default)]
pub struct Source {
    pub entities: Vec<Entity>,
    /// What lowering needs of the entities that are nodes.
    pub nodes: Vec<Node>,
    pub tensors: Vec<Tensor>,
    /// The main graph, then subgraphs, and a function's body for each call.
    pub graphs: Vec<Graph>,
    pub initializers: BTreeMap<TensorId, fault::Result<Array>>,
    /// Initializers that the main graph lists as inputs too, so that a user may replace them.
    pub defaults: Vec<TensorId>,
    /// The types that the model states. Only an input's is believed over what lowering finds.
    pub declared: FxHashMap<TensorId, TypeProto>,
    /// The entities of the main graph's outputs.
    pub outputs: Vec<EntityId>,
    pub wording: Wording,
    /// The `model_` fields.
    pub facts: Facts,
}

#[derive(Clone, Default)]
pub struct Graph {
    /// Without those that have an initializer.
    pub inputs: Vec<TensorId>,
    /// Each after the nodes whose outputs it or its subgraphs read.
    pub nodes: Vec<EntityId>,
    pub outputs: Vec<TensorId>,
}

impl Source {
    /// A function of the model is expanded only where it is not `built_in`.
    pub fn read(path: &Path, bytes: Bytes, built_in: BuiltIn, wording: Wording) -> Result<Self> {
        let model = file::decode(&bytes, wording)?;
        let mut data = Reader::beside(path);
        let mut source = Self { wording, ..flatten::flatten(&model, &mut data, built_in, bytes.len())? };
        source.facts.model_name = path.file_name().unwrap_or_default().to_string_lossy().into();
        source.facts.model_hash = data.hash(&bytes);
        source.facts.model_metadata = file::facts(&model);
        Ok(source)
    }

    /// The entities, and the tensors with these shapes. An initializer that has none has its own.
    pub fn into_tables(self: Rc<Self>, shapes: Vec<Option<TensorType>>) -> (Vec<Entity>, Vec<Tensor>) {
        let Self { entities, mut tensors, initializers, .. } = Rc::unwrap_or_clone(self);
        for (at, (tensor, shape)) in tensors.iter_mut().zip(shapes).enumerate() {
            tensor.shape =
                shape.or_else(|| Some(initializers.get(&TensorId::at(at))?.as_ref().ok()?.shape.stored()));
        }
        (entities, tensors)
    }

    pub fn main(&self) -> &Graph {
        &self.graphs[0]
    }

    pub fn name(&self, tensor: TensorId) -> &str {
        &self.tensors[tensor.index()].name
    }

    /// A node, for a message.
    pub fn describe(&self, node: EntityId) -> String {
        let entity = &self.entities[node.index()];
        match entity.name.is_empty() {
            _ if node.index() >= self.nodes.len() => format!("{} {:?}", entity.kind.name(), entity.name),
            true => format!("node {}", entity.symbol(node)),
            false => format!("node {:?} ({})", entity.name, entity.op_type),
        }
    }

    /// The function calls that lead to a node, from the outermost, and then the node.
    pub fn call_path(&self, node: EntityId) -> Vec<EntityId> {
        let ancestors = std::iter::successors(Some(node), |id| self.entities[id.index()].parent);
        let mut path: Vec<_> =
            ancestors.filter(|&id| id == node || self.nodes[id.index()].body.is_some()).collect();
        path.reverse();
        path
    }

    /// The nodes of a node's subgraphs or function, at any depth.
    pub fn nodes_inside(&self, node: EntityId) -> impl Iterator<Item = EntityId> {
        let inner = |node: EntityId| {
            self.nodes[node.index()].graphs().flat_map(|graph| &self.graphs[graph].nodes).copied()
        };
        let mut pending: Vec<_> = inner(node).collect();
        std::iter::from_fn(move || pending.pop().inspect(|&node| pending.extend(inner(node))))
    }

    /// The nodes that no output depends on.
    pub fn unneeded_nodes(&self) -> FxHashSet<EntityId> {
        let mut results = FxHashMap::<_, Vec<TensorId>>::default();
        for (at, graph) in self.graphs.iter().enumerate() {
            let first = graph.nodes.first().filter(|_| at > 0);
            let owner = first.and_then(|node| self.entities[node.index()].parent);
            results.entry(owner).or_default().extend(&graph.outputs);
        }
        let (mut pending, mut is_needed) =
            (results.remove(&None).unwrap_or_default(), vec![false; self.entities.len()]);
        while let Some(tensor) = pending.pop() {
            if let Some(id) = self.tensors[tensor.index()].producer
                && !std::mem::replace(&mut is_needed[id.index()], true)
            {
                pending.extend(self.entities[id.index()].inputs.iter().flatten());
                pending.extend(results.remove(&Some(id)).into_iter().flatten());
            }
        }
        (0..self.nodes.len()).filter(|&at| !is_needed[at]).map(EntityId::at).collect()
    }

    /// Fails on the first initializer whose data is missing or malformed.
    pub fn check_data(&self) -> Result<()> {
        self.initializers.iter().try_for_each(|(&tensor, data)| match data {
            Err(fault) if !fault.is_unsupported() => {
                Err(fault.about(format_args!("initializer {:?}", self.name(tensor))))
            }
            _ => Ok(()),
        })
    }

    /// The data of initializers and Constant nodes.
    pub fn constants(&self) -> Vec<(TensorId, model::Array)> {
        let values = (0..self.nodes.len()).filter_map(|at| self.constant_of(EntityId::at(at)));
        let all = self.initializers.iter().map(|(&tensor, data)| (tensor, data)).chain(values);
        all.filter_map(|(tensor, data)| Some((tensor, data.as_ref().ok()?.stored()))).collect()
    }

    /// The same for one tensor.
    pub fn stored_array(&self, tensor: TensorId) -> Option<&Array> {
        let of_node = || Some(self.constant_of(self.tensors[tensor.index()].producer?)?.1);
        self.initializers.get(&tensor).or_else(of_node)?.as_ref().ok()
    }

    fn constant_of(&self, id: EntityId) -> Option<(TensorId, &fault::Result<Array>)> {
        let (entity, node) = (&self.entities[id.index()], self.nodes.get(id.index())?);
        match (entity.op_type.as_str(), &entity.outputs[..], &node.attributes[..]) {
            ("Constant", [Some(tensor)], [(_, AttributeValue::Tensor(data))]) => Some((*tensor, data)),
            _ => None,
        }
    }

    /// The shape that the model states, spelled out where it is not all numbers.
    pub fn declared_shape(&self, tensor: TensorId) -> Option<TensorType> {
        if let Some(Ok(array)) = self.initializers.get(&tensor) {
            return Some(array.shape.stored());
        }
        let declared = self.declared.get(&tensor)?.tensor_type.as_ref()?;
        let element = element_type(declared.elem_type.into()).map_or(Element::OTHER, DType::element);
        let spelled = |dims: &str| Some(TensorType::new(element, []).spelled(format!("{element}[{dims}]")));
        let Some(dims) = declared.shape.as_ref().map(|shape| &shape.dim) else { return spelled("...") };
        if let Some(extents) = dims.iter().map(Dimension::extent).collect::<Option<Vec<_>>>() {
            return Some(TensorType::new(element, extents));
        }
        let spell = |dim: &Dimension| match dim.extent() {
            Some(extent) => extent.to_string(),
            None if dim.dim_param.is_empty() => "?".into(),
            None => text(&dim.dim_param),
        };
        spelled(&dims.iter().map(spell).collect::<Vec<_>>().join(","))
    }
}
