//! Whether a literal is a matrix after scaling, by factors that need not be known.
//!
//! Of four elements at the corners of a rectangle, such factors do the same to both diagonals.

use super::form::Form;
use super::number::{Approx, Precision};
use super::search::is_byte;
use super::view::{View, spread};

const RECTANGLES: usize = 32;
/// So many may fail: a few changed values make no other matrix.
const MAX_FAILED: usize = 4;
/// How often the values of a literal may have been rounded.
const ROUNDINGS: f32 = 8.0;

/// Rectangles in a matrix, for each of its axes. The first two corners are on one diagonal.
pub struct Sample(Vec<Vec<[Approx; 4]>>);

impl Sample {
    pub fn of_form(form: &Form) -> Self {
        let sample = Self::of(&form.extents, |position| form.base_at(position));
        form.let_go();
        sample
    }

    /// Of a view that stands for a weight of these extents.
    pub fn of_view(view: &View, extents: &[usize], precision: Precision) -> Self {
        Self::of(extents, |position| match view.at(position) {
            value if is_byte(view.element) => Approx { value, slack: 1.0 },
            value => precision.rounded(Approx::exactly(value), ROUNDINGS),
        })
    }

    fn of(extents: &[usize], at: impl Fn(usize) -> Approx) -> Self {
        let positions: Vec<_> = spread(extents.iter().product(), 8 * RECTANGLES).collect();
        let across = |axis: usize| {
            let run: usize = extents[axis + 1..].iter().product();
            let along = |position: usize| position / run % extents[axis] * run;
            let pairs = positions
                .as_chunks()
                .0
                .iter()
                .filter(|&&[a, b]| along(a) != along(b) && a - along(a) != b - along(b));
            let corners =
                |&[a, b]: &[usize; 2]| [a, b, a - along(a) + along(b), b - along(b) + along(a)].map(&at);
            pairs.take(RECTANGLES).map(corners).collect()
        };
        Self((0..extents.len()).map(across).collect())
    }

    /// Whether `found` is this with a factor for each row and each column.
    pub fn scales_to(&self, found: &Self) -> bool {
        self.agrees(found, |own, found| {
            let [left, right] = [[own[0], own[1], found[2], found[3]], [own[2], own[3], found[0], found[1]]]
                .map(|corners| corners.into_iter().fold(Approx::exactly(1.0), Approx::times));
            let rounding = 4.0 * f32::EPSILON * left.value.abs();
            let keeps_zeros = own.iter().zip(found).all(|(own, found)| own.value != 0.0 || found.admits(0.0));
            keeps_zeros && Approx { slack: left.slack + right.slack + rounding, ..left }.admits(right.value)
        })
    }

    /// The same for bytes, with a zero point for each row and each column.
    pub fn shifts_to(&self, found: &Self) -> bool {
        let twist = |[a, b, c, d]: [Approx; 4]| (a.value + b.value - c.value - d.value).rem_euclid(256.0);
        self.agrees(found, |own, found| twist(own) == twist(found))
    }

    fn agrees(&self, found: &Self, holds: impl Fn([Approx; 4], [Approx; 4]) -> bool) -> bool {
        self.0.iter().zip(&found.0).any(|(own, found)| {
            own.iter().zip(found).filter(|&(&own, &found)| !holds(own, found)).nth(MAX_FAILED).is_none()
        })
    }
}
