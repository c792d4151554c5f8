//! The types of a cut's outputs. ONNX's checker wants an element type and a rank for each.

use super::original::Original;
use super::probe::Probe;
use crate::Result;
use crate::onnx::lower::{Held, Lowered, Returned};
use crate::onnx::read::{Source, element_type};
use crate::onnx::write::ValueType;
use mxray_format::model::{Dim, Element, TensorId, TensorType};

/// How many unsupported nodes in a row a guess is carried through. Each costs a lowering.
const MAX_ASSUMPTIONS: usize = 16;

/// The type of each tensor that a probe returns, and whether it is only a guess.
pub fn result_types(
    source: &Source,
    original: &Original,
    mut probe: Probe,
    tensors: &[TensorId],
) -> Result<Vec<(ValueType, bool)>> {
    let mut lowered = probe.lower_leniently()?;
    let known = tensors
        .iter()
        .zip(&lowered.outputs)
        .map(|(&it, found)| known_type(source, original, it, found.as_ref()));
    let known: Vec<_> = known.collect();
    for _ in (0..MAX_ASSUMPTIONS).filter(|_| known.iter().any(Option::is_none)) {
        let assumptions = assumptions(source, &lowered);
        if assumptions.is_empty() {
            break;
        }
        assumptions.iter().for_each(|(tensor, shape)| probe.assume(*tensor, shape));
        lowered = probe.lower_leniently()?;
    }
    let guessed = |tensor| {
        let shape = likeliest(source, &lowered, tensor);
        let open = (0..shape.rank()).map(|_| (Dim::variable("unknown"), 1));
        (ValueType::Tensor(TensorType::with_dims(shape.element(), open)), true)
    };
    Ok(tensors
        .iter()
        .zip(known)
        .map(|(&it, known)| known.map_or_else(|| guessed(it), |kind| (kind, false)))
        .collect())
}

fn known_type(
    source: &Source,
    original: &Original,
    tensor: TensorId,
    found: Option<&Held<Returned>>,
) -> Option<ValueType> {
    let of_tensor = source.declared.get(&tensor).and_then(|declared| declared.tensor_type.as_ref());
    let stated = original.mentions(tensor).and_then(|it| it.declared.clone()).filter(|it| !it.is_empty());
    match (found, stated) {
        // Lowering does not tell an optional from what it holds.
        (_, Some(stated)) if of_tensor.is_none() => Some(ValueType::Declared(stated)),
        (Some(Held::Tensor(it)), _) => Some(ValueType::Tensor(it.shape.clone())),
        (Some(Held::Sequence(parts)), _) => Some(ValueType::Sequence(parts.first()?.shape.element())),
        (_, stated) => of_tensor?.shape.as_ref().and(stated).map(ValueType::Declared),
    }
}

/// A shape for each output of an unsupported node that has none, so that the nodes after it give their own types.
fn assumptions(source: &Source, lowered: &Lowered) -> Vec<(TensorId, TensorType)> {
    let has_shape = |tensor: TensorId| lowered.shapes[tensor.index()].is_some();
    let unsupported = lowered.failures.since(0).iter().filter(|(_, fault)| fault.is_unsupported());
    let nodes = unsupported.map(|(id, _)| &source.entities[id.index()]);
    let reached = nodes.filter(|node| node.inputs.iter().flatten().take(1).all(|&it| has_shape(it)));
    let unknown =
        reached.flat_map(|node| node.outputs.iter().flatten().copied()).filter(|&it| !has_shape(it));
    unknown.map(|tensor| (tensor, likeliest(source, lowered, tensor))).collect()
}

/// Most operators keep the type of their first input. What the model declares counts for more.
fn likeliest(source: &Source, lowered: &Lowered, tensor: TensorId) -> TensorType {
    let first_input = |tensor: &TensorId| {
        *source.entities[source.tensors[tensor.index()].producer?.index()].inputs.first()?
    };
    let like =
        std::iter::successors(Some(tensor), first_input).find_map(|it| lowered.shapes[it.index()].as_ref());
    let like = like.cloned().unwrap_or_else(|| TensorType::new(Element::F32, [1]));
    let declared = source.declared.get(&tensor).and_then(|declared| declared.tensor_type.as_ref());
    let element = declared.and_then(|it| element_type(it.elem_type.into()).ok()).map(|it| it.element());
    let extents = match declared.and_then(|it| it.shape.as_ref()) {
        Some(shape) => {
            let lengths = like.extents().iter().copied().chain(std::iter::repeat(1));
            shape.dim.iter().zip(lengths).map(|(dim, length)| dim.extent().unwrap_or(length)).collect()
        }
        None => like.extents().to_vec(),
    };
    TensorType::new(element.unwrap_or(like.element()), extents)
}
