//! The source graph: every node of a model in one list, with names resolved to tensors.

mod attributes;
mod flatten;
mod order;
mod scope;

use super::data::Reader;
use super::file;
use super::node::{self, AttributeValue, Node, element_type};
use super::proto::{Dimension, TypeProto, text};
use crate::Result;
use mxray_format::{Array, Bytes, DType, Entity, EntityId, Meta, Shape, Tensor, TensorId};
use rustc_hash::FxHashMap;
use std::{collections::BTreeMap, path::Path, rc::Rc};

#[derive(Clone, Default)]
pub struct Source {
    pub entities: Vec<Entity>,
    /// What lowering needs of the entities that are nodes.
    pub nodes: Vec<Node>,
    pub tensors: Vec<Tensor>,
    /// The main graph, then subgraphs, and a function's body for each call.
    pub graphs: Vec<Graph>,
    pub initializers: BTreeMap<TensorId, node::Result<Array>>,
    /// Initializers that the main graph lists as inputs too, so that a user may replace them.
    pub defaults: Vec<TensorId>,
    /// The types that the model states. Only an input's is believed over what lowering finds.
    pub declared: FxHashMap<TensorId, TypeProto>,
    /// The entities of the main graph's outputs.
    pub outputs: Vec<EntityId>,
    /// The `model_` fields.
    pub meta: Meta,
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
    pub fn read(path: &Path, bytes: Bytes) -> Result<Self> {
        let model = file::decode(&bytes)?;
        let mut data = Reader::beside(path);
        let mut source = flatten::flatten(&model, &mut data, bytes.len())?;
        source.meta.model_name = path.file_name().unwrap_or_default().to_string_lossy().into();
        source.meta.model_hash = data.hash(&bytes);
        source.meta.model_metadata = file::facts(&model);
        Ok(source)
    }

    /// The entities, and the tensors with these shapes. An initializer that has none has its own.
    pub fn into_tables(self: Rc<Self>, shapes: Vec<Option<Shape>>) -> (Vec<Entity>, Vec<Tensor>) {
        let Self { entities, mut tensors, initializers, .. } = Rc::unwrap_or_clone(self);
        for (at, (tensor, shape)) in tensors.iter_mut().zip(shapes).enumerate() {
            tensor.shape =
                shape.or_else(|| Some(initializers.get(&TensorId::at(at))?.as_ref().ok()?.shape.clone()));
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
    pub fn constants(&self) -> Vec<(TensorId, Array)> {
        let nodes = self.entities.iter().zip(&self.nodes).filter(|(entity, _)| entity.op_type == "Constant");
        let values = nodes.filter_map(|(entity, node)| match (&entity.outputs[..], &node.attributes[..]) {
            ([Some(tensor)], [(_, AttributeValue::Tensor(data))]) => Some((tensor, &**data)),
            _ => None,
        });
        let all = self.initializers.iter().chain(values);
        all.filter_map(|(&tensor, data)| Some((tensor, data.clone().ok()?))).collect()
    }

    /// The shape that the model states, spelled out where it is not all numbers.
    pub fn declared_shape(&self, tensor: TensorId) -> Option<Shape> {
        if let Some(Ok(array)) = self.initializers.get(&tensor) {
            return Some(array.shape.clone());
        }
        let declared = self.declared.get(&tensor)?.tensor_type.as_ref()?;
        let dtype = element_type(declared.elem_type.into()).unwrap_or(DType::Other);
        let Some(dims) = declared.shape.as_ref().map(|shape| &shape.dim) else {
            return Some(Shape { dtype, spelling: Some(format!("{dtype}[...]")), ..Shape::default() });
        };
        if let Some(extents) = dims.iter().map(Dimension::extent).collect::<Option<Vec<_>>>() {
            return Some(Shape::new(dtype, extents));
        }
        let spell = |dim: &Dimension| match dim.extent() {
            Some(extent) => extent.to_string(),
            None if dim.dim_param.is_empty() => "?".into(),
            None => text(&dim.dim_param),
        };
        let spelling = format!("{dtype}[{}]", dims.iter().map(spell).collect::<Vec<_>>().join(","));
        Some(Shape { dtype, spelling: Some(spelling), ..Shape::default() })
    }
}
