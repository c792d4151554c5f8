"""Operators whose results are known when compiling."""

import numpy as np

from scripts.checks.differential.builder import Builder, Row, Value
from scripts.checks.differential.exact import exact, of_shape
from scripts.checks.differential.reference import Call
from scripts.checks.differential.tensors import (
    BF16,
    BOOL,
    F32,
    F64,
    I16,
    I32,
    I64,
    TYPES,
    UNSIGNED,
    Tensor,
    code,
    exactly,
)


def shape_of(g: Builder, x: Value) -> Value:
    """The shape of `x`, as exporters give it or as a constant."""
    return g.apply("Shape", x) if g.chance(0.4) else g.ints(x.shape)


def constant(g: Builder) -> None:
    g.values.append(g.add(value=g.elements(g.dtype(), g.shape(g.between(0, 3), 300))))


def constant_of_shape(g: Builder) -> None:
    shape = shape_of(g, g.one_of(*g.values)) if g.values else g.ints(g.shape(2, 300))
    dtype = g.one_of(*(dtype for dtype in TYPES if dtype != BF16 or g.opset >= 20))
    g.add(shape, value=g.maybe(g.elements(dtype, (1,))))


def eye_like(g: Builder) -> None:
    g.add(g.operand(2, 2), k=g.maybe(-2, 1, 40), dtype=g.maybe(code(g.dtype())))


def numbers(g: Builder) -> None:
    dtype, start = g.dtype(), g.between(-9, 9)
    step = g.one_of(1, 1, 3, -2) * (g.one_of(1, 0.25) if dtype in (F32, F64) else 1)
    limit = start + step * g.one_of(0, g.size(), g.size()) + g.between(0, 1)
    g.add(*(g.constant(np.array(number, dtype)) for number in (start, limit, step)))


def non_zero(g: Builder) -> None:
    g.add(g.constant(g.integers(0, 1, g.shape(g.between(1, 3), 100), BOOL).astype(g.dtype())))


def shape(g: Builder) -> None:
    g.add(g.operand(), start=g.since(15, g.maybe(1, -2, -9)), end=g.since(15, g.maybe(2, -1, 9)))


def literal(call: Call) -> list[Tensor]:
    return [exactly(call.attribute("value"), verbatim=True)]


def filled(call: Call) -> list[Tensor]:
    value = call.attribute("value", np.zeros(1, F32))
    (blank,) = call.changed(value=np.zeros(1, F32)).run([call.operands[0].values])
    return [exactly(np.full(blank.shape, value[0], value.dtype), verbatim=True)]


def eye(call: Call) -> list[Tensor]:
    return [exactly(of_shape(call.changed(dtype=code(F32)))[0].values.astype(call.types[0]))]


ROWS = [
    Row("Constant", 7, constant, literal, weight=0.5),
    Row("ConstantOfShape", 9, constant_of_shape, filled),
    Row("EyeLike", 9, eye_like, eye, weight=0.5),
    Row("NonZero", 9, non_zero, exact, (BOOL, F32, I32, I64, *UNSIGNED), weight=0.5),
    Row("Range", 11, numbers, exact, (I16, I32, I64, F32, F64)),
    Row("Shape", 7, shape, of_shape, weight=0.5),
    Row("Size", 7, lambda g: g.add(g.operand()), of_shape, weight=0.5),
]
