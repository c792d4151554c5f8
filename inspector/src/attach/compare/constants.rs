//! The constant operands of a model's nodes.

use super::number::{Approx, Precision};
use super::view::View;
use crate::attach::graph::{Graph, MAX_RUN};
use mxray_format::model::{Array, Element, TensorId};
use std::{collections::BTreeSet, sync::Arc};

/// A constant with more elements is not taken for a factor or an offset.
const MAX_TERM: usize = 1 << 20;
/// The most tensors that are followed back from one constant.
const MAX_FOLLOWED: usize = 256;
/// Integers with no more elements than this are shapes, axes and the like.
const MAX_SETTING: u64 = 16;

/// Operators that leave their first operand's values as they are, and in an order that a layout can have.
const RESTATING: [&str; 8] =
    ["Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Identity", "Cast", "DequantizeLinear"];
/// With those, the operators that round nothing.
const MOVING: [&str; 8] = ["Constant", "Expand", "Slice", "Split", "Gather", "Concat", "Tile", "CastLike"];

#[derive(Clone, Debug)]
pub struct Constant {
    /// Packed.
    pub view: View,
    /// The stored tensors that it was made from.
    pub weights: Vec<TensorId>,
    /// Whether a compiler must have come to just these values, and kept their axes whole.
    pub is_plain: bool,
    /// Whether it lies as the node reads it.
    pub is_direct: bool,
    /// How often its values may have been rounded.
    pub roundings: f32,
}

/// A small constant, after some arithmetic.
#[derive(Clone, Debug)]
pub struct Term {
    pub extents: Vec<usize>,
    pub values: Arc<[Approx]>,
    pub weights: Vec<TensorId>,
}

/// Whether stored data is something that training sets.
pub fn is_weight(array: &Array) -> bool {
    let (element, count) = (array.shape.element(), array.shape.elements());
    element.is_float() && count > 1 || matches!(element, Element::I8 | Element::U8) && count > MAX_SETTING
}

/// The weights behind a constant tensor, and whether they came to it without arithmetic.
pub fn weights_behind(graph: &Graph, tensor: TensorId) -> (Vec<TensorId>, bool) {
    let (mut weights, mut is_moved) = (Vec::new(), true);
    let (mut seen, mut pending) = (BTreeSet::new(), vec![tensor]);
    while let Some(tensor) = pending.pop().filter(|_| seen.len() < MAX_FOLLOWED) {
        let Some(node) = graph.producer(tensor).filter(|_| seen.insert(tensor)).map(|id| graph.entity(id))
        else {
            continue;
        };
        if let Some(array) = graph.model.constants.get(&tensor) {
            weights.extend(is_weight(array).then_some(tensor));
        } else if graph.model.tensors[tensor.index()]
            .shape
            .as_ref()
            .is_none_or(|it| it.element() != Element::I64)
        {
            is_moved &= RESTATING.iter().chain(&MOVING).any(|&known| known == node.op_type);
            pending
                .extend(node.inputs.iter().flatten().take(MAX_FOLLOWED).filter(|&&it| graph.is_constant(it)));
        }
    }
    (weights, is_moved && pending.is_empty())
}

impl Constant {
    /// A stored tensor as it is.
    pub fn stored(graph: &Graph, tensor: TensorId, precision: Precision) -> Option<Self> {
        let array = graph.model.constants.get(&tensor)?;
        let view = View::new(&array.shape, array.data.clone()).filter(|view| view.packed().is_some())?;
        let (weights, roundings) =
            (Vec::from_iter(is_weight(array).then_some(tensor)), f32::from(!precision.keeps(view.element)));
        Some(Self { view, weights, is_plain: true, is_direct: true, roundings })
    }

    /// `None` if its values are not known.
    pub fn of(graph: &Graph, tensor: TensorId, precision: Precision) -> Option<Self> {
        Self::stored(graph, tensor, precision)
            .or_else(|| Self::folded(graph, tensor, precision))
            .or_else(|| Self::restated(graph, tensor, precision))
    }

    fn folded(graph: &Graph, tensor: TensorId, precision: Precision) -> Option<Self> {
        let array = graph.model.folded.get(&tensor)?;
        let view = View::new(&array.shape, array.data.clone()).filter(|view| view.packed().is_some())?;
        let (weights, is_moved) = weights_behind(graph, tensor);
        let is_plain =
            is_moved && weights.iter().all(|it| graph.model.constants[it].shape.element().is_float());
        let roundings = if is_plain { f32::from(!precision.keeps(view.element)) } else { 16.0 };
        Some(Self { view, weights, is_plain, is_direct: true, roundings })
    }

    fn restated(graph: &Graph, mut tensor: TensorId, precision: Precision) -> Option<Self> {
        let mut operators = Vec::new();
        while operators.len() < MAX_RUN && !graph.model.constants.contains_key(&tensor) {
            let node = Some(graph.entity(graph.producer(tensor)?))
                .filter(|it| RESTATING.contains(&it.op_type.as_str()))?;
            operators.push(node.op_type.as_str());
            tensor = (*node.inputs.first()?)?;
        }
        let (stored, has) = (Self::stored(graph, tensor, precision)?, |name| operators.contains(&name));
        // A cast may narrow it even where the program shows no sign of that.
        let roundings = stored.roundings.max(f32::from(has("Cast") && stored.view.element.is_float()));
        Some(Self {
            is_plain: !(has("Transpose") && has("Reshape")),
            is_direct: !has("Transpose") && !has("Reshape"),
            roundings,
            ..stored
        })
    }

    #[inline]
    pub fn approximate(&self, value: f32, precision: Precision) -> Approx {
        if self.roundings == 0.0 {
            Approx::exactly(value)
        } else {
            precision.rounded(Approx::exactly(value), self.roundings)
        }
    }

    /// `None` if it is too large, or not known well enough to compute with.
    pub fn term(&self, precision: Precision) -> Option<Term> {
        (self.view.count() <= MAX_TERM && self.view.element.is_float() && self.is_plain).then(|| {
            let (view, mut values) = (self.view.without_repeats(), Vec::new());
            view.read(&mut values);
            let values = values.into_iter().map(|value| self.approximate(value, precision)).collect();
            Term { extents: view.extents(), values, weights: self.weights.clone() }
        })
    }
}

impl Term {
    pub fn scalar(value: f32, precision: Precision) -> Self {
        Self {
            extents: Vec::new(),
            values: [precision.rounded(Approx::exactly(value), 1.0)].into(),
            weights: Vec::new(),
        }
    }

    /// The value for a position in a tensor of its extents, or in any if it has none.
    pub fn at(&self, position: usize) -> Approx {
        self.values[if self.extents.is_empty() { 0 } else { position }]
    }

    pub fn map(&self, function: impl Fn(Approx) -> Approx) -> Self {
        Self { values: self.values.iter().copied().map(function).collect(), ..self.clone() }
    }

    /// `None` unless they have the same extents, or one is a scalar.
    pub fn zip(&self, other: &Self, function: impl Fn(Approx, Approx) -> Approx) -> Option<Self> {
        let larger = if self.extents.is_empty() { other } else { self };
        (other.extents.is_empty() || other.extents == larger.extents).then(|| Self {
            extents: larger.extents.clone(),
            values: (0..larger.values.len()).map(|at| function(self.at(at), other.at(at))).collect(),
            weights: [&self.weights[..], &other.weights].concat(),
        })
    }
}
