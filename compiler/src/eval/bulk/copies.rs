//! The primitives that move or number elements. No result here is empty.

use super::buffer::{BLOCK, Buffer, in_pieces, typed, typed_mut};
use super::loops::conversion;
use super::strided::{Axis, Strided, axes_of, merged, spread};
use crate::eval::element::for_each_index;
use crate::eval::{Scalar, packing};
use crate::ir::{Array, DType, Extent, Layout, View, start_range};

pub fn iota(result: &Layout) -> Array {
    let mut out = Buffer::holding(result);
    typed_mut(out.bytes()).iter_mut().zip(0i64..).for_each(|(out, position)| *out = position);
    out.into_array(result.clone())
}

pub fn viewed(x: &Array, view: &View, result: &Layout) -> Array {
    let axes = axes_of(&x.shape);
    match view {
        View::Reshape { .. } => reshaped(x, result),
        View::Transpose { perm } => shared(x, 0, perm.iter().map(|&axis| axes[axis].1), result),
        View::Broadcast { .. } => shared(x, 0, spread(&axes, &result.dims).iter().map(|axis| axis.1), result),
        View::Slice { starts, steps, .. } => {
            slice(x, starts.iter().map(|start| start.least()), steps, result)
        }
        View::Window { sizes, strides, dilations } => {
            let (leading, spatial) = axes.split_at(axes.len() - sizes.len());
            let strides = leading.iter().map(|axis| axis.1).chain(scaled(spatial, strides));
            shared(x, 0, strides.chain(scaled(spatial, dilations)), result)
        }
    }
}

/// The strides of taking every so many elements. One can wrap only where a single element is taken.
pub fn scaled(axes: &[Axis], factors: &[u64]) -> impl Iterator<Item = i64> {
    axes.iter().zip(factors).map(|(axis, &factor)| axis.1.wrapping_mul(factor as i64))
}

pub fn reshaped(x: &Array, result: &Layout) -> Array {
    let mut left = merged(&axes_of(&x.shape));
    let mut strides = vec![0; result.dims.len()];
    for (stride, &dim) in strides.iter_mut().zip(&result.dims).rev().filter(|(_, dim)| **dim > 1) {
        let Some((extent, own)) = left.pop().filter(|(extent, _)| extent.is_multiple_of(dim)) else {
            return Strided::of(x).packed(result);
        };
        *stride = own;
        left.extend((extent > dim).then_some((extent / dim, own * dim as i64)));
    }
    shared(x, 0, strides.into_iter(), result)
}

pub fn sliced(x: &Array, starts: &Array, steps: &[i64], dims: &[Extent], result: &Layout) -> Array {
    let start = |axis: usize| {
        let [least, greatest] = start_range(x.shape.dims[axis].into(), steps[axis], dims[axis]);
        let given = packing::element(starts, axis as u64 * starts.shape.effective_strides()[0]);
        Scalar::load(DType::I64, given).as_i64().clamp(least.least(), greatest.greatest())
    };
    slice(x, (0..dims.len()).map(start), steps, result)
}

fn slice(x: &Array, starts: impl Iterator<Item = i64>, steps: &[i64], result: &Layout) -> Array {
    let axes = axes_of(&x.shape);
    let first = starts.zip(&axes).map(|(start, axis)| start * axis.1).sum();
    shared(x, first, axes.iter().zip(steps).map(|(axis, &step)| axis.1.wrapping_mul(step)), result)
}

/// These elements of `x`, in its own bytes unless they run backwards or start inside a byte.
fn shared(x: &Array, first: i64, strides: impl Iterator<Item = i64>, result: &Layout) -> Array {
    let axis = |(&dim, stride): (&u64, i64)| (dim, if dim > 1 { stride } else { 0 });
    let axes: Vec<_> = result.dims.iter().zip(strides).map(axis).collect();
    let bit = first as u64 * result.dtype.bits();
    if !bit.is_multiple_of(8) || axes.iter().any(|axis| axis.1 < 0) {
        return Strided::new(x, first, &axes).packed(result);
    }
    let mut shape = result.clone();
    if axes != axes_of(result) {
        shape.strides = axes.iter().map(|axis| axis.1 as u64).collect();
    }
    Array { data: x.data.slice_ref(&x.data[bit as usize / 8..][..shape.bytes() as usize]), shape }
}

pub fn padded(x: &Array, fill: &Array, low: &[Extent], gaps: &[u64], result: &Layout) -> Array {
    let mut out = Buffer::holding(result);
    Strided::broadcast(fill, &result.dims).copy(0, out.bytes());
    let strides = result.effective_strides();
    let first = low.iter().zip(&strides).map(|(low, stride)| low.most() * stride).sum();
    let pitch = |(stride, gap): (&u64, &u64)| stride.saturating_mul(gap.saturating_add(1));
    place(x, first, &strides.iter().zip(gaps).map(pitch).collect::<Vec<_>>(), out.bytes());
    out.into_array(result.clone())
}

pub fn joined(parts: &[&Array], axis: usize, result: &Layout) -> Array {
    let (mut out, strides, mut first) = (Buffer::holding(result), result.effective_strides(), 0);
    for part in parts {
        place(part, first, &strides, out.bytes());
        first += part.shape.dims[axis] * strides[axis];
    }
    out.into_array(result.clone())
}

/// Writes `x` into `out` with these strides.
fn place(x: &Array, first: u64, strides: &[u64], out: &mut [u8]) {
    if x.shape.elements() == 0 {
        return;
    }
    let (source, mut outer, mut run) = (Strided::of(x), &x.shape.dims[..], 1);
    while let [rest @ .., dim] = outer
        && (*dim == 1 || strides[rest.len()] == run)
    {
        (outer, run) = (rest, run * dim);
    }
    let (size, run, mut start) = (source.size(), run as usize, 0);
    for_each_index(outer, |at| {
        let target = first + at.iter().zip(strides).map(|(at, stride)| at * stride).sum::<u64>();
        source.copy(start, &mut out[target as usize * size..][..run * size]);
        start += run;
    });
}

pub fn gathered(x: &Array, indices: &Array, axis: usize, result: &Layout) -> Option<Array> {
    let (extent, run) =
        (x.shape.dims[axis] as i64, x.shape.dims[axis + 1..].iter().product::<u64>() as usize);
    let (count, widen) = (indices.shape.elements() as usize, conversion(indices.shape.dtype, DType::I64)?);
    let indices = Strided::broadcast(indices, &result.dims[..axis + indices.shape.dims.len()]);
    let (source, mut out) = (Strided::of(x), Buffer::holding(result));
    let size = run * source.size();
    in_pieces(out.bytes(), size, BLOCK.div_ceil(run), run, &|first, out, [narrow, wide, _]| {
        let wide = wide.room(out.len() / size * 8);
        widen(&[indices.read(first, out.len() / size, narrow)], wide);
        let start = |(&index, at): (&i64, usize)| {
            let index = if index < 0 { index + extent } else { index }.clamp(0, extent - 1);
            let outer = if at < count { 0 } else { at / count };
            (outer * extent as usize + index as usize) * run
        };
        source.copy_runs(&typed(wide).iter().zip(first..).map(start).collect::<Vec<_>>(), out);
    });
    Some(out.into_array(result.clone()))
}
