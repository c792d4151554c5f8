"""Activation functions. ONNX Runtime has no Swish or SwiGLU."""

from collections.abc import Callable

import numpy as np

from scripts.checks.differential.bounds import finite_size, perturbed, pointwise
from scripts.checks.differential.builder import Builder, Row
from scripts.checks.differential.exact import require_exact, unless
from scripts.checks.differential.operators.elementwise import ORDERING, has_nan, unary
from scripts.checks.differential.reference import Call
from scripts.checks.differential.tensors import F32, FLOATS, Skip, Tensor, exactly
from scripts.support.common import Array


def with_settings(**choices: tuple[float | str, ...]) -> Callable[[Builder], object]:
    return lambda g: g.add(g.operand(), **{name: g.maybe(*values) for name, values in choices.items()})


def prelu(g: Builder) -> None:
    x = g.operand()
    g.add(x, g.like(x.dtype, g.narrower(x.shape)))


def along_axis(g: Builder) -> None:
    x = g.operand(1)
    g.add(x, axis=g.axis(x.rank) if x.rank < 2 or g.chance(0.7) else None)


def not_finite(call: Call) -> Array:
    """Where a formula comes to infinity times zero, or the like."""
    return np.asarray(sum(~np.isfinite(x.real) for x in call.operands))


def size(call: Call) -> Array:
    """The error of `x` times a step between 0 and 1, which ONNX defines by a sum that cancels."""
    return 4 * finite_size(call.operands[0].real)


def has_no_greatest(call: Call) -> bool:
    """Minus infinity is the usual mask, but ONNX does not say what a row of nothing else becomes."""
    x = call.operands[0].real
    if np.isfinite(x).all():
        return False
    axis = call.attribute("axis", -1 if call.opset >= 13 else 1) % x.ndim
    return not np.isfinite(x.max(axis if call.opset >= 13 else tuple(range(axis, x.ndim)))).all()


def hard_max(call: Call) -> list[Tensor]:
    (x,) = call.operands
    require_exact(x)
    if np.isnan(x.real).any():
        raise Skip("ONNX does not order NaN")
    ranks = np.unique(x.real, return_inverse=True)[1].reshape(x.values.shape)
    return [exactly(call.run([ranks.astype(F32)])[0].astype(call.types[0]))]


# ONNX Runtime subtracts 1 from an exponential.
EXPONENTIAL = pointwise(8, noise=4, undefined=has_nan)
GATED = pointwise(8, floor=size, undefined=not_finite)
# ONNX's functions for these have their constants in `f32`.
GATED_SINGLE = pointwise(8, floor=size, undefined=not_finite, single=True)

ROWS = [
    Row("Relu", 7, unary, ORDERING, weight=3),
    Row("LeakyRelu", 7, with_settings(alpha=(0.1, 2.0, -0.3)), pointwise(1)),
    Row("PRelu", 7, prelu, pointwise(1, undefined=not_finite), FLOATS),
    Row("ThresholdedRelu", 10, with_settings(alpha=(0.0, 0.3, 2.0)), ORDERING),
    Row("Elu", 7, with_settings(alpha=(0.5, 2.0)), EXPONENTIAL),
    Row("Celu", 12, with_settings(alpha=(0.5, 2.0)), EXPONENTIAL),
    Row("Selu", 7, with_settings(alpha=(0.5, 2.0), gamma=(0.7, 1.5)), EXPONENTIAL),
    # ONNX Runtime's is good only next to 1.
    Row("Sigmoid", 7, unary, pointwise(8, noise=2), weight=2),
    Row(
        "HardSigmoid",
        7,
        with_settings(alpha=(0.5, 0.15), beta=(0.6, 0.0)),
        pointwise(2, cancels=True, undefined=has_nan),
    ),
    Row("HardSwish", 14, unary, GATED_SINGLE),
    # In `f64`, ONNX Runtime's exponential overflows.
    Row("Softplus", 7, unary, pointwise(8, noise=2, undefined=lambda call: call.operands[0].real > 700)),
    Row("Softsign", 7, unary, pointwise(4, undefined=not_finite)),
    Row("Mish", 18, unary, GATED),
    Row("Gelu", 20, with_settings(approximate=("none", "tanh")), GATED_SINGLE),
    Row(
        "Shrink",
        9,
        with_settings(bias=(0.25, 0.5), lambd=(0.5, 1.5)),
        pointwise(1, undefined=has_nan, single=True),
        FLOATS,
    ),
    Row("Softmax", 7, along_axis, unless(has_no_greatest, perturbed(tame=slice(0))), weight=3),
    # ONNX Runtime takes the logarithm of a sum that is just above 1.
    Row("LogSoftmax", 7, along_axis, unless(has_no_greatest, perturbed(noise=16, tame=slice(0))), weight=2),
    Row("Hardmax", 7, along_axis, hard_max),
]
