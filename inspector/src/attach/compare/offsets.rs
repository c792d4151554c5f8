//! The constants that are added on the way through a model. A compiler carries them on through factors and
//! products, and adds up those that meet.

use super::constants::{Constant, Term};
use super::effect::{Flow, Step, number};
use super::factors::Network;
use super::number::{Approx, Precision};
use mxray_format::{
    model::{EntityId, TensorId},
    read_through,
};
use std::collections::{HashMap, HashSet};

/// Each doubles the sums that are tried.
const MAX_CARRIED: usize = 4;

#[derive(Default)]
pub struct Offsets {
    /// Terms that may have been added up.
    pub sums: Vec<Vec<Term>>,
    /// The weights that may have gone into a sum which is not among those.
    pub lost: HashSet<TensorId>,
}

/// What has been added to a node's result.
#[derive(Clone, Default)]
struct Carried {
    terms: Vec<Term>,
    /// Whether there may be more than those.
    is_lost: bool,
}

impl Offsets {
    /// `order` has each node after those that it reads.
    pub fn of(network: &Network, order: &[EntityId], precision: Precision) -> Self {
        let (mut offsets, mut results) = (Self::default(), HashMap::<EntityId, Carried>::new());
        for &node in order {
            let (effect, mut carried) = (network.effect(node), Carried::default());
            for operand in network.before(node).filter_map(|maker| results.get(&maker)) {
                carried.terms.extend(operand.terms.iter().cloned());
                carried.is_lost |= operand.is_lost;
                offsets.bound(&mut carried);
            }
            let (entity, has_terms) = (network.graph.entity(node), !carried.terms.is_empty());
            let has_axes = carried.terms.iter().any(|term| term.extents.len() > 1);
            match effect.flow {
                Flow::Stop | Flow::Proportional => carried = Carried::default(),
                Flow::Product if entity.op_type == "Gather" => carried = Carried::default(),
                Flow::Product if has_terms => {
                    offsets.replace(&mut carried, |term| product(network, node, term, precision));
                    offsets.note(&carried, 0);
                }
                Flow::Sum if entity.op_type == "Sub" => carried = Carried::default(),
                Flow::Sum => offsets.note(&carried, 0),
                Flow::Through if has_axes && entity.op_type == "Transpose" => {
                    offsets.replace(&mut carried, |_| None)
                }
                Flow::Through | Flow::Product => {}
                Flow::Pieces => offsets.replace(&mut carried, |_| None),
                Flow::Unknown => carried.is_lost = true,
            }
            for step in &effect.steps {
                let unchanged = match step {
                    Step::Scale(factor) => {
                        offsets.replace(&mut carried, |term| {
                            term.zip(factor, |a, b| precision.computed(a.times(b)))
                        });
                        0
                    }
                    // Zeros would seem to vouch for whatever they were multiplied by.
                    Step::Shift(term) if term.values.iter().all(|it| it.value == 0.0) => continue,
                    Step::Shift(term) => {
                        carried.terms.push(term.clone());
                        offsets.bound(&mut carried);
                        carried.terms.len() - 1
                    }
                };
                offsets.note(&carried, unchanged);
            }
            if carried.is_lost || network.leaves_subgraph(node) {
                offsets.lose(&carried.terms);
            }
            results.insert(node, carried);
        }
        offsets
    }

    fn lose(&mut self, terms: &[Term]) {
        self.lost.extend(terms.iter().flat_map(|term| &term.weights));
    }

    fn bound(&mut self, carried: &mut Carried) {
        let excess = carried.terms.len().saturating_sub(MAX_CARRIED);
        self.lose(&carried.terms[..excess]);
        carried.terms.drain(..excess);
        carried.is_lost |= excess > 0;
    }

    fn replace(&mut self, carried: &mut Carried, next: impl Fn(&Term) -> Option<Term>) {
        for term in std::mem::take(&mut carried.terms) {
            match next(&term) {
                Some(next) => carried.terms.push(next),
                None => {
                    self.lose(&[term]);
                    carried.is_lost = true;
                }
            }
        }
    }

    /// Notes the sums that have more than the first `unchanged` terms, which were noted before.
    fn note(&mut self, carried: &Carried, unchanged: usize) {
        for choice in 1usize << unchanged..1 << carried.terms.len() {
            let chosen = carried.terms.iter().enumerate().filter(|(at, _)| choice >> at & 1 == 1);
            let terms: Vec<_> = chosen.map(|(_, term)| term.clone()).collect();
            let mut shapes = terms.iter().map(|term| &term.extents).filter(|extents| !extents.is_empty());
            match shapes.next() {
                Some(first) if shapes.all(|other| other == first) => self.sums.push(terms),
                Some(_) => self.lose(&terms),
                None => {}
            }
        }
    }
}

/// A row times the matrix of a MatMul or a Gemm.
fn product(network: &Network, node: EntityId, row: &Term, precision: Precision) -> Option<Term> {
    let entity = network.graph.entity(node);
    let is_set = |flag| number(entity, flag).is_some_and(|it| it != 0.0);
    let [matrix @ Constant { is_direct: true, is_plain: true, view, .. }] =
        &network.effect(node).matrices[..]
    else {
        return None;
    };
    let is_second = network.graph.is_constant((*entity.inputs.get(1)?)?);
    let [rows, columns] = view.extents()[..] else { return None };
    let (inner, outer) = if is_set("transB") { (columns, rows) } else { (rows, columns) };
    if !matches!(&*entity.op_type, "MatMul" | "Gemm")
        || !is_second
        || is_set("transA")
        || !(row.extents.is_empty() || row.extents == [inner])
    {
        return None;
    }
    let (mut sums, mut values) = (vec![Approx::default(); outer], Vec::new());
    let part = |a: Approx, b| precision.computed(a.times(matrix.approximate(b, precision)));
    read_through(&view.data, || {
        for at in 0..rows {
            view.part(0, at, 1).read(&mut values);
            if is_set("transB") {
                let parts = values.iter().enumerate().map(|(column, &value)| part(row.at(column), value));
                sums[at] = parts.fold(Approx::default(), Approx::plus);
            } else {
                let factor = row.at(at);
                sums.iter_mut().zip(&values).for_each(|(sum, &value)| *sum = sum.plus(part(factor, value)));
            }
        }
    });
    let values = sums.into_iter().map(|sum| precision.computed(sum)).collect();
    Some(Term { extents: vec![outer], values, weights: [&row.weights[..], &matrix.weights].concat() })
}
