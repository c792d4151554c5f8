//! Padding.

use super::{LATEST, Row, row};
use crate::onnx::lower::{Cx, Result, Val, ensure, invalid};

pub const ROWS: &[Row] = &[row("Pad", 2..=LATEST, pad)];

/// Which element of an axis of this extent a position outside it takes.
type Source = for<'a> fn(Val<'a>, u64) -> Val<'a>;

const MODES: &[(&str, Option<Source>)] = &[
    ("constant", None),
    ("edge", Some(|position, extent| position.clamp(0, extent - 1))),
    // A negative remainder counts from the end, as any index does.
    ("wrap", Some(|position, extent| position % extent)),
    ("reflect", Some(reflect)),
];

fn reflect(position: Val<'_>, extent: u64) -> Val<'_> {
    let last = position.scalar(extent - 1);
    last - (position.abs() % (2 * (extent - 1)).max(1) - last).abs()
}

fn pad(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let pads = cx.moved_ints("pads", 11, 1)?.ok_or_else(|| invalid!("`pads` is missing"))?;
    let axes = cx.optional(3).map_or_else(|| Ok((0..x.rank()).collect()), |axes| x.axes(&axes.ints()?))?;
    ensure!(pads.len() == 2 * axes.len(), "{} axes need {} pads, not {pads:?}", axes.len(), 2 * axes.len());
    let mut amounts = vec![[0; 2]; x.rank()];
    for (at, &axis) in axes.iter().enumerate() {
        amounts[axis] = [pads[at], pads[at + axes.len()]];
    }
    let [low, high] = [0, 1].map(|side| Vec::from_iter(amounts.iter().map(|pair| pair[side].max(0) as u64)));
    // A cut may run on into constant padding. The other modes repeat what the cut leaves.
    let Some(source) = cx.choice("mode", MODES)? else {
        let padded = match cx.optional(2).filter(|fill| fill.elements() > 0) {
            Some(fill) => x.pad(&low, &high, fill)?,
            None => x.pad(&low, &high, cx.attr_or("value", 0.0)?)?,
        };
        return cut(padded, &amounts);
    };
    let mut x = cut(x, &amounts)?;
    for axis in axes.into_iter().filter(|&axis| low[axis] > 0 || high[axis] > 0) {
        let extent = x.dim(axis)?;
        ensure!(extent > 0, "axis {axis} is empty, so there is nothing to pad it with");
        let positions = cx.iota(extent.saturating_add(low[axis] + high[axis]))? - low[axis];
        x = x.gather(axis, source(positions, extent))?;
    }
    Ok(x)
}

/// Applies the negative ones among the amounts at the start and end of each axis.
fn cut<'a>(x: Val<'a>, amounts: &[[i64; 2]]) -> Result<Val<'a>> {
    amounts.iter().enumerate().try_fold(x, |x, (axis, pair)| {
        let [first, last] = pair.map(|amount| amount.min(0).unsigned_abs());
        let kept = x.dim(axis)?.checked_sub(first.saturating_add(last));
        x.narrow(
            axis,
            first,
            kept.ok_or_else(|| invalid!("the pads {pair:?} cut more than axis {axis} has"))?,
        )
    })
}
