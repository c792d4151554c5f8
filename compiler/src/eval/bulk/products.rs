//! `dot` and `convolution`, as tiles of matrix products. No operand or result here is empty.

use super::buffer::{Buffer, in_pieces, per_task, typed, typed_mut, with_type};
use super::copies::{padded, reshaped, scaled};
use super::matrix::{Factor, Matrix, THIN, multiply};
use super::pointwise::converted;
use super::reductions::reduced;
use super::strided::{Strided, axes_of, spread};
use crate::eval::{Scalar, array_of, elements, steps_per_element};
use crate::ir::{Array, DType, Extent, Layout, Op, Reduction};
use rayon::prelude::*;
use std::ops::Range;
use zerocopy::IntoBytes;

/// The most rows and columns of a tile.
const TILE: usize = 256;
/// The most columns of a thin one, which waits for memory and so wants long rows.
const THIN_TILE: usize = 4096;
/// The most elements of a convolution's input that are laid out as a matrix at once.
const PATCHES: usize = 1 << 20;
/// No array between the operands and the result has more elements. The definition needs none.
const MAX_BETWEEN: u64 = 1 << 28;

pub fn product(op: &Op, a: &Array, b: &Array, result: &Layout) -> Option<Array> {
    let depth = steps_per_element(op, &[&a.shape, &b.shape]);
    let working = if result.dtype.is_float() { result.dtype } else { exact_type(a, b, depth)? };
    if result.elements() > MAX_BETWEEN {
        return None;
    }
    let [a, b] = [a, b].map(|factor| aligned(converted(factor, working)));
    let sums = Layout::new(working, &result.dims[..]);
    let sums = with_type!(working, [F32 f32, F64 f64, I64 i64], T => match op {
        Op::Convolution { strides, dilations, low, high, groups, .. } => {
            convolution::<T>(&with_zeros(a, low, high)?, &b, [strides, dilations], *groups, sums)?
        }
        _ => dot::<T>(&a, &b, sums),
    })?;
    // A float would saturate where the sum must wrap.
    Some(if result.dtype.is_float() { sums } else { converted(&converted(&sums, DType::I64), result.dtype) })
}

/// The fastest type in which no sum of `depth` products of these integers is rounded.
fn exact_type(a: &Array, b: &Array, depth: u64) -> Option<DType> {
    let magnitude = |x: &Array| {
        let (rank, dtype) = (x.shape.dims.len(), x.shape.dtype);
        let extreme = |kind| {
            let one = reduced(x, kind, &Vec::from_iter(0..rank), &Layout::new(dtype, vec![1; rank]))?;
            elements(&one).next().map(|value| value.as_f64().abs())
        };
        Some(extreme(Reduction::Min)?.max(extreme(Reduction::Max)?))
    };
    let bound = magnitude(a)? * magnitude(b)? * depth as f64;
    let floats = [(DType::F32, f32::MANTISSA_DIGITS), (DType::F64, f64::MANTISSA_DIGITS)];
    Some(floats.into_iter().find(|(_, digits)| bound < (1u64 << digits) as f64).map_or(DType::I64, |it| it.0))
}

fn aligned(array: Array) -> Array {
    if array.data.as_ptr().addr().is_multiple_of(array.shape.dtype.size() as usize) {
        return array;
    }
    let mut copy = Buffer::zeroed(array.data.len());
    copy.bytes().copy_from_slice(&array.data);
    copy.into_array(array.shape)
}

/// The matrix of the last two axes at a position of `batch`, to which the others broadcast.
fn matrices<'a, T: Factor>(x: &'a Array, batch: &[u64]) -> impl Fn(usize) -> Matrix<'a, T> + use<'a, T> {
    let mut axes = axes_of(&x.shape);
    let own = axes.split_off(axes.len() - 2);
    let (axes, data) = (spread(&axes, batch), typed(&x.data));
    move |mut position| {
        let mut first = 0;
        for &(dim, stride) in axes.iter().rev() {
            first += position % dim as usize * stride as usize;
            position /= dim as usize;
        }
        let (dims, strides) = ([0, 1].map(|at| own[at].0 as usize), [0, 1].map(|at| own[at].1 as usize));
        Matrix { data: &data[first..], dims, strides }
    }
}

fn dot<T: Factor>(a: &Array, b: &Array, result: Layout) -> Array {
    let batch = &result.dims[..result.dims.len() - 2];
    let (a, b) = (matrices::<T>(a, batch), matrices(b, batch));
    let ([rows, depth], columns) = (a(0).dims, b(0).dims[1]);
    in_tiles(result, [rows, depth, columns], usize::MAX, &|matrix, rows, columns, out| {
        multiply(a(matrix).part(0, rows), b(matrix).part(1, columns), out);
    })
}

fn with_zeros(x: Array, low: &[Extent], high: &[Extent]) -> Option<Array> {
    let low = [&[Extent::ZERO; 2], low].concat();
    let high = [&[Extent::ZERO; 2], high].concat();
    let dims = (0..low.len()).map(|axis| (low[axis] + x.shape.dims[axis] + high[axis]).most());
    let shape = Layout::new(x.shape.dtype, dims.collect::<Vec<_>>());
    if shape.dims == x.shape.dims {
        return Some(x);
    }
    let zero = array_of(shape.dtype, [], [Scalar::Int(0)]);
    (shape.elements() <= MAX_BETWEEN).then(|| padded(&x, &zero, &low, &vec![0; low.len()], &shape))
}

/// For each image and group, the weights times a matrix with a column for each window of the padded `x`.
fn convolution<T: Factor>(
    x: &Array,
    w: &Array,
    [strides, dilations]: [&[u64]; 2],
    groups: u64,
    result: Layout,
) -> Option<Array> {
    let (rows, depth) = (w.shape.dims[0] / groups, w.shape.elements() / w.shape.dims[0]);
    if w.shape.elements() > MAX_BETWEEN || depth > PATCHES as u64 {
        return None;
    }
    let axes = axes_of(&x.shape);
    let taps = w.shape.dims[2..].iter().copied().zip(scaled(&axes[2..], dilations));
    let positions = result.dims[2..].iter().copied().zip(scaled(&axes[2..], strides));
    let windows =
        Strided::new(x, 0, &axes[..2].iter().copied().chain(taps).chain(positions).collect::<Vec<_>>());

    let w = reshaped(w, &Layout::new(result.dtype, [groups, rows, depth]));
    let w = matrices::<T>(&w, &[result.dims[0], groups]);
    let dims @ [_, depth, positions] = [rows, depth, result.dims[2..].iter().product()].map(|it| it as usize);
    Some(in_tiles(result, dims, PATCHES / depth, &|matrix, rows, columns, out| {
        let width = columns.len();
        let starts: Vec<_> = (0..depth).map(|k| (matrix * depth + k) * positions + columns.start).collect();
        let mut patches = vec![T::default(); depth * width];
        windows.copy_runs(&starts, patches.as_mut_bytes());
        multiply(
            w(matrix).part(0, rows),
            Matrix { data: &patches, dims: [depth, width], strides: [width, 1] },
            out,
        );
    }))
}

/// Writes these rows and columns of one of the result's matrices over packed zeros.
type Tile<'a, T> = dyn Fn(usize, Range<usize>, Range<usize>, &mut [T]) + Sync + 'a;

/// Tiles do not depend on the number of threads, and so neither do the sums.
fn in_tiles<T: Factor>(
    result: Layout,
    [rows, depth, columns]: [usize; 3],
    widest: usize,
    tile: &Tile<T>,
) -> Array {
    let even =
        |extent: usize, most: usize| extent.div_ceil(extent.div_ceil(most)).next_multiple_of(16).min(most);
    let widest = widest.min(if rows <= THIN { THIN_TILE } else { TILE });
    let (height, width, mut out) = (even(rows, TILE), even(columns, widest), Buffer::holding(&result));
    let row_steps = depth.saturating_mul(columns);
    in_pieces(
        out.bytes(),
        rows * columns * size_of::<T>(),
        1,
        row_steps.saturating_mul(rows),
        &|matrix, out, _| {
            in_pieces(out, columns * size_of::<T>(), height, row_steps, &|top, out, _| {
                let out = typed_mut::<T>(out);
                let rows = top..top + out.len() / columns;
                if columns <= width {
                    return tile(matrix, rows, 0..columns, out);
                }
                let stripe = |left: usize| {
                    let own = left..columns.min(left + width);
                    let mut sums = vec![T::default(); rows.len() * own.len()];
                    tile(matrix, rows.clone(), own.clone(), &mut sums);
                    (own, sums)
                };
                let lefts = (0..columns).into_par_iter().step_by(width);
                let stripes: Vec<_> =
                    lefts.with_min_len(per_task(rows.len() * width * depth)).map(stripe).collect();
                for (own, sums) in stripes {
                    for (out, sums) in out.chunks_mut(columns).zip(sums.chunks(own.len())) {
                        out[own.clone()].copy_from_slice(sums);
                    }
                }
            });
        },
    );
    out.into_array(result)
}
