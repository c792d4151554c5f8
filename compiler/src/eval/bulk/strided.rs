//! An array's elements in some order, read a row at a time.

use super::buffer::{BLOCK, Buffer, in_pieces};
use crate::ir::{Array, Layout};

/// An extent, and the elements between neighbours.
pub type Axis = (u64, i64);

/// An array's axes. One with no neighbours may state any stride, and gets 0.
pub fn axes_of(shape: &Layout) -> Vec<Axis> {
    let axis = |(&dim, stride): (&u64, u64)| (dim, if dim > 1 { stride as i64 } else { 0 });
    shape.dims.iter().zip(shape.effective_strides()).map(axis).collect()
}

/// The same elements, repeated as broadcasting to `dims` does.
pub fn spread(axes: &[Axis], dims: &[u64]) -> Vec<Axis> {
    let stride = |axis: usize| (axis + axes.len()).checked_sub(dims.len()).map_or(0, |own| axes[own].1);
    dims.iter().enumerate().map(|(axis, &dim)| (dim, stride(axis))).collect()
}

/// The fewest axes, and at least one, that give the same elements in the same order.
pub fn merged(axes: &[Axis]) -> Vec<Axis> {
    let mut merged: Vec<Axis> = Vec::new();
    for &(dim, stride) in axes.iter().filter(|(dim, _)| *dim != 1) {
        match merged.last_mut() {
            Some(outer) if outer.1 == stride * dim as i64 => *outer = (outer.0 * dim, stride),
            _ => merged.push((dim, stride)),
        }
    }
    if merged.is_empty() { vec![(1, 1)] } else { merged }
}

/// At least one element of an array. Positions count them row by row.
pub struct Strided<'a> {
    data: &'a [u8],
    bits: usize,
    first: isize,
    /// For each axis but the last, how many positions and how many stored elements lie between neighbours.
    outer: Vec<(usize, isize)>,
    step: isize,
}

impl<'a> Strided<'a> {
    pub fn new(array: &'a Array, first: i64, axes: &[Axis]) -> Self {
        let axes = merged(axes);
        let inner = |axis: usize| axes[axis + 1..].iter().map(|&(dim, _)| dim as usize).product();
        Self {
            data: &array.data,
            bits: array.shape.dtype.bits() as usize,
            first: first as isize,
            outer: (0..axes.len() - 1).map(|axis| (inner(axis), axes[axis].1 as isize)).collect(),
            step: axes[axes.len() - 1].1 as isize,
        }
    }

    pub fn of(array: &'a Array) -> Self {
        Self::new(array, 0, &axes_of(&array.shape))
    }

    pub fn broadcast(array: &'a Array, dims: &[u64]) -> Self {
        Self::new(array, 0, &spread(&axes_of(&array.shape), dims))
    }

    /// The bytes that one element takes once it is read.
    pub fn size(&self) -> usize {
        self.bits.div_ceil(8)
    }

    /// All the elements, as an array of a packed shape.
    pub fn packed(&self, shape: &Layout) -> Array {
        let mut out = Buffer::holding(shape);
        in_pieces(out.bytes(), self.size(), BLOCK, 1, &|start, out, _| self.copy(start, out));
        out.into_array(shape.clone())
    }

    /// `count` elements from a position on, aligned. They are copied only if they have to be.
    pub fn read<'b>(&'b self, start: usize, count: usize, scratch: &'b mut Buffer) -> &'b [u8] {
        let size = self.size();
        let is_aligned = self.bits >= 8 && self.data.as_ptr().addr().is_multiple_of(size);
        let is_one_row = self.outer.last().is_none_or(|(row, _)| start % row + count <= *row);
        if is_aligned && is_one_row && self.step == 1 {
            return &self.data[self.stored_at(start) as usize * size..][..count * size];
        }
        let room = scratch.room(count * size);
        self.copy(start, room);
        room
    }

    /// Fills `out` with the elements from a position on.
    pub fn copy(&self, start: usize, out: &mut [u8]) {
        self.copy_runs(&[start], out);
    }

    /// Fills equal parts of `out` with the elements from each of these positions on.
    pub fn copy_runs(&self, starts: &[usize], out: &mut [u8]) {
        match self.bits {
            2 => self.runs(starts, out, |first, out| self.codes::<4>(first, out)),
            4 => self.runs(starts, out, |first, out| self.codes::<2>(first, out)),
            8 => self.whole_runs::<1>(starts, out),
            16 => self.whole_runs::<2>(starts, out),
            32 => self.whole_runs::<4>(starts, out),
            _ => self.whole_runs::<8>(starts, out),
        }
    }

    fn stored_at(&self, mut position: usize) -> isize {
        let mut stored = self.first;
        for &(inner, stride) in &self.outer {
            stored += (position / inner) as isize * stride;
            position %= inner;
        }
        stored + position as isize * self.step
    }

    fn whole_runs<const SIZE: usize>(&self, starts: &[usize], out: &mut [u8]) {
        let (data, out) = (self.data.as_chunks::<SIZE>().0, out.as_chunks_mut().0);
        if out.len() == starts.len() {
            return out
                .iter_mut()
                .zip(starts)
                .for_each(|(out, &at)| *out = data[self.stored_at(at) as usize]);
        }
        self.runs(starts, out, |first, out| match self.step {
            0 => out.fill(data[first as usize]),
            1 => out.copy_from_slice(&data[first as usize..][..out.len()]),
            step => (0..).zip(out).for_each(|(at, out)| *out = data[(first + at * step) as usize]),
        });
    }

    /// A row of elements of which a byte has `SHARING`.
    fn codes<const SHARING: usize>(&self, first: isize, out: &mut [u8]) {
        let bits = 8 / SHARING;
        let code = |byte: u8, place: usize| (byte >> (place * bits)) % (1 << bits);
        let is_whole = self.step == 1 && (first as usize).is_multiple_of(SHARING);
        let whole = if is_whole { out.len() / SHARING } else { 0 };
        for (out, &byte) in
            out.as_chunks_mut::<SHARING>().0.iter_mut().zip(&self.data[first as usize / SHARING..][..whole])
        {
            *out = std::array::from_fn(|place| code(byte, place));
        }
        for (at, out) in out.iter_mut().enumerate().skip(whole * SHARING) {
            let stored = (first + at as isize * self.step) as usize;
            *out = code(self.data[stored / SHARING], stored % SHARING);
        }
    }

    fn runs<T>(&self, starts: &[usize], out: &mut [T], row: impl Fn(isize, &mut [T])) {
        let run = out.len() / starts.len();
        for (out, &start) in out.chunks_mut(run).zip(starts) {
            self.rows(&self.outer, self.first, start, out, &row);
        }
    }

    /// Has `row` fill each part of `out` that lies in one row, given where its first element is stored.
    fn rows<T>(
        &self,
        outer: &[(usize, isize)],
        first: isize,
        start: usize,
        mut out: &mut [T],
        row: &impl Fn(isize, &mut [T]),
    ) {
        let Some((&(inner, stride), rest)) = outer.split_first() else {
            return row(first + start as isize * self.step, out);
        };
        let (mut first, mut start) = (first + (start / inner) as isize * stride, start % inner);
        while !out.is_empty() {
            let (part, later) = out.split_at_mut(out.len().min(inner - start));
            self.rows(rest, first, start, part, row);
            (out, first, start) = (later, first + stride, 0);
        }
    }
}
