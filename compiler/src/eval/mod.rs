//! The one interpreter of primitives. It folds constants, and keeps a broadcast unexpanded
//! wherever the result repeats too.

mod scalar;

pub use scalar::{Scalar, integer_range};

use crate::ir::{Binary, IrError, Op, infer, packed_shape, start_range};
use mxray_format::{Array, DType, Shape};

/// The most bytes that one evaluation may make beyond what its operands hold.
const MAX_GROWTH: u64 = 1 << 27;
/// The most operand elements that one evaluation may read: a few seconds' work.
const MAX_STEPS: u64 = 1 << 29;

/// A packed array of these elements, converted to `dtype`.
pub fn array_of(
    dtype: DType,
    dims: impl Into<Vec<u64>>,
    elements: impl IntoIterator<Item = Scalar>,
) -> Array {
    let mut data = Vec::new();
    elements.into_iter().for_each(|element| element.store(dtype, &mut data));
    Array { shape: Shape::new(dtype, dims), data: data.into() }
}

/// The elements that an array stores: all of them, in order, if it is packed.
pub fn elements(array: &Array) -> impl Iterator<Item = Scalar> {
    let dtype = array.shape.dtype;
    array.data.chunks_exact(dtype.size() as usize).map(move |bytes| Scalar::load(dtype, bytes))
}

/// The one value that fills an array.
pub fn splat(array: &Array) -> Option<Scalar> {
    let mut stored = array.data.chunks_exact(array.shape.dtype.size() as usize);
    let first = stored.next()?;
    stored.all(|other| other == first).then(|| Scalar::load(array.shape.dtype, first))
}

/// The same array with its broadcasts expanded.
pub fn packed(array: &Array) -> Result<Array, IrError> {
    if array.shape.strides.is_empty() {
        return Ok(array.clone());
    }
    let shape = packed_shape(&array.shape);
    fill(&Op::Broadcast { dims: shape.dims.clone() }, &[array], &shape, &shape)
}

/// An array of any layout as a constant must be: packed, but for the axes on which it repeats.
pub fn normalised(array: Array) -> Result<Array, IrError> {
    let shape = infer(&Op::Constant(array.clone()), &[])?;
    let same = Op::Broadcast { dims: shape.dims.clone() };
    if layout(&same, &[&shape], &shape) == shape { Ok(array) } else { evaluate(&same, &[&array], &shape) }
}

/// The result of a pure primitive, whose shape the caller has inferred.
pub fn evaluate(op: &Op, operands: &[&Array], result: &Shape) -> Result<Array, IrError> {
    match (op, operands) {
        (Op::Constant(array), _) => Ok(array.clone()),
        (_, [x]) if shares_data(op, &x.shape) => {
            Ok(Array { shape: layout(op, &[&x.shape], result), data: x.data.clone() })
        }
        _ => {
            let layout = layout(op, &operands.iter().map(|array| &array.shape).collect::<Vec<_>>(), result);
            fill(op, operands, result, &layout)
        }
    }
}

/// Whether the result is the operand's very bytes.
pub fn shares_data(op: &Op, operand: &Shape) -> bool {
    matches!(op, Op::Reshape { .. }) && operand.strides.is_empty()
}

/// How [`evaluate`] lays the result out: packed, but for the axes on which it is known to repeat.
pub fn layout(op: &Op, operands: &[&Shape], result: &Shape) -> Shape {
    let repeats = |x: &Shape, axis: usize| x.dims[axis] == 1 || x.strides.get(axis) == Some(&0);
    let rank = result.dims.len();
    let aligned_repeats =
        |x: &Shape, axis: usize| (axis + x.dims.len()).checked_sub(rank).is_none_or(|axis| repeats(x, axis));
    let result_repeats = |axis: usize| match (op, operands) {
        _ if op.is_pointwise() || matches!(op, Op::Broadcast { .. } | Op::Slice { .. }) => {
            operands.iter().all(|x| aligned_repeats(x, axis))
        }
        (Op::Transpose { perm }, [x]) => repeats(x, perm[axis]),
        (Op::Reshape { .. } | Op::Window { .. } | Op::Gather { .. }, [x, ..]) => x.bytes() == x.dtype.size(),
        _ => false,
    };
    let stored: Vec<_> =
        (0..rank).map(|axis| if result_repeats(axis) { 1 } else { result.dims[axis] }).collect();
    if stored == result.dims || result.elements() == 0 {
        return packed_shape(result);
    }
    let strides = Shape::new(result.dtype, &stored[..]).effective_strides();
    let strides = strides.into_iter().zip(stored).map(|(stride, dim)| if dim == 1 { 0 } else { stride });
    Shape { strides: strides.collect(), ..packed_shape(result) }
}

/// How many operand elements go into each element of the result.
pub fn steps_per_element(op: &Op, operands: &[&Shape]) -> u64 {
    inner_dims(op, operands).iter().product()
}

/// The extents that a reduction or a contraction runs over.
fn inner_dims(op: &Op, operands: &[&Shape]) -> Vec<u64> {
    match (op, operands) {
        (Op::Reduce { axes, .. }, [x]) => axes.iter().map(|&axis| x.dims[axis]).collect(),
        (Op::Dot { .. }, [a, _]) => a.dims[a.dims.len() - 1..].to_vec(),
        (Op::Convolution { .. }, [_, w]) => w.dims[1..].to_vec(),
        _ => Vec::new(),
    }
}

fn fill(op: &Op, operands: &[&Array], result: &Shape, layout: &Shape) -> Result<Array, IrError> {
    let shapes: Vec<_> = operands.iter().map(|array| &array.shape).collect();
    let held = shapes.iter().map(|shape| shape.bytes()).fold(MAX_GROWTH, u64::saturating_add);
    let steps = (layout.bytes() / layout.dtype.size()).saturating_mul(steps_per_element(op, &shapes));
    if layout.bytes() > held || steps > MAX_STEPS {
        return Err(IrError::TooLarge(format!(
            "a constant of shape {result} is too large to evaluate while compiling"
        )));
    }
    let stored = (0..layout.dims.len())
        .map(|axis| if layout.strides.get(axis) == Some(&0) { 1 } else { layout.dims[axis] });
    let operands: Vec<_> =
        operands.iter().map(|array| Operand { array, strides: array.shape.effective_strides() }).collect();
    let evaluation = Evaluation { op, operands: &operands, result, inner: inner_dims(op, &shapes) };
    let mut data = Vec::with_capacity(layout.bytes() as usize);
    for_each_index(&stored.collect::<Vec<_>>(), |at| evaluation.append(at, &mut data));
    Ok(Array { shape: layout.clone(), data: data.into() })
}

fn for_each_index(dims: &[u64], mut visit: impl FnMut(&[u64])) {
    let mut at = vec![0; dims.len()];
    for _ in 0..dims.iter().product() {
        visit(&at);
        for (coordinate, &dim) in at.iter_mut().zip(dims).rev() {
            *coordinate += 1;
            if *coordinate < dim {
                break;
            }
            *coordinate = 0;
        }
    }
}

struct Operand<'a> {
    array: &'a Array,
    strides: Vec<u64>,
}

impl Operand<'_> {
    fn dims(&self) -> &[u64] {
        &self.array.shape.dims
    }

    /// The element whose coordinate on each axis `coordinate` gives.
    fn bytes_at(&self, coordinate: impl Fn(usize) -> u64) -> &[u8] {
        let size = self.array.shape.dtype.size() as usize;
        let axes = self.dims().iter().zip(&self.strides).enumerate();
        let element: u64 = axes
            .filter(|(_, (dim, _))| **dim != 1)
            .map(|(axis, (_, stride))| coordinate(axis) * stride)
            .sum();
        &self.array.data[element as usize * size..][..size]
    }

    fn at(&self, coordinate: impl Fn(usize) -> u64) -> Scalar {
        Scalar::load(self.array.shape.dtype, self.bytes_at(coordinate))
    }

    /// The element that broadcasts to `at`.
    fn broadcast_bytes(&self, at: &[u64]) -> &[u8] {
        self.bytes_at(|axis| at[at.len() - self.dims().len() + axis])
    }

    fn broadcast(&self, at: &[u64]) -> Scalar {
        Scalar::load(self.array.shape.dtype, self.broadcast_bytes(at))
    }
}

struct Evaluation<'a> {
    op: &'a Op,
    operands: &'a [Operand<'a>],
    result: &'a Shape,
    inner: Vec<u64>,
}

impl Evaluation<'_> {
    fn append(&self, at: &[u64], out: &mut Vec<u8>) {
        match self.moved(at) {
            Some(bytes) => out.extend_from_slice(bytes),
            None => self.computed(at).store(self.result.dtype, out),
        }
    }

    /// The operand element that the result's is a copy of, bit for bit.
    fn moved(&self, at: &[u64]) -> Option<&[u8]> {
        Some(match (self.op, self.operands) {
            (Op::Broadcast { .. } | Op::Bitcast { .. }, [x]) => x.broadcast_bytes(at),
            (Op::Select, [condition, a, b]) => {
                if condition.broadcast(at) == Scalar::Int(0) { b } else { a }.broadcast_bytes(at)
            }
            (Op::Reshape { dims }, [x]) => {
                let flat = at.iter().zip(dims).fold(0, |flat, (coordinate, dim)| flat * dim + coordinate);
                x.bytes_at(|axis| flat / x.dims()[axis + 1..].iter().product::<u64>() % x.dims()[axis])
            }
            (Op::Transpose { perm }, [x]) => {
                x.bytes_at(|axis| perm.iter().position(|&from| from == axis).map_or(0, |to| at[to]))
            }
            (Op::Slice { starts, steps, .. }, [x]) => {
                x.bytes_at(|axis| starts[axis].wrapping_add_signed(steps[axis] * at[axis] as i64))
            }
            (Op::SliceAt { steps, dims }, [x, starts]) => x.bytes_at(|axis| {
                let [least, greatest] = start_range(x.dims()[axis], steps[axis], dims[axis]);
                let start = starts.at(|_| axis as u64).as_i64().clamp(least as i64, greatest as i64);
                (start + steps[axis] * at[axis] as i64) as u64
            }),
            (Op::Window { sizes, strides, dilations }, [x]) => {
                x.bytes_at(|axis| match axis.checked_sub(x.dims().len() - sizes.len()) {
                    Some(spatial) => {
                        at[axis] * strides[spatial] + at[axis + sizes.len()] * dilations[spatial]
                    }
                    None => at[axis],
                })
            }
            (Op::Pad { low, gaps, .. }, [x, fill]) => {
                let source = |axis: usize| {
                    let (offset, pitch) = (at[axis].checked_sub(low[axis])?, gaps[axis].saturating_add(1));
                    (offset % pitch == 0 && offset / pitch < x.dims()[axis]).then_some(offset / pitch)
                };
                if (0..at.len()).all(|axis| source(axis).is_some()) {
                    x.bytes_at(|axis| source(axis).unwrap_or(0))
                } else {
                    fill.bytes_at(|_| 0)
                }
            }
            (&Op::Concat { axis: joined }, parts) => {
                let mut offset = at[joined];
                let part = parts.iter().find(|part| {
                    offset.checked_sub(part.dims()[joined]).map(|rest| offset = rest).is_none()
                })?;
                part.bytes_at(|axis| if axis == joined { offset } else { at[axis] })
            }
            (&Op::Gather { axis: picked }, [data, indices]) => {
                let extent = data.dims()[picked] as i64;
                let index = indices.at(|axis| at[picked + axis]).as_i64();
                let index = if index < 0 { index + extent } else { index }.clamp(0, extent - 1);
                data.bytes_at(|axis| match axis.cmp(&picked) {
                    std::cmp::Ordering::Less => at[axis],
                    std::cmp::Ordering::Equal => index as u64,
                    std::cmp::Ordering::Greater => at[axis + indices.dims().len() - 1],
                })
            }
            _ => return None,
        })
    }

    fn computed(&self, at: &[u64]) -> Scalar {
        let zero = Scalar::Int(0).convert(self.result.dtype);
        match (self.op, self.operands) {
            (Op::Unary(unary), [x]) => x.broadcast(at).unary(*unary, self.result.dtype),
            (Op::Binary(binary), [a, b]) => a.broadcast(at).binary(*binary, b.broadcast(at)),
            (Op::Compare(compare), [a, b]) => a.broadcast(at).compare(*compare, b.broadcast(at)),
            (Op::Convert { .. }, [x]) => x.broadcast(at),
            (Op::Reduce { kind, axes }, [x]) => {
                self.accumulate(Scalar::identity(*kind, self.result.dtype), kind.combiner(), |inner| {
                    x.at(|axis| axes.binary_search(&axis).map_or(at[axis], |reduced| inner[reduced]))
                })
            }
            (Op::Dot { .. }, [a, b]) => self.accumulate(zero, Binary::Add, |inner| {
                let factor = |x: &Operand, summed: usize| {
                    let rank = x.dims().len();
                    x.at(|axis| if axis == rank - summed { inner[0] } else { at[at.len() - rank + axis] })
                };
                factor(a, 1).binary(Binary::Mul, factor(b, 2))
            }),
            (Op::Convolution { strides, dilations, low, groups, .. }, [x, w]) => {
                self.accumulate(zero, Binary::Add, |inner| {
                    let source = |axis: usize| match axis {
                        0 => at[0],
                        1 => at[1] / (w.dims()[0] / groups) * w.dims()[1] + inner[0],
                        _ => (at[axis] * strides[axis - 2] + inner[axis - 1] * dilations[axis - 2])
                            .wrapping_sub(low[axis - 2]),
                    };
                    let inside = (2..at.len()).all(|axis| source(axis) < x.dims()[axis]);
                    let weight = w.at(|axis| if axis == 0 { at[1] } else { inner[axis - 1] });
                    weight.binary(Binary::Mul, if inside { x.at(source) } else { zero })
                })
            }
            // Only `iota` is left.
            _ => Scalar::Int(at.first().copied().unwrap_or(0).into()),
        }
    }

    fn accumulate(&self, start: Scalar, combiner: Binary, term: impl Fn(&[u64]) -> Scalar) -> Scalar {
        let mut total = start;
        for_each_index(&self.inner, |inner| total = total.binary(combiner, term(inner)));
        total
    }
}
