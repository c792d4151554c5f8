//! A value's shape, its contents where they are constant, and the primitives that are not pointwise.
//!
//! A primitive that would change nothing is not inserted.

use super::{Operand, Result, Val, demand, ensure, invalid, normalize_axes, normalize_axis};
use crate::eval::{self, Scalar};
use crate::ir::{Array, DType, Extent, Op, Reduction, Shape, Stage, View, dims, volume};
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

    pub fn dims(self) -> Vec<Extent> {
        self.shape().dims
    }

    pub fn rank(self) -> usize {
        self.dims().len()
    }

    pub fn elements(self) -> Extent {
        self.shape().elements()
    }

    /// The extents of a value that must have rank `N`.
    pub fn shaped<const N: usize>(self) -> Result<[Extent; N]> {
        self.dims().try_into().map_err(|_| invalid!("{} must have rank {N}", self.shape()))
    }

    /// The extents of a value that must have rank `least` or more.
    pub fn at_least(self, least: usize) -> Result<Vec<Extent>> {
        ensure!(self.rank() >= least, "{} must have rank {least} or more", self.shape());
        Ok(self.dims())
    }

    /// The value, which must have these extents, and is from here on known to. `what` names it in the message.
    pub fn fitting(self, dims: &[Extent], what: &str) -> Result<Self> {
        self.cx.same(&self.dims(), dims, || {
            format!("{what} must have the shape {dims:?}, not {:?}", self.dims())
        })?;
        self.reshape(dims)
    }

    pub fn dim(self, axis: usize) -> Result<Extent> {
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

    /// The contents, if they are the same in every run.
    pub fn known(self) -> Option<Array> {
        if self.cx.builder().stage(self.value) == Stage::Free {
            return self.known_terms();
        }
        eval::packed(&self.cx.builder().known(self.value)?).ok()
    }

    /// The same for a list that may be made of variables or data, none of which turns out to matter.
    fn known_terms(self) -> Option<Array> {
        let numbers = self.terms()?.into_iter().map(|term| term.number()).collect::<Option<Vec<_>>>()?;
        self.cx.builder().use_up(self.value);
        Some(eval::array_of(self.dtype(), self.shape().fixed()?.dims, numbers))
    }

    /// The contents of something that must be known while compiling, such as an axis.
    pub fn require(self) -> Result<Array> {
        ensure!(
            self.cx.fixed(self.elements())? <= MAX_LIST,
            "{} is too long for a shape or a list of axes",
            self.shape()
        );
        let is_computed = matches!(self.cx.builder().stage(self.value), Stage::Free | Stage::RunTime);
        match is_computed.then(|| self.known_terms()).flatten() {
            Some(array) => Ok(array),
            None => Ok(eval::packed(&self.cx.builder().require(self.value)?)?),
        }
    }

    /// The [required](Self::require) contents as integers.
    pub fn ints(self) -> Result<Vec<i64>> {
        Ok(eval::elements(&self.require()?).map(Scalar::as_i64).collect())
    }

    /// The same, none of them negative. They can still be huge.
    pub fn counts(self) -> Result<Vec<u64>> {
        let count = |value| u64::try_from(value).map_err(|_| invalid!("the extent {value} is negative"));
        self.ints()?.into_iter().map(count).collect()
    }

    /// The one element of a [required](Self::require) value.
    pub fn number(self) -> Result<Scalar> {
        eval::splat(&self.single()?.require()?).ok_or_else(|| invalid!("{} has no value", self.shape()))
    }

    pub fn int(self) -> Result<i64> {
        self.number().map(Scalar::as_i64)
    }

    /// The same, if it is not negative. It can still be huge.
    pub fn count(self) -> Result<u64> {
        let count = self.int()?;
        u64::try_from(count).map_err(|_| invalid!("the count {count} is negative"))
    }

    pub fn reshape(self, dims: impl IntoIterator<Item: Into<Extent>>) -> Result<Self> {
        let dims: Vec<_> = dims.into_iter().map(Into::into).collect();
        self.unless_same(dims == self.dims(), Op::View(View::Reshape { dims }))
    }

    /// Its one element, without axes.
    pub fn scalar_shaped(self) -> Result<Self> {
        self.reshape([Extent::ONE; 0])
    }

    /// The elements in a row on one axis of a tensor of this rank, ready to broadcast.
    pub fn on_axis(self, axis: usize, rank: usize) -> Result<Self> {
        ensure!(axis < rank, "axis {axis} is out of range for rank {rank}");
        self.reshape(dims![self.elements(), vec![1; rank - axis - 1]])
    }

    /// A value for each channel of `x`, which is `[N, C, …]`, ready to broadcast.
    pub fn per_channel(self, x: Self) -> Result<Self> {
        let channels = x.dim(1)?;
        demand!(
            self.cx,
            self.elements().equals(channels),
            "{} does not fit the channels of {}",
            self.shape(),
            x.shape()
        );
        self.on_axis(1, x.rank())
    }

    /// As a matrix, whose rows hold the axes from `axis` on.
    pub fn flatten(self, axis: usize) -> Result<Self> {
        let dims = self.at_least(axis)?;
        self.reshape([volume(&dims[..axis]), volume(&dims[axis..])])
    }

    /// With a new axis of extent 1 at this position.
    pub fn unsqueeze(self, axis: usize) -> Result<Self> {
        let mut dims = self.at_least(axis)?;
        dims.insert(axis, Extent::ONE);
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

    pub fn broadcast(self, dims: impl IntoIterator<Item: Into<Extent>>) -> Result<Self> {
        let dims: Vec<_> = dims.into_iter().map(Into::into).collect();
        self.unless_same(dims == self.dims(), Op::View(View::Broadcast { dims }))
    }

    pub fn slice(self, starts: Vec<Extent>, steps: Vec<i64>, dims: Vec<Extent>) -> Result<Self> {
        let whole = starts == vec![0; dims.len()] && steps == vec![1; dims.len()] && dims == self.dims();
        self.unless_same(whole, Op::View(View::Slice { starts, steps, dims }))
    }

    /// On one axis, `len` elements from `start`, `step` apart.
    pub fn stride(
        self,
        axis: usize,
        start: impl Into<Extent>,
        step: i64,
        len: impl Into<Extent>,
    ) -> Result<Self> {
        self.dim(axis)?;
        let (mut starts, mut steps, mut dims) =
            (vec![Extent::ZERO; self.rank()], vec![1; self.rank()], self.dims());
        (starts[axis], steps[axis], dims[axis]) = (start.into(), step, len.into());
        self.slice(starts, steps, dims)
    }

    /// On one axis, `len` elements from `start`.
    pub fn narrow(self, axis: usize, start: impl Into<Extent>, len: impl Into<Extent>) -> Result<Self> {
        self.stride(axis, start, 1, len)
    }

    pub fn reverse(self, axis: usize) -> Result<Self> {
        let len = self.dim(axis)?;
        if len.is_at_most(1) { Ok(self) } else { self.stride(axis, len - 1, -1, len) }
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
    pub fn pad(self, low: &[Extent], high: &[Extent], fill: impl Operand<'a>) -> Result<Self> {
        if low.iter().chain(high).all(|&amount| amount == 0) {
            return Ok(self);
        }
        let leading = vec![0; self.at_least(low.len())?.len() - low.len()];
        let pad =
            Op::Pad { low: dims![&leading, low], high: dims![&leading, high], gaps: vec![0; self.rank()] };
        self.cx.op(pad, &[self, fill.beside(self)])
    }

    /// Pads the last axis.
    pub fn pad_last(
        self,
        low: impl Into<Extent>,
        high: impl Into<Extent>,
        fill: impl Operand<'a>,
    ) -> Result<Self> {
        self.pad(&[low.into()], &[high.into()], fill)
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
    pub fn combined(self, axes: &[usize]) -> Result<Extent> {
        axes.iter().map(|&axis| self.dim(axis)).product()
    }

    fn unless_same(self, same: bool, op: Op) -> Result<Self> {
        if same { Ok(self) } else { self.cx.op(op, &[self]) }
    }
}
