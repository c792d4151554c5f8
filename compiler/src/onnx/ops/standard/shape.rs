//! Operators that only rearrange.

use super::{LATEST, Row, row};
use crate::ir::{DType, Shape, broadcast_dims};
use crate::onnx::lower::{Cx, Result, Val, ensure, invalid, normalize_axes};

pub const ROWS: &[Row] = &[
    row("Reshape", 5..=LATEST, reshape),
    row("Flatten", 1..=LATEST, flatten),
    row("Squeeze", 1..=LATEST, squeeze),
    row("Unsqueeze", 1..=LATEST, unsqueeze),
    row("Transpose", 1..=LATEST, |cx| {
        let x = cx.input(0)?;
        x.transpose(x.axes(&cx.attr_or("perm", Vec::from_iter((0..x.rank() as i64).rev()))?)?)
    }),
    row("Expand", 8..=LATEST, |cx| {
        let [x, shape] = cx.inputs()?;
        x.broadcast(broadcast_dims(&x.dims(), &shape.extents()?)?)
    }),
    row("Tile", 6..=LATEST, tile),
    row("DepthToSpace", 1..=LATEST, depth_to_space),
    row("SpaceToDepth", 1..=LATEST, space_to_depth),
    // An optional that is present is its tensor, and no other can be made.
    row("OptionalGetElement", 15..=LATEST, |cx| cx.input(0)),
    row("OptionalHasElement", 15..=LATEST, |cx| {
        cx.full(DType::Bool, &[], u64::from(cx.optional(0).is_some()))
    }),
];

fn reshape(cx: &Cx) -> Result<Val<'_>> {
    let [x, shape] = cx.inputs()?;
    let (wanted, zero_is_zero) = (shape.ints()?, cx.attr_or("allowzero", false)?);
    let misfit = || invalid!("{} cannot be reshaped to {wanted:?}", x.shape());
    let free = wanted.iter().position(|&dim| dim == -1);
    let extent = |(axis, &dim): (usize, &i64)| match dim {
        _ if free == Some(axis) => Some(1),
        0 if !zero_is_zero => x.dim(axis).ok(),
        _ => u64::try_from(dim).ok(),
    };
    let mut dims: Vec<_> = wanted.iter().enumerate().map(extent).collect::<Option<_>>().ok_or_else(misfit)?;
    if let Some(free) = free {
        let others = Shape::new(x.dtype(), &dims[..]).elements();
        if others == 0 || !x.elements().is_multiple_of(others) {
            return Err(misfit());
        }
        dims[free] = x.elements() / others;
    }
    x.reshape(dims)
}

fn flatten(cx: &Cx) -> Result<Val<'_>> {
    let (x, axis) = (cx.input(0)?, cx.attr_or("axis", 1)?);
    x.flatten(if axis == x.rank() as i64 { x.rank() } else { x.axis(axis)? })
}

fn squeeze(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let dims = x.dims();
    let axes = match cx.moved_ints("axes", 13, 1)? {
        Some(axes) if !axes.is_empty() => x.axis_set(&axes)?,
        _ => (0..dims.len()).filter(|&axis| dims[axis] == 1).collect(),
    };
    ensure!(axes.iter().all(|&axis| dims[axis] == 1), "axes {axes:?} of {} are not all 1 long", x.shape());
    x.squeeze(&axes)
}

fn unsqueeze(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let axes = cx.moved_ints("axes", 13, 1)?.ok_or_else(|| invalid!("`axes` is missing"))?;
    let mut axes = normalize_axes(&axes, x.rank() + axes.len())?;
    axes.sort_unstable();
    let mut dims = x.dims();
    axes.into_iter().for_each(|axis| dims.insert(axis, 1));
    x.reshape(dims)
}

/// Each repeated axis gets a broadcast axis before it, and is then merged with that.
fn tile(cx: &Cx) -> Result<Val<'_>> {
    let [x, repeats] = cx.inputs()?;
    let repeats = repeats.extents()?;
    ensure!(repeats.len() == x.rank(), "{} needs {} repeats, not {repeats:?}", x.shape(), x.rank());
    let (mut split, mut repeated, mut tiled) = (Vec::new(), Vec::new(), Vec::new());
    for (dim, repeat) in x.dims().into_iter().zip(repeats) {
        if repeat != 1 && dim != 1 {
            split.push(1);
            repeated.push(repeat);
        }
        split.push(dim);
        repeated.push(if dim == 1 { repeat } else { dim });
        tiled.push(dim.saturating_mul(repeat));
    }
    x.reshape(split)?.broadcast(repeated)?.reshape(tiled)
}

/// The side of a block, and whether a block's position is the slower part of the depth.
fn blocks(cx: &Cx) -> Result<(u64, bool)> {
    let side: u64 = cx.attr("blocksize")?;
    ensure!(side > 0, "`blocksize` must be positive");
    Ok((side, cx.choice("mode", &[("DCR", true), ("CRD", false)])?))
}

fn depth_to_space(cx: &Cx) -> Result<Val<'_>> {
    let (x, (side, position_first)) = (cx.input(0)?, blocks(cx)?);
    let [batch, depth, height, width] = x.shaped()?;
    let channels = depth / (side * side);
    let moved = match position_first {
        true => x.reshape([batch, side, side, channels, height, width])?.transpose([0, 3, 4, 1, 5, 2])?,
        false => x.reshape([batch, channels, side, side, height, width])?.transpose([0, 1, 4, 2, 5, 3])?,
    };
    moved.reshape([batch, channels, height * side, width * side])
}

fn space_to_depth(cx: &Cx) -> Result<Val<'_>> {
    let (x, (side, position_first)) = (cx.input(0)?, blocks(cx)?);
    let [batch, channels, height, width] = x.shaped()?;
    let (rows, columns) = (height / side, width / side);
    let perm = if position_first { [0, 3, 5, 1, 2, 4] } else { [0, 1, 3, 5, 2, 4] };
    let moved = x.reshape([batch, channels, rows, side, columns, side])?.transpose(perm)?;
    moved.reshape([batch, channels * side * side, rows, columns])
}
