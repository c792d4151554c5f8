//! The attributes that convolutions and pools share.

use crate::ir::{DType, Extent, Op, dims};
use crate::onnx::lower::{Cx, Result, Val, ensure};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AutoPad {
    NotSet,
    Valid,
    SameUpper,
    SameLower,
}

impl AutoPad {
    pub fn of(cx: &Cx) -> Result<Self> {
        use AutoPad::*;
        let choices = [
            ("NOTSET", NotSet),
            ("", NotSet),
            ("VALID", Valid),
            ("SAME_UPPER", SameUpper),
            ("SAME_LOWER", SameLower),
        ];
        cx.choice("auto_pad", &choices)
    }

    pub fn is_same(self) -> bool {
        matches!(self, Self::SameUpper | Self::SameLower)
    }
}

/// How a kernel slides over the spatial axes. Each list has a value for each of those.
pub struct Windows {
    pub sizes: Vec<u64>,
    pub strides: Vec<u64>,
    pub dilations: Vec<u64>,
    pub low: Vec<Extent>,
    pub high: Vec<Extent>,
}

impl Windows {
    /// Reads `strides`, `dilations`, `pads` and `auto_pad`, for an input with these spatial extents.
    pub fn of(cx: &Cx, extents: &[Extent], sizes: &[u64]) -> Result<Self> {
        let rank = extents.len();
        ensure!(sizes.len() == rank, "a kernel of {sizes:?} does not fit the spatial extents {extents:?}");
        let (strides, dilations) = (cx.per_axis("strides", rank, 1)?, cx.per_axis("dilations", rank, 1)?);
        ensure!(
            ![sizes, &strides, &dilations].concat().contains(&0),
            "a kernel's size, stride and dilation must be positive"
        );
        let auto_pad = AutoPad::of(cx)?;
        let mut low = dims![if auto_pad == AutoPad::NotSet {
            cx.per_axis("pads", 2 * rank, 0)?
        } else {
            vec![0; 2 * rank]
        }];
        let high = low.split_off(rank);
        let mut windows = Self { sizes: sizes.into(), strides, dilations, low, high };
        for (axis, &extent) in extents.iter().enumerate().filter(|_| auto_pad.is_same()) {
            let stride = windows.strides[axis];
            let covered = (extent.div_ceil(stride) - 1) * stride + windows.reach(axis);
            let total = covered.saturating_sub(extent);
            windows.low[axis] = if auto_pad == AutoPad::SameUpper { total / 2 } else { total.div_ceil(2) };
            windows.high[axis] = total - windows.low[axis];
        }
        Ok(windows)
    }

    /// How many input elements a window spans on a spatial axis.
    pub fn reach(&self, axis: usize) -> u64 {
        (self.sizes[axis] - 1) * self.dilations[axis] + 1
    }
}

/// The convolution of `x` with `weights` that the node's attributes describe, without a bias.
pub fn convolve<'a>(x: Val<'a>, weights: Val<'a>, to: Option<DType>) -> Result<Val<'a>> {
    let cx = x.cx;
    let Windows { strides, dilations, low, high, .. } =
        Windows::of(cx, &x.at_least(3)?[2..], &cx.all_fixed(&weights.at_least(3)?[2..])?)?;
    let groups = cx.attr_or("group", 1)?;
    cx.op(Op::Convolution { strides, dilations, low, high, groups, to }, &[x, weights])
}

/// A result `[N, C, …]` with the node's bias, if it has one at this input.
pub fn add_bias(y: Val<'_>, position: usize) -> Result<Val<'_>> {
    y.cx.optional(position).map_or(Ok(y), |bias| Ok(y + bias.wide().per_channel(y)?))
}
