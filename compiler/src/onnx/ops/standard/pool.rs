//! Pooling: a reduction over sliding windows of the padded input.

use super::scatter::{Merge, scatter_rows};
use super::windows::Windows;
use super::{LATEST, Row, multi, row};
use crate::eval::Scalar;
use crate::ir::{DType, Extent, Reduction, dims, volume};
use crate::onnx::lower::{Cx, Operand, Result, Val, ensure, unsupported};

pub const ROWS: &[Row] = &[
    row("AveragePool", 1..=LATEST, |cx| average(cx.input(0)?)),
    row("GlobalAveragePool", 1..=LATEST, |cx| global(cx, Val::mean)),
    row("GlobalLpPool", 2..=LATEST, |cx| global(cx, |x, axes| norm(x, |powers| powers.sum(axes)))),
    row("GlobalMaxPool", 1..=LATEST, |cx| global(cx, |x, axes| x.reduce(Reduction::Max, axes))),
    row("LpPool", 2..=LATEST, lp_pool),
    multi("MaxPool", 1..=LATEST, max_pool),
    row("MaxUnpool", 9..=LATEST, max_unpool),
];

struct Pool {
    /// The input's spatial extents.
    extents: Vec<Extent>,
    windows: Windows,
    /// How far `ceil_mode` lets the last window reach past the padding.
    overhang: Vec<Extent>,
}

impl Pool {
    fn of(x: Val) -> Result<Self> {
        let extents = x.at_least(3)?.split_off(2);
        let mut windows = Windows::of(x.cx, &extents, &x.cx.attr::<Vec<u64>>("kernel_shape")?)?;
        let mut overhang = vec![Extent::ZERO; extents.len()];
        if x.cx.attr_or("ceil_mode", false)? {
            for (axis, &extent) in extents.iter().enumerate() {
                let (stride, reach) = (windows.strides[axis], windows.reach(axis));
                let end = windows.low[axis] + extent;
                let last = (end + windows.high[axis]).saturating_sub(reach).div_ceil(stride) * stride;
                // No window starts in the padding at the end.
                let last = last.saturating_sub((last + 1).saturating_sub(end).min(1) * stride);
                let needed = (last + reach).saturating_sub(end);
                windows.high[axis] = windows.high[axis].min(needed);
                overhang[axis] = needed - windows.high[axis];
            }
        }
        Ok(Self { extents, windows, overhang })
    }

    /// `[…, positions…, sizes…]`, with `fill` wherever a window leaves `x`.
    fn slide<'a>(&self, x: Val<'a>, fill: impl Operand<'a>) -> Result<Val<'a>> {
        let high: Vec<_> = self.windows.high.iter().zip(&self.overhang).map(|(&a, b)| a + b).collect();
        self.slide_padded(x.pad(&self.windows.low, &high, fill)?)
    }

    fn slide_padded<'a>(&self, padded: Val<'a>) -> Result<Val<'a>> {
        padded.window(&self.windows.sizes, &self.windows.strides, &self.windows.dilations)
    }

    /// The axes that run over one window.
    fn within(&self, windows: Val) -> Vec<usize> {
        (windows.rank() - self.extents.len()..windows.rank()).collect()
    }

    fn reduce<'a>(&self, kind: Reduction, windows: Val<'a>) -> Result<Val<'a>> {
        let axes = self.within(windows);
        windows.reduce(kind, &axes)?.squeeze(&axes)
    }

    /// How many elements each window averages.
    fn counts<'a>(&self, like: Val<'a>, with_padding: bool) -> Result<Val<'a>> {
        let Windows { sizes, dilations, low, high, .. } = &self.windows;
        let none = vec![Extent::ZERO; sizes.len()];
        if self.overhang == none && (with_padding || (*low == none && *high == none)) {
            return Ok(like.scalar(sizes.iter().product::<u64>()));
        }
        // ONNX Runtime and PyTorch never count the overhang, but ONNX's tests do in a dilated window.
        if with_padding && self.overhang != none && dilations.iter().any(|&dilation| dilation > 1) {
            return Err(unsupported!(
                "`count_include_pad` is not supported for a dilated window that `ceil_mode` takes past the \
                 padding: implementations disagree on its meaning"
            ));
        }
        let counted =
            like.cx.full(like.dtype(), &self.extents, 1)?.pad(low, high, i32::from(with_padding))?;
        self.reduce(Reduction::Sum, self.slide_padded(counted.pad(&none, &self.overhang, 0)?)?)
    }
}

fn global<'a>(cx: &'a Cx, reduce: impl FnOnce(Val<'a>, &[usize]) -> Result<Val<'a>>) -> Result<Val<'a>> {
    let x = cx.input(0)?;
    let spatial: Vec<_> = (2..x.at_least(2)?.len()).collect();
    Ok(reduce(x.wide(), &spatial)?.cast(x.dtype()))
}

pub fn average(x: Val<'_>) -> Result<Val<'_>> {
    let pool = Pool::of(x)?;
    let sums = pool.reduce(Reduction::Sum, pool.slide(x.wide(), 0)?)?;
    Ok((sums / pool.counts(sums, x.cx.attr_or("count_include_pad", false)?)?).cast(x.dtype()))
}

fn lp_pool(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let pool = Pool::of(x)?;
    Ok(norm(x.wide(), |powers| pool.reduce(Reduction::Sum, pool.slide(powers, 0)?))?.cast(x.dtype()))
}

/// The node's `p`-norm, over whatever `sum` adds up.
fn norm<'a>(x: Val<'a>, sum: impl FnOnce(Val<'a>) -> Result<Val<'a>>) -> Result<Val<'a>> {
    let p: u64 = x.cx.attr_or("p", 2)?;
    ensure!(p > 0, "attribute `p` must be positive");
    Ok(match p {
        1 => sum(x.abs())?,
        2 => sum(x.square())?.sqrt(),
        _ => sum(x.abs().pow(p))?.pow(1.0 / p as f64),
    })
}

fn max_pool(cx: &Cx) -> Result<Vec<Val<'_>>> {
    let x = cx.input(0)?;
    let pool = Pool::of(x)?;
    let windows = pool.slide(x, Scalar::identity(Reduction::Max, x.dtype()))?;
    let within = pool.within(windows);
    let greatest = windows.reduce(Reduction::Max, &within)?;
    let mut outputs = vec![greatest.squeeze(&within)?];
    if cx.output_count() > 1 {
        outputs.push(first_indices(&pool, windows.eq(greatest) | windows.ne(windows))?);
    }
    Ok(outputs)
}

/// For each window, where the first element that is `chosen` stands in the flattened input.
fn first_indices<'a>(pool: &Pool, chosen: Val<'a>) -> Result<Val<'a>> {
    let (cx, rank) = (chosen.cx, pool.extents.len());
    let area = volume(&pool.extents);
    let places = pool.slide(cx.iota(area)?.reshape(&pool.extents[..])?, area)?;
    let mut first = pool.reduce(Reduction::Min, places.when(chosen, area))?;
    if cx.attr_or("storage_order", false)? {
        let reversed: Vec<_> = pool.extents.iter().rev().copied().collect();
        let by_columns = cx.iota(area)?.reshape(reversed)?.transpose(Vec::from_iter((0..rank).rev()))?;
        first = by_columns.reshape([area])?.gather(0, first)?;
    }
    let planes = [chosen.dim(0)?, chosen.dim(1)?];
    Ok(cx.iota(planes[0] * planes[1])?.reshape(dims![&planes[..], vec![1; rank]])? * area + first)
}

fn max_unpool(cx: &Cx) -> Result<Val<'_>> {
    let [x, indices] = cx.inputs()?;
    cx.same(&x.dims(), &indices.dims(), || {
        format!("the indices {} do not fit {}", indices.shape(), x.shape())
    })?;
    let mut dims = x.at_least(3)?;
    if let Some(shape) = cx.optional(2) {
        dims = shape.lengths("length")?;
    } else {
        let windows = Windows::of(cx, &dims[2..], &cx.attr::<Vec<u64>>("kernel_shape")?)?;
        for (axis, dim) in dims[2..].iter_mut().enumerate() {
            let spanned = dim.saturating_sub(1) * windows.strides[axis] + windows.sizes[axis];
            *dim = spanned.saturating_sub(windows.low[axis] + windows.high[axis]);
        }
    }
    let zeros = cx.full(x.dtype(), &dims, 0)?;
    let rows = |value: Val<'_>| dims![1, value.elements(), 1];
    let targets = indices.cast(DType::I64).reshape(rows(x))?;
    scatter_rows(zeros.reshape(rows(zeros))?, targets, x.reshape(rows(x))?, Merge::Replace)?.reshape(dims)
}
