"""Normalisation."""

import numpy as np

from scripts.checks.differential.bounds import largest, perturbed, pointwise
from scripts.checks.differential.builder import Builder, Row, Value
from scripts.checks.differential.exact import unless
from scripts.checks.differential.reference import Call, corrected
from scripts.checks.differential.tensors import F32
from scripts.support.common import Array


def batch_norm_of(g: Builder, x: Value, constant: float) -> Value:
    channels = x.shape[1:2]
    # Since opset 15 the statistics may be wider than the data.
    dtype = F32 if g.opset >= 15 and x.dtype.itemsize == 2 and g.chance(0.3) else x.dtype
    parameters = [g.elements(dtype, channels) for _ in range(3)]
    variance = g.uniform(0, g.one_of(2, 2, 1e-4, 6e4), channels, dtype)
    operands = [g.given(values, constant) for values in (*parameters, variance)]
    return g.apply("BatchNormalization", x, *operands, epsilon=g.maybe(1e-3))


def instance_norm(g: Builder) -> None:
    x = g.operand(3, empty=False)
    g.add(x, g.like(x.dtype, x.shape[1:2]), g.like(x.dtype, x.shape[1:2]), epsilon=g.maybe(1e-3))


def group_norm(g: Builder) -> None:
    x = g.operand(3, empty=False)
    groups = g.factors(x.shape[1], 2)[0]
    g.add(x, *(g.like(x.dtype, x.shape[1:2]) for _ in range(2)), num_groups=groups, epsilon=g.maybe(1e-3))


def layer_norm(g: Builder) -> None:
    x = g.operand(1, empty=False)
    axis = g.one_of(-1, g.axis(x.rank))
    is_layer = g.row.op == "LayerNormalization"
    parameters = [g.like(x.dtype, x.shape[axis:]) for _ in range(g.between(1, 1 + is_layer))]
    outputs = g.one_of(1, 1, 3) if is_layer else 1
    stash = g.maybe(1, 0 if is_layer and outputs == 1 else 1)
    attributes = {"axis": axis, "epsilon": g.maybe(1e-3, 1e-12), "stash_type": stash}
    g.node(g.row.op, [x, *parameters], attributes, outputs)


def lp_norm(g: Builder) -> None:
    x = g.operand(1, empty=False)
    g.add(x, axis=g.maybe(g.axis(x.rank)), p=g.maybe(1, 2))


def mean_variance_norm(g: Builder) -> None:
    x = g.operand(2, empty=False)
    g.add(x, axes=sorted(g.some(range(x.rank))))


def lrn(g: Builder) -> None:
    x = g.operand(4, 4, empty=False)
    g.add(x, size=g.one_of(1, 3, 5), alpha=g.maybe(0.1), beta=g.maybe(0.5, 1.0), bias=g.maybe(2.0))


def variance_cancels(call: Call) -> bool:
    """ONNX defines these by the mean square less the squared mean, which suits only centred data."""
    x = call.operands[0].real
    if groups := call.attribute("num_groups"):
        x = x.reshape(len(x), groups, -1)
    axes = tuple(call.attribute("axes", [2]))
    return not np.all(x.var(axes) > x.mean(axes) ** 2 / 4)


def centring(call: Call) -> float:
    """The error of a mean, next to the deviation, times the scale."""
    scale = largest(call, 1) if len(call.operands) > 1 else 1
    return float((4 + np.sqrt(call.operands[0].values.size) / 4) * scale)


def offset(call: Call) -> Array:
    """As `centring`, where the mean, and so its rounding, may be large next to the deviation."""
    x = call.operands[0].real
    first = call.attribute("axis", 2) % x.ndim
    axes = tuple(range(first, x.ndim))
    deviation = np.sqrt(x.var(axes, keepdims=True) + call.attribute("epsilon", 1e-5))
    return np.asarray(centring(call) * (1 + np.abs(x.mean(axes, keepdims=True)) / deviation))


def standardised(call: Call, operands: list[Array]) -> Array:
    """MeanVarianceNormalization by its definition. ONNX Runtime leaves out the epsilon."""
    (x,), axes = operands, tuple(call.attribute("axes"))
    return np.asarray((x - x.mean(axes, keepdims=True)) / (x.std(axes, keepdims=True) + np.float32(1e-9)))


def response(call: Call, operands: list[Array]) -> Array:
    """LRN by its definition. ONNX Runtime slides one sum along the channels, which a large one cancels."""
    (x,), size = operands, call.attribute("size")
    squares = np.pad(x * x, [(0, 0), ((size - 1) // 2, size // 2), (0, 0), (0, 0)])
    sums = np.lib.stride_tricks.sliding_window_view(squares, size, 1).sum(-1)
    defaults = {"alpha": 1e-4, "beta": 0.75, "bias": 1.0}
    alpha, beta, bias = (float(np.float32(call.attribute(*named))) for named in defaults.items())
    return np.asarray(x / (bias + alpha / size * sums) ** beta)


ROWS = [
    Row(
        "BatchNormalization",
        7,
        lambda g: batch_norm_of(g, g.operand(2, empty=False), 0.7),
        pointwise(4, cancels=True, broadcasts=False),
        weight=2,
    ),
    Row("InstanceNormalization", 7, instance_norm, perturbed(offset)),
    Row("GroupNormalization", 21, group_norm, unless(variance_cancels, perturbed(centring, single=True))),
    Row("LayerNormalization", 17, layer_norm, perturbed(offset, single=True), weight=3),
    Row("RMSNormalization", 23, layer_norm, perturbed(single=True), weight=2),
    Row("LpNormalization", 7, lp_norm, perturbed()),
    Row(
        "MeanVarianceNormalization",
        9,
        mean_variance_norm,
        unless(variance_cancels, corrected(perturbed(centring), standardised)),
    ),
    Row("LRN", 7, lrn, corrected(perturbed(), response)),
]
