//! A `dot` or a convolution, seen as a batch of matrix products.
//!
//! A convolution has a product for each group: its weights times a matrix with a column for each
//! output pixel. That matrix is never stored; its elements are read where they lie.

use crate::codegen::element::{Elements, any};
use crate::codegen::llvm_ir::Register;
use crate::codegen::machine::Index;
use crate::codegen::positions::{broadcast, code_offset, memory_offset};
use crate::ir::{Extent, Op, as_matrices, dims, volume};
use crate::kernel::{Body, Line};
use crate::target::{Capabilities, Style};

/// With fewer filters in each group of a convolution, most of a tile would be padding.
const MIN_TILED_FILTERS: u64 = 4;

/// The left factor is `extents[0] × depth`, the right one `depth × extents[1]`.
#[derive(Clone)]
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
        let [batches, rows, columns, depth] = as_matrices(first, second, &shape.dims);
        Self { line, factors: [inputs[0], inputs[1]], batches, extents: [rows, columns], depth }
    }

    pub fn is_dot(&self, body: &Body) -> bool {
        matches!(body[self.line].op, Op::Dot { .. })
    }

    /// Rows × columns × depth, at the lengths that a schedule is chosen for.
    pub fn describe(&self) -> String {
        let lengths = [self.batches, self.extents[0], self.extents[1], self.depth];
        let [batches, rows, columns, depth] = lengths.map(Extent::typical);
        let typical = if lengths.iter().any(|length| length.is_free()) { "typically " } else { "" };
        let times = if batches == 1 { String::new() } else { format!("{batches} times ") };
        format!("{typical}{times}{rows}×{columns}×{depth}")
    }

    /// Whether too little of either factor is used twice for tiles to pay, as in a depthwise convolution or the product of
    /// a vector and a matrix.
    pub fn is_thin(&self, body: &Body, target: &Capabilities) -> bool {
        let has_few_filters = !self.is_dot(body) && self.extents[0].most() < MIN_TILED_FILTERS;
        target.style != Style::Plain && (has_few_filters || self.extents.contains(&Extent::ONE))
    }

    /// What a run of neighbours across must divide to lie in one row of its factor and of the result.
    pub fn row_length(&self, body: &Body, side: usize) -> Extent {
        let pixels = body[self.line].shape.dims.get(2..).filter(|_| side == 1 && !self.is_dot(body));
        match pixels {
            Some([.., width]) if !self.is_pixelwise(body) => *width,
            Some(pixels) => volume(pixels),
            None => self.extents[side],
        }
    }

    /// Whether the neighbours across of this factor are read one by one, since each may be padding or they lie apart.
    pub fn is_gathered(&self, body: &Body, side: usize) -> bool {
        let Op::Convolution { strides, low, high, .. } = &body[self.line].op else { return false };
        let is_padded = [low, high].iter().any(|padding| padding.last().is_some_and(|&length| length != 0));
        side == 1 && (is_padded || strides.last() > Some(&2))
    }

    /// Whether a convolution reads just the pixel that it writes.
    fn is_pixelwise(&self, body: &Body) -> bool {
        let Op::Convolution { strides, low, high, .. } = &body[self.line].op else { return false };
        volume(&body[self.factors[0]].shape.dims[2..]) == 1
            && strides.iter().all(|&stride| stride == 1)
            && low.iter().chain(high).all(|&padding| padding == 0)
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

    /// What `value` gives for an entry, from its position in the factor and whether it is padding. A convolution's result
    /// may be all padding, and then has `nothing`.
    pub fn read<'f>(
        &self,
        elements: &Elements<'f>,
        entry: &Entry,
        nothing: impl Fn() -> Register<'f>,
        value: impl Fn(&Index, Option<Register<'f>>) -> Register<'f>,
    ) -> Register<'f> {
        elements.machine.unless_empty(self.input_pixels(elements.body, entry.side), nothing, || {
            let (position, is_padding) = self.locate(elements, entry.clone());
            value(&position, is_padding)
        })
    }

    /// An element of a factor.
    pub fn element<'f>(&self, elements: &Elements<'f>, entry: &Entry) -> Register<'f> {
        let factor = self.factors[entry.side];
        let value = |position: &Index, is_padding| elements.get_or_zero(factor, position, is_padding);
        self.read(elements, entry, || elements.zero(factor), value)
    }

    /// An entry's position in its factor, if reading it takes no branch.
    pub fn position_ahead(&self, elements: &Elements, entry: &Entry) -> Option<Index> {
        self.input_pixels(elements.body, entry.side)
            .is_positive()
            .then(|| self.locate(elements, entry.clone()).0)
    }

    /// Those of a convolution's input, and 1 for any other factor.
    fn input_pixels(&self, body: &Body, side: usize) -> Extent {
        let is_input = side == 1 && !self.is_dot(body);
        if is_input { volume(body[self.factors[1]].shape.dims.iter().skip(2)) } else { Extent::ONE }
    }

    fn locate<'f>(&self, elements: &Elements<'f>, entry: Entry) -> (Index, Option<Register<'f>>) {
        let (body, dims) = (elements.body, &elements.body[self.factors[entry.side]].shape.dims);
        let (Op::Convolution { strides, dilations, low, .. }, 1) = (&body[self.line].op, entry.side) else {
            return (self.in_matrix(body, entry), None);
        };
        let (result, window) = (&body[self.line].shape.dims, &body[self.factors[0]].shape.dims[1..]);
        let tap = entry.deep.coordinates(window);
        let channel = entry.batch * window[0] + tap[0].clone();
        if self.is_pixelwise(body) {
            let pixels = volume(&dims[2..]);
            let at = entry.across.coordinates(&[dims[0], pixels]);
            return (
                Index::position([at[0].clone(), channel, at[1].clone()], &[dims[0], dims[1], pixels]),
                None,
            );
        }
        let pixel = entry.across.coordinates(&[&result[..1], &result[2..]].concat());
        let (mut at, mut outside) = (vec![pixel[0].clone(), channel], Vec::new());
        for axis in 0..strides.len() {
            let padded = pixel[axis + 1].clone() * strides[axis] + tap[axis + 1].clone() * dilations[axis];
            let (coordinate, in_padding) = elements.machine.clamp(padded - low[axis], dims[axis + 2]);
            at.push(coordinate);
            outside.extend(in_padding);
        }
        (Index::position(at, dims), any(outside))
    }

    /// An entry's position in any factor but a convolution's input.
    pub fn in_matrix(&self, body: &Body, Entry { side, mut batch, across, deep }: Entry) -> Index {
        let (dims, result) = (&body[self.factors[side]].shape.dims, &body[self.line].shape.dims);
        if self.is_dot(body) && self.batches != 1 {
            batch = broadcast(&dims[..dims.len() - 2], &result[..result.len() - 2], &batch);
        }
        match side {
            0 => Index::position([batch, across, deep], &dims![1, self.extents[0], self.depth]),
            _ => Index::position([batch, deep, across], &dims![1, self.depth, self.extents[1]]),
        }
    }

    /// The batch, the row and the column of a position in the result.
    pub fn coordinates(&self, body: &Body, position: &Index) -> (Index, [Index; 2]) {
        let result = &body[self.line].shape.dims;
        if self.is_dot(body) {
            let at = position.coordinates(&[self.batches, self.extents[0], self.extents[1]]);
            return (at[0].clone(), [at[1].clone(), at[2].clone()]);
        }
        let pixels = volume(&result[2..]);
        let at = position.coordinates(&[result[0], self.batches, self.extents[0], pixels]);
        (at[1].clone(), [at[2].clone(), at[0].clone() * pixels + at[3].clone()])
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
