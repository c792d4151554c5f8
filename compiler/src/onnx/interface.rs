//! A model's inputs and outputs as it declares them, and the same model with more outputs.

use super::read::{Source, element_type, proto};
use super::write::Message;
use super::write::tag::{graph, model, value_info};
use crate::ir::DType;
use crate::{ImportOptions, Result};
use mxray_format::Bytes;
use mxray_format::model::{Dim, Element, Facts, TensorId, TensorType};
use std::path::Path;

/// What a model or a program takes and gives.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Interface {
    /// Without those that have an initializer.
    pub inputs: Vec<Port>,
    /// In order.
    pub outputs: Vec<Port>,
    /// The other tensors that the nodes of a model's main graph make.
    pub inner: Vec<String>,
}

/// An input or an output.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Port {
    /// Its name.
    pub name: String,
    /// The type of its elements, if that is declared and supported.
    pub element: Option<Element>,
    /// `None` if even its rank is unknown.
    pub axes: Option<Vec<Axis>>,
    /// Whether it is a sequence of such tensors.
    pub is_sequence: bool,
    /// Whether it may hold nothing.
    pub is_optional: bool,
}

/// The length of an axis.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Axis {
    /// A number.
    Fixed(u64),
    /// A dimension's name, or a formula of those.
    Named(String),
    /// Nothing is said of it.
    Open,
}

impl Interface {
    /// That of a compiled program.
    pub fn of(facts: &Facts) -> Self {
        let axis = |dim: Dim| dim.fixed().map_or_else(|| Axis::Named(dim.to_string()), Axis::Fixed);
        let port = |(name, shape): &(String, TensorType)| Port {
            name: name.clone(),
            element: Some(shape.element()),
            axes: Some(shape.dims().map(axis).collect()),
            ..Port::default()
        };
        let [inputs, outputs] = [&facts.inputs, &facts.outputs].map(|all| all.iter().map(port).collect());
        Self { inputs, outputs, inner: Vec::new() }
    }

    /// Takes the lengths that a program of this model has fixed, and drops the inputs that it has bound.
    pub fn narrow_to(&mut self, facts: &Facts) {
        let [inputs, outputs] = [&facts.inputs, &facts.outputs]
            .map(|all| rustc_hash::FxHashMap::from_iter(all.iter().map(|(name, shape)| (name, shape))));
        self.inputs.retain(|port| port.is_sequence || port.is_optional || inputs.contains_key(&port.name));
        for (ports, shapes) in [(&mut self.inputs, inputs), (&mut self.outputs, outputs)] {
            for Port { name, axes, .. } in ports {
                let Some((axes, shape)) = axes.as_mut().zip(shapes.get(name)) else { continue };
                axes.resize(shape.rank(), Axis::Open);
                for (axis, length) in axes.iter_mut().zip(shape.dims().map(|dim| dim.fixed())) {
                    length.into_iter().for_each(|length| *axis = Axis::Fixed(length));
                }
            }
        }
    }
}

/// That of the model that `path` holds as `bytes`.
pub fn interface(path: &Path, bytes: Bytes, options: &ImportOptions) -> Result<Interface> {
    let source = super::source(path, bytes, options)?;
    let main = source.main();
    let [inputs, outputs] =
        [&main.inputs, &main.outputs].map(|all| all.iter().map(|&it| port(&source, it)).collect());
    let returned = rustc_hash::FxHashSet::from_iter(&main.outputs);
    let made = main.nodes.iter().flat_map(|node| source.entities[node.index()].outputs.iter().flatten());
    let inner = made.filter(|it| !returned.contains(it)).map(|&it| source.name(it).into()).collect();
    Ok(Interface { inputs, outputs, inner })
}

/// A model that also returns these tensors.
pub fn with_outputs(model: &[u8], tensors: &[String]) -> Vec<u8> {
    let output = |graph: Message, name: &String| {
        graph.message(graph::OUTPUT, Message::default().bytes(value_info::NAME, name.clone()))
    };
    // Protobuf merges a second graph into the first.
    let more = Message::default().message(model::GRAPH, tensors.iter().fold(Message::default(), output));
    [model, &more.into_pieces().concat()].concat()
}

fn port(source: &Source, tensor: TensorId) -> Port {
    fn held(holder: &Option<Box<proto::Holder>>) -> Option<&proto::TypeProto> {
        holder.as_ref()?.elem_type.as_ref()
    }
    let outer = source.declared.get(&tensor);
    let optional = outer.and_then(|it| held(&it.optional_type));
    let element = optional.or(outer).and_then(|it| held(&it.sequence_type));
    let declared = element.or(optional).or(outer).and_then(|it| it.tensor_type.as_ref());
    let axis = |dim: &proto::Dimension| {
        dim.extent().map(Axis::Fixed).or(dim.symbol().map(Axis::Named)).unwrap_or(Axis::Open)
    };
    Port {
        name: source.name(tensor).into(),
        element: declared.and_then(|it| element_type(it.elem_type.into()).ok()).map(DType::element),
        axes: declared.and_then(|it| it.shape.as_ref()).map(|shape| shape.dim.iter().map(axis).collect()),
        is_sequence: element.is_some(),
        is_optional: optional.is_some(),
    }
}
