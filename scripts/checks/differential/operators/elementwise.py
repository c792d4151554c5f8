"""Arithmetic, comparisons, logic and casts."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from scripts.checks.differential.bounds import pointwise, unit
from scripts.checks.differential.builder import Builder, Row, allowed_types
from scripts.checks.differential.exact import extremes, moved, require_exact, unless
from scripts.checks.differential.reference import Call, corrected
from scripts.checks.differential.tensors import (
    BOOL,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    INTEGERS,
    SIGNED,
    Tensor,
    code,
    distance,
    exactly,
    except_where,
    rounded,
)
from scripts.support.common import Array


def unary(g: Builder) -> None:
    g.add(g.operand())


def within(least: float, greatest: float) -> Callable[[Builder], None]:
    """For a function that is NaN on most numbers."""

    def build(g: Builder) -> None:
        x = g.operand()
        g.add(x if g.chance(0.5) else g.given(g.uniform(least, greatest, x.shape, x.dtype), 0.2))

    return build


def twice(g: Builder) -> None:
    x = g.add(g.operand())
    if g.chance(0.3):
        g.add(x)


def binary(g: Builder) -> None:
    x = g.operand()
    g.add(*g.some([x, g.partner(x)], 2))


def arithmetic(g: Builder) -> None:
    """Sometimes with a constant that `simplify` looks for."""
    if g.chance(0.85):
        return binary(g)
    x = g.operand()
    g.add(*g.some([x, g.constant(np.full(g.narrower(x.shape), g.one_of(0, 1), x.dtype))], 2))


def variadic(g: Builder) -> None:
    x = g.operand()
    shapes = [g.narrower(x.shape) if g.opset >= 8 else x.shape for _ in range(g.between(0, 3))]
    g.add(*g.some([x, *(g.like(x.dtype, shape) for shape in shapes)], 4))


def divide(g: Builder, **attributes: int | None) -> None:
    x = g.operand()
    if g.chance(0.2):
        divisor = g.constant(np.array(g.one_of(1, 2, 3, 7, 8, 64), x.dtype))
    elif x.dtype in FLOATS:
        divisor = g.partner(x)
    else:
        values = g.elements(x.dtype, g.compatible(x.shape))
        divisor = g.given(np.where(values == 0, np.array(5, x.dtype), values))
    if g.row.op == "Mod":
        attributes["fmod"] = 1 if x.dtype in FLOATS and g.opset < 28 else g.maybe(0, 1)
    g.add(x, divisor, **attributes)


def power(g: Builder) -> None:
    x = g.operand()
    shape = g.one_of((), g.compatible(x.shape))
    dtype = g.one_of(x.dtype, x.dtype, F32, I32, I64) if g.opset >= 12 else x.dtype
    if x.dtype in INTEGERS:
        exponent = g.given(g.integers(0, g.one_of(2, 5, 19, 39), shape, g.one_of(I32, I64)))
    elif dtype in INTEGERS:
        exponent = g.given(g.integers(-3, 5, shape, dtype))
    elif g.chance(0.6):
        exponent = g.given(g.among([2, 2, 2, 1, 0, 3, -1, 0.5, -0.5, 1.5], shape, dtype), 0.8)
    else:
        exponent = g.partner(x, dtype)
    g.add(x, exponent)


def clip(g: Builder) -> None:
    x = g.operand()
    if g.opset < 11:
        g.add(x, min=g.one_of(-1.0, 0.0, 0.3), max=g.one_of(0.5, 6.0))
    else:
        g.add(x, *(g.given(g.elements(x.dtype, ())) if g.chance(0.8) else None for _ in range(2)))


def shift(g: Builder) -> None:
    x = g.operand()
    # Before opset 28, a count of the type's width or more is undefined.
    most = 8 * x.dtype.itemsize + (2 if g.opset >= 28 else -1)
    counts = g.integers(0, most, g.compatible(x.shape), x.dtype)
    g.add(x, g.given(counts), direction=g.one_of("LEFT", "RIGHT"))


def where(g: Builder) -> None:
    types = allowed_types("Where", g.opset, 1)
    recent = [x for x in g.values if x.dtype in types]
    x = recent[-1] if recent else g.fresh(g.one_of(*types), g.shape(3, 4096))
    condition = g.partner(x, BOOL)
    other = g.like(x.dtype, g.narrower(np.broadcast_shapes(x.shape, condition.shape)))
    g.add(condition, *g.some([x, other], 2))


def cast(g: Builder) -> None:
    x = g.operand()
    y = g.add(x, to=code(g.one_of(*g.types())))
    if g.chance(0.2):
        g.add(y, to=code(x.dtype))


def bit_cast(g: Builder) -> None:
    x = g.operand()
    g.add(x, to=code(g.one_of(*(dtype for dtype in g.types() if dtype.itemsize == x.dtype.itemsize))))


def dropout(g: Builder) -> None:
    x = g.operand()
    if g.opset < 12:
        g.add(x, ratio=g.maybe(0.3))
    else:
        g.node("Dropout", [x, g.maybe(g.constant(np.array(0.3, F32)))], {}, g.between(1, 2))


def has_nan(call: Call) -> Array:
    """ONNX does not say which of a number and a NaN is the greater."""
    return np.asarray(sum(np.isnan(x.real) for x in call.operands))


def clips_infinity(call: Call) -> Array:
    """ONNX's text makes an omitted bound the greatest finite number, but its function leaves it out."""
    return np.asarray(has_nan(call) + np.isinf(call.operands[0].real) * (len(call.operands) < 3))


def near_zero(x: Tensor) -> Array:
    """Where the sign is in doubt. ONNX does not give most computed zeros one."""
    return np.asarray((np.abs(x.real) <= 2 * x.error) & (not x.verbatim))


def traps(call: Call) -> bool:
    a, b = (x.values for x in call.operands)
    overflows = a.dtype in SIGNED and ((a == np.iinfo(a.dtype).min) & (b == -1)).any()
    return a.dtype in INTEGERS and bool(overflows or (b == 0).any())


def inexact(call: Call) -> Array:
    return np.asarray(sum(x.error for x in call.operands))


def may_be_equal(call: Call) -> Array:
    a, b = call.operands
    return np.asarray((inexact(call) > 0) & (np.abs(a.real - b.real) <= inexact(call)))


def circular(call: Call, operands: list[Array]) -> Array:
    """The C library's. Near a zero, ONNX Runtime's is off by hundreds of last places."""
    return np.asarray({"Sin": np.sin, "Cos": np.cos}[call.node.op](operands[0]))


def far_angle(call: Call) -> Array:
    """mxray documents NaN for an `f64` beyond 2⁴⁶."""
    (x,) = call.operands
    return np.asarray((x.error > 0.01) | ((np.abs(x.real) >= 2.0**46) & (x.values.dtype == F64)))


def near_pole(call: Call) -> Array:
    (x,) = call.operands
    error = x.error + (np.abs(x.real) * unit(F32) if x.values.dtype == F64 else 0)
    return np.asarray(np.abs(np.cos(x.real)) < 16 * error)


def powers(call: Call) -> list[Tensor]:
    base, exponent = call.operands
    if base.values.dtype in INTEGERS:
        # ONNX Runtime takes these through `f64`, and is itself inexact past 2⁵³.
        require_exact(base, exponent)
        overflows = np.abs(base.real) ** exponent.real >= 0.999 * extremes(base.values.dtype)[1]
        return [except_where(overflows, np.asarray(base.values ** exponent.values.astype(base.values.dtype)))]
    doubtful = (near_zero(base) & (exponent.real <= exponent.error)) | (
        (base.real <= 0) & (exponent.error > 0)
    )
    # ONNX Runtime takes a power of 0.5 as a root, which differs at minus infinity.
    doubtful = doubtful | ((base.real == -np.inf) & (exponent.real == 0.5))
    size = np.nan_to_num(np.abs(base.real) ** exponent.real, posinf=0)
    # The documented error in `f64`.
    growth = 4 * np.abs(np.log(size + (size == 0))) if base.values.dtype == F64 else 0
    return pointwise(4, floor=lambda _: size * growth, undefined=lambda _: doubtful)(call)


def converted(call: Call) -> list[Tensor]:
    x, (dtype,) = call.operands[0], call.types
    node = replace(call.node, op="Cast", inputs=call.node.inputs[:1])
    plain = Call(node, call.opset, call.scope)
    if dtype not in FLOATS:
        least, greatest = extremes(dtype)
        fits = (x.real - x.error >= least) & (x.real + x.error < greatest)
        undefined = (x.error > 0) & near_zero(x) if dtype == BOOL else ~fits & (x.values.dtype in FLOATS)
        return pointwise(undefined=lambda _: undefined)(plain.changed(to=code(dtype)))
    (result,) = plain.changed(to=code(F64 if dtype == F64 else F32)).widened().results
    # A cast to 16 bits may go through `f32`, and so round twice.
    twice = distance(result, x.real) * 2 if dtype.itemsize == 2 else 0
    error = np.where(x.error > 0, x.error + distance(result, x.real), 0) + np.where(
        np.isinf(result), 0, twice
    )
    return [rounded(result, error, dtype)]


def reinterpreted(call: Call) -> list[Tensor]:
    (x,), (dtype,) = call.operands, call.types
    # ONNX Runtime's interface has no `bf16`, so it is given the same bits as integers.
    size = dtype.itemsize
    (bits,) = call.changed(to=code(np.dtype(f"u{size}"))).run([x.values.view(f"i{size}")])
    vague = np.isnan(x.real) | (near_zero(x) & (x.values.dtype in FLOATS))
    result = bits.view(dtype)
    # A NaN may signal, which libraries treat in their own ways.
    return [except_where((x.error > 0) | vague | np.isnan(result.astype(F64)), result)]


def undropped(call: Call) -> list[Tensor]:
    masks = call.widened(reals=[F32]).results[1:]
    return [call.operands[0], *map(exactly, masks)]


EXACT = pointwise()
ORDERING = pointwise(undefined=has_nan)
FUNCTION = pointwise(8)

ROWS = [
    *(Row(op, 7, arithmetic, EXACT, weight=5) for op in ("Add", "Sub", "Mul")),
    Row("Div", 7, divide, unless(traps, pointwise(undefined=lambda c: near_zero(c.operands[1]))), weight=3),
    Row("Mod", 10, divide, unless(traps, pointwise(undefined=inexact)), weight=2),
    Row("Pow", 7, power, powers, weight=2),
    *(Row(op, 7, variadic, pointwise(2, cancels=True)) for op in ("Sum", "Mean")),
    *(Row(op, 7, variadic, ORDERING) for op in ("Min", "Max")),
    Row("Clip", 7, clip, pointwise(undefined=clips_infinity)),
    Row("Neg", 7, twice, EXACT),
    *(Row(op, 7, unary, EXACT) for op in ("Abs", "Floor", "Ceil")),
    Row("Round", 11, unary, EXACT),
    Row("Sign", 9, unary, ORDERING),
    Row("Reciprocal", 7, unary, pointwise(1, undefined=lambda call: near_zero(call.operands[0]))),
    Row("Sqrt", 7, within(0, 9), pointwise(1)),
    Row("Exp", 7, unary, pointwise(4)),
    Row("Log", 7, within(0, 9), pointwise(4)),
    Row("Erf", 9, unary, pointwise(12), FLOATS),
    # Near their zeros, ONNX Runtime's are several units off in `f64`.
    *(Row(op, 7, unary, corrected(pointwise(4, undefined=far_angle), circular)) for op in ("Sin", "Cos")),
    Row("Tan", 7, unary, pointwise(8, undefined=lambda call: far_angle(call) | near_pole(call))),
    *(Row(op, 7, within(-1, 1), FUNCTION) for op in ("Asin", "Acos")),
    *(Row(op, 7, unary, FUNCTION) for op in ("Atan", "Tanh")),
    *(Row(op, 9, unary, FUNCTION) for op in ("Sinh", "Cosh", "Asinh")),
    Row("Acosh", 9, within(1, 9), FUNCTION),
    Row("Atanh", 9, within(-1, 1), FUNCTION),
    Row("Equal", 7, binary, pointwise(undefined=may_be_equal), weight=2),
    *(Row(op, 7, binary, EXACT) for op in ("Less", "Greater", "And", "Or", "Xor")),
    *(Row(op, 12, binary, EXACT) for op in ("LessOrEqual", "GreaterOrEqual")),
    Row("IsNaN", 9, unary, EXACT),
    Row(
        "IsInf",
        10,
        lambda g: g.add(g.operand(), detect_negative=g.maybe(0, 1), detect_positive=g.maybe(0, 1)),
        EXACT,
    ),
    Row("Where", 9, where, moved(slice(1, 3)), weight=3),
    Row("Not", 7, twice, EXACT),
    Row("BitwiseNot", 18, twice, EXACT),
    *(Row(f"Bitwise{op}", 18, binary, EXACT) for op in ("And", "Or", "Xor")),
    Row("BitShift", 11, shift, EXACT),
    Row("Cast", 7, cast, converted, weight=4),
    Row("CastLike", 15, lambda g: g.add(g.operand(), g.like(g.one_of(*g.types()), ())), converted),
    Row("BitCast", 26, bit_cast, reinterpreted, (*INTEGERS, *FLOATS), weight=2),
    Row("Identity", 7, unary, moved()),
    Row("Dropout", 7, dropout, undropped),
]
