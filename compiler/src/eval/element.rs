//! One element of a primitive's result. All extents here are fixed.

use super::scalar::Scalar;
use crate::ir::{Array, Binary, DType, Extent, Layout, Op, View, start_range};
use std::cmp::Ordering;

pub struct Evaluation<'a> {
    op: &'a Op,
    /// As many as the primitive takes, since its shape has been inferred.
    operands: Vec<Operand<'a>>,
    dtype: DType,
    inner: Vec<u64>,
    /// For a `concat`, where each operand starts.
    starts: Vec<u64>,
}

enum Element<'a> {
    /// An operand's, bit for bit.
    Copied(&'a [u8]),
    Computed(Scalar),
}

impl<'a> Evaluation<'a> {
    pub fn new(op: &'a Op, arrays: &[&'a Array], dtype: DType) -> Self {
        let shapes: Vec<_> = arrays.iter().map(|array| &array.shape).collect();
        let operands = arrays.iter().map(|array| Operand { array, strides: array.shape.effective_strides() });
        let starts = match *op {
            Op::Concat { axis } => shapes
                .iter()
                .scan(0, |end, part| Some(std::mem::replace(end, *end + part.dims[axis])))
                .collect(),
            _ => Vec::new(),
        };
        Self { op, operands: operands.collect(), dtype, inner: inner_dims(op, &shapes), starts }
    }

    pub fn append(&self, at: &[u64], out: &mut Vec<u8>) {
        match self.element(at) {
            Element::Copied(bytes) => out.extend_from_slice(bytes),
            Element::Computed(value) => value.store(self.dtype, out),
        }
    }

    fn element(&self, at: &[u64]) -> Element<'_> {
        use Element::{Computed, Copied};
        let value = |slot: usize| self.operands[slot].broadcast(at);
        match self.op {
            Op::Iota { .. } => Computed(Scalar::Int(at[0].into())),
            Op::Extents { values } => Computed(values[at[0] as usize].least().into()),
            Op::Unary(unary) => Computed(value(0).unary(*unary, self.dtype)),
            Op::Binary(binary) => Computed(value(0).binary(*binary, value(1))),
            Op::Compare(compare) => Computed(value(0).compare(*compare, value(1))),
            Op::Select => {
                Copied(self.operands[if value(0) == Scalar::Int(0) { 2 } else { 1 }].broadcast_bytes(at))
            }
            Op::Convert { .. } => Computed(value(0).decoded(self.operands[0].array.shape.dtype)),
            Op::Bitcast { .. } => Copied(self.operands[0].broadcast_bytes(at)),
            Op::View(view) => Copied(self.viewed(view, at)),
            Op::SliceAt { steps, dims } => Copied(self.sliced(steps, dims, at)),
            Op::Pad { low, gaps, .. } => Copied(self.padded(low, gaps, at)),
            Op::Concat { axis } => Copied(self.joined(*axis, at)),
            Op::Gather { axis } => Copied(self.gathered(*axis, at)),
            Op::Reduce { kind, axes } => {
                Computed(self.accumulate(Scalar::identity(*kind, self.dtype), kind.combiner(), |inner| {
                    self.operands[0]
                        .at(|axis| axes.binary_search(&axis).map_or(at[axis], |reduced| inner[reduced]))
                }))
            }
            Op::Dot { .. } => Computed(self.dot(at)),
            Op::Convolution { strides, dilations, low, groups, .. } => {
                Computed(self.convolution([strides, dilations], low, *groups, at))
            }
            Op::Constant(_)
            | Op::Parameter
            | Op::If
            | Op::Loop { .. }
            | Op::Dispatch
            | Op::Check(_)
            | Op::Measure { .. }
            | Op::Draw { .. }
            | Op::Opaque { .. }
            | Op::Return => {
                unreachable!("{} is not computed from operands", self.op.name())
            }
        }
    }

    fn viewed(&self, view: &View, at: &[u64]) -> &[u8] {
        let x = &self.operands[0];
        match view {
            View::Broadcast { .. } => x.broadcast_bytes(at),
            View::Reshape { dims } => {
                let flat =
                    at.iter().zip(dims).fold(0, |flat, (coordinate, dim)| flat * dim.most() + coordinate);
                x.bytes_at(|axis| flat / x.dims()[axis + 1..].iter().product::<u64>() % x.dims()[axis])
            }
            View::Transpose { perm } => {
                x.bytes_at(|axis| perm.iter().position(|&from| from == axis).map_or(0, |to| at[to]))
            }
            View::Slice { starts, steps, .. } => {
                x.bytes_at(|axis| starts[axis].most().wrapping_add_signed(steps[axis] * at[axis] as i64))
            }
            View::Window { sizes, strides, dilations } => {
                x.bytes_at(|axis| match axis.checked_sub(x.dims().len() - sizes.len()) {
                    Some(spatial) => {
                        at[axis] * strides[spatial] + at[axis + sizes.len()] * dilations[spatial]
                    }
                    None => at[axis],
                })
            }
        }
    }

    fn sliced(&self, steps: &[i64], dims: &[Extent], at: &[u64]) -> &[u8] {
        let (x, starts) = (&self.operands[0], &self.operands[1]);
        x.bytes_at(|axis| {
            let [least, greatest] = start_range(x.dims()[axis].into(), steps[axis], dims[axis]);
            let start = starts.at(|_| axis as u64).as_i64().clamp(least.least(), greatest.greatest());
            (start + steps[axis] * at[axis] as i64) as u64
        })
    }

    fn padded(&self, low: &[Extent], gaps: &[u64], at: &[u64]) -> &[u8] {
        let (x, fill) = (&self.operands[0], &self.operands[1]);
        let source = |axis: usize| {
            let (offset, pitch) = (at[axis].checked_sub(low[axis].most())?, gaps[axis].saturating_add(1));
            (offset % pitch == 0 && offset / pitch < x.dims()[axis]).then_some(offset / pitch)
        };
        if (0..at.len()).all(|axis| source(axis).is_some()) {
            x.bytes_at(|axis| source(axis).unwrap_or(0))
        } else {
            fill.bytes_at(|_| 0)
        }
    }

    fn joined(&self, joined: usize, at: &[u64]) -> &[u8] {
        let part = self.starts.partition_point(|&start| start <= at[joined]) - 1;
        self.operands[part].bytes_at(|axis| at[axis] - if axis == joined { self.starts[part] } else { 0 })
    }

    fn gathered(&self, picked: usize, at: &[u64]) -> &[u8] {
        let (data, indices) = (&self.operands[0], &self.operands[1]);
        let extent = data.dims()[picked] as i64;
        let index = indices.at(|axis| at[picked + axis]).as_i64();
        let index = if index < 0 { index + extent } else { index }.clamp(0, extent - 1);
        data.bytes_at(|axis| match axis.cmp(&picked) {
            Ordering::Less => at[axis],
            Ordering::Equal => index as u64,
            Ordering::Greater => at[axis + indices.dims().len() - 1],
        })
    }

    fn dot(&self, at: &[u64]) -> Scalar {
        self.accumulate(self.zero(), Binary::Add, |inner| {
            let factor = |x: &Operand, summed: usize| {
                let rank = x.dims().len();
                x.at(|axis| if axis == rank - summed { inner[0] } else { at[at.len() - rank + axis] })
            };
            factor(&self.operands[0], 1).binary(Binary::Mul, factor(&self.operands[1], 2))
        })
    }

    fn convolution(
        &self,
        [strides, dilations]: [&[u64]; 2],
        low: &[Extent],
        groups: u64,
        at: &[u64],
    ) -> Scalar {
        let (x, w, zero) = (&self.operands[0], &self.operands[1], self.zero());
        self.accumulate(zero, Binary::Add, |inner| {
            let source = |axis: usize| match axis {
                0 => at[0],
                1 => at[1] / (w.dims()[0] / groups) * w.dims()[1] + inner[0],
                _ => (at[axis] * strides[axis - 2] + inner[axis - 1] * dilations[axis - 2])
                    .wrapping_sub(low[axis - 2].most()),
            };
            let inside = (2..at.len()).all(|axis| source(axis) < x.dims()[axis]);
            let weight = w.at(|axis| if axis == 0 { at[1] } else { inner[axis - 1] });
            weight.binary(Binary::Mul, if inside { x.at(source) } else { zero })
        })
    }

    fn zero(&self) -> Scalar {
        Scalar::Int(0).convert(self.dtype)
    }

    fn accumulate(&self, start: Scalar, combiner: Binary, term: impl Fn(&[u64]) -> Scalar) -> Scalar {
        let mut total = start;
        for_each_index(&self.inner, |inner| total = total.binary(combiner, term(inner)));
        total
    }
}

/// The extents that a reduction or a contraction runs over.
pub fn inner_dims(op: &Op, operands: &[&Layout]) -> Vec<u64> {
    match (op, operands) {
        (Op::Reduce { axes, .. }, [x]) => axes.iter().map(|&axis| x.dims[axis]).collect(),
        (Op::Dot { .. }, [a, _]) => a.dims[a.dims.len() - 1..].to_vec(),
        (Op::Convolution { .. }, [_, w]) => w.dims[1..].to_vec(),
        _ => Vec::new(),
    }
}

pub fn for_each_index(dims: &[u64], mut visit: impl FnMut(&[u64])) {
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
        let axes = self.dims().iter().zip(&self.strides).enumerate();
        let element: u64 = axes
            .filter(|(_, (dim, _))| **dim != 1)
            .map(|(axis, (_, stride))| coordinate(axis) * stride)
            .sum();
        super::packing::element(self.array, element)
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
