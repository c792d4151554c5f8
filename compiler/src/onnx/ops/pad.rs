//! Padding.

use super::{LATEST, Row, row};
use crate::onnx::lowering::{Cx, Result, Val, ensure, invalid};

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
    let mut x = cx.input(0)?;
    let pads = cx.moved_ints("pads", 11, 1)?.ok_or_else(|| invalid!("`pads` is missing"))?;
    let axes = cx.optional(3).map_or_else(|| Ok((0..x.rank()).collect()), |axes| x.axes(&axes.ints()?))?;
    ensure!(pads.len() == 2 * axes.len(), "{} axes need {} pads, not {pads:?}", axes.len(), 2 * axes.len());
    let (mut low, mut high) = (vec![0; x.rank()], vec![0; x.rank()]);
    for (at, &axis) in axes.iter().enumerate() {
        let amounts = [pads[at], pads[at + axes.len()]];
        [low[axis], high[axis]] = amounts.map(|amount| amount.max(0) as u64);
        let [skipped, cut] = amounts.map(|amount| amount.min(0).unsigned_abs());
        let kept = x.dim(axis)?.checked_sub(skipped.saturating_add(cut));
        x =
            x.narrow(axis, skipped, kept.ok_or_else(|| invalid!("{pads:?} cut more than axis {axis} has"))?)?;
    }
    let Some(source) = cx.choice("mode", MODES)? else {
        return match cx.optional(2).filter(|fill| fill.elements() > 0) {
            Some(fill) => x.pad(&low, &high, fill),
            None => x.pad(&low, &high, cx.attr_or("value", 0.0)?),
        };
    };
    for axis in axes.into_iter().filter(|&axis| low[axis] > 0 || high[axis] > 0) {
        let extent = x.dim(axis)?;
        ensure!(extent > 0, "axis {axis} is empty, so there is nothing to pad it with");
        let positions = cx.iota(extent.saturating_add(low[axis] + high[axis]))? - low[axis];
        x = x.gather(axis, source(positions, extent))?;
    }
    Ok(x)
}
