//! A value's shape, its contents where they are constant, and the primitives that are not pointwise.
//!
//! A primitive that would change nothing is not inserted.

use super::{Operand, Result, Val, ensure, invalid, normalize_axes, normalize_axis};
use crate::eval::{self, Scalar};
use crate::ir::{Array, DType, Op, Reduction, Shape, View};
use std::collections::BTreeSet;

/// The most elements of a constant that a lowering may read as a list.
const MAX_LIST: u64 = 1 << 20;

impl<'a> Val<'a> {
    pub fn shape(self) -> Shape {
        self.cx.shape(self.value)
    }

    pub fn dtype(self) -> DType {
        self.cx.builder().shape(self.value).dtype
    }

    pub fn dims(self) -> Vec<u64> {
        self.shape().dims
    }

    pub fn rank(self) -> usize {
        self.dims().len()
    }

    pub fn elements(self) -> u64 {
        self.shape().elements()
    }

    /// The extents of a value that must have rank `N`.
    pub fn shaped<const N: usize>(self) -> Result<[u64; N]> {
        self.dims().try_into().map_err(|_| invalid!("{} must have rank {N}", self.shape()))
    }

    /// The extents of a value that must have rank `least` or more.
    pub fn at_least(self, least: usize) -> Result<Vec<u64>> {
        ensure!(self.rank() >= least, "{} must have rank {least} or more", self.shape());
        Ok(self.dims())
    }

    /// The value itself, which must have these extents. `what` names it in the message.
    pub fn fitting(self, dims: &[u64], what: &str) -> Result<Self> {
        ensure!(self.dims() == dims, "{what} must have the shape {dims:?}, not {:?}", self.dims());
        Ok(self)
    }

    pub fn dim(self, axis: usize) -> Result<u64> {
        self.dims().get(axis).copied().ok_or_else(|| invalid!("{} has no axis {axis}", self.shape()))
    }

    /// The position of an axis; a negative one counts from the end.
    pub fn axis(self, axis: i64) -> Result<usize> {
        normalize_axis(axis, self.rank())
    }

    /// The positions of distinct axes, in the order given.
    pub fn axes(self, axes: &[i64]) -> Result<Vec<usize>> {
        normalize_axes(axes, self.rank())
    }

    /// The positions of these axes in ascending order, each once however often it is given.
    pub fn axis_set(self, axes: &[i64]) -> Result<Vec<usize>> {
        let positions: BTreeSet<_> = axes.iter().map(|&axis| self.axis(axis)).collect::<Result<_>>()?;
        Ok(positions.into_iter().collect())
    }

    /// The positions of an axis and of all that follow it.
    pub fn axes_from(self, first: i64) -> Result<Vec<usize>> {
        Ok((self.axis(first)?..self.rank()).collect())
    }

    /// The contents, if they depend on constants alone.
    pub fn known(self) -> Option<Array> {
        eval::packed(&self.cx.builder().known(self.value)?).ok()
    }

    /// The contents of something that decides a shape, an axis or the like.
    pub fn require(self) -> Result<Array> {
        ensure!(self.elements() <= MAX_LIST, "{} is too long for a shape or a list of axes", self.shape());
        Ok(eval::packed(&self.cx.builder().require(self.value)?)?)
    }

    /// The [required](Self::require) contents as integers.
    pub fn ints(self) -> Result<Vec<i64>> {
        Ok(eval::elements(&self.require()?).map(Scalar::as_i64).collect())
    }

    /// The same, none of them negative. They can still be huge.
    pub fn extents(self) -> Result<Vec<u64>> {
        let extent = |value| u64::try_from(value).map_err(|_| invalid!("the extent {value} is negative"));
        self.ints()?.into_iter().map(extent).collect()
    }

    pub fn floats(self) -> Result<Vec<f64>> {
        Ok(eval::elements(&self.require()?).map(Scalar::as_f64).collect())
    }

    /// The one element of a [required](Self::require) value.
    pub fn number(self) -> Result<Scalar> {
        ensure!(self.elements() == 1, "{} must have one element", self.shape());
        eval::splat(&self.require()?).ok_or_else(|| invalid!("{} has no value", self.shape()))
    }

    pub fn int(self) -> Result<i64> {
        self.number().map(Scalar::as_i64)
    }

    /// The same, if it is not negative. It can still be huge.
    pub fn count(self) -> Result<u64> {
        let count = self.int()?;
        u64::try_from(count).map_err(|_| invalid!("the count {count} is negative"))
    }

    pub fn reshape(self, dims: impl Into<Vec<u64>>) -> Result<Self> {
        let dims = dims.into();
        self.unless_same(dims == self.dims(), Op::View(View::Reshape { dims }))
    }

    /// The elements in a row on one axis of a tensor of this rank, ready to broadcast.
    pub fn on_axis(self, axis: usize, rank: usize) -> Result<Self> {
        ensure!(axis < rank, "axis {axis} is out of range for rank {rank}");
        self.reshape([vec![self.elements()], vec![1; rank - axis - 1]].concat())
    }

    /// A value for each channel of `x`, which is `[N, C, …]`, ready to broadcast.
    pub fn per_channel(self, x: Self) -> Result<Self> {
        ensure!(self.elements() == x.dim(1)?, "{} does not fit the channels of {}", self.shape(), x.shape());
        self.on_axis(1, x.rank())
    }

    /// As a matrix, whose rows hold the axes from `axis` on.
    pub fn flatten(self, axis: usize) -> Result<Self> {
        let dims = self.at_least(axis)?;
        self.reshape([dims[..axis].iter().product(), dims[axis..].iter().product()])
    }

    /// With a new axis of extent 1 at this position.
    pub fn unsqueeze(self, axis: usize) -> Result<Self> {
        let mut dims = self.at_least(axis)?;
        dims.insert(axis, 1);
        self.reshape(dims)
    }

    /// Without these axes, which have extent 1.
    pub fn squeeze(self, axes: &[usize]) -> Result<Self> {
        let kept = self.dims().into_iter().enumerate().filter(|(axis, _)| !axes.contains(axis));
        self.reshape(kept.map(|(_, dim)| dim).collect::<Vec<_>>())
    }

    pub fn transpose(self, perm: impl Into<Vec<usize>>) -> Result<Self> {
        let perm = perm.into();
        self.unless_same(perm.iter().copied().eq(0..self.rank()), Op::View(View::Transpose { perm }))
    }

    /// With axis `from` at position `to`, and the others in their order.
    pub fn move_axis(self, from: usize, to: usize) -> Result<Self> {
        self.dim(from.max(to))?;
        let mut perm: Vec<_> = (0..self.rank()).filter(|&axis| axis != from).collect();
        perm.insert(to, from);
        self.transpose(perm)
    }

    /// With the last two axes swapped.
    pub fn transposed(self) -> Result<Self> {
        self.move_axis(self.axis(-1)?, self.axis(-2)?)
    }

    pub fn broadcast(self, dims: impl Into<Vec<u64>>) -> Result<Self> {
        let dims = dims.into();
        self.unless_same(dims == self.dims(), Op::View(View::Broadcast { dims }))
    }

    pub fn slice(self, starts: Vec<u64>, steps: Vec<i64>, dims: Vec<u64>) -> Result<Self> {
        let whole = starts == vec![0; dims.len()] && steps == vec![1; dims.len()] && dims == self.dims();
        self.unless_same(whole, Op::View(View::Slice { starts, steps, dims }))
    }

    /// On one axis, `len` elements from `start`, `step` apart.
    pub fn stride(self, axis: usize, start: u64, step: i64, len: u64) -> Result<Self> {
        self.dim(axis)?;
        let (mut starts, mut steps, mut dims) = (vec![0; self.rank()], vec![1; self.rank()], self.dims());
        (starts[axis], steps[axis], dims[axis]) = (start, step, len);
        self.slice(starts, steps, dims)
    }

    /// On one axis, `len` elements from `start`.
    pub fn narrow(self, axis: usize, start: u64, len: u64) -> Result<Self> {
        self.stride(axis, start, 1, len)
    }

    pub fn reverse(self, axis: usize) -> Result<Self> {
        let len = self.dim(axis)?;
        if len <= 1 { Ok(self) } else { self.stride(axis, len - 1, -1, len) }
    }

    /// Sliding windows over the last `sizes.len()` axes: `[…, positions…, sizes…]`.
    pub fn window(self, sizes: &[u64], strides: &[u64], dilations: &[u64]) -> Result<Self> {
        let window = Op::View(View::Window {
            sizes: sizes.into(),
            strides: strides.into(),
            dilations: dilations.into(),
        });
        self.cx.op(window, &[self])
    }

    /// Pads the last `low.len()` axes.
    pub fn pad(self, low: &[u64], high: &[u64], fill: impl Operand<'a>) -> Result<Self> {
        self.spread(low, high, &vec![0; low.len()], fill)
    }

    /// Pads the last `low.len()` axes, with `gaps` between neighbours as well.
    pub fn spread(self, low: &[u64], high: &[u64], gaps: &[u64], fill: impl Operand<'a>) -> Result<Self> {
        if [low, high, gaps].concat().iter().all(|&amount| amount == 0) {
            return Ok(self);
        }
        let leading = vec![0; self.at_least(low.len())?.len() - low.len()];
        let [low, high, gaps] = [low, high, gaps].map(|list| [&leading, list].concat());
        self.cx.op(Op::Pad { low, high, gaps }, &[self, fill.beside(self)])
    }

    /// ONNX's Gather. Negative indices count from the end, and the rest are clamped.
    pub fn gather(self, axis: usize, indices: Self) -> Result<Self> {
        self.cx.op(Op::Gather { axis }, &[self, indices])
    }

    /// Reduced axes stay, with extent 1. They may be given in any order.
    pub fn reduce(self, kind: Reduction, axes: &[usize]) -> Result<Self> {
        let mut axes = axes.to_vec();
        axes.sort_unstable();
        self.unless_same(axes.is_empty(), Op::Reduce { kind, axes })
    }

    pub fn sum(self, axes: &[usize]) -> Result<Self> {
        self.reduce(Reduction::Sum, axes)
    }

    /// Of floats.
    pub fn mean(self, axes: &[usize]) -> Result<Self> {
        let (sum, count) = (self.sum(axes)?, self.combined(axes)?);
        Ok(if count == 1 { sum } else { sum / count })
    }

    pub fn softmax(self, axes: &[usize]) -> Result<Self> {
        let x = self.wide();
        let exponentials = (x - x.reduce(Reduction::Max, axes)?).exp();
        Ok((exponentials / exponentials.sum(axes)?).cast(self.dtype()))
    }

    pub fn log_softmax(self, axes: &[usize]) -> Result<Self> {
        let x = self.wide();
        let shifted = x - x.reduce(Reduction::Max, axes)?;
        Ok((shifted - shifted.shifted_log_sum_exp(axes)?).cast(self.dtype()))
    }

    /// The logarithm of the sum of the exponentials. It takes [`wide`](Self::wide) values.
    pub fn log_sum_exp(self, axes: &[usize]) -> Result<Self> {
        let shift = self.reduce(Reduction::Max, axes)?.finite_or_zero();
        Ok((self - shift).shifted_log_sum_exp(axes)? + shift)
    }

    /// The same where the greatest element is 0. Its 1 is kept out of the sum, where it would swallow
    /// small terms that are all of the result.
    fn shifted_log_sum_exp(self, axes: &[usize]) -> Result<Self> {
        let is_greatest = self.eq(0);
        let others = self.exp().unless(is_greatest, 0).sum(axes)?;
        Ok((others + (is_greatest.cast(self.dtype()).sum(axes)? - 1)).log1p())
    }

    /// `[…, M, K] × […, K, N]`.
    pub fn dot(self, other: Self) -> Result<Self> {
        self.cx.op(Op::Dot { to: None }, &[self, other])
    }

    /// The product of the [`wide`](Self::wide) values, for a formula that goes on. It copies neither.
    pub fn wide_dot(self, other: Self) -> Result<Self> {
        self.cx.op(Op::Dot { to: self.wider_type().or(other.wider_type()) }, &[self, other])
    }

    /// How many elements a reduction over these axes combines.
    pub fn combined(self, axes: &[usize]) -> Result<u64> {
        axes.iter().map(|&axis| self.dim(axis)).product()
    }

    fn unless_same(self, same: bool, op: Op) -> Result<Self> {
        if same { Ok(self) } else { self.cx.op(op, &[self]) }
    }
}
