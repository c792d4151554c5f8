"""Operators that read between elements. Those that take the nearest get coordinates that are exact."""

from dataclasses import replace

import numpy as np

from scripts.checks.differential.bounds import largest, perturbed
from scripts.checks.differential.builder import Builder, Row
from scripts.checks.differential.exact import moved
from scripts.checks.differential.reference import Call, corrected
from scripts.checks.differential.tensors import F32, FLOATS, I64, Tensor, narrowed
from scripts.support.common import Array

SCALES = (0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 2, 3)


def resize(g: Builder) -> None:
    x = g.operand(2, 4, most=2000, empty=False)
    is_modern = g.opset >= 11
    mode = g.one_of("nearest", "linear", "cubic" if is_modern else "linear") if x.dtype in FLOATS else None
    if mode in ("linear", "cubic") and x.rank == 3:
        mode = "nearest"
    # Where a length times its scale is not whole, ONNX Runtime and ONNX's reference differ on which counts.
    choices = [[s for s in SCALES if (size * s) % 1 == 0 and (s >= 1 or is_modern)] for size in x.shape[-2:]]
    scales = np.array([*[1] * (x.rank - 2), *(g.one_of(*some) for some in choices)], F32)
    if not is_modern:
        as_attribute = g.opset < 9
        g.add(
            x,
            None if as_attribute else g.constant(scales),
            mode=mode,
            scales=scales.tolist() if as_attribute else None,
        )
        return
    transforms = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": g.maybe(*transforms, g.since(19, "half_pixel_symmetric")),
        "nearest_mode": g.maybe("round_prefer_ceil", "floor", "ceil") if mode in (None, "nearest") else None,
        "cubic_coeff_a": g.maybe(-0.5) if mode == "cubic" else None,
        "exclude_outside": g.maybe(1) if mode == "cubic" else None,
    }
    nothing = g.constant(np.zeros(0, F32)) if g.opset < 13 else None
    sizes = (np.array(x.shape) * scales).astype(I64)
    if mode in ("linear", "cubic") and g.chance(0.5):
        sizes[-2:] += g.integers(0, 2, (2,), I64)
    if g.chance(0.5):
        g.add(x, nothing, g.constant(scales), **attributes)
    else:
        g.add(x, nothing, nothing, g.constant(sizes), **attributes)


def grid_sample(g: Builder) -> None:
    x = g.operand(4, 5 if g.opset >= 20 else 4, most=2000, empty=False)
    names = ("linear", "cubic") if g.opset >= 20 else ("bilinear", "bicubic")
    mode = g.one_of("nearest", *names[: 6 - x.rank])
    padding = g.maybe("zeros", "border", "reflection")
    shape = (x.shape[0], *g.shape(x.rank - 2, min(40, 20_000 // (x.shape[0] * x.shape[1]))), x.rank - 2)
    grid = g.integers(-40, 40, shape, I64) / 16 if mode == "nearest" else g.arrays.uniform(-1.6, 1.6, shape)
    if padding == "border" and mode != names[1] and g.chance(0.5):
        grid = g.sprinkled(grid, [6e4, -6e4] if x.dtype == FLOATS[0] else [3e9, -3e9, 1e12])
    g.add(x, g.given(narrowed(grid, x.dtype)), mode=mode, padding_mode=padding, align_corners=g.maybe(0, 1))


def from_the_border(call: Call, operands: list[Array]) -> Array:
    """Far outside, ONNX Runtime's weights cancel. With `border`, any place past the edge reads the same."""
    x, grid = operands
    is_clamped = call.attribute("padding_mode") == "border" and "cubic" not in call.attribute("mode")
    return np.asarray(call.run([x, np.clip(grid, -2, 2) if is_clamped else grid])[0])


def affine_grid(g: Builder) -> None:
    rank, batch = g.between(2, 3), g.between(1, 3)
    sizes = [size + 1 for size in g.shape(rank, 200)]
    g.add(g.like(g.dtype(), (batch, rank, rank + 1)), g.ints([batch, 2, *sizes]), align_corners=g.maybe(0, 1))


def roi_align(g: Builder) -> None:
    x, count = g.operand(4, 4, most=1000, empty=False), g.between(1, 4)
    # Samples beyond the image count as zero, which is a step, so the boxes stay inside it.
    corners = np.sort(g.integers(0, 4, (count, 2, 2), I64), 1) * (np.minimum(x.shape[:1:-1], 33) - 1) / 4
    g.add(
        x,
        g.given(narrowed(corners.reshape(count, 4), x.dtype)),
        g.given(g.integers(0, x.shape[0] - 1, (count,), I64)),
        output_height=g.maybe(2, 4),
        output_width=g.maybe(2, 3),
        sampling_ratio=g.between(1, 3),
        spatial_scale=g.maybe(0.5),
        coordinate_transformation_mode=g.since(16, g.maybe("half_pixel", "output_half_pixel")),
    )


def slope(call: Call) -> float:
    """A coordinate's error grows with the image, and neighbours may differ by twice the largest element."""
    shape = call.operands[0].values.shape
    return 2 * largest(call) * (8 + int(max(shape[2:] or shape)))


def resized(call: Call) -> list[Tensor]:
    if call.attribute("mode", "nearest") == "nearest":
        return moved()(call)
    return perturbed(slope, fixed=(1, 2, 3))(call)


def sampled(call: Call) -> list[Tensor]:
    if call.attribute("mode") != "nearest":
        return corrected(perturbed(slope, tame=slice(1)), from_the_border)(call)
    grid = call.operands[1]
    scope = {**call.scope, call.node.inputs[1]: Tensor(grid.values.astype(F32), grid.error)}
    return [replace(y, verbatim=False) for y in moved()(Call(call.node, call.opset, scope))]


ROWS = [
    Row("Upsample", 7, resize, resized, weight=2, until=9),
    Row("Resize", 10, resize, resized, weight=3),
    Row("GridSample", 16, grid_sample, sampled, FLOATS, weight=2),
    Row("AffineGrid", 20, affine_grid, perturbed(lambda call: 16 * largest(call))),
    Row("RoiAlign", 10, roi_align, perturbed(slope), weight=0.5, until=21),
]
