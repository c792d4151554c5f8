"""Operators that keep as many elements as their data says."""

import numpy as np

from scripts.checks.differential.builder import Builder, Row
from scripts.checks.differential.exact import exact, moved, require_exact
from scripts.checks.differential.operators.elementwise import unary
from scripts.checks.differential.reference import Call
from scripts.checks.differential.tensors import BOOL, F32, I8, I64, Skip, Tensor, exactly


def compress(g: Builder) -> None:
    x = g.operand(1, empty=False)
    axis = g.axis(x.rank)
    g.add(x, g.like(BOOL, (x.shape[axis],)), axis=axis)


def unique(g: Builder) -> None:
    x = g.given(g.integers(-2, g.between(0, 9), g.shape(g.between(1, 3), 200), I64).astype(g.dtype()), 0.1)
    attributes = {"axis": g.maybe(g.axis(x.rank)), "sorted": g.maybe(0, 1)}
    g.node("Unique", [x], attributes, g.between(1, 4))


def suppression(g: Builder) -> None:
    """Corners are whole and thresholds irrational, so that no overlap is near one."""
    batch, classes, count = g.between(1, 2), g.between(1, 3), g.size(70)
    is_centred = g.maybe(0, 1)
    boxes = g.integers(1, 8, (batch, count, 4), I64).astype(F32)
    scores = g.arrays.permutation(batch * classes * count).reshape(batch, classes, count).astype(F32)
    most, overlap, least = (
        np.array([g.size(70)]),
        np.array([g.one_of(0.2718, 0.5772)], F32),
        scores.mean()[None] + 0.25,
    )
    settings = [g.given(most), g.given(overlap), g.given(least)]
    g.add(
        g.given(boxes, 0.1), g.given(scores, 0.1), *settings[: g.between(2, 3)], center_point_box=is_centred
    )


def of_non_zeros(call: Call) -> list[Tensor]:
    (x,) = call.operands
    require_exact(x)
    if not x.values.ndim:
        raise Skip("ONNX leaves it open")
    return [exactly(call.run([x.real != 0])[0])]


ROWS = [
    Row("NonZero", 9, unary, of_non_zeros, weight=4),
    Row("Compress", 9, compress, moved(), weight=4),
    Row("Unique", 11, unique, exact, (F32, I8, I64), weight=4),
    Row("NonMaxSuppression", 10, suppression, exact, weight=3),
]
