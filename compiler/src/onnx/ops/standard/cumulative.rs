//! Running sums and products: a reduction over the window that ends at each element.

use super::{LATEST, Row, row};
use crate::eval::Scalar;
use crate::ir::Reduction;
use crate::onnx::lower::{Cx, Result, Val};

pub const ROWS: &[Row] = &[
    row("CumProd", 26..=LATEST, |cx| running(cx, Total::Plain(Reduction::Product), cx.input(1)?.int()?)),
    row("CumSum", 11..=LATEST, |cx| running(cx, Total::Plain(Reduction::Sum), cx.input(1)?.int()?)),
    row("LogCumSumExp", 29..=LATEST, |cx| running(cx, Total::LogSumExp, cx.attr_or("axis", 0)?)),
];

/// A longer axis is cut into blocks, which keeps the work linear.
const MAX_WINDOW: u64 = 128;
const BLOCK: u64 = 32;

#[derive(Clone, Copy)]
enum Total {
    Plain(Reduction),
    LogSumExp,
}

fn running(cx: &Cx, total: Total, axis: i64) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let (axis, last) = (x.axis(axis)?, x.axis(-1)?);
    if x.elements() == 0 {
        return Ok(x);
    }
    let reverse = cx.attr_or("reverse", false)?;
    let mut line = x.wide().move_axis(axis, last)?;
    if reverse {
        line = line.reverse(last)?;
    }
    if cx.attr_or("exclusive", false)? {
        line = total.delayed(line)?;
    }
    line = total.prefixes(line)?;
    if reverse {
        line = line.reverse(last)?;
    }
    Ok(line.move_axis(last, axis)?.cast(x.dtype()))
}

impl Total {
    /// The total of each prefix of the last axis.
    fn prefixes(self, x: Val<'_>) -> Result<Val<'_>> {
        let last = x.axis(-1)?;
        let (len, outer) = (x.dim(last)?, &x.dims()[..last]);
        if len <= MAX_WINDOW {
            let windows = x.pad(&[len - 1], &[0], self.identity(x))?.window(&[len], &[1], &[1])?;
            return self.reduce(windows, last + 1)?.reshape(x.dims());
        }
        let blocks = len.div_ceil(BLOCK);
        let padded = x.pad(&[0], &[blocks * BLOCK - len], self.identity(x))?;
        let within = self.prefixes(padded.reshape([outer, &[blocks, BLOCK]].concat())?)?;
        let totals = within.narrow(last + 1, BLOCK - 1, 1)?.squeeze(&[last + 1])?;
        let before = self.prefixes(self.delayed(totals)?)?.unsqueeze(last + 1)?;
        self.combine(before, within).reshape(padded.dims())?.narrow(last, 0, len)
    }

    /// Moved one place along the last axis.
    fn delayed(self, x: Val<'_>) -> Result<Val<'_>> {
        let last = x.axis(-1)?;
        x.pad(&[1], &[0], self.identity(x))?.narrow(last, 0, x.dim(last)?)
    }

    fn identity(self, like: Val) -> Scalar {
        match self {
            Self::Plain(kind) => Scalar::identity(kind, like.dtype()),
            Self::LogSumExp => Scalar::Float(f64::NEG_INFINITY),
        }
    }

    fn reduce(self, x: Val<'_>, axis: usize) -> Result<Val<'_>> {
        match self {
            Self::Plain(kind) => x.reduce(kind, &[axis]),
            Self::LogSumExp => x.log_sum_exp(&[axis]),
        }
    }

    fn combine<'a>(self, a: Val<'a>, b: Val<'a>) -> Val<'a> {
        match self {
            Self::Plain(kind) => a.binary(kind.combiner(), b),
            Self::LogSumExp => {
                let greater = a.max(b);
                greater + (a.min(b) - greater.finite_or_zero()).exp().log1p()
            }
        }
    }
}
