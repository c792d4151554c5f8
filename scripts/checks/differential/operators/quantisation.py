"""Quantisation. Where ONNX does not fix the order of the arithmetic, scales are powers of two."""

import numpy as np

from scripts.checks.differential.bounds import is_wild, pointwise
from scripts.checks.differential.builder import Builder, Row, Value
from scripts.checks.differential.exact import exact, unless
from scripts.checks.differential.operators.matrices import right_shape
from scripts.checks.differential.operators.windows import filters, image
from scripts.checks.differential.reference import Call
from scripts.checks.differential.tensors import BF16, F16, F32, I8, I16, I32, U8, U16, DType, Shape


def layout(g: Builder, x: Value) -> tuple[Shape, dict[str, int]]:
    """The shape of the scales, for the tensor, an axis or blocks, and the attributes that say so."""
    if g.opset < 13 or not x.rank or g.chance(0.4):
        return (), {}
    axis, block = g.axis(x.rank), g.one_of(2, 3, 16)
    if g.opset < 21 or x.rank < 2 or g.chance(0.5):
        return (x.shape[axis],), {"axis": axis}
    shape = list(x.shape)
    shape[axis] = -(-shape[axis] // block)
    return tuple(shape), {"axis": axis, "block_size": block}


def zero_point(g: Builder, dtype: DType, shape: Shape = ()) -> Value:
    return g.given(g.integers(0 if dtype in (U8, U16) else -20, 100, shape, dtype), 0.8)


def power_of_two(g: Builder, least: int, greatest: int, shape: Shape = (), dtype: DType = F32) -> Value:
    return g.given(g.among([2.0**power for power in range(least, greatest + 1)], shape, dtype), 0.8)


def quantize(g: Builder) -> None:
    x = g.operand(empty=False)
    shape, attributes = layout(g, x)
    dtype = g.one_of(U8, I8, *((U16, I16) if g.opset >= 21 else ()))
    scale = power_of_two(g, -6, 0, shape, x.dtype)
    zero = zero_point(g, dtype, shape) if g.chance(0.8) else None
    y = g.add(x, scale, zero, **attributes)
    if g.chance(0.4):
        g.apply("DequantizeLinear", y, scale, zero, **attributes)


def dequantize(g: Builder) -> None:
    x = g.operand(empty=False)
    shape, attributes = layout(g, x)
    scale = g.given(g.uniform(0.001, 2, shape, g.one_of(F32, F16, BF16) if g.opset >= 19 else F32), 0.8)
    g.add(x, scale, zero_point(g, x.dtype, shape) if x.dtype != I32 and g.chance(0.8) else None, **attributes)


def weights(g: Builder, shape: Shape, dtype: DType) -> Value:
    """Of 7 bits, as ONNX Runtime saturates sums of larger products on some processors."""
    return g.given(g.integers(-64 if dtype == I8 else 0, 63, shape, dtype), 0.7)


def product(g: Builder) -> None:
    is_conv = "Conv" in g.row.op
    x = image(g) if is_conv else g.operand(2, 4, empty=False)
    shape, attributes = filters(g, x) if is_conv else (right_shape(g, x), {})
    w = weights(g, shape, I8 if x.dtype == I8 else g.one_of(U8, I8))
    zeros = [zero_point(g, x.dtype), weights(g, (), w.dtype)]
    if "Integer" in g.row.op:
        g.add(x, w, *zeros[: g.between(0, 2)], **attributes)
        return
    bias = g.given(g.integers(-999, 999, shape[:1], I32)) if is_conv and g.chance(0.5) else None
    result = [power_of_two(g, 0, 3), zero_point(g, x.dtype)]
    g.add(
        x,
        power_of_two(g, -4, -2),
        zeros[0],
        w,
        power_of_two(g, -4, -2),
        zeros[1],
        *result,
        bias,
        **attributes,
    )


def has_no_range(call: Call) -> bool:
    x = call.operands[0].values
    return bool(is_wild(x).any() or not x.any())


ROWS = [
    Row(
        "QuantizeLinear",
        10,
        quantize,
        pointwise(undefined=lambda call: np.isnan(call.operands[0].real), broadcasts=False),
        (F32, F16, BF16),
        weight=1.5,
        until=27,
    ),
    Row("DequantizeLinear", 10, dequantize, pointwise(2, broadcasts=False), until=27),
    Row(
        "DynamicQuantizeLinear",
        11,
        lambda g: g.node(g.row.op, [g.operand(empty=False)], {}, 3),
        unless(has_no_range, exact),
    ),
    *(Row(op, 10, product, exact, weight=0.7) for op in ("MatMulInteger", "ConvInteger")),
    *(Row(op, 10, product, exact, weight=0.7) for op in ("QLinearMatMul", "QLinearConv")),
]
