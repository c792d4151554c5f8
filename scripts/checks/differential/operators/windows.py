"""Convolution, pooling and patches."""

import math
from typing import Any

import numpy as np

from scripts.checks.differential.bounds import largest, longest, perturbed, summed
from scripts.checks.differential.builder import Builder, Row, Value
from scripts.checks.differential.exact import moved, ordered, unless
from scripts.checks.differential.operators.normalisation import batch_norm_of
from scripts.checks.differential.reference import Call
from scripts.checks.differential.tensors import FLOATS, I64


def window(g: Builder, sizes: tuple[int, ...], dilates: bool = True) -> dict[str, Any]:
    """The attributes of a window that fits these sizes."""
    kernel = [g.between(1, min(size, g.one_of(3, 3, 5))) for size in sizes]
    strides = [g.one_of(1, 1, 2, 3) for _ in sizes]
    if g.chance(0.2):
        # ONNX Runtime pads by a negative amount where a stride is longer than the window.
        strides = [min(stride, length) for stride, length in zip(strides, kernel, strict=True)]
        return {
            "kernel_shape": kernel,
            "strides": strides,
            "auto_pad": g.one_of("SAME_UPPER", "SAME_LOWER", "VALID"),
        }
    dilations = [
        g.between(1, 2) if 2 * length - 1 <= size else 1 for length, size in zip(kernel, sizes, strict=True)
    ]
    return {
        "kernel_shape": kernel,
        "strides": g.maybe(strides, strides),
        "pads": g.maybe(*[[g.between(0, length - 1) for length in kernel * 2]] * 2),
        "dilations": g.maybe(dilations) if dilates else None,
    }


def image(g: Builder, least: int = 3, greatest: int = 5) -> Value:
    return g.operand(least, greatest, most=5000, empty=False)


def filters(g: Builder, x: Value) -> tuple[tuple[int, ...], dict[str, Any]]:
    """The shape of a convolution's weights, and its attributes."""
    groups = g.one_of(1, 1, x.shape[1], g.factors(x.shape[1], 2)[0])
    attributes = window(g, x.shape[2:])
    room = min(20_000 * x.shape[1] // x.size, 2000 * groups // x.shape[1]) // groups
    shape = (groups * g.size(min(room, 70)), x.shape[1] // groups, *attributes["kernel_shape"])
    return shape, {**attributes, "group": groups}


def conv(g: Builder) -> None:
    """Often with the scales and shifts that `batchnorm` folds."""
    x = image(g)
    shape, attributes = filters(g, x)
    bias = g.given(g.elements(x.dtype, shape[:1]), 0.8) if g.chance(0.6) else None
    y = g.add(x, g.given(g.elements(x.dtype, shape), 0.8), bias, **attributes)
    for _ in range(g.one_of(0, 0, 1, 1, 3)):
        if g.chance(0.6):
            y = batch_norm_of(g, y, 1)
        else:
            channels = g.one_of((), (shape[0], *[1] * (x.rank - 2)))
            y = g.apply(g.one_of("Mul", "Add"), y, g.constant(g.elements(x.dtype, channels)))


def conv_transpose(g: Builder) -> None:
    x = g.operand(3, 5, most=600, empty=False)
    groups, rank = g.one_of(1, g.factors(x.shape[1], 2)[0]), x.rank - 2
    kernel, strides = ([g.between(1, 3) for _ in range(rank)] for _ in range(2))
    features = g.between(1, 5)
    g.add(
        x,
        g.like(x.dtype, (x.shape[1], features, *kernel)),
        g.like(x.dtype, (features * groups,)) if g.chance(0.5) else None,
        group=groups,
        strides=strides,
        dilations=g.maybe([g.between(1, 2) for _ in kernel]),
        pads=g.maybe([g.between(0, (length - 1) // 2) for length in kernel * 2]),
        output_padding=g.maybe([g.between(0, stride - 1) for stride in strides]),
    )


def ceil_mode(g: Builder, since: int, attributes: dict[str, Any]) -> int | None:
    return g.maybe(0, 1) if g.opset >= since and "auto_pad" not in attributes else None


def max_pool(g: Builder) -> None:
    x = image(g)
    attributes = window(g, x.shape[2:], g.opset >= 10)
    outputs = g.between(1, 2) if g.opset >= 8 else 1
    order = g.maybe(0, 1) if outputs == 2 else None
    g.node(
        "MaxPool",
        [x],
        {**attributes, "ceil_mode": ceil_mode(g, 10, attributes), "storage_order": order},
        outputs,
    )


def average_pool(g: Builder) -> None:
    x = image(g)
    attributes = window(g, x.shape[2:], g.opset >= 19)
    # With `ceil_mode`, ONNX Runtime before opset 19 counts what is past the padding, and mxray documents
    # that it refuses dilations.
    ceil = ceil_mode(g, 10, attributes)
    counts = None if ceil and (g.opset < 19 or attributes["dilations"]) else g.maybe(0, 1)
    g.add(x, **attributes, ceil_mode=ceil, count_include_pad=counts)


def lp_pool(g: Builder) -> None:
    x = image(g)
    attributes = window(g, x.shape[2:], g.opset >= 18)
    g.add(x, **attributes, ceil_mode=ceil_mode(g, 18, attributes), p=g.maybe(1, 2, 3))


def max_unpool(g: Builder) -> None:
    x = g.operand(3, 4, most=1000, empty=False)
    kernel = [g.between(1, 3) for _ in x.shape[2:]]
    places = g.arrays.choice(x.size * math.prod(kernel), x.shape, replace=False)
    g.add(x, g.given(places.astype(I64)), kernel_shape=kernel, strides=kernel)


def positions(sizes: tuple[int, ...], attributes: dict[str, Any]) -> list[int]:
    """How many places a window takes along each axis."""
    rank = len(sizes)
    pads = np.array(attributes.get("pads") or [0] * 2 * rank)
    reach = (np.array(attributes["kernel_shape"]) - 1) * (attributes.get("dilations") or 1) + 1
    return list(map(int, (sizes + pads[:rank] + pads[rank:] - reach) // (attributes.get("strides") or 1) + 1))


def explicit_window(g: Builder, sizes: tuple[int, ...]) -> dict[str, Any]:
    return {name: value for name, value in window(g, sizes).items() if name != "auto_pad"}


def col_to_im(g: Builder) -> None:
    # In three dimensions ONNX Runtime puts elements elsewhere than ONNX's reference does.
    sizes = g.shape(2, 150)
    attributes = explicit_window(g, sizes)
    count, block = math.prod(positions(sizes, attributes)), attributes.pop("kernel_shape")
    x = g.like(g.dtype(), (g.between(1, 2), g.between(1, 3) * math.prod(block), count))
    g.add(x, g.ints(sizes), g.ints(block), **attributes)


def deform_conv(g: Builder) -> None:
    x = g.operand(4, 4, most=500, empty=False)
    attributes, features = explicit_window(g, x.shape[2:]), g.between(1, 4)
    taps, places = math.prod(attributes["kernel_shape"]), positions(x.shape[2:], attributes)
    w = g.like(x.dtype, (features, x.shape[1], *attributes["kernel_shape"]))
    offsets = g.given(g.uniform(-2, 2, (x.shape[0], 2 * taps, *places), x.dtype))
    mask = g.given(g.uniform(0, 1, (x.shape[0], taps, *places), x.dtype)) if g.chance(0.5) else None
    g.add(x, w, offsets, g.like(x.dtype, (features,)) if g.chance(0.5) else None, mask, **attributes)


def taps(call: Call) -> int:
    return math.prod(call.attribute("kernel_shape"))


def weights_each(call: Call) -> float:
    w = call.operands[1].values
    return float(w.size / w.shape[call.node.op == "ConvTranspose"] + 2)


def pads_infinity(call: Call) -> bool:
    """Whether padding is a zero, which makes a NaN with such a weight, or is left out is not said."""
    pads = any(call.attribute("pads", [])) or call.attribute("auto_pad", "").startswith("SAME")
    return pads and not np.isfinite(call.operands[1].real).all()


def displaced(call: Call) -> float:
    """A coordinate's error grows with the image."""
    return weights_each(call) * largest(call) * largest(call, 1) * longest(call)


# A root that is taken as a power errs with the logarithm of its operand.
ROOT_UNITS = 32

ROWS = [
    Row("Conv", 7, conv, unless(pads_infinity, summed(weights_each)), weight=4),
    Row("ConvTranspose", 7, conv_transpose, summed(weights_each), weight=2),
    Row("MaxPool", 7, max_pool, ordered, weight=2),
    Row("AveragePool", 7, average_pool, summed(taps), weight=2),
    Row("LpPool", 7, lp_pool, summed(lambda call: taps(call) + ROOT_UNITS, tame=slice(1))),
    Row("GlobalMaxPool", 7, lambda g: g.add(image(g)), ordered),
    Row("GlobalAveragePool", 7, lambda g: g.add(image(g)), summed()),
    Row(
        "GlobalLpPool",
        7,
        lambda g: g.add(image(g), p=g.maybe(1, 2, 3)),
        summed(lambda call: math.prod(call.operands[0].values.shape[2:]) + ROOT_UNITS, tame=slice(1)),
        until=21,
    ),
    Row("MaxUnpool", 9, max_unpool, moved()),
    Row("Col2Im", 18, col_to_im, summed(lambda call: int(call.operands[2].values.prod()), slice(1)), FLOATS),
    Row("DeformConv", 19, deform_conv, perturbed(displaced), weight=0.5),
]
