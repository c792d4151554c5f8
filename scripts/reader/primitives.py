"""What each primitive means, in NumPy. An attribute is a keyword argument."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from scripts.reader import narrow
from scripts.reader.shapes import ALL_TYPES, NAMES, NARROW_TYPES, TYPES, Array, Shape

HALVES = (TYPES["f16"], TYPES["bf16"])


def evaluate(op: str, operands: list[Array], attributes: dict[str, Any], result: Shape) -> Array:
    # Widening and rounding are exact for what only moves elements, but a bitcast must see their own bits.
    given = operands if op == "bitcast" else [widened(operand) for operand in operands]
    with np.errstate(all="ignore"):
        return np.asarray(PRIMITIVES[op](*given, **attributes)).astype(result.dtype)


def widened(x: Array) -> Array:
    return x.astype(np.float32) if x.dtype in HALVES else x


def is_float(x: Array) -> bool:
    return x.dtype.kind == "f"


def in_double(function: Callable[..., Array]) -> Callable[..., Array]:
    """NumPy's functions of `f32` are less exact than C's."""
    return lambda *operands: function(*(x.astype(np.float64) for x in operands)).astype(operands[0].dtype)


def exactly(function: Callable[..., int], dtype: np.dtype[Any], *operands: Array) -> Array:
    """A function of Python's unbounded integers, wrapped to a type."""
    wrapped = np.frompyfunc(lambda *numbers: function(*numbers) % 2**64, len(operands), 1)
    return np.asarray(wrapped(*operands), np.uint64).astype(dtype)


def quotient(a: int, b: int) -> int:
    magnitude = abs(a) // abs(b) if b else 0
    return magnitude if (a < 0) == (b < 0) else -magnitude


def div(a: Array, b: Array) -> Array:
    return a / b if is_float(a) else exactly(quotient, a.dtype, a, b)


def rem(a: Array, b: Array) -> Array:
    if is_float(a):
        return np.asarray(np.fmod(a, b))
    return exactly(lambda a, b: a - quotient(a, b) * b if b else 0, a.dtype, a, b)


def power(a: Array, b: Array) -> Array:
    if is_float(a):
        return in_double(np.power)(a, b)
    return exactly(lambda a, b: pow(a, abs(b), 2**64) if b >= 0 or abs(a) == 1 else 0, a.dtype, a, b)


def shift(direction: Callable[[int, int], int], a: Array, b: Array) -> Array:
    width = 8 * a.dtype.itemsize
    return exactly(lambda a, b: direction(a, b if 0 <= b < width else width), a.dtype, a, b)


def convert(x: Array, to: str) -> Array:
    dtype, name = ALL_TYPES[to], NAMES[x.dtype]
    if name in NARROW_TYPES:
        x = np.array(narrow.VALUES[name])[x.view(np.uint8)]
    if to in NARROW_TYPES:
        return (x.astype(np.uint8) % (1 << narrow.BITS[to])).view(dtype)
    if dtype in HALVES:
        return x.astype(np.float32).astype(dtype)
    if is_float(x) and dtype.kind in "iu":
        least, greatest = np.iinfo(dtype).min, np.iinfo(dtype).max
        return exactly(lambda x: 0 if math.isnan(x) else int(min(max(x, least), greatest)), dtype, x)
    return x.astype(dtype)


def take_slice(x: Array, starts: list[int], steps: list[int], dims: list[int]) -> Array:
    axes = zip(starts, steps, dims, strict=True)
    return x[np.ix_(*(start + step * np.arange(dim) for start, step, dim in axes))]


def slice_at(x: Array, starts: Array, steps: list[int], dims: list[int]) -> Array:
    def clamped(start: int, extent: int, step: int, dim: int) -> int:
        reach = max(dim - 1, 0) * step
        return min(max(start, -min(reach, 0)), extent - 1 - max(reach, 0))

    return take_slice(x, list(map(clamped, starts.tolist(), x.shape, steps, dims)), steps, dims)


def window(x: Array, sizes: list[int], strides: list[int], dilations: list[int]) -> Array:
    first = x.ndim - len(sizes)
    for axis, (size, stride, dilation) in enumerate(zip(sizes, strides, dilations, strict=True), first):
        positions = np.arange(0, x.shape[axis] - (size - 1) * dilation, stride)
        x = np.moveaxis(x.take(positions[:, None] + dilation * np.arange(size), axis), axis + 1, -1)
    return x


def pad(x: Array, fill: Array, low: list[int], high: list[int], gaps: list[int]) -> Array:
    spans = [dim + max(dim - 1, 0) * gap for dim, gap in zip(x.shape, gaps, strict=True)]
    padded = np.full([sum(parts) for parts in zip(low, spans, high, strict=True)], fill.reshape(()))
    axes = zip(low, spans, gaps, strict=True)
    padded[tuple(slice(start, start + span, gap + 1) for start, span, gap in axes)] = x
    return padded


def gather(x: Array, indices: Array, axis: int) -> Array:
    indices = indices.astype(np.int64)
    return x.take(np.where(indices < 0, indices + x.shape[axis], indices), axis, mode="clip")


def reduce(combine: np.ufunc, x: Array, axes: list[int], **start: Any) -> Array:
    return np.asarray(combine.reduce(x, tuple(axes), x.dtype, keepdims=True, **start))


def limits(x: Array) -> tuple[float, float]:
    """The least and the greatest value of a type."""
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    return (-math.inf, math.inf) if is_float(x) else (False, True)


def convolution(
    x: Array,
    w: Array,
    strides: list[int],
    dilations: list[int],
    low: list[int],
    high: list[int],
    groups: int,
    to: str | None = None,
) -> Array:
    padded = np.pad(x, [(0, 0), (0, 0), *zip(low, high, strict=True)])
    windows = window(padded, list(w.shape[2:]), strides, dilations)
    summed = ([1, *range(x.ndim, windows.ndim)], list(range(1, w.ndim)))
    pairs = zip(np.split(windows, groups, axis=1), np.split(w, groups), strict=True)
    return np.moveaxis(np.concatenate([np.tensordot(*pair, summed) for pair in pairs], axis=-1), -1, 1)


PRIMITIVES: dict[str, Callable[..., Any]] = {
    "neg": np.negative,
    "abs": np.abs,
    "not": np.invert,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "sqrt": np.sqrt,
    "exp": in_double(np.exp),
    "expm1": in_double(np.expm1),
    "log": in_double(np.log),
    "log1p": in_double(np.log1p),
    "sin": in_double(np.sin),
    "cos": in_double(np.cos),
    "atan": in_double(np.arctan),
    "tanh": in_double(np.tanh),
    "erf": in_double(np.vectorize(math.erf, otypes=[np.float64])),
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": div,
    "rem": rem,
    "pow": power,
    "min": lambda a, b: np.where((a < b) | np.isnan(a), a, b),
    "max": lambda a, b: np.where((a > b) | np.isnan(a), a, b),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shl": partial(shift, int.__lshift__),
    "shr": partial(shift, int.__rshift__),
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "select": np.where,
    "convert": convert,
    "bitcast": lambda x, to: x.view(ALL_TYPES[to]),
    "iota": lambda len: np.arange(len),
    "extents": lambda values: np.array(values, np.int64),
    "reshape": lambda x, dims: x.reshape(dims),
    "transpose": lambda x, perm: x.transpose(perm),
    "broadcast": lambda x, dims: np.broadcast_to(x, dims),
    "slice": take_slice,
    "slice_at": slice_at,
    "window": window,
    "pad": pad,
    "concat": lambda *parts, axis: np.concatenate(parts, axis),
    "gather": gather,
    "reduce_sum": partial(reduce, np.add),
    "reduce_product": partial(reduce, np.multiply),
    "reduce_min": lambda x, axes: reduce(np.minimum, x, axes, initial=limits(x)[1]),
    "reduce_max": lambda x, axes: reduce(np.maximum, x, axes, initial=limits(x)[0]),
    "dot": lambda a, b, to=None: a @ b,
    "convolution": convolution,
}
