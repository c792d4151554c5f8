//! NonMaxSuppression: a loop that takes the best box left of every image and class at once.

use super::compaction::{coordinates, true_places};
use super::gather::take_along;
use super::{LATEST, Row, row};
use crate::ir::{DType, Reduction, dims};
use crate::onnx::lower::{Cx, Result, Val};

pub const ROWS: &[Row] = &[row("NonMaxSuppression", 10..=LATEST, suppress)];

/// The least and the greatest coordinate on each of two axes. Each is `[images, 1, boxes]` at first.
#[derive(Clone, Copy)]
struct Boxes<'a> {
    spans: [[Val<'a>; 2]; 2],
}

impl<'a> Boxes<'a> {
    fn of(boxes: Val<'a>) -> Result<Self> {
        let has_centres = boxes.cx.attr_or("center_point_box", false)?;
        let span = |axis: usize| -> Result<_> {
            let (a, b) =
                (boxes.narrow(2, axis, 1)?.transposed()?, boxes.narrow(2, axis + 2, 1)?.transposed()?);
            Ok(if has_centres { [a - b / 2, a + b / 2] } else { [a.min(b), a.max(b)] })
        };
        Ok(Self { spans: [span(0)?, span(1)?] })
    }

    /// The one that each image and class has `chosen`.
    fn pick(self, chosen: Val<'a>) -> Result<Self> {
        let span = |[low, high]: [Val<'a>; 2]| -> Result<_> {
            Ok([take_along(low, 2, chosen)?, take_along(high, 2, chosen)?])
        };
        Ok(Self { spans: [span(self.spans[0])?, span(self.spans[1])?] })
    }

    fn area(self) -> Val<'a> {
        let [height, width] = self.spans.map(|[low, high]| (high - low).max(0));
        height * width
    }

    /// Whether the part that they share is more than this part of their union.
    fn overlap(self, other: Self, threshold: Val<'a>) -> Val<'a> {
        let common = |axis: usize| {
            [self.spans[axis][0].max(other.spans[axis][0]), self.spans[axis][1].min(other.spans[axis][1])]
        };
        let shared = Self { spans: [common(0), common(1)] }.area();
        shared.gt(0) & (shared / (self.area() + other.area() - shared)).gt(threshold)
    }
}

/// Of equal scores the first box wins.
fn suppress(cx: &Cx) -> Result<Val<'_>> {
    let scores = cx.input(1)?.wide();
    let [images, classes, count] = scores.shaped()?;
    let given =
        |position| cx.optional(position).filter(|it| it.elements() != 0).map(|it| it.element(0)).transpose();
    let Some(most) = given(2)? else { return cx.full(DType::I64, &dims![0, 3], 0) };
    // One more box, which is never a candidate, is what is chosen where none is left.
    let boxes = cx.input(0)?.fitting(&dims![images, count, 4], "the boxes")?.wide();
    let boxes = Boxes::of(boxes.pad(&dims![0, 0], &dims![1, 0], 0)?)?;
    let threshold = given(3)?.map_or(scores.scalar(0), Val::wide);
    let candidates =
        given(4)?.map_or_else(|| scores.eq(scores), |least| scores.gt(least.wide())).pad_last(0, 1, 0)?;
    let (scores, numbers) = (scores.pad_last(0, 1, 0)?, cx.iota(count + 1)?);

    let rounds = cx.repeat_while(most, ("rounds", count + 1), &[candidates], |left| {
        let best = scores.when(left[0], f64::NEG_INFINITY).reduce(Reduction::Max, &[2])?;
        let chosen = numbers.when(left[0] & scores.eq(best), count).reduce(Reduction::Min, &[2])?.min(count);
        let left = left[0] & numbers.ne(chosen) & !boxes.overlap(boxes.pick(chosen)?, threshold);
        Ok(vec![left.reduce(Reduction::Max, &[0, 1, 2])?.scalar_shaped()?, left, chosen.squeeze(&[2])?])
    })?;

    let by_class = rounds[1].move_axis(0, 2)?;
    let chosen = by_class.reshape([by_class.elements()])?;
    let places = true_places(chosen.lt(count))?.unsqueeze(1)?;
    let at = coordinates(places, &[images, classes, by_class.dim(2)?]);
    cx.concat(&[at[0], at[1], chosen.gather(0, places)?], 1)
}
