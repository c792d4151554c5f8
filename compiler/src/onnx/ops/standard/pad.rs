//! Padding.

use super::gather::from_start;
use super::{LATEST, Row, row};
use crate::ir::{Extent, dims};
use crate::onnx::lower::{Cx, Result, Val, demand, ensure, invalid};

pub const ROWS: &[Row] = &[row("Pad", 2..=LATEST, pad)];

/// Which element of an axis of this extent a position outside it takes.
type Source = for<'a> fn(Val<'a>, Val<'a>) -> Val<'a>;

const MODES: &[(&str, Option<Source>)] = &[
    ("constant", None),
    ("edge", Some(|position, extent| position.clamp(0, extent - 1))),
    // A negative remainder counts from the end, as any index does.
    ("wrap", Some(|position, extent| position % extent)),
    ("reflect", Some(reflect)),
];

fn reflect<'a>(position: Val<'a>, extent: Val<'a>) -> Val<'a> {
    let last = extent - 1;
    last - (position.abs() % (last * 2).max(1) - last).abs()
}

fn pad(cx: &Cx) -> Result<Val<'_>> {
    let mut x = cx.input(0)?;
    let pads = cx.moved_formulas("pads", 11, 1)?.ok_or_else(|| invalid!("`pads` is missing"))?;
    let axes = cx.optional(3).map_or_else(|| Ok((0..x.rank()).collect()), |axes| x.axes(&axes.ints()?))?;
    ensure!(
        pads.len() == 2 * axes.len(),
        "{} axes need {} pads, not {}",
        axes.len(),
        2 * axes.len(),
        pads.len()
    );
    let (source, mut amounts) = (cx.choice("mode", MODES)?, vec![[Extent::ZERO; 2]; x.rank()]);
    for (at, &axis) in axes.iter().enumerate() {
        match (pads[at], pads[at + axes.len()]) {
            (Some(low), Some(high)) => amounts[axis] = [low, high],
            _ => {
                x = by_data(
                    x,
                    axis,
                    [cx.input(1)?.element(at)?, cx.input(1)?.element(at + axes.len())?],
                    source,
                )?
            }
        }
    }
    let [low, high] = [0, 1].map(|side| Vec::from_iter(amounts.iter().map(|pair| pair[side].max(0))));
    // A cut may run on into constant padding. The other modes repeat what the cut leaves.
    let Some(source) = source else { return cut(filled(x, &low, &high)?, &amounts) };
    let mut x = cut(x, &amounts)?;
    for axis in axes.into_iter().filter(|&axis| low[axis] != 0 || high[axis] != 0) {
        let (extent, added) = (x.dim(axis)?, low[axis] + high[axis]);
        demand!(
            cx,
            extent.at_least(added.min(1)),
            "axis {axis} is empty, so there is nothing to pad it with"
        );
        let positions = cx.iota(extent + added)? - low[axis];
        x = x.gather(axis, source(positions, positions.scalar(extent)))?;
    }
    Ok(x)
}

/// Pads the last axes with the node's constant.
fn filled<'a>(x: Val<'a>, low: &[Extent], high: &[Extent]) -> Result<Val<'a>> {
    match x.cx.optional(2).filter(|fill| fill.elements() != 0) {
        Some(fill) => x.pad(low, high, fill),
        None => x.pad(low, high, x.cx.attr_or("value", 0.0)?),
    }
}

/// Applies the negative ones among the amounts at the start and end of each axis.
fn cut<'a>(x: Val<'a>, amounts: &[[Extent; 2]]) -> Result<Val<'a>> {
    amounts.iter().enumerate().try_fold(x, |x, (axis, pair)| {
        let ([first, last], extent) = (pair.map(|amount| (-amount).max(0)), x.dim(axis)?);
        demand!(x.cx, (first + last).at_most(extent), "the pads {pair:?} cut more than axis {axis} has");
        x.narrow(axis, first, extent.saturating_sub(first + last))
    })
}

/// Pads one axis by amounts that kernels compute.
fn by_data<'a>(
    x: Val<'a>,
    axis: usize,
    [low, high]: [Val<'a>; 2],
    source: Option<Source>,
) -> Result<Val<'a>> {
    let (cx, extent, what) = (x.cx, x.dim(axis)?, format!("length{axis}"));
    let length = low + high + extent;
    let Some(source) = source else {
        let positions = cx.iota(length.length(&what)?)? - low;
        let after = vec![0; x.rank() - axis - 1];
        let with_fill = filled(x, &dims![0, &after], &dims![1, &after])?;
        return with_fill.gather(axis, positions.when(positions.ge(0), extent));
    };
    let kept = low.min(0) + high.min(0) + extent;
    // No run accepts a length of −1, which it is if nothing is left to repeat.
    let positions = cx.iota(length.unless(kept.lt(length.min(1)), -1).length(&what)?)? - low.max(0);
    x.gather(axis, from_start(source(positions, kept), kept) - low.min(0))
}
