"""Rules for operators that round: each bounds, for every element, how far a right answer can be.

A bound has two parts: what the operands' own errors can do to the result, and the rounding of the node's
arithmetic in `f32` or `f64`. Errors are counted in *units*, the relative spacing of that type.
"""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from scripts.checks.differential.exact import accumulated, require_known
from scripts.checks.differential.graph import Rule
from scripts.checks.differential.reference import Call, Widened
from scripts.checks.differential.tensors import (
    F32,
    F64,
    FLOATS,
    DType,
    Skip,
    Tensor,
    distance,
    except_where,
    rounded,
)
from scripts.support.common import Array

Measure = Callable[[Call], Array | float]

TRIALS = 5
EXAGGERATION = 8


def unit(dtype: DType) -> float:
    return float(np.finfo(dtype).eps)


def underflow(dtype: DType) -> float:
    return float(np.finfo(dtype).tiny)


def is_wild(values: Array) -> Array:
    """Where a formula's steps might leave the range of `f32` although its result does not. No finite `f16`
    is wild."""
    size = np.abs(values.astype(F64))
    return np.asarray(~((size == 0) | ((size > 1e-9) & (size < 1e9))))


def require_tame(arrays: Sequence[Array]) -> None:
    if any(array.dtype in FLOATS and is_wild(array).any() for array in arrays):
        raise Skip("a step of its formula may overflow")


def finite_size(values: Array) -> Array:
    return np.where(np.isfinite(values), np.abs(values.astype(F64)), 0)


def finished(wide: Widened, result: Array, error: Array, dtype: DType) -> Tensor:
    if dtype not in FLOATS:
        return except_where(error != 0, result.astype(dtype))
    if dtype == F64 and wide.real == F32:
        error = np.where(np.isfinite(result), error, np.inf)
    return rounded(result, error, dtype)


def pointwise(
    units: float = 0,
    *,
    cancels: bool = False,
    floor: Measure | None = None,
    noise: float = 0,
    undefined: Measure | None = None,
    broadcasts: bool = True,
    single: bool = False,
) -> Rule:
    """For a function of corresponding elements, which is tried at every corner of its operands' errors.

    With no `units` it must be rounded correctly. One that `cancels` is as good as its operands' last places.
    `floor` is an absolute error in units, and `noise` one of ONNX Runtime's alone. `undefined` marks the
    results that have no one right value. Unless it `broadcasts`, later operands lie along some other axis.
    ONNX Runtime has a `single` function only to the precision of `f32`, whatever its type.
    """

    def rule(call: Call) -> list[Tensor]:
        wide = call.widened([F32] if single else [F64, F32])
        result, step = wide.results[0], unit(wide.coarser)
        unknown = np.zeros(result.shape, bool) | (undefined(call) != 0 if undefined else False)
        radii, is_inexact = [], np.zeros(result.shape, bool)
        for at, (array, error) in enumerate(zip(wide.arrays, wide.errors, strict=True)):
            # A curve could turn within so wide an error.
            vague = error > np.maximum(finite_size(array), 1) / 4 if units else np.isinf(error)
            if cancels:
                vague = vague | (is_wild(array) & (np.isfinite(array) | (at > 0 and not broadcasts)))
            if broadcasts or at == 0:
                unknown, is_inexact = unknown | vague, is_inexact | (error > 0)
            elif vague.any():
                raise Skip("an operand has undefined elements")
            radii.append(np.where(vague, 0, error) + (4 * step * finite_size(array) if cancels else 0))
        error = spread(call, wide, radii)
        if call.types[0] in FLOATS:
            # Folding a scale and a shift into a convolution reorders even the operators that are exact.
            slack = units or np.where(is_inexact & (call.types[0] in (F32, F64)), 2, 0)
            error = error * (2 if units else 1) + slack * step * finite_size(result)
            error = error + (slack != 0) * underflow(wide.coarser) + noise * unit(wide.real)
            error = error + (step * floor(call) if floor else 0)
        return [finished(wide, result, np.where(unknown, np.inf, error), call.types[0])]

    return rule


def spread(call: Call, wide: Widened, radii: Sequence[Array]) -> Array:
    ends = [
        [np.asarray(array + sign * radius).astype(array.dtype) for sign in (-1, 1)]
        if array.dtype in FLOATS and radius.any()
        else [array]
        for array, radius in zip(wide.arrays, radii, strict=True)
    ]
    widest = np.zeros(wide.results[0].shape)
    if any(len(pair) > 1 for pair in ends):
        for corner in itertools.product(*ends):
            widest = np.maximum(widest, distance(call.run(corner)[0], wide.results[0]))
    return widest


def summed(terms: Measure | None = None, data: slice = slice(None), *, tame: slice = slice(0)) -> Rule:
    """For sums of products of the operands at `data`, added in any order.

    The same node on the operands' sizes gives the sum of the terms' sizes, and each of the `terms` may cost
    half a unit of that. By default they are the elements that a reduction takes. The operands at `tame`
    must not be wild.
    """

    def rule(call: Call) -> list[Tensor]:
        if call.types[0] not in FLOATS:
            return accumulated(call, data)
        wide = call.widened()
        require_known(*wide.errors)
        require_tame(wide.arrays[tame])
        factors = {name: abs(x) for name, x in call.node.attributes.items() if isinstance(x, float)}
        positive, result = call.changed(**factors) if factors else call, wide.results[0]

        def on_sizes(share: int) -> Array:
            sizes = [
                np.asarray(finite_size(x) + share * error).astype(x.dtype) if x.dtype in FLOATS else x
                for x, error in zip(wide.arrays, wide.errors, strict=True)
            ]
            return np.asarray(positive.run(sizes)[0], F64)

        size = on_sizes(0)
        most = on_sizes(1) if any(error.any() for error in wide.errors) else size
        count = terms(call) if terms else wide.arrays[0].size / max(result.size, 1)
        # Where ONNX Runtime is no more precise than mxray, it errs as much again.
        units = (count / 2 + 2) * (2 if wide.real == wide.coarser else 1)
        error = np.abs(most - size) + units * (unit(wide.coarser) * most + underflow(wide.coarser))
        unknown = ~(most < float(np.finfo(wide.coarser).max) / 2**20)
        # An infinity times a factor whose sign is in doubt.
        if any(((e > 0) & (e >= np.abs(x))).any() for x, e in zip(wide.arrays, wide.errors, strict=True)):
            unknown = unknown | ~np.isfinite(result)
        return [finished(wide, result, np.where(unknown, np.inf, error), call.types[0])]

    return rule


def perturbed(
    floor: Measure | None = None,
    *,
    noise: float = 0,
    fixed: Sequence[int] = (),
    tame: slice = slice(None),
    single: bool = False,
) -> Rule:
    """For other continuous operators, whose conditioning is learnt by shaking the operands by several times
    their errors and last places.

    `floor` and `noise` are as for `pointwise`, and `tame` as for `summed`. The operands at `fixed` are
    settings. A `single` operator may work in `f32` whatever its type.
    """

    def rule(call: Call) -> list[Tensor]:
        wide = call.widened(fixed=fixed)
        require_known(*wide.errors)
        require_tame(wide.arrays[tame])
        coarser = F32 if single else wide.coarser
        step, random = unit(coarser), np.random.default_rng(0)
        radii = [e + 2 * step * finite_size(x) for x, e in zip(wide.arrays, wide.errors, strict=True)]
        errors = [np.zeros(result.shape) for result in wide.results]
        # Errors may all lean one way, which independent draws would hardly ever try.
        for lean in (1, -1, *[0] * TRIALS):
            shaken = [
                np.asarray(x + EXAGGERATION * radius * (lean or random.normal(size=x.shape)), x.dtype)
                if x.dtype in FLOATS and at not in fixed
                else x
                for at, (x, radius) in enumerate(zip(wide.arrays, radii, strict=True))
            ]
            moves = map(distance, call.run(shaken), wide.results)
            errors = [np.maximum(error, move) for error, move in zip(errors, moves, strict=True)]
        units = 8 + np.sqrt(wide.arrays[0].size)
        least = step * (floor(call) if floor else 0) + noise * unit(wide.real) + underflow(coarser)
        return [
            finished(wide, result, error + units * step * finite_size(result) + least, dtype)
            for result, error, dtype in zip(wide.results, errors, call.types, strict=True)
        ]

    return rule


def longest(call: Call) -> int:
    """The length of the first operand's longest axis."""
    return int(max(call.operands[0].values.shape))


def largest(call: Call, at: int = 0) -> float:
    """The size of an operand's largest finite element."""
    return float(finite_size(call.operands[at].real).max(initial=0))
