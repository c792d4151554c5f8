"""Operators that rearrange, cut, join and pad."""

from itertools import pairwise
from typing import Any

import numpy as np

from scripts.checks.differential.builder import Builder, Row, Value
from scripts.checks.differential.exact import moved, of_shape
from scripts.checks.differential.operators.constants import shape_of
from scripts.checks.differential.tensors import F16, F32, F64, I32, I64


def with_list(
    g: Builder, x: Value, name: str, values: list[int] | None, since: int, outputs: int = 1, **attributes: Any
) -> None:
    """A node with a list that was an attribute before it became an input."""
    if g.opset < since:
        g.node(g.row.op, [x], {name: values or None, **attributes}, outputs)
    else:
        g.node(g.row.op, [x, None if values is None else g.ints(values)], attributes, outputs)


def reshape(g: Builder) -> None:
    x = g.operand()
    if not x.size:
        g.add(x, g.ints(x.shape[::-1] if g.opset >= 14 else [-1]), allowzero=g.since(14, 1))
        return
    sizes = g.factors(x.size, g.between(1, 4))
    sizes = [
        0 if x.shape[at : at + 1] == (size,) and g.chance(0.3) else size for at, size in enumerate(sizes)
    ]
    if g.chance(0.4):
        sizes[g.between(0, len(sizes) - 1)] = -1
    y = g.add(x, g.ints(sizes))
    if g.chance(0.25):
        g.add(y, shape_of(g, x))


def transpose(g: Builder) -> None:
    x = g.operand(1)
    for _ in range(g.one_of(1, 1, 1, 2, 3)):
        x = g.add(x, perm=g.some(range(x.rank), x.rank) if g.chance(0.9) else None)


def flatten(g: Builder) -> None:
    x = g.operand(1)
    g.add(x, axis=g.maybe(g.axis(x.rank), x.rank))


def squeeze(g: Builder) -> None:
    x = g.operand()
    axes = [g.signed(at, x.rank) for at in g.some([at for at, size in enumerate(x.shape) if size == 1])]
    with_list(g, x, "axes", axes if axes and g.chance(0.8) else None, 13)


def unsqueeze(g: Builder) -> None:
    x, count = g.operand(0, 4), g.between(1, 2)
    rank = x.rank + count
    with_list(g, x, "axes", [g.signed(at, rank) for at in g.random.sample(range(rank), count)], 13)


def expand(g: Builder) -> None:
    x = g.operand()
    if g.chance(0.4):
        g.add(g.like(x.dtype, g.narrower(x.shape)), shape_of(g, x))
    else:
        g.add(x, g.ints(g.compatible(x.shape)))


def tile(g: Builder) -> None:
    x = g.operand(1, most=2000)
    repeats = g.shape(x.rank, min(8192 // max(x.size, 1), 300), empty=True)
    g.add(x, g.ints(repeats))


def depth_to_space(g: Builder) -> None:
    x, block = g.operand(4, 4), g.between(1, 3)
    if x.shape[1] % block**2:
        x = g.fresh(x.dtype, (g.between(1, 2), block**2 * g.between(1, 3), *g.shape(2, 200)))
    g.add(x, blocksize=block, mode=g.since(11, g.maybe("DCR", "CRD")))


def space_to_depth(g: Builder) -> None:
    x, block = g.operand(4, 4), g.between(1, 3)
    if x.shape[2] % block or x.shape[3] % block:
        x = g.fresh(x.dtype, (*g.shape(2, 6), *(block * size for size in g.shape(2, 100))))
    g.add(x, blocksize=block, mode=g.since(28, g.maybe("DCR", "CRD")))


def concat(g: Builder) -> None:
    x = g.operand(1, most=5000)
    axis, parts = g.axis(x.rank), [x]
    for _ in range(g.one_of(0, 1, 1, 1, 2, 3, 26 if x.size < 100 else 1)):
        sizes = list(x.shape)
        sizes[axis] = g.one_of(sizes[axis], sizes[axis], 0, 1, g.size(max(sizes[axis], 4)))
        parts.append(g.like(x.dtype, sizes))
    g.add(*g.some(parts, len(parts)), axis=axis)


def cut(g: Builder, size: int, count: int) -> list[int]:
    """Lengths that add up to `size`."""
    ends = [0, *sorted(g.between(0, size) for _ in range(count - 1)), size]
    return [end - start for start, end in pairwise(ends)]


def split(g: Builder) -> None:
    x, count = g.operand(1), g.between(1, 4)
    axis = g.axis(x.rank)
    if g.opset >= 18 and x.shape[axis] > count * (count - 1) and g.chance(0.5):
        with_list(g, x, "split", None, 13, count, axis=axis, num_outputs=count)
    else:
        is_even = g.opset < 18 and x.shape[axis] % count == 0 and g.chance(0.5)
        with_list(g, x, "split", None if is_even else cut(g, x.shape[axis], count), 13, count, axis=axis)


def many_parts(g: Builder) -> None:
    """So many nodes that differ only in a start or a scalar that they share one kernel."""
    count, op = g.between(17, 24), g.one_of("Add", "Mul")
    x = g.fresh(g.one_of(F16, F32, F64, I32, I64), (g.between(1, 3), count * g.between(1, 3), g.size(9)))
    if g.chance(0.5):
        parts = g.node("Split", [x], {"axis": 1, "num_outputs": g.since(18, count)}, count)
    else:
        parts = [g.apply("Gather", x, g.ints(at), axis=1) for at in g.some(range(count), count)]
    for at, part in enumerate(parts[: g.one_of(0, count, count)]):
        g.apply(op, part, g.constant(np.array(at + 2, x.dtype)))


def slice_of(g: Builder) -> None:
    x = g.operand(1)
    axes, dtype = g.some(range(x.rank)), g.one_of(I64, I64, I32)
    starts, ends, steps = [], [], []
    for axis in axes:
        size, step = x.shape[axis], g.one_of(1, 1, 1, 2, 3, -1, -1, -2) if g.opset >= 10 else 1
        # ONNX Runtime reads the greatest integer as the end in either direction, so it is not used.
        far = np.iinfo(dtype).max - 1
        low = g.one_of(0, g.between(0, size // 2), g.between(-size, -size // 2), -far if step > 0 else 0)
        high = g.one_of(size, g.between(size // 2, size), -1, far)
        starts.append(low if step > 0 else high)
        ends.append(high if step > 0 else g.one_of(low, -far))
        steps.append(step)
    if g.opset < 10:
        g.add(x, starts=starts, ends=ends, axes=axes)
    else:
        lists = [starts, ends, [g.signed(axis, x.rank) for axis in axes], steps]
        g.add(x, *(g.ints(values, dtype) for values in lists[: 3 if set(steps) == {1} else 4]))


def pad(g: Builder) -> None:
    x = g.operand(1, 4, most=3000, empty=False)
    mode = g.one_of(None, "constant", "edge", "reflect", g.since(19, "wrap"))
    named = g.opset >= 18 and g.chance(0.4)
    axes = g.some(range(x.rank)) if named else list(range(x.rank))
    is_constant = mode in (None, "constant")
    # ONNX does not say whether cropping comes before or after reflecting and wrapping.
    pads = [
        g.between(-(x.shape[axis] // 2) if is_constant and g.chance(0.2) else 0, 3) * g.between(0, 1)
        if is_constant or mode == "edge"
        else g.between(0, min(3, x.shape[axis] - 1))
        for axis in axes * 2
    ]
    if g.opset < 11:
        g.add(x, pads=pads, mode=mode)
    else:
        value = g.given(g.elements(x.dtype, ())) if is_constant and g.chance(0.6) else None
        listed = g.ints([g.signed(axis, x.rank) for axis in axes]) if named else None
        rule = moved(slice(0, 3, 2) if value else slice(1))
        g.node("Pad", [x, g.ints(pads), value, listed], {"mode": mode}, rule=rule)


def centre_crop_pad(g: Builder) -> None:
    x = g.operand(1, 4, most=2000, empty=False)
    axes = g.some(range(x.rank))
    sizes = [max(1, x.shape[axis] + g.between(-3, 3)) for axis in axes]
    g.add(x, g.ints(sizes), axes=[g.signed(axis, x.rank) for axis in axes])


def trilu(g: Builder) -> None:
    g.add(g.operand(2), g.given(np.array(g.between(-5, 5))) if g.chance(0.7) else None, upper=g.maybe(0, 1))


ROWS = [
    Row("Reshape", 7, reshape, moved(), weight=3),
    Row("Transpose", 7, transpose, moved(), weight=4),
    Row("Flatten", 7, flatten, moved()),
    Row("Squeeze", 7, squeeze, moved()),
    Row("Unsqueeze", 7, unsqueeze, moved()),
    Row("Expand", 8, expand, moved(), weight=3),
    Row("Tile", 7, tile, moved(), weight=2),
    Row("DepthToSpace", 7, depth_to_space, moved()),
    Row("SpaceToDepth", 7, space_to_depth, moved()),
    Row("OptionalGetElement", 18, lambda g: g.add(g.operand()), moved(), weight=0.3, until=27),
    Row("OptionalHasElement", 18, lambda g: g.add(g.operand()), of_shape, weight=0.3, until=27),
    Row("Concat", 7, concat, moved(slice(None)), weight=3),
    Row("Split", 7, split, moved(), weight=2),
    Row("Split", 7, many_parts, moved(), weight=0.3),
    Row("Slice", 7, slice_of, moved(), weight=3),
    Row("Pad", 7, pad, moved(), weight=3),
    Row("CenterCropPad", 18, centre_crop_pad, moved()),
    Row("Trilu", 14, trilu, moved()),
]
