//! How far one array is from another, in a way that outliers, masks and infinities do not fool.

use crate::{
    Result, arrays,
    numbers::{BLOCK, Numbers, greatest, summed, total, zipped},
};
use mxray_format::model::{Array, Element};

/// No element counts for more than this, and one that is finite on only one side counts for as much. An error is at least the
/// worst element's over this, so that a few wrong ones among millions still show.
const WORST: f64 = 100.0;
/// Masks are −10,000 or less, and no activation is as low as the second.
const MASK_LIKE: f64 = -9e3;
const MASK: f64 = -1e8;
/// The elements from which a tensor's magnitude and its histogram are estimated.
const SAMPLES: usize = 2048;
const BINS: usize = 24;
/// 8-bit integers are codes, which are rounded anyway. They are measured against this.
const CODE_RANGE: f64 = 128.0;

/// How a tensor differs from its reference.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// The root mean square of the elements' relative differences, or a hundredth of the worst if that is more. Each is relative
    /// to the reference's element, or to its [`scale`](Self::scale) if that is larger.
    pub error: f64,
    /// The reference's typical magnitude.
    pub scale: f64,
    /// The element that is furthest off, unless none is or the shapes differ.
    pub worst: Option<Worst>,
    /// How many are off by more than the tolerance.
    pub beyond: u64,
    /// How many are infinite where the reference is finite.
    pub overflows: u64,
    /// How many are NaN on only one side.
    pub nans: u64,
    /// How many are zero where the reference is smaller than any that is not.
    pub underflows: u64,
    /// How many stop at one end of the tensor's range, where the reference goes on.
    pub saturated: u64,
}

/// One element on both sides.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Worst {
    /// Its index on each axis.
    pub index: Vec<u64>,
    /// Its value.
    pub found: f64,
    /// The reference's.
    pub expected: f64,
}

/// How a sample of the finite elements is spread, masks aside.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Histograms {
    /// The least and the greatest on either side.
    pub range: (f64, f64),
    /// How many of the reference's fall into each equal part of that.
    pub expected: Vec<u64>,
    /// The same for the tensor's.
    pub found: Vec<u64>,
}

/// A tensor beside its reference.
pub(crate) struct Measured {
    /// The reference, packed.
    pub expected: Array,
    pub accumulated: Difference,
    pub histograms: Histograms,
    pub local: Option<Difference>,
}

/// A reference, ready to be measured against.
pub(crate) struct Expected {
    array: Array,
    scale: f64,
    /// Whether it holds indices or truth values, which are equal or wrong.
    is_exact: bool,
}

#[derive(Clone, Copy)]
struct Sums {
    squares: f64,
    counted: u64,
    /// Its difference and its position.
    worst: (f64, usize),
    beyond: u64,
    overflows: u64,
    nans: u64,
    /// Of the finite elements that were found: the least, the greatest, and the least magnitude but zero.
    ends: [f64; 3],
}

pub(crate) fn is_mask(number: f64) -> bool {
    number <= MASK
}

/// Whether both sides hide an element, each with its own very negative number.
fn are_masks(found: f64, expected: f64) -> bool {
    const LOWEST_F16: f64 = -65e3;
    let is_meant = is_mask(expected) || (is_mask(found) && (found.is_finite() || expected == found));
    let are_alike = (found - expected).abs() <= expected.abs() / 1e3;
    found <= MASK_LIKE
        && expected <= MASK_LIKE
        && (is_meant || are_alike || (-65504.0..LOWEST_F16).contains(&expected))
}

fn sample(numbers: Numbers) -> impl Iterator<Item = f64> {
    /// Its fraction, times 2⁶⁴. Its multiples spread over rows and columns of any length.
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let at = move |number: usize| match numbers.count {
        ..=SAMPLES => number,
        count => ((u128::from((number as u64).wrapping_mul(GOLDEN_RATIO)) * count as u128) >> 64) as usize,
    };
    (0..numbers.count.min(SAMPLES))
        .map(move |number| numbers.get(at(number)))
        .filter(|it| it.is_finite() && *it > MASK_LIKE)
}

/// The upper quartile of the magnitudes that are not zero. It is at least 2⁻¹⁶ of the largest, beside which smaller ones, as of a
/// softmax, do not matter.
pub(crate) fn typical_magnitude(numbers: Numbers, largest: f64) -> f64 {
    let mut sizes = Vec::from_iter(sample(numbers).map(f64::abs).filter(|&size| size > 0.0));
    let quartile = sizes.len() * 3 / 4;
    let typical =
        if sizes.is_empty() { largest } else { *sizes.select_nth_unstable_by(quartile, f64::total_cmp).1 };
    typical.max(largest / 65536.0)
}

impl Measured {
    /// Takes the tensor as the run has it, and as its node makes it `alone`, each with its tolerance.
    pub fn new(
        expected: &Array,
        (found, tolerance): (&Array, f64),
        alone: Option<(&Array, f64)>,
    ) -> Result<Self> {
        // One hand-over to the threads costs less than one for each pass.
        rayon::scope(|_| {
            let expected = Expected::new(expected)?;
            let (whole, local) = rayon::join(
                || -> Result<_> {
                    let accumulated = expected.difference(found, tolerance)?;
                    Ok((expected.histograms(found, accumulated.worst.as_ref()), accumulated))
                },
                || alone.map(|(array, tolerance)| expected.difference(array, tolerance)).transpose(),
            );
            let (histograms, accumulated) = whole?;
            Ok(Self { expected: expected.array, accumulated, histograms, local: local? })
        })
    }
}

impl Expected {
    pub fn new(array: &Array) -> Result<Self> {
        let (array, element) = (arrays::packed(array)?, array.shape.element());
        let (numbers, is_code) = (Numbers::of(&array), element.bits() <= 8 && element != Element::BOOL);
        let largest = |_, [block]: [&[f64]; 1]| {
            greatest(block, 0.0, |it| if (it > MASK_LIKE) & (it < f64::INFINITY) { it.abs() } else { 0.0 })
        };
        let scale = match element.is_float() {
            true => typical_magnitude(numbers, summed([numbers], largest, f64::max).unwrap_or(0.0)),
            false if is_code => CODE_RANGE,
            false => typical_magnitude(numbers, 1.0),
        };
        // Sums of codes inherit their rounding.
        let is_exact = !element.is_float() && !is_code && element != Element::I32;
        Ok(Self { scale: if scale > 0.0 { scale } else { 1.0 }, is_exact, array })
    }

    pub fn difference(&self, found: &Array, tolerance: f64) -> Result<Difference> {
        let (found, same) =
            (arrays::packed(found)?, Difference { scale: self.scale, ..Difference::default() });
        if found.shape.extents() != self.array.shape.extents() {
            return Ok(Difference { error: WORST, ..same });
        } else if found == self.array {
            return Ok(same);
        }
        let sides = [Numbers::of(&found), Numbers::of(&self.array)];
        let Some(sums) = summed(sides, |start, block| self.sums(start, block, tolerance), Sums::joined)
        else {
            return Ok(same);
        };
        let (mut worst, at) = sums.worst;
        // An `f64` cannot tell large integers apart.
        if self.is_exact
            && found.shape == self.array.shape
            && worst == 0.0
            && found.shape.element() != Element::BOOL
        {
            worst = 1.0;
        }
        let error = (sums.squares / sums.counted.max(1) as f64).sqrt().max(worst / WORST);
        let index = arrays::coordinates(found.shape.extents(), at as u64);
        let [underflows, saturated] =
            if worst > 1e-4 && sides[0].element.is_float() { lost(sides, sums.ends) } else { [0; 2] };
        let worst =
            (worst > 0.0).then(|| Worst { index, found: sides[0].get(at), expected: sides[1].get(at) });
        let Sums { beyond, overflows, nans, .. } = sums;
        Ok(Difference { error, worst, beyond, overflows, nans, underflows, saturated, ..same })
    }

    /// Written as passes over the block, which the compiler makes vectors of.
    fn sums(&self, start: usize, [found, expected]: [&[f64]; 2], tolerance: f64) -> Sums {
        let (offs, scale) = (&mut [0.0; BLOCK][..found.len()], self.scale);
        zipped(found, expected, offs, move |found, expected| {
            let size = if expected.abs() > scale { expected.abs() } else { scale };
            if expected > MASK_LIKE { (found - expected).abs() / size } else { f64::NAN }
        });
        let (mut counted, mut overflows, mut nans) = (found.len() as u64, 0, 0);
        if self.is_exact || greatest(offs, 0.0, |off| if off <= WORST { 0.0 } else { 1.0 }) > 0.0 {
            for (off, (&found, &expected)) in offs.iter_mut().zip(found.iter().zip(expected)) {
                let is_same =
                    (found == expected && found.is_infinite()) || (found.is_nan() && expected.is_nan());
                if is_same || are_masks(found, expected) {
                    (*off, counted) = (0.0, counted - 1);
                    continue;
                }
                *off = ((found - expected).abs() / expected.abs().max(scale)).min(WORST);
                *off = if self.is_exact && *off > 0.0 { 1.0 } else { *off };
                overflows += u64::from(found.is_infinite() && expected.is_finite());
                nans += u64::from(found.is_nan() || expected.is_nan());
            }
        }
        let worst = greatest(offs, 0.0, |off| off);
        let at = offs.iter().position(|&off| off == worst).unwrap_or(0);
        let beyond = if worst > tolerance {
            total(offs, |off| if off > tolerance { 1.0 } else { 0.0 }) as u64
        } else {
            0
        };
        let ends = [
            -greatest_finite(found, |it| -it),
            greatest_finite(found, |it| it),
            -greatest_finite(found, |it| if it == 0.0 { f64::NEG_INFINITY } else { -it.abs() }),
        ];
        Sums {
            squares: total(offs, |off| off * off),
            counted,
            worst: (worst, start + at),
            beyond,
            overflows,
            nans,
            ends,
        }
    }

    /// The `worst` element is always in the sample, so that a lone overflow shows.
    fn histograms(&self, found: &Array, worst: Option<&Worst>) -> Histograms {
        let sides = [(&self.array, worst.map(|it| it.expected)), (found, worst.map(|it| it.found))].map(
            |(array, worst)| {
                let worst = worst.filter(|it| array.shape.elements() > SAMPLES as u64 && it.is_finite());
                Vec::from_iter(sample(Numbers::of(array)).chain(worst))
            },
        );
        let end = |pick: fn(f64, f64) -> f64| sides.iter().flatten().copied().reduce(pick).unwrap_or(0.0);
        let (least, greatest) = (end(f64::min), end(f64::max));
        let [expected, found] = sides.each_ref().map(|side| {
            let mut bins = vec![0; BINS];
            side.iter().for_each(|it| {
                bins[(((it - least) / (greatest - least) * BINS as f64) as usize).min(BINS - 1)] += 1
            });
            bins
        });
        Histograms { range: (least, greatest), expected, found }
    }
}

fn greatest_finite(block: &[f64], each: impl Fn(f64) -> f64) -> f64 {
    greatest(
        block,
        f64::NEG_INFINITY,
        |it| if it.abs() < f64::INFINITY { each(it) } else { f64::NEG_INFINITY },
    )
}

/// The elements that underflow, and those that saturate. One or two at the ends of the range are only those ends.
fn lost(sides: [Numbers; 2], [least, greatest, smallest]: [f64; 3]) -> [u64; 2] {
    let margin = (greatest - least) / 100.0;
    let count = |_, [found, expected]: [&[f64]; 2]| {
        let is_at_an_end = |it: f64| (it == 0.0) | (it == least) | (it == greatest);
        if total(found, |it| if is_at_an_end(it) { 1.0 } else { 0.0 }) == 0.0 {
            return [0; 2];
        }
        found.iter().zip(expected).fold([0; 2], |[underflows, saturated], (&found, &expected)| {
            let underflowed = found == 0.0 && expected != 0.0 && expected.abs() < smallest;
            let is_beyond = (found == greatest && expected > greatest + margin)
                || (found == least && expected < least - margin && expected > MASK_LIKE);
            [underflows + u64::from(underflowed), saturated + u64::from(is_beyond && found != 0.0)]
        })
    };
    let [underflows, saturated] = summed(sides, count, |a, b| [a[0] + b[0], a[1] + b[1]]).unwrap_or_default();
    [underflows, if saturated > 2 { saturated } else { 0 }]
}

impl Sums {
    fn joined(self, later: Self) -> Self {
        Self {
            squares: self.squares + later.squares,
            counted: self.counted + later.counted,
            worst: if later.worst.0 > self.worst.0 { later.worst } else { self.worst },
            beyond: self.beyond + later.beyond,
            overflows: self.overflows + later.overflows,
            nans: self.nans + later.nans,
            ends: [
                self.ends[0].min(later.ends[0]),
                self.ends[1].max(later.ends[1]),
                self.ends[2].min(later.ends[2]),
            ],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use mxray_format::model::TensorType;

    fn floats(values: impl IntoIterator<Item = f32>) -> Array {
        let data = Vec::from_iter(values.into_iter().flat_map(f32::to_le_bytes));
        Array::new(TensorType::new(Element::F32, [data.len() as u64 / 4]), data)
    }

    /// 10,000 elements of ±1 that start with these pairs, the rest being found `factor` times as large.
    fn difference(first: &[(f32, f32)], factor: f32) -> Difference {
        let rest = (first.len()..10_000).map(|at| if at % 2 == 0 { 1.0 } else { -1.0 });
        let pairs = first.iter().copied().chain(rest.map(|expected| (expected * factor, expected)));
        let (found, expected): (Vec<_>, Vec<_>) = pairs.unzip();
        Expected::new(&floats(expected)).unwrap().difference(&floats(found), 1e-3).unwrap()
    }

    #[test]
    fn huge_elements_and_masks_hide_no_error() {
        let masks =
            [(-1e4, f32::MIN), (f32::NEG_INFINITY, f32::MIN), (-1e4, -1e4), (-1e4, f32::NEG_INFINITY)];
        for first in
            [vec![(3e4, 3e4)], masks.repeat(2000), vec![(f32::NAN, f32::NAN), (f32::INFINITY, f32::INFINITY)]]
        {
            assert_eq!(difference(&first, 1.0).error, 0.0, "{:?}", first[0]);
            let Difference { error, overflows, nans, .. } = difference(&first, 1.25);
            assert!(
                (error - 0.25).abs() < 1e-4 && (overflows, nans) == (0, 0),
                "{error} beside {:?}",
                first[0]
            );
        }
    }

    #[test]
    fn one_wrong_element_shows_and_is_told_by_its_kind() {
        let Difference { error, worst, beyond, .. } = difference(&[(1.0, 1.0), (1.5, 1.0)], 1.0);
        assert_eq!((error, beyond), (0.005, 1));
        assert_eq!(worst, Some(Worst { index: vec![1], found: 1.5, expected: 1.0 }));
        let kinds = |first: &[(f32, f32)]| {
            let Difference { overflows, nans, underflows, saturated, .. } = difference(first, 1.0);
            [overflows, nans, underflows, saturated]
        };
        assert_eq!(kinds(&[(f32::NEG_INFINITY, -7e4)]), [1, 0, 0, 0]);
        assert_eq!(kinds(&[(f32::NAN, 1.0), (1.0, f32::NAN)]), [0, 2, 0, 0]);
        assert_eq!(kinds(&[(0.0, 0.01), (0.0, 2.0)]), [0, 0, 1, 0]);
        assert_eq!(kinds(&[(2.0, 3.0), (2.0, 5.0), (-2.0, -9.0), (2.0, 2.0)]), [0, 0, 0, 3]);
    }

    #[test]
    fn codes_may_be_off_by_one_and_indices_may_not() {
        let error = |element: Element, [found, expected]: [i64; 2]| {
            let array = |first: i64| {
                let all = [first].into_iter().chain([3; 999]);
                let data = all.flat_map(|it| it.to_le_bytes().into_iter().take(element.bytes() as usize));
                Array::new(TensorType::new(element, [1000]), Vec::from_iter(data))
            };
            Expected::new(&array(expected)).unwrap().difference(&array(found), 1e-3).unwrap().error
        };
        assert!(error(Element::U8, [4, 3]) < 1e-3);
        assert!(
            error(Element::I64, [30_001, 30_000]) >= 1e-2
                && error(Element::I64, [1 << 60, (1 << 60) + 1]) >= 1e-2
        );
    }
}
