//! Sums, products and extremes over axes. Floats are summed and multiplied in `f64`, as the definition does.

use super::buffer::{BLOCK, Buffer, Plain, in_pieces, typed, typed_mut, with_type};
use super::pointwise::converted;
use super::strided::{Axis, Strided, axes_of};
use crate::ir::{Array, DType, Layout, Reduction};
use std::convert::identity;

/// How many partial results a row has, so that no step waits for the one before.
const LANES: usize = 16;

/// Neither `x` nor the result is empty.
pub fn reduced(x: &Array, kind: Reduction, axes: &[usize], result: &Layout) -> Option<Array> {
    if result.dtype == DType::Bool {
        let bytes = reduced(&converted(x, DType::U8), kind, axes, &Layout::new(DType::U8, &result.dims[..]))?;
        return Some(converted(&bytes, DType::Bool));
    }
    let terms = Terms::new(x, axes, result);
    let integer = with_type!(result.dtype, integers, T => match kind {
        Reduction::Sum => terms.fold(0, identity, T::wrapping_add, identity),
        Reduction::Product => terms.fold(1, identity, T::wrapping_mul, identity),
        Reduction::Min => terms.fold(T::MAX, identity, T::min, identity),
        Reduction::Max => terms.fold(T::MIN, identity, T::max, identity),
    });
    integer.or(with_type!(result.dtype, floats, T => match kind {
        Reduction::Sum => terms.fold(0.0, f64::from, |a, b| a + b, |sum| sum as T),
        Reduction::Product => terms.fold(1.0, f64::from, |a, b| a * b, |product| product as T),
        Reduction::Min => terms.fold(T::INFINITY, identity, |a, b| if a < b || a.is_nan() { a } else { b }, identity),
        Reduction::Max => terms.fold(T::NEG_INFINITY, identity, |a, b| if a > b || a.is_nan() { a } else { b }, identity),
    }))
}

struct Terms<'a> {
    source: Strided<'a>,
    /// How many go into each result.
    count: usize,
    /// Whether each result's terms follow each other. Otherwise the first terms of all results do.
    by_rows: bool,
    result: &'a Layout,
}

impl<'a> Terms<'a> {
    fn new(x: &'a Array, axes: &[usize], result: &'a Layout) -> Self {
        let (mut reduced, mut kept) = (Vec::new(), Vec::new());
        for (at, axis) in axes_of(&x.shape).into_iter().enumerate().filter(|(_, axis)| axis.0 > 1) {
            if axes.contains(&at) { &mut reduced } else { &mut kept }.push(axis);
        }
        let count = reduced.iter().map(|axis| axis.0 as usize).product();
        let is_along_memory = |&(dim, stride): &Axis| stride == 1 && dim as usize >= LANES;
        let by_rows = count >= LANES && !kept.last().is_some_and(is_along_memory);
        let order = if by_rows { [kept, reduced] } else { [reduced, kept] };
        Self { source: Strided::new(x, 0, &order.concat()), count, by_rows, result }
    }

    fn fold<T: Plain, Total: Plain>(
        &self,
        start: Total,
        widen: impl Fn(T) -> Total + Sync,
        combine: impl Fn(Total, Total) -> Total + Sync,
        narrow: impl Fn(Total) -> T + Sync,
    ) -> Array {
        let Self { source, count, .. } = self;
        let add = |totals: &mut [Total], terms: &[T]| {
            totals.iter_mut().zip(terms).for_each(|(total, &term)| *total = combine(*total, widen(term)));
        };
        let (results, mut out) = (self.result.elements() as usize, Buffer::holding(self.result));
        if self.by_rows {
            in_pieces(out.bytes(), size_of::<T>(), 1, *count, &|row, out, [scratch, ..]| {
                let mut totals = [start; LANES];
                for first in (0..*count).step_by(BLOCK) {
                    let terms = typed(source.read(row * count + first, BLOCK.min(count - first), scratch));
                    let (whole, rest) = terms.as_chunks::<LANES>();
                    whole.iter().for_each(|terms| add(&mut totals, terms));
                    add(&mut totals, rest);
                }
                typed_mut(out)[0] = narrow(totals.into_iter().fold(start, &combine));
            });
        } else {
            in_pieces(out.bytes(), size_of::<T>(), BLOCK, *count, &|first, out, [scratch, ..]| {
                let out = typed_mut(out);
                let mut totals = vec![start; out.len()];
                for term in 0..*count {
                    add(&mut totals, typed(source.read(term * results + first, out.len(), scratch)));
                }
                out.iter_mut().zip(totals).for_each(|(out, total)| *out = narrow(total));
            });
        }
        out.into_array(self.result.clone())
    }
}
