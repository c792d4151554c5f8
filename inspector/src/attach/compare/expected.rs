//! All that a compiler may have made of a model's weights.

use super::constants::{Constant, Term, is_weight};
use super::effect::{Effect, Step};
use super::factors::Network;
use super::form::{Base, Form};
use super::number::Precision;
use super::offsets::Offsets;
use crate::attach::graph::Graph;
use mxray_format::model::{Element, EntityId, TensorId};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

const MAX_FORMS: usize = 1024;

/// What a node does with a constant, in the order in which they are suspected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Matrix,
    Factor,
    Offset,
}

/// A constant operand of a node.
#[derive(Debug)]
pub struct Use {
    pub node: EntityId,
    pub kind: Kind,
    pub element: Element,
    /// What it is made of.
    pub weights: Vec<TensorId>,
    /// Its own forms. The first has no factor.
    pub forms: Range<usize>,
    /// Whether it must be in the program in a shape that we can tell.
    pub is_plain: bool,
    /// Whether it can have no form but those that we know.
    pub is_complete: bool,
}

#[derive(Debug, Default)]
pub struct Expected {
    pub uses: Vec<Use>,
    pub forms: Vec<Form>,
    /// The nodes with a matrix whose values are not known.
    pub unreadable: Vec<EntityId>,
    by_count: HashMap<usize, Bucket>,
    /// For the sorted extents of all a form's axes but one, the extents of that one.
    lengths: HashMap<Vec<usize>, BTreeSet<usize>>,
}

/// Forms of one size, by the least that their first value can be.
#[derive(Debug, Default)]
struct Bucket {
    sorted: Vec<(f32, usize)>,
    widest: f32,
    /// Those whose first value tells nothing.
    unsorted: Vec<usize>,
}

impl Expected {
    pub fn of(graph: &Graph, precision: Precision) -> Self {
        let network = Network::new(graph, |id| Effect::of(graph, id, precision));
        let offsets = Offsets::of(&network, &graph.operands_first(), precision);
        let mut expected = Self::default();
        for node in graph.ids() {
            let effect = network.effect(node);
            expected.unreadable.extend(effect.has_unknown_matrix.then_some(node));
            for matrix in &effect.matrices {
                expected.add_matrix(&network, node, matrix, precision);
            }
            for step in &effect.steps {
                expected.add_step(&network, node, step, &offsets, precision);
            }
        }
        expected.forms.extend(offsets.sums.into_iter().map(|terms| Form::new(Base::Sum(terms), precision)));
        // A program that was not optimised has them as they are stored.
        let mut stored: Vec<_> =
            graph.model.constants.iter().filter(|(_, it)| is_weight(it)).map(|(&id, _)| id).collect();
        stored.extend(graph.model.folded.keys());
        let used: BTreeSet<_> = expected
            .uses
            .iter()
            .filter(|it| it.kind == Kind::Matrix)
            .map(|it| (&it.weights[..], &expected.forms[it.forms.start].extents))
            .collect();
        let unchanged = stored.into_iter().filter_map(|tensor| Constant::of(graph, tensor, precision));
        let unchanged = unchanged
            .filter(|it| it.view.count() > 1 && !used.contains(&(&it.weights[..], &it.view.extents())));
        let unchanged: Vec<_> =
            unchanged.map(|constant| Form::new(Base::Constant(constant), precision)).collect();
        expected.forms.extend(unchanged);
        expected.index();
        expected
    }

    fn add_matrix(&mut self, network: &Network, node: EntityId, matrix: &Constant, precision: Precision) {
        let (start, element) = (self.forms.len(), matrix.view.element);
        self.forms.push(Form::new(Base::Constant(matrix.clone()), precision));
        let is_complete = if element.is_float() {
            self.add_scaled(network, node, None)
        } else {
            self.forms
                .extend((element == Element::U8).then(|| Form::new(Base::Signed(matrix.clone()), precision)));
            false
        };
        let (weights, forms, is_plain) = (matrix.weights.clone(), start..self.forms.len(), matrix.is_plain);
        self.uses.push(Use { node, kind: Kind::Matrix, element, weights, forms, is_plain, is_complete });
    }

    fn add_step(
        &mut self,
        network: &Network,
        node: EntityId,
        step: &Step,
        offsets: &Offsets,
        precision: Precision,
    ) {
        let (Step::Scale(term) | Step::Shift(term), start) = (step, self.forms.len());
        // Ones and zeros are dropped, and MIGraphX takes what is near them for the same.
        let is_all =
            |value: f32| term.values.iter().all(|it| (it.value - value).abs() <= 10.0 * precision.step());
        let is_even = is_all(0.0) || matches!(step, Step::Scale(_)) && (is_all(1.0) || is_all(-1.0));
        if term.weights.is_empty() || term.extents.is_empty() {
            return;
        }
        self.forms.push(Form::new(Base::Sum(vec![term.clone()]), precision));
        let (kind, is_complete) = match step {
            Step::Scale(_) => (Kind::Factor, self.add_scaled(network, node, Some(term))),
            Step::Shift(_) => {
                (Kind::Offset, term.weights.iter().all(|weight| !offsets.lost.contains(weight)))
            }
        };
        let (weights, forms) = (term.weights.clone(), start..self.forms.len());
        self.uses.push(Use {
            node,
            kind,
            element: Element::F32,
            weights,
            forms,
            is_plain: !is_even,
            is_complete,
        });
    }

    /// Adds the last form times each choice of the factors around its node, and says whether those are all.
    fn add_scaled(&mut self, network: &Network, node: EntityId, own: Option<&Term>) -> bool {
        let (start, factors) = (self.forms.len() - 1, network.factors_around(node));
        let mut is_complete = factors.is_complete;
        for factor in factors.terms.into_iter().filter(|&it| own.is_none_or(|own| !std::ptr::eq(own, it))) {
            let scaled: Vec<_> =
                self.forms[start..].iter().flat_map(|form| form.scaled(factor)).take(MAX_FORMS).collect();
            is_complete &= !scaled.is_empty() && scaled.len() < MAX_FORMS;
            self.forms.extend(scaled);
        }
        is_complete
    }

    fn index(&mut self) {
        for (at, form) in self.forms.iter().enumerate() {
            let (bucket, first) = (self.by_count.entry(form.count()).or_default(), form.at(0));
            if (first.value + first.slack).is_finite() {
                bucket.sorted.push((first.value - first.slack, at));
                bucket.widest = bucket.widest.max(2.0 * first.slack);
            } else {
                bucket.unsorted.push(at);
            }
            let mut extents = form.extents.clone();
            extents.sort();
            for axis in 0..extents.len() {
                let mut others = extents.clone();
                let length = others.remove(axis);
                self.lengths.entry(others).or_default().insert(length);
            }
            form.let_go();
        }
        self.by_count.values_mut().for_each(|bucket| bucket.sorted.sort_by(|a, b| a.0.total_cmp(&b.0)));
    }

    /// The forms of a size that may start with this value.
    pub fn starting_with(&self, value: f32, count: usize) -> impl Iterator<Item = usize> {
        self.by_count.get(&count).into_iter().flat_map(move |Bucket { sorted, widest, unsorted }| {
            let margin = value.abs() * f32::EPSILON;
            let [from, to] = [value - 2.0 * widest - margin, value + margin];
            let near = sorted[sorted.partition_point(|entry| entry.0 < from)..].iter();
            near.take_while(move |entry| entry.0 <= to).map(|entry| entry.1).chain(unsorted.iter().copied())
        })
    }

    /// The lengths that a form has along one axis, if its others have these extents.
    pub fn lengths_beside(&self, mut others: Vec<usize>) -> impl Iterator<Item = usize> {
        others.sort();
        self.lengths.get(&others).into_iter().flatten().copied()
    }
}
