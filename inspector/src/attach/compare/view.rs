//! Strided tensors, and the ways in which a weight may lie in one.

use crate::fingerprint::HALVES;
use half::bf16;
use itertools::Itertools;
use mxray_format::Bytes;
use mxray_format::model::{Element, TensorType};

/// With more axes than this, only their own order is tried.
const MAX_PERMUTED: usize = 5;
/// The elements that are compared at once.
const BLOCK: usize = 1 << 14;
/// So many neighbours share a cache line, which a transposed block should use whole.
const LINE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Axis {
    pub extent: usize,
    pub stride: usize,
}

/// A tensor without its axes of one element and those that it is broadcast along.
#[derive(Clone, Debug)]
pub struct View {
    pub element: Element,
    pub data: Bytes,
    /// Of the first element.
    offset: usize,
    pub axes: Vec<Axis>,
}

/// A view whose elements, row by row, stand for those of a weight.
pub struct Layout {
    pub view: View,
    /// Whether it takes one of the weight's axes as several, as MIGraphX seldom does.
    pub splits: bool,
}

impl View {
    /// `None` if it has no elements, or none that we can read, or if they overlap or lie outside the data. Also for a
    /// narrow type, whose rounding would pass for other values.
    pub fn new(shape: &TensorType, data: Bytes) -> Option<Self> {
        let element = shape.element();
        let axes = shape
            .extents()
            .iter()
            .zip(shape.effective_strides())
            .filter(|&(&it, stride)| it > 1 && stride > 0);
        let axes: Vec<_> =
            axes.map(|(&extent, stride)| Axis { extent: extent as usize, stride: stride as usize }).collect();
        let stored = data.len() / element.bytes() as usize;
        let count = axes.iter().try_fold(1usize, |count, axis| count.checked_mul(axis.extent))?;
        let is_sound = shape.elements() > 0 && count <= stored && shape.bytes() <= data.len() as u64;
        (is_sound && element != Element::OTHER && !element.is_narrow()).then_some(Self {
            element,
            data,
            offset: 0,
            axes,
        })
    }

    pub fn extents(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.extent).collect()
    }

    pub fn count(&self) -> usize {
        self.axes.iter().map(|axis| axis.extent).product()
    }

    /// The element at a position in the order of rows.
    pub fn at(&self, mut position: usize) -> f32 {
        let mut offset = self.offset;
        for axis in self.axes.iter().rev() {
            offset += position % axis.extent * axis.stride;
            position /= axis.extent;
        }
        self.element.read(&self.data[offset * self.element.bytes() as usize..]).unwrap_or_default() as f32
    }

    /// So many places along an axis.
    pub fn part(&self, axis: usize, start: usize, extent: usize) -> Self {
        let mut part = Self { offset: self.offset + start * self.axes[axis].stride, ..self.clone() };
        part.axes[axis].extent = extent;
        part.axes.retain(|axis| axis.extent > 1);
        part
    }

    /// A packed view as one row.
    pub fn flat(&self) -> Self {
        Self { axes: vec![Axis { extent: self.count(), stride: 1 }], ..self.clone() }
    }

    /// Its bytes, if its rows follow one another.
    pub fn packed(&self) -> Option<&[u8]> {
        let (size, axes) = (self.element.bytes() as usize, merged(&self.axes));
        matches!(axes[..], [] | [Axis { stride: 1, .. }])
            .then(|| &self.data[self.offset * size..][..self.count() * size])
    }

    /// The same without the axes along which it only repeats itself, as a broadcast that was stored does.
    pub fn without_repeats(&self) -> Self {
        let mut view = self.clone();
        for axis in (0..self.axes.len()).rev() {
            let rest = view.axes[axis].extent - 1;
            let (earlier, later) = (view.part(axis, 0, rest), view.part(axis, 1, rest));
            let agree = |position| earlier.at(position).to_bits() == later.at(position).to_bits();
            let mut others = Vec::new();
            let repeats = spread(earlier.count(), 8).all(agree)
                && earlier.blocks().zip(later.blocks()).all(|(earlier, later)| {
                    let mut values = Vec::new();
                    earlier.read(&mut values);
                    later.read(&mut others);
                    values == others
                });
            if repeats {
                view = view.part(axis, 0, 1);
            }
        }
        view
    }

    /// Pieces that fit in a cache, in the order of rows.
    pub fn blocks(&self) -> impl Iterator<Item = Self> + use<> {
        let inner = |axis: usize| self.axes[axis + 1..].iter().map(|axis| axis.extent).product::<usize>();
        let cut = (0..self.axes.len()).find(|&axis| inner(axis) <= BLOCK);
        let (outer, extent, run) = cut.map_or((1, 1, 1), |cut| {
            let least = if self.axes[cut].stride == 1 { LINE } else { 1 };
            (
                self.count() / inner(cut) / self.axes[cut].extent,
                self.axes[cut].extent,
                (BLOCK / inner(cut)).max(least),
            )
        });
        let (whole, runs) = (self.clone(), extent.div_ceil(run));
        (0..outer * runs).map(move |at| {
            let Some(cut) = cut else { return whole.clone() };
            let (start, mut position) = (at % runs * run, at / runs);
            let mut block = whole.part(cut, start, run.min(extent - start));
            for axis in block.axes.drain(..cut).rev() {
                block.offset += position % axis.extent * axis.stride;
                position /= axis.extent;
            }
            block
        })
    }

    /// Replaces `values` by its elements, row by row.
    pub fn read(&self, values: &mut Vec<f32>) {
        values.resize(self.count(), 0.0);
        let mut axes: Vec<_> = merged(&self.axes)
            .into_iter()
            .rev()
            .scan(1, |step, axis| Some((axis, std::mem::replace(step, *step * axis.extent))))
            .collect();
        // Along memory, whichever way the rows run.
        axes.sort_by_key(|(axis, _)| std::cmp::Reverse(axis.stride));
        let (data, element) = (&self.data[self.offset * self.element.bytes() as usize..], self.element);
        match element {
            Element::F32 => copy(data.as_chunks().0, &axes, values, &f32::from_le_bytes),
            Element::F16 => {
                let halves = &*HALVES;
                copy(data.as_chunks().0, &axes, values, &|bytes| {
                    halves[usize::from(u16::from_le_bytes(bytes))]
                });
            }
            Element::BF16 => {
                copy(data.as_chunks().0, &axes, values, &|bytes| bf16::from_le_bytes(bytes).to_f32())
            }
            Element::U8 => copy(data, &axes, values, &f32::from),
            Element::I8 => copy(data, &axes, values, &|byte| byte.cast_signed().into()),
            _ => values.iter_mut().enumerate().for_each(|(position, value)| *value = self.at(position)),
        }
    }

    /// The ways to read this as a weight of these extents: after either was transposed, and then reshaped.
    pub fn layouts(&self, extents: &[usize]) -> Vec<Layout> {
        let mut stored = self.axes.clone();
        stored.sort_by_key(|axis| std::cmp::Reverse(axis.stride));
        let as_it_is: Vec<_> = (0..extents.len()).collect();
        let turned_weight = orders(extents.len())
            .into_iter()
            .flat_map(|order| [(self.axes.clone(), order.clone()), (stored.clone(), order)]);
        let turned_view = orders(self.axes.len()).into_iter();
        let turned_view =
            turned_view.map(|order| (order.iter().map(|&at| self.axes[at]).collect(), as_it_is.clone()));
        let mut found: Vec<_> = turned_weight
            .chain(turned_view)
            .filter_map(|(axes, order)| reshaped(&axes, extents, &order))
            .collect();
        found.sort();
        found.dedup_by(|a, b| a.0 == b.0);
        found
            .into_iter()
            .map(|(axes, splits)| Layout { view: Self { axes, ..self.clone() }, splits })
            .collect()
    }
}

/// So many positions below `count`, the same each time and in step with no row.
pub fn spread(count: usize, so_many: usize) -> impl Iterator<Item = usize> {
    (1..=so_many as u64)
        .map(move |at| (xxhash_rust::xxh3::xxh3_64(&at.to_le_bytes()) % count as u64) as usize)
}

/// Each axis comes with its step in `values`.
fn copy<T: Copy>(data: &[T], axes: &[(Axis, usize)], values: &mut [f32], decode: &impl Fn(T) -> f32) {
    match *axes {
        [] => values[0] = decode(data[0]),
        [(Axis { extent, stride: 1 }, 1)] => {
            values.iter_mut().zip(&data[..extent]).for_each(|(to, &from)| *to = decode(from))
        }
        [(Axis { extent, stride }, step)] => {
            (0..extent).for_each(|at| values[at * step] = decode(data[at * stride]))
        }
        [(Axis { extent, stride }, step), ref inner @ ..] => {
            (0..extent).for_each(|at| copy(&data[at * stride..], inner, &mut values[at * step..], decode));
        }
    }
}

/// The same with neighbours joined where one goes on from the other.
fn merged(axes: &[Axis]) -> Vec<Axis> {
    let mut merged = Vec::<Axis>::new();
    for &axis in axes {
        match merged.last_mut() {
            Some(outer) if outer.stride == axis.stride * axis.extent => {
                *outer = Axis { extent: outer.extent * axis.extent, ..axis }
            }
            _ => merged.push(axis),
        }
    }
    merged
}

/// Axes for a weight whose own, taken in `order`, run through the same elements as `axes`. One of the weight's
/// may span several of those, and then it [splits](Layout::splits).
fn reshaped(axes: &[Axis], extents: &[usize], order: &[usize]) -> Option<(Vec<Axis>, bool)> {
    let (mut left, mut pieces, mut splits) = (axes.to_vec(), vec![Vec::new(); extents.len()], false);
    for &at in order.iter().rev() {
        let mut wanted = extents[at];
        while wanted > 1 {
            let Axis { extent, stride } = left.pop()?;
            if extent.is_multiple_of(wanted) {
                pieces[at].insert(0, Axis { extent: wanted, stride });
                left.extend(
                    (extent > wanted).then_some(Axis { extent: extent / wanted, stride: stride * wanted }),
                );
                wanted = 1;
            } else if wanted.is_multiple_of(extent) {
                pieces[at].insert(0, Axis { extent, stride });
                wanted /= extent;
            } else {
                // Neither divides the other, which is no matter if the next axis goes on from this one.
                let outer = left.pop().filter(|outer| outer.stride == stride * extent)?;
                left.push(Axis { extent: outer.extent * extent, stride });
                splits = true;
            }
        }
    }
    left.is_empty().then(|| (merged(&pieces.concat()), splits || pieces.iter().any(|it| it.len() > 1)))
}

fn orders(rank: usize) -> Vec<Vec<usize>> {
    if rank > MAX_PERMUTED { vec![(0..rank).collect()] } else { (0..rank).permutations(rank).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counting(extents: &[u64], strides: &[u64]) -> View {
        let shape = TensorType::new(Element::F32, extents).with_strides(strides);
        let data: Vec<_> = (0..shape.bytes() / 4).flat_map(|at| (at as f32).to_le_bytes()).collect();
        View::new(&shape, data.into()).unwrap()
    }

    fn readings(view: &View, extents: &[usize]) -> Vec<(Vec<u8>, bool)> {
        let read =
            |Layout { view, splits }| ((0..view.count()).map(|at| view.at(at) as u8).collect(), splits);
        view.layouts(extents).into_iter().map(read).collect()
    }

    #[test]
    fn a_weight_may_be_transposed_reshaped_or_a_part() {
        let view = counting(&[1, 3, 2], &[]);
        assert!(readings(&view, &[2, 3]).contains(&(vec![0, 2, 4, 1, 3, 5], false)));
        assert!(readings(&view, &[2, 3]).contains(&(vec![0, 1, 2, 3, 4, 5], true)));
        assert!(
            readings(&counting(&[2, 4], &[]).part(1, 1, 3), &[2, 3])
                .contains(&(vec![1, 2, 3, 5, 6, 7], false))
        );
        // Two heads of two, moved to the front.
        assert!(
            readings(&counting(&[2, 3, 2], &[]), &[3, 4])
                .contains(&(vec![0, 1, 6, 7, 2, 3, 8, 9, 4, 5, 10, 11], true))
        );
        assert_eq!(readings(&view, &[5]), []);
    }

    #[test]
    fn blocks_give_every_element_in_order() {
        for view in [
            counting(&[3, 70, 500], &[500, 1500, 1]),
            counting(&[37, 1000], &[1, 37]),
            counting(&[2, 20_000], &[]),
        ] {
            let (mut all, mut block) = (Vec::new(), Vec::new());
            for part in view.blocks() {
                part.read(&mut block);
                all.extend_from_slice(&block);
            }
            assert!(all.into_iter().eq((0..view.count()).map(|at| view.at(at))));
        }
    }

    #[test]
    fn a_stored_broadcast_loses_its_axis() {
        let rows = |values: [u8; 6]| {
            View::new(&TensorType::new(Element::U8, [3, 2]), values.to_vec().into()).unwrap()
        };
        assert_eq!(rows([1, 2, 1, 2, 1, 2]).without_repeats().extents(), [2]);
        assert_eq!(rows([1, 1, 2, 2, 3, 3]).without_repeats().extents(), [3]);
        assert_eq!(rows([1, 2, 1, 2, 1, 3]).without_repeats().extents(), [3, 2]);
    }
}
