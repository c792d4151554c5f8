"""Reading and writing by index. ONNX leaves indices out of range, and repeated targets, undefined."""

import math

import numpy as np

from scripts.checks.differential.bounds import perturbed, summed
from scripts.checks.differential.builder import Builder, Row, Value
from scripts.checks.differential.exact import moved, require_exact
from scripts.checks.differential.reference import Call
from scripts.checks.differential.tensors import BOOL, F32, F64, FLOATS, I32, I64, Shape, Skip, Tensor, exactly
from scripts.support.common import Array


def indices(g: Builder, values: Array, size: int | Array, narrow: bool = True) -> Value:
    """Indices below `size`, of which some may count from the end."""
    if g.opset >= 11 and g.chance(0.5):
        values = values - size * g.integers(0, 1, values.shape, I64)
    return g.given(np.asarray(values, I32 if narrow and g.chance(0.3) else I64))


def gather(g: Builder) -> None:
    x = g.operand(1, 4, empty=False)
    axis = g.axis(x.rank)
    size = x.shape[axis]
    shape = g.shape(g.between(0, 2), max(8192 * size // x.size, 1), empty=True)
    g.add(x, indices(g, g.integers(0, size - 1, shape, I64), size), axis=axis)


def part_of(g: Builder, x: Value) -> list[int]:
    return [g.one_of(size, size, g.between(1, size)) for size in x.shape]


def gather_elements(g: Builder) -> None:
    x = g.operand(1, empty=False)
    axis, shape = g.axis(x.rank), part_of(g, x)
    shape[axis] = g.size(max(shape[axis], 5))
    g.add(x, indices(g, g.integers(0, x.shape[axis] - 1, tuple(shape), I64), x.shape[axis]), axis=axis)


def coordinates(g: Builder, places: Array, sizes: Shape) -> Value:
    return indices(g, np.stack(np.unravel_index(places, sizes), -1), np.array(sizes), narrow=False)


def gather_nd(g: Builder) -> None:
    x = g.operand(1, 4, most=4000, empty=False)
    batch = g.between(0, x.rank - 1) if g.opset >= 12 else 0
    sizes = x.shape[batch : g.between(batch + 1, x.rank)]
    places = g.integers(0, math.prod(sizes) - 1, x.shape[:batch] + g.shape(g.between(0, 2), 9), I64)
    g.add(x, coordinates(g, places, sizes), batch_dims=batch or None)


def compress(g: Builder) -> None:
    x = g.operand(1, empty=False)
    axis = g.maybe(g.axis(x.rank))
    size = x.size if axis is None else x.shape[axis]
    g.add(x, g.constant(g.elements(BOOL, (g.one_of(size, g.between(1, size)),))), axis=axis)


def one_hot(g: Builder) -> None:
    depth, shape = g.size(70), g.shape(g.between(1, 3), 200)
    places = g.given(g.integers(-depth - 1 if g.opset >= 11 else 0, depth + 1, shape, I64))
    values = g.given(g.elements(g.one_of(F32, I32, I64, BOOL, FLOATS[0], F64), (2,)))
    g.add(places, g.ints(depth), values, axis=g.maybe(g.axis(len(shape) + 1)))


def reverse_sequence(g: Builder) -> None:
    x, batch = g.operand(2, empty=False), g.between(0, 1)
    lengths = g.given(g.integers(1, x.shape[1 - batch], (x.shape[batch],), I64))
    g.add(x, lengths, batch_axis=batch, time_axis=1 - batch)


def reduction(g: Builder, x: Value) -> str | None:
    choices = ["add", "mul", *(["max", "min"] if g.opset >= 18 else [])]
    return g.one_of(*choices) if g.opset >= 16 and x.dtype != BOOL and g.chance(0.6) else None


def scatter_elements(g: Builder) -> None:
    x = g.operand(1, 4, most=4000, empty=False)
    axis, shape, combine = g.axis(x.rank), part_of(g, x), reduction(g, x)
    size = x.shape[axis]
    if combine:
        places = g.integers(0, size - 1, tuple(shape), I64)
    else:
        order = g.arrays.random(x.shape).argsort(axis)
        places = order[tuple(map(slice, shape))]
    g.add(x, indices(g, places, size), g.like(x.dtype, shape), axis=axis, reduction=combine)


def scatter_nd(g: Builder) -> None:
    x = g.operand(1, 4, most=4000, empty=False)
    depth, combine = g.between(1, x.rank), reduction(g, x)
    targets = math.prod(x.shape[:depth])
    shape = g.shape(g.between(1, 2), targets)
    places = g.arrays.choice(targets, shape, replace=bool(combine))
    g.add(
        x,
        coordinates(g, places, x.shape[:depth]),
        g.like(x.dtype, shape + x.shape[depth:]),
        reduction=combine,
    )


def tensor_scatter(g: Builder) -> None:
    x, mode = g.operand(3, 4, empty=False), g.maybe("linear", "circular")
    axis, shape = g.between(1, x.rank - 1), list(x.shape)
    shape[axis] = g.between(1, x.shape[axis])
    last = 2 * x.shape[axis] if mode == "circular" else x.shape[axis] - shape[axis]
    starts = g.given(g.integers(0, last, x.shape[:1], I64)) if g.chance(0.8) else None
    g.add(x, g.like(x.dtype, shape), starts, axis=g.signed(axis, x.rank), mode=mode)


def scattered(call: Call) -> list[Tensor]:
    x, places, updates = call.operands
    match call.attribute("reduction"):
        case None:
            return moved(slice(0, 3, 2))(call)
        case "add" if x.values.dtype in FLOATS:
            return summed(lambda _: repeats(places.values), slice(0, 3, 2))(call)
        case "mul" if x.values.dtype in FLOATS:
            if repeats(places.values) > 3 and places.values.size > 3:
                raise Skip("a step of its formula may overflow")
            return perturbed()(call)
    require_exact(x, updates)
    if np.isnan(x.real).any() or np.isnan(updates.real).any():
        raise Skip("ONNX does not order NaN")
    return [exactly(call.widened().results[0].astype(x.values.dtype))]


def repeats(places: Array) -> int:
    """No target gets more updates than this."""
    return 2 * int(np.unique(places, return_counts=True)[1].max(initial=0))


ROWS = [
    Row("Gather", 7, gather, moved(), weight=3),
    Row("GatherElements", 11, gather_elements, moved()),
    Row("GatherND", 11, gather_nd, moved()),
    Row("Compress", 9, compress, moved()),
    Row("OneHot", 9, one_hot, moved(slice(2, 3))),
    Row("ReverseSequence", 10, reverse_sequence, moved()),
    Row("Scatter", 9, scatter_elements, scattered, weight=2, until=10),
    Row("ScatterElements", 11, scatter_elements, scattered, weight=1.5),
    Row("ScatterND", 11, scatter_nd, scattered, weight=1.5),
    Row("TensorScatter", 24, tensor_scatter, moved(slice(2))),
]
