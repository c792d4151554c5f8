//! What each operator does with its constants, as far as a compiler can move them.

use super::constants::{Constant, Term};
use super::number::{Approx, Precision};
use super::view::View;
use crate::attach::graph::{Graph, is_dynamic};
use mxray_format::model::{Attribute, Element, Entity, EntityId, EntityKind, TensorId};

const VIEWS: [&str; 9] =
    ["Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Identity", "Dropout", "Expand", "Cast"];
const NORMS: [&str; 5] = [
    "LayerNormalization",
    "InstanceNormalization",
    "GroupNormalization",
    "RMSNormalization",
    "SimplifiedLayerNormalization",
];
/// No constant moves through these, and none comes out of them.
const STOPS: [&str; 28] = [
    "Relu",
    "LeakyRelu",
    "PRelu",
    "Elu",
    "Clip",
    "Sigmoid",
    "Tanh",
    "Softmax",
    "LogSoftmax",
    "Softplus",
    "Erf",
    "Exp",
    "Log",
    "Sqrt",
    "Pow",
    "Abs",
    "Sin",
    "Cos",
    "Reciprocal",
    "MaxPool",
    "GlobalMaxPool",
    "ReduceMax",
    "ArgMax",
    "Equal",
    "Less",
    "Greater",
    "Where",
    "Shape",
];

/// How a node's result follows from its run-time operands, before its own [`Step`]s.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    /// It is its operand.
    Through,
    /// Their sum.
    Sum,
    /// It grows as each does, as a product of two or a mean does. A number moves through that.
    Proportional,
    /// It is some of its operand's elements, or those of several side by side.
    Pieces,
    /// A product with a matrix.
    Product,
    /// Nothing moves through it.
    Stop,
    Unknown,
}

pub enum Step {
    Scale(Term),
    Shift(Term),
}

pub struct Effect {
    pub flow: Flow,
    pub steps: Vec<Step>,
    pub matrices: Vec<Constant>,
    pub has_unknown_matrix: bool,
}

struct Node<'a> {
    graph: &'a Graph<'a>,
    id: EntityId,
    entity: &'a Entity,
    precision: Precision,
}

impl Effect {
    pub fn of(graph: &Graph, id: EntityId, precision: Precision) -> Self {
        let node = Node { graph, id, entity: graph.entity(id), precision };
        let (flow, steps) = match node.entity.kind {
            _ if graph.facts(id).constant => (Flow::Stop, Vec::new()),
            EntityKind::Node => node.arithmetic().unwrap_or((Flow::Unknown, Vec::new())),
            _ if node.entity.parent.is_some() => (Flow::Unknown, Vec::new()),
            _ => (Flow::Stop, Vec::new()),
        };
        let (matrices, has_unknown_matrix) =
            if graph.facts(id).constant { Default::default() } else { node.matrices(flow) };
        Self { flow, steps, matrices, has_unknown_matrix }
    }

    pub fn factors(&self) -> impl Iterator<Item = &Term> {
        self.steps.iter().filter_map(|step| if let Step::Scale(term) = step { Some(term) } else { None })
    }
}

pub fn number(entity: &Entity, name: &str) -> Option<f32> {
    entity.attributes.iter().find_map(|(key, value)| match *value {
        Attribute::Float(number) if key == name => Some(number as f32),
        Attribute::Int(number) if key == name => Some(number as f32),
        _ => None,
    })
}

impl Node<'_> {
    fn input(&self, slot: usize) -> Option<TensorId> {
        *self.entity.inputs.get(slot)?
    }

    fn is_constant(&self, slot: usize) -> bool {
        self.input(slot).is_some_and(|tensor| self.graph.is_constant(tensor))
    }

    fn constant(&self, slot: usize) -> Option<Constant> {
        Constant::of(self.graph, self.input(slot).filter(|_| self.is_constant(slot))?, self.precision)
    }

    fn term(&self, slot: usize) -> Option<Term> {
        self.constant(slot)?.term(self.precision)
    }

    /// The step for an operand that may be left out. `None` if it is there, but is not known.
    fn optional(&self, slot: usize, step: impl Fn(Term) -> Option<Step>) -> Option<Option<Step>> {
        self.input(slot).map_or(Some(None), |_| step(self.term(slot)?).map(Some))
    }

    fn scalar(&self, value: f32) -> Term {
        Term::scalar(value, self.precision)
    }

    /// Its matrices, and whether it has one whose values are not known.
    fn matrices(&self, flow: Flow) -> (Vec<Constant>, bool) {
        let (slots, least_rank) = match self.entity.op_type.as_str() {
            "Gather" => (0..1, 1),
            "MatMul" | "Gemm" | "Conv" | "ConvTranspose" => (0..2, 1),
            "LSTM" | "GRU" | "RNN" => (1..3, 2),
            _ if flow == Flow::Unknown => (0..self.entity.inputs.len(), 2),
            _ => (0..0, 0),
        };
        let constants: Vec<_> =
            slots.filter(|&slot| self.is_constant(slot)).map(|slot| (slot, self.constant(slot))).collect();
        let may_be_one = |slot| {
            let shape = self.input(slot).and_then(|it| self.graph.model.tensors[it.index()].shape.as_ref());
            shape.is_none_or(|it| {
                (it.element().is_float() || it.element() == Element::OTHER)
                    && it.rank() > 1
                    && it.elements() > 1
            })
        };
        let has_unknown = constants.iter().any(|(slot, constant)| constant.is_none() && may_be_one(*slot));
        let known = constants.into_iter().filter_map(|(_, constant)| constant);
        let known = known.filter(|it| !it.weights.is_empty() && it.view.axes.len() >= least_rank);
        (known.flat_map(|matrix| self.pieces(matrix)).collect(), has_unknown)
    }

    /// A recurrent node's matrix is cut by direction, and a GRU's last gate is apart from the others.
    fn pieces(&self, matrix: Constant) -> Vec<Constant> {
        let (op_type, extents) = (self.entity.op_type.as_str(), matrix.view.extents());
        let directions = match (op_type, &extents[..]) {
            ("LSTM" | "GRU" | "RNN", &[count @ ..=2, _, _]) => {
                (0..count).map(|at| matrix.view.part(0, at, 1)).collect()
            }
            _ => vec![matrix.view.clone()],
        };
        let is_state = op_type == "GRU" && self.constant(2).is_some_and(|it| it.weights == matrix.weights);
        let gates = |view: View| match view.extents()[..] {
            [rows, size] if is_state && rows == 3 * size => {
                vec![view.part(0, 0, 2 * size), view.part(0, 2 * size, size)]
            }
            _ => vec![view],
        };
        directions.into_iter().flat_map(gates).map(|view| Constant { view, ..matrix.clone() }).collect()
    }

    fn arithmetic(&self) -> Option<(Flow, Vec<Step>)> {
        use {Flow::*, Step::*};
        let (op_type, precision) = (self.entity.op_type.as_str(), self.precision);
        let shift = |term| Some(Shift(term));
        Some(match (op_type, self.is_constant(0), self.is_constant(1)) {
            ("Add" | "Sub", false, false) => (Sum, Vec::new()),
            ("Sum", ..) if !(0..self.entity.inputs.len()).any(|slot| self.is_constant(slot)) => {
                (Sum, Vec::new())
            }
            ("Add", first, _) => (Through, vec![Shift(self.term(usize::from(!first))?)]),
            ("Sub", true, _) => (Through, vec![Scale(self.scalar(-1.0)), Shift(self.term(0)?)]),
            ("Sub", ..) => (Through, vec![Shift(self.term(1)?.map(Approx::negated))]),
            ("Neg", ..) => (Through, vec![Scale(self.scalar(-1.0))]),
            ("Mul" | "MatMul", false, false) => (Proportional, Vec::new()),
            ("Mul", first, _) => (Through, vec![Scale(self.term(usize::from(!first))?)]),
            ("Div", _, true) => {
                (Through, vec![Scale(self.term(1)?.map(|it| precision.computed(it.near_pole(f32::recip))))])
            }
            ("Div", ..) => (Stop, Vec::new()),
            ("Gather", false, _) | ("Slice" | "Split" | "Concat" | "Pad", ..) => (Pieces, Vec::new()),
            ("MatMul" | "Gather" | "LSTM" | "GRU" | "RNN", ..) => (Product, Vec::new()),
            ("Conv" | "ConvTranspose", ..) => (Product, Vec::from_iter(self.optional(2, shift)?)),
            ("Gemm", ..) => {
                let [alpha, beta] =
                    ["alpha", "beta"].map(|name| number(self.entity, name).filter(|&it| it != 1.0));
                let scaled = |term: Term| match beta {
                    Some(beta) => term.zip(&self.scalar(beta), |a, b| precision.computed(a.times(b))),
                    None => Some(term),
                };
                let bias = self.optional(2, |term| scaled(term).map(Shift))?;
                (Product, alpha.map(|alpha| Scale(self.scalar(alpha))).into_iter().chain(bias).collect())
            }
            ("BatchNormalization", ..) => {
                let epsilon = self.scalar(number(self.entity, "epsilon").unwrap_or(1e-5));
                let inverse = |variance: Approx, epsilon| {
                    precision.computed(
                        precision.computed(variance.plus(epsilon)).near_pole(|it| it.sqrt().recip()),
                    )
                };
                let (centre, spread) =
                    (self.term(3)?.map(Approx::negated), self.term(4)?.zip(&epsilon, inverse)?);
                (Through, vec![Shift(centre), Scale(spread), Scale(self.term(1)?), Shift(self.term(2)?)])
            }
            ("ReduceMean" | "GlobalAveragePool" | "AveragePool", ..) => {
                (Proportional, vec![Scale(self.scalar(self.shrinkage()?))])
            }
            ("Gelu" | "FastGelu", _, false) => (Stop, vec![Scale(self.scalar(0.5))]),
            _ if NORMS.contains(&op_type) => {
                (Stop, [Scale(self.term(1)?)].into_iter().chain(self.optional(2, shift)?).collect())
            }
            _ if VIEWS.contains(&op_type) => (Through, Vec::new()),
            _ if STOPS.contains(&op_type) => (Stop, Vec::new()),
            _ => return None,
        })
    }

    /// The size of its result, as a part of its operand's.
    fn shrinkage(&self) -> Option<f32> {
        let operand =
            self.graph.model.tensors[self.input(0)?.index()].shape.as_ref().filter(|it| !is_dynamic(it))?;
        Some(
            self.graph.dims(self.id)?.iter().map(|&extent| extent as f32).product::<f32>()
                / operand.elements() as f32,
        )
    }
}
