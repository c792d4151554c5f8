"""Attention and its position embedding."""

import numpy as np

from scripts.checks.differential.bounds import largest, perturbed
from scripts.checks.differential.builder import Builder, Row
from scripts.checks.differential.reference import Call
from scripts.checks.differential.tensors import BOOL, I64


def attention(g: Builder) -> None:
    dtype, batch, shared, length = g.dtype(), g.between(1, 2), g.between(1, 2), g.size(33)
    heads, width, keys, value_width = shared * g.between(1, 2), g.size(17), g.size(65), g.size(17)
    shapes = [(batch, heads, length, width), (batch, shared, keys, width), (batch, shared, keys, value_width)]
    attributes = {"scale": g.maybe(0.5), "softcap": g.maybe(2.0), "is_causal": g.maybe(0, 1)}
    if g.chance(0.4):
        shapes = [(batch, rows, count * columns) for _, count, rows, columns in shapes]  # type: ignore[misc]
        attributes |= {"q_num_heads": heads, "kv_num_heads": shared}
    # The first key is never masked: ONNX does not say what attending to nothing gives.
    allowed = g.elements(BOOL, (length, keys)) | (np.arange(keys) == 0)
    mask = g.maybe(allowed, g.uniform(-3, 0, (length, keys), dtype))
    operands = [g.given(g.uniform(-2, 2, shape, dtype), 0.2) for shape in shapes[:2]]
    g.add(*operands, g.like(dtype, shapes[2]), None if mask is None else g.given(mask), **attributes)


def rotary_embedding(g: Builder) -> None:
    dtype, half = g.dtype(), g.size(16)
    batch, heads, length = g.shape(3, 60)
    width = 2 * half + g.one_of(0, 0, 2)
    is_flat, is_indexed = g.chance(0.4), g.chance(0.5)
    x = g.like(dtype, (batch, length, heads * width) if is_flat else (batch, heads, length, width))
    table = (length + 3, half) if is_indexed else (batch, length, half)
    g.add(
        x,
        *(g.given(g.uniform(-1, 1, table, dtype)) for _ in range(2)),
        g.given(g.integers(0, length + 2, (batch, length), I64)) if is_indexed else None,
        interleaved=g.maybe(0, 1),
        num_heads=heads if is_flat else None,
        rotary_embedding_dim=2 * half if width > 2 * half else None,
    )


def values_size(call: Call) -> float:
    return 16 * largest(call, 2)


ROWS = [
    Row("Attention", 23, attention, perturbed(values_size, single=True), weight=2),
    Row("RotaryEmbedding", 23, rotary_embedding, perturbed(), weight=2),
]
