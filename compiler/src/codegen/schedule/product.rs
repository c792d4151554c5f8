//! A `dot` or a convolution, seen as a batch of matrix products.
//!
//! A convolution has a product for each group: its weights times a matrix with a column for each
//! output pixel. That matrix is never stored; its elements are read where they lie.

use crate::codegen::element::{Elements, any, broadcast, code_offset, memory_offset};
use crate::codegen::llvm_ir::Register;
use crate::codegen::machine::Index;
use crate::ir::{Extent, Op, dims, volume};
use crate::kernel::{Body, Line};

/// The left factor is `extents[0] × depth`, the right one `depth × extents[1]`.
pub struct Product {
    /// The contraction's line.
    pub line: usize,
    /// The lines of the left and the right factor.
    pub factors: [usize; 2],
    pub batches: Extent,
    pub extents: [Extent; 2],
    pub depth: Extent,
}

/// An element of one factor.
#[derive(Clone)]
pub struct Entry {
    /// 0 for the left factor, 1 for the right.
    pub side: usize,
    pub batch: Index,
    /// Its row on the left, its column on the right.
    pub across: Index,
    pub deep: Index,
}

impl Product {
    pub fn of(body: &Body, line: usize) -> Self {
        let Line { op, inputs, shape } = &body[line];
        let (first, second) = (&body[inputs[0]].shape.dims, &body[inputs[1]].shape.dims);
        if let Op::Convolution { groups, .. } = *op {
            let extents = [second[0] / groups, shape.dims[0] * volume(&shape.dims[2..])];
            return Self {
                line,
                factors: [inputs[1], inputs[0]],
                batches: groups.into(),
                extents,
                depth: volume(&second[1..]),
            };
        }
        let (columns, depth) = (second[second.len() - 1], first[first.len() - 1]);
        // With one right factor for all, the batch is just more rows, and tiles are fuller.
        let shares_right = second[..second.len() - 2].iter().all(|&dim| dim == 1);
        let (batches, rows) = (volume(&shape.dims[..shape.dims.len() - 2]), first[first.len() - 2]);
        let (batches, rows) = if shares_right { (Extent::ONE, batches * rows) } else { (batches, rows) };
        Self { line, factors: [inputs[0], inputs[1]], batches, extents: [rows, columns], depth }
    }

    fn is_dot(&self, body: &Body) -> bool {
        matches!(body[self.line].op, Op::Dot { .. })
    }

    /// Whether a factor's neighbours in memory are neighbours in depth, rather than across.
    pub fn is_deep_contiguous(&self, body: &Body, side: usize) -> bool {
        if !self.is_dot(body) {
            return side == 0;
        }
        let step = if side == 0 { Extent::ONE } else { self.extents[1] };
        let offset = |position| memory_offset(body, self.factors[side], position);
        let are_neighbours =
            |(first, next): (Extent, Extent)| matches!((next - first).number(), Some(1 | -1));
        let code = |position| code_offset(body, self.factors[side], position);
        let are_codes_near = || {
            code(Extent::ZERO)
                .zip(code(step))
                .map(|(first, next)| matches!((next - first).number(), Some(0 | 1)))
        };
        self.depth.most() > 1
            && offset(Extent::ZERO)
                .zip(offset(step))
                .map(are_neighbours)
                .or_else(are_codes_near)
                .unwrap_or(side == 0)
    }

    /// An element of a factor, or zero where `beyond` holds.
    pub fn read<'f>(
        &self,
        elements: &Elements<'f>,
        entry: Entry,
        beyond: Option<Register<'f>>,
    ) -> Register<'f> {
        // A convolution's result may be all padding.
        let factor = self.factors[entry.side];
        let pixels = volume(elements.body[factor].shape.dims.iter().skip(2));
        let count = if entry.side == 1 && !self.is_dot(elements.body) && pixels.is_free() {
            pixels
        } else {
            Extent::ONE
        };
        elements.machine.unless_empty(
            count,
            || elements.zero(factor),
            || self.read_filled(elements, entry.clone(), beyond),
        )
    }

    fn read_filled<'f>(
        &self,
        elements: &Elements<'f>,
        entry: Entry,
        beyond: Option<Register<'f>>,
    ) -> Register<'f> {
        let (body, Entry { side, batch, across, deep }) = (elements.body, entry);
        let (factor, result) = (self.factors[side], &body[self.line].shape.dims);
        let dims = &body[factor].shape.dims;
        let mut outside = Vec::from_iter(beyond);
        let position = match &body[self.line].op {
            Op::Convolution { strides, dilations, low, .. } if side == 1 => {
                let window = &body[self.factors[0]].shape.dims[1..];
                let (pixel, tap) =
                    (across.coordinates(&[&result[..1], &result[2..]].concat()), deep.coordinates(window));
                let mut at = vec![pixel[0].clone(), batch * window[0] + tap[0].clone()];
                for axis in 0..strides.len() {
                    let padded =
                        pixel[axis + 1].clone() * strides[axis] + tap[axis + 1].clone() * dilations[axis];
                    let (coordinate, in_padding) = elements.machine.clamp(padded - low[axis], dims[axis + 2]);
                    at.push(coordinate);
                    outside.extend(in_padding);
                }
                Index::position(at, dims)
            }
            _ => {
                let is_batched = self.is_dot(body) && self.batches != 1;
                let batch = if is_batched {
                    broadcast(&dims[..dims.len() - 2], &result[..result.len() - 2], &batch)
                } else {
                    batch
                };
                match side {
                    0 => Index::position([batch, across, deep], &dims![1, self.extents[0], self.depth]),
                    _ => Index::position([batch, deep, across], &dims![1, self.depth, self.extents[1]]),
                }
            }
        };
        elements.get_or_zero(factor, &position, any(outside))
    }

    /// The position in the result of an element of a product.
    pub fn position(&self, body: &Body, batch: Index, row: Index, column: Index) -> Index {
        let (result, row) = (&body[self.line].shape.dims, batch * self.extents[0] + row);
        if self.is_dot(body) {
            return row * self.extents[1] + column;
        }
        let dims = [result[0], result[1], volume(&result[2..])];
        let at = column.coordinates(&[dims[0], dims[2]]);
        Index::position([at[0].clone(), row, at[1].clone()], &dims)
    }
}
