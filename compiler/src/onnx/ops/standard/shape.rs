//! Operators that only rearrange.

use super::{LATEST, Row, row};
use crate::ir::{DType, Extent, Reduction, Shape, check_limits, dims, volume};
use crate::onnx::lower::{Cx, Result, Val, demand, ensure, invalid, normalize_axes};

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
        x.broadcast(cx.broadcast_dims(&x.dims(), &shape.lengths("length")?)?)
    }),
    row("Tile", 6..=LATEST, tile),
    row("DepthToSpace", 1..=LATEST, depth_to_space),
    row("SpaceToDepth", 1..=LATEST, space_to_depth),
    // An optional that is present is its tensor, and no other can be made.
];

fn reshape(cx: &Cx) -> Result<Val<'_>> {
    let [x, shape] = cx.inputs()?;
    let (wanted, zero_is_zero) = (shape.formulas()?, cx.attr_or("allowzero", false)?);
    let spelled: Vec<_> = wanted.iter().map(|dim| dim.map_or("?".into(), |dim| dim.to_string())).collect();
    let misfit = || format!("{} cannot be reshaped to [{}]", x.shape(), spelled.join(", "));
    let open = wanted.iter().position(|&dim| dim == Some((-1).into()));
    let (mut dims, mut computed) =
        (Vec::new(), computed_lengths(x, shape, &wanted, zero_is_zero)?.into_iter());
    for (axis, &dim) in wanted.iter().enumerate() {
        let own = x.dim(axis).ok().filter(|_| !zero_is_zero);
        dims.push(match dim {
            None => computed.next().unwrap_or_default(),
            _ if open == Some(axis) => Extent::ONE,
            Some(Extent::ZERO) if !zero_is_zero => own.ok_or_else(|| invalid!("{}", misfit()))?,
            Some(dim) => {
                demand!(cx, dim.at_least(0), "{}", misfit());
                // A 0 would stand for the input's own length.
                demand!(cx, dim.at_least(own.unwrap_or_default().min(1)), "{}", misfit());
                dim
            }
        });
    }
    if let Some(open) = open {
        if dims.iter().any(|dim| dim.is_free()) {
            check_limits(&Shape::new(x.dtype(), &dims[..]))?;
        }
        let (elements, others) = (x.elements(), volume(&dims));
        ensure!(others != 0, "{}", misfit());
        dims[open] = elements.exact_div(others).unwrap_or_else(|| elements / others);
        demand!(cx, (dims[open] * others).equals(elements), "{}", misfit());
    }
    x.reshape(dims)
}

/// The lengths that are not `known`. Kernels work them out, since each may turn out to be a 0 or a −1.
fn computed_lengths(x: Val, shape: Val, known: &[Option<Extent>], zero_is_zero: bool) -> Result<Vec<Extent>> {
    let (cx, rank) = (x.cx, known.len());
    let axes: Vec<_> = (0..rank as u64).filter(|&axis| known[axis as usize].is_none()).collect();
    if axes.is_empty() {
        return Ok(Vec::new());
    }
    let mut lengths = cx.val(shape.value).cast(DType::I64).reshape([rank])?;
    if !zero_is_zero {
        let own: Vec<_> = (0..rank).map(|axis| x.dim(axis).unwrap_or_default()).collect();
        lengths = lengths.unless(lengths.eq(0), cx.extents(&own)?);
    }
    let is_open = lengths.eq(-1);
    let rest = lengths.scalar(x.elements()) / lengths.unless(is_open, 1).reduce(Reduction::Product, &[0])?;
    lengths
        .unless(is_open, rest)
        .gather(0, cx.array(DType::I64, [axes.len() as u64], axes)?)?
        .lengths("length")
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
        _ => {
            // The rank must be the same in every run.
            cx.all_fixed(&Vec::from_iter(dims.iter().copied().filter(|dim| dim.may_be(1))))?;
            (0..dims.len()).filter(|&axis| dims[axis] == 1).collect()
        }
    };
    for &axis in &axes {
        demand!(cx, dims[axis].equals(1), "axes {axes:?} of {} are not all 1 long", x.shape());
    }
    x.squeeze(&axes)
}

fn unsqueeze(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let axes = cx.moved_ints("axes", 13, 1)?.ok_or_else(|| invalid!("`axes` is missing"))?;
    let mut axes = normalize_axes(&axes, x.rank() + axes.len())?;
    axes.sort_unstable();
    let mut dims = x.dims();
    axes.into_iter().for_each(|axis| dims.insert(axis, Extent::ONE));
    x.reshape(dims)
}

/// Each repeated axis gets a broadcast axis before it, and is then merged with that.
fn tile(cx: &Cx) -> Result<Val<'_>> {
    let [x, repeats] = cx.inputs()?;
    let repeats = repeats.lengths("repeats")?;
    ensure!(repeats.len() == x.rank(), "{} needs {} repeats, not {repeats:?}", x.shape(), x.rank());
    let (mut split, mut repeated, mut tiled) = (Vec::new(), Vec::new(), Vec::new());
    for (dim, repeat) in x.dims().into_iter().zip(repeats) {
        if repeat != 1 && dim != 1 {
            split.push(Extent::ONE);
            repeated.push(repeat);
        }
        split.push(dim);
        repeated.push(if dim == 1 { repeat } else { dim });
        tiled.push(dim * repeat);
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
        true => {
            x.reshape(dims![batch, side, side, channels, height, width])?.transpose([0, 3, 4, 1, 5, 2])?
        }
        false => {
            x.reshape(dims![batch, channels, side, side, height, width])?.transpose([0, 1, 4, 2, 5, 3])?
        }
    };
    moved.reshape([batch, channels, height * side, width * side])
}

fn space_to_depth(cx: &Cx) -> Result<Val<'_>> {
    let (x, (side, position_first)) = (cx.input(0)?, blocks(cx)?);
    let [batch, channels, height, width] = x.shaped()?;
    let (rows, columns) = (height / side, width / side);
    let perm = if position_first { [0, 3, 5, 1, 2, 4] } else { [0, 1, 3, 5, 2, 4] };
    let moved = x.reshape(dims![batch, channels, rows, side, columns, side])?.transpose(perm)?;
    moved.reshape([batch, channels * side * side, rows, columns])
}
