//! The values of constant tensors that the model does not store.

use super::importer::Importer;
use mxray_format::model::{Array, TensorId};
use std::collections::BTreeSet;

/// The elements of all of them together: a fraction of a second's work.
const MAX_ELEMENTS: u64 = 1 << 22;
/// A weight that only went through these is as well had from its initializer, unless it is small.
const RESTATING: [&str; 5] = ["Constant", "Identity", "Transpose", "Cast", "DequantizeLinear"];
const SMALL: u64 = 4096;

/// The floats that constant nodes hand to nodes that run, the smallest first.
pub fn operands(importer: &Importer) -> Vec<(TensorId, Array)> {
    let (source, mut builder) = (&importer.source, importer.builder.borrow_mut());
    let constant = |tensor| importer.value(tensor).filter(|&value| builder.is_constant(value));
    let nodes = &source.entities[..source.nodes.len()];
    let running = nodes.iter().filter(|node| node.outputs.iter().flatten().any(|&it| constant(it).is_none()));
    let maker = |tensor: TensorId| nodes.get(source.tensors[tensor.index()].producer?.index());
    let wanted = |&tensor: &TensorId| {
        let shape = builder.shape(constant(tensor).filter(|_| maker(tensor).is_some())?).fixed()?;
        let mut makers = std::iter::successors(maker(tensor), |node| maker((*node.inputs.first()?)?))
            .take(RESTATING.len());
        let is_worth_it =
            shape.elements() <= SMALL || makers.any(|node| !RESTATING.contains(&node.op_type.as_str()));
        (shape.dtype.is_float() && is_worth_it).then_some((shape.elements(), tensor))
    };
    let wanted: BTreeSet<_> =
        running.flat_map(|node| node.inputs.iter().flatten()).filter_map(wanted).collect();
    let mut left = MAX_ELEMENTS;
    let affordable = wanted.into_iter().map_while(|(elements, tensor)| {
        left = left.checked_sub(elements)?;
        Some(tensor)
    });
    affordable.filter_map(|tensor| Some((tensor, builder.known(importer.value(tensor)?)?.stored()))).collect()
}
