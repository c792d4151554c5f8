"""Rules for operators that round nothing."""

import math
from collections.abc import Callable

import numpy as np

from scripts.checks.differential.graph import Rule
from scripts.checks.differential.reference import Call
from scripts.checks.differential.tensors import (
    BOOL,
    F32,
    F64,
    FLOATS,
    I64,
    DType,
    Skip,
    Tensor,
    distance,
    exactly,
    except_where,
    narrowed,
)
from scripts.support.common import Array


def require_exact(*operands: Tensor) -> None:
    if any(operand.error.any() for operand in operands):
        raise Skip("a discontinuous operator met an inexact value")


def require_known(*errors: Array) -> None:
    if any(np.isinf(error).any() for error in errors):
        raise Skip("an operand has undefined elements")


def unless(is_undefined: Callable[[Call], object], rule: Rule) -> Rule:
    """`rule`, for the nodes that have one right answer."""

    def guarded(call: Call) -> list[Tensor]:
        if is_undefined(call):
            raise Skip("ONNX leaves it open")
        return rule(call)

    return guarded


def exact(call: Call) -> list[Tensor]:
    """For results that are whole numbers, or that are certain for another reason."""
    require_exact(*call.operands)
    results = call.widened().results
    return [exactly(result.astype(dtype)) for result, dtype in zip(results, call.types, strict=True)]


def of_shape(call: Call) -> list[Tensor]:
    """For results that depend on the operand's shape alone."""
    (x,) = call.operands
    blank = np.zeros(x.values.shape, F32) if x.pieces is None else [np.zeros(s, F32) for s in x.pieces]
    return [exactly(result) for result in call.run([blank])]


def moved(data: slice = slice(1)) -> Rule:
    """For operators that copy elements of the operands at `data`, or write zeros.

    ONNX Runtime moves the elements' numbers, which serves every type and takes the errors along.
    """

    def rule(call: Call) -> list[Tensor]:
        places = range(len(call.operands))[data]
        sources = call.operands[data]
        require_exact(*(x for at, x in enumerate(call.operands) if at not in places))
        dtype = sources[-1].values.dtype
        values = np.concatenate([np.zeros(1, dtype), *(x.values.ravel().astype(dtype) for x in sources)])
        errors = np.concatenate([[0], *(x.error.ravel() for x in sources)])
        operands: list[Array | list[Array]] = [x.values for x in call.operands]
        start = 1
        for at, x in zip(places, sources, strict=True):
            operands[at] = numbered(x, start)
            start += x.values.size
        verbatim, results = all(x.verbatim for x in sources), []
        for result in call.run(operands):
            pieces = tuple(piece.shape for piece in result) if isinstance(result, list) else None
            flat = result if pieces is None else np.concatenate([[], *(piece.ravel() for piece in result)])
            numbers = flat.astype(I64)
            results.append(Tensor(np.asarray(values[numbers]), np.asarray(errors[numbers]), verbatim, pieces))
        return results

    return rule


def numbered(x: Tensor, start: int) -> Array | list[Array]:
    numbers = np.arange(start, start + x.values.size, dtype=F32)
    if x.pieces is None:
        return numbers.reshape(x.values.shape)
    parts = np.split(numbers, np.cumsum([math.prod(shape) for shape in x.pieces], dtype=I64))
    return [part.reshape(shape) for part, shape in zip(parts, x.pieces, strict=False)]


def ordered(call: Call) -> list[Tensor]:
    """For operators that choose among the first operand's elements by size, and give them or their places.

    ONNX Runtime is given the elements' ranks, which serves every type.
    """
    x = call.operands[0]
    require_known(x.error)
    if np.isnan(x.real).any():
        raise Skip("ONNX does not order NaN")
    results = chosen(call, x.values)
    if not x.error.any():
        return [exactly(result) for result in results]
    if call.types != [x.values.dtype]:
        require_exact(x)
    ends = [chosen(call, narrowed(x.real + sign * x.error, x.values.dtype))[0] for sign in (-1, 1)]
    return [Tensor(results[0], np.maximum(*(distance(end, results[0]) for end in ends)))]


def chosen(call: Call, values: Array) -> list[Array]:
    distinct, ranks = np.unique(values.astype(F64) if values.dtype in FLOATS else values, return_inverse=True)
    least, greatest = extremes(values.dtype)
    table = np.concatenate(
        [np.array([least], distinct.dtype), distinct, np.array([greatest], distinct.dtype)]
    )
    results = call.run(
        [(ranks.reshape(values.shape) + 1).astype(F32), *(x.values for x in call.operands[1:])]
    )
    if values.size and results[0].dtype == F32 and (results[0] < 1).any():
        raise Skip("a window holds only padding")
    # Of no elements, the result is infinite.
    return [
        np.asarray(table[result.clip(0, len(table) - 1).astype(I64)]).astype(dtype)
        if result.dtype == F32
        else result
        for result, dtype in zip(results, call.types, strict=True)
    ]


def extremes(dtype: DType) -> tuple[float, float]:
    if dtype in FLOATS:
        return -np.inf, np.inf
    return (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def accumulated(call: Call, data: slice) -> list[Tensor]:
    """For sums and products of integers. ONNX does not say what one that overflows is, and ONNX Runtime
    takes some through `f64`."""
    require_exact(*call.operands)
    (dtype,), places = call.types, range(len(call.operands))[data]

    def run(convert: Callable[[Tensor], Array]) -> Array:
        arrays = [convert(x) if at in places else x.values for at, x in enumerate(call.operands)]
        return np.asarray(call.run(arrays)[0])

    size = run(lambda x: np.maximum(np.abs(x.real), 1))
    largest = max(np.abs(x.real).max(initial=0) for x in call.operands[data])
    unknown = ~(size <= min(extremes(dtype)[1], 2**53)) | (largest * call.operands[0].values.size > 2**53)
    try:
        result = run(lambda x: x.values.astype(I64))
    except Skip:
        result = run(lambda x: x.real)
    return [except_where(unknown, result.astype(dtype))]
