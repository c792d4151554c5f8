//! Classification losses.

use super::gather::take_along;
use super::{LATEST, Row, multi, row};
use crate::ir::DType;
use crate::onnx::lower::{Cx, Result, Val};

pub const ROWS: &[Row] = &[
    row("NegativeLogLikelihoodLoss", 12..=LATEST, |cx| {
        let x = cx.input(0)?;
        Ok(negative_log_likelihood(x.wide())?.cast(x.dtype()))
    }),
    multi("SoftmaxCrossEntropyLoss", 12..=LATEST, softmax_cross_entropy),
];

#[derive(Clone, Copy)]
enum Summary {
    Mean,
    Sum,
    Each,
}

fn softmax_cross_entropy(cx: &Cx) -> Result<Vec<Val<'_>>> {
    let scores = cx.input(0)?;
    let logarithms = scores.wide().log_softmax(&[1])?;
    Ok(vec![negative_log_likelihood(logarithms)?.cast(scores.dtype()), logarithms.cast(scores.dtype())])
}

/// The loss of log-probabilities `[N, classes, …]`, by the node's targets and weights.
fn negative_log_likelihood(logarithms: Val<'_>) -> Result<Val<'_>> {
    let (cx, mut dims) = (logarithms.cx, logarithms.at_least(2)?);
    let classes = dims.remove(1);
    let targets = cx.input(1)?.fitting(&dims, "the targets")?.cast(DType::I64);
    let mut losses = -take_along(logarithms, 1, targets.unsqueeze(1)?)?.reshape(&dims[..])?;
    let mut weights = None;
    if let Some(by_class) = cx.optional(2) {
        let each = by_class.fitting(&[classes], "the weights")?.wide().gather(0, targets)?;
        (losses, weights) = (losses * each, Some(each));
    }
    if let Some(ignored) = cx.maybe::<i64>("ignore_index")? {
        let counts = targets.ne(ignored);
        losses = losses.when(counts, 0);
        weights = Some(weights.map_or_else(|| counts.cast(losses.dtype()), |each| each.when(counts, 0)));
    }
    let axes: Vec<_> = (0..dims.len()).collect();
    let summaries = [("mean", Summary::Mean), ("sum", Summary::Sum), ("none", Summary::Each)];
    match (cx.choice("reduction", &summaries)?, weights) {
        (Summary::Each, _) => Ok(losses),
        (Summary::Sum, _) => losses.sum(&axes)?.scalar_shaped(),
        (Summary::Mean, None) => losses.mean(&axes)?.scalar_shaped(),
        (Summary::Mean, Some(weights)) => (losses.sum(&axes)? / weights.sum(&axes)?).scalar_shaped(),
    }
}
