//! Running sums and products: a reduction over the window that ends at each element.

use super::{LATEST, Row, row};
use crate::eval::Scalar;
use crate::ir::{MAX_LENGTH, Reduction, dims};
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
    line = total.prefixes(line, MAX_LENGTH)?;
    if reverse {
        line = line.reverse(last)?;
    }
    Ok(line.move_axis(last, axis)?.cast(x.dtype()))
}

/// The sum of each prefix of the last axis.
pub fn running_sum(x: Val<'_>) -> Result<Val<'_>> {
    Total::Plain(Reduction::Sum).prefixes(x, MAX_LENGTH)
}

impl Total {
    /// The total of each prefix of the last axis, which is no longer than `most`.
    fn prefixes(self, x: Val<'_>, most: u64) -> Result<Val<'_>> {
        let last = x.axis(-1)?;
        let (len, outer) = (x.dim(last)?, &x.dims()[..last]);
        let most = len.most().clamp(1, most);
        if most <= MAX_WINDOW {
            let windows = x.pad_last(most - 1, 0, self.identity(x))?.window(&[most], &[1], &[1])?;
            return self.reduce(windows, last + 1)?.reshape(x.dims());
        }
        let blocks = len.div_ceil(BLOCK);
        let padded = x.pad_last(0, blocks * BLOCK - len, self.identity(x))?;
        let within = self.prefixes(padded.reshape(dims![outer, blocks, BLOCK])?, BLOCK)?;
        let totals = within.narrow(last + 1, BLOCK - 1, 1)?.squeeze(&[last + 1])?;
        let before = self.prefixes(self.delayed(totals)?, most.div_ceil(BLOCK))?.unsqueeze(last + 1)?;
        self.combine(before, within).reshape(padded.dims())?.narrow(last, 0, len)
    }

    /// Moved one place along the last axis.
    fn delayed(self, x: Val<'_>) -> Result<Val<'_>> {
        let last = x.axis(-1)?;
        x.pad_last(1, 0, self.identity(x))?.narrow(last, 0, x.dim(last)?)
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
