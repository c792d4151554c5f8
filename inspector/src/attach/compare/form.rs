//! One thing that a compiler may have made of some weights.

use super::constants::{Constant, Term};
use super::number::{Approx, Precision};
use super::view::{View, spread};
use mxray_format::{model::TensorId, read_through, scan};

/// The bytes that are resident at once while a copy is compared.
const STRETCH: usize = 1 << 22;

#[derive(Clone, Debug)]
pub enum Base {
    Constant(Constant),
    /// Bytes of 0 to 255, moved to -128 to 127.
    Signed(Constant),
    Sum(Vec<Term>),
}

#[derive(Clone, Debug)]
pub struct Form {
    pub extents: Vec<usize>,
    base: Base,
    /// Each with the number of elements after which it goes on to its next value.
    factors: Vec<(Term, usize)>,
    /// All that went into it.
    pub weights: Vec<TensorId>,
    precision: Precision,
}

impl Form {
    pub fn new(base: Base, precision: Precision) -> Self {
        let (extents, weights) = match &base {
            Base::Constant(constant) | Base::Signed(constant) => {
                (constant.view.extents(), constant.weights.clone())
            }
            Base::Sum(terms) => (
                terms.iter().map(|term| term.extents.clone()).max().unwrap_or_default(),
                terms.iter().flat_map(|term| term.weights.iter().copied()).collect(),
            ),
        };
        Self { extents, base, factors: Vec::new(), weights, precision }
    }

    pub fn count(&self) -> usize {
        self.extents.iter().product()
    }

    /// This times a factor, on each axis that it fits.
    pub fn scaled(&self, factor: &Term) -> Vec<Self> {
        let axes = (0..self.extents.len()).filter(|&axis| factor.extents == [self.extents[axis]]);
        let runs = axes.map(|axis| self.extents[axis + 1..].iter().product());
        let scaled = |run| {
            let mut form = Self { weights: [&self.weights[..], &factor.weights].concat(), ..self.clone() };
            // Those on one axis become one, so that each element is multiplied once.
            let joined = form
                .factors
                .iter_mut()
                .filter(|(term, own)| *own == run || term.extents.is_empty() || factor.extents.is_empty());
            let product = |term: &Term| term.zip(factor, |a, b| self.precision.computed(a.times(b)));
            match joined.filter_map(|known| Some((product(&known.0)?, known))).next() {
                Some((term, known)) => *known = (term, known.1.min(run)),
                None => form.factors.push((factor.clone(), run)),
            }
            form
        };
        runs.chain(factor.extents.is_empty().then(|| self.count())).map(scaled).collect()
    }

    /// The value at a position, before any factor.
    pub fn base_at(&self, position: usize) -> Approx {
        match &self.base {
            Base::Constant(constant) => constant.approximate(constant.view.at(position), self.precision),
            Base::Signed(constant) => Approx::exactly(constant.view.at(position) - 128.0),
            Base::Sum(terms) => {
                let values = terms.iter().map(|term| term.at(position));
                let size = values.clone().map(|it| it.value.abs()).sum::<f32>();
                let rounding = self.precision.rounded(Approx::exactly(size), (terms.len() - 1) as f32 * 2.0);
                values.fold(Approx { value: 0.0, ..rounding }, Approx::plus)
            }
        }
    }

    pub fn at(&self, position: usize) -> Approx {
        let factors = self.factors.iter().map(|(term, run)| term.values[position / run % term.values.len()]);
        factors.fold(self.base_at(position), |value, factor| self.precision.computed(value.times(factor)))
    }

    /// How many of a few places hold what they should.
    pub fn hits(&self, found: &View, places: usize) -> usize {
        spread(self.count(), places).filter(|&at| self.at(at).admits(found.at(at))).count()
    }

    pub fn is(&self, found: &View) -> bool {
        spread(self.count(), 8).all(|at| self.at(at).admits(found.at(at))) && self.misses(found, 1) == 0
    }

    /// How many elements of `found` are not this, counting no further than `most` and a block.
    pub fn misses(&self, found: &View, most: usize) -> usize {
        let stored = self.constant().and_then(|constant| constant.view.packed());
        let (Some(own), Some(other)) = (stored, found.packed()) else {
            // A transposed tensor is gone through many times, so its pages stay until the end.
            let misses = self.count_misses(found, most);
            self.let_go();
            return misses;
        };
        let is_copied = |(own, other)| read_through(own, || read_through(other, || own == other));
        match &self.base {
            Base::Constant(constant)
                if self.factors.is_empty()
                    && constant.view.element == found.element
                    && own.chunks(STRETCH).zip(other.chunks(STRETCH)).all(is_copied) =>
            {
                0
            }
            _ => read_through(own, || read_through(other, || self.count_misses(found, most))),
        }
    }

    /// The one constant that it is, before any factor.
    pub fn constant(&self) -> Option<&Constant> {
        if let Base::Constant(constant) | Base::Signed(constant) = &self.base { Some(constant) } else { None }
    }

    /// Gives back the pages of the model that were read for it.
    pub fn let_go(&self) {
        self.constant().into_iter().for_each(|constant| scan(&constant.view.data, |_| {}));
    }

    fn count_misses(&self, found: &View, most: usize) -> usize {
        let (mut start, mut misses) = (0, 0);
        let (mut values, mut expected) = (Vec::new(), Vec::new());
        for block in found.blocks() {
            self.fill(start, block.count(), &mut values, &mut expected);
            block.read(&mut values);
            let pairs = || expected.iter().zip(&values);
            if !pairs().fold(true, |all, (expected, &value)| all & expected.is_near(value)) {
                misses += pairs().filter(|&(expected, &value)| !expected.admits(value)).count();
            }
            start += block.count();
            if misses >= most {
                break;
            }
        }
        misses
    }

    /// The same as [`at`](Self::at) for each of `count` positions.
    fn fill(&self, start: usize, count: usize, spare: &mut Vec<f32>, expected: &mut Vec<Approx>) {
        let precision = self.precision;
        expected.clear();
        if let Base::Constant(constant) = &self.base {
            constant.view.flat().part(0, start, count).read(spare);
            expected.extend(spare.iter().copied().map(Approx::exactly));
            if constant.roundings > 0.0 {
                expected.iter_mut().for_each(|value| *value = precision.rounded(*value, constant.roundings));
            }
        } else {
            expected.extend((start..start + count).map(|position| self.base_at(position)));
        }
        let scale = |value: &mut Approx, factor| *value = precision.computed(value.times(factor));
        for &(Term { ref values, .. }, run) in &self.factors {
            let (mut position, mut rest) = (start, &mut expected[..]);
            while !rest.is_empty() {
                let at = position / run % values.len();
                let length = if run == 1 { values.len() - at } else { run - position % run }.min(rest.len());
                let (now, later) = rest.split_at_mut(length);
                match run {
                    1 => now.iter_mut().zip(&values[at..]).for_each(|(value, &factor)| scale(value, factor)),
                    _ => now.iter_mut().for_each(|value| scale(value, values[at])),
                }
                (position, rest) = (position + length, later);
            }
        }
    }
}
