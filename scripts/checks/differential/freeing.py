"""Leaves a graph's lengths, and the operands that decide its shapes, to each run. Finds other runs of it."""

from dataclasses import replace

import numpy as np

from scripts.checks.differential.draws import Draws
from scripts.checks.differential.graph import Graph, nested
from scripts.checks.differential.reference import settled
from scripts.checks.differential.tensors import Skip
from scripts.support.common import Array

RUNS = 3
TRIES = 8
RANGES = {"any": "0..", "some": "1..", "few": "0..6000"}
"""By the first word of a dimension's name."""

DECIDING = {
    "Compress": [1],
    "ConstantOfShape": [0],
    "Expand": [1],
    "NonZero": [0],
    "OneHot": [1],
    "Pad": [1],
    "Range": [0, 1, 2],
    "Reshape": [1],
    "Resize": [2, 3],
    "Slice": [1, 2, 4],
    "Split": [1],
    "Tile": [1],
    "TopK": [1],
}
"""The operands whose values decide a shape."""

RIGID = {
    *("Attention", "MaxUnpool", "Resize", "ReverseSequence", "RoiAlign", "Scatter", "ScatterElements"),
    *("ScatterND", "TensorScatter", "Upsample"),
}
"""Their operands are drawn so that there is one right answer, which other sizes would undo."""


def freed(graph: Graph, seed: int, may_shrink: bool) -> list[Graph]:
    """The graph with free dimensions, once for each run."""
    g, nodes = Draws(seed), list(nested(graph.nodes))
    operands = [(node.op, at, name) for node in nodes for at, name in enumerate(node.inputs)]
    deciding = [
        name for op, at, name in operands if at in DECIDING.get(op, []) and name in graph.initializers
    ]
    deciding = [name for name in deciding if graph.initializers[name].size and g.chance(0.6)]
    first = replace(
        graph,
        inputs=graph.inputs | {name: graph.initializers[name] for name in deciding},
        initializers={name: x for name, x in graph.initializers.items() if name not in deciding},
        symbols=symbols(g, graph, seed),
    )
    runs = [first]
    for _ in range(0 if RIGID.intersection(node.op for node in nodes) else TRIES):
        if len(runs) < RUNS and (other := another_run(g, first, deciding, may_shrink)):
            runs.append(other)
    return runs


def symbols(g: Draws, graph: Graph, seed: int) -> dict[str, list[str | None]]:
    """Axes of one length mostly share a name. Only a run can compare one that has its own."""
    sizes = sorted({size for values in graph.inputs.values() for size in values.shape})
    stems = {
        size: f"{g.one_of(*(kind for kind in RANGES if size or kind != 'some'))}_{seed}_{size}"
        for size in sizes
        if size <= 6000 and g.chance(0.2 if size == 1 else 0.7)
    }
    return {
        name: [
            stems.get(size) and stems[size] + g.one_of("", "", "", "", f"_{name}") for size in values.shape
        ]
        for name, values in graph.inputs.items()
    }


def another_run(g: Draws, graph: Graph, deciding: list[str], may_shrink: bool) -> Graph | None:
    """With other sizes and other deciding values, if the graph is valid for them."""
    lengths: dict[int, int] = {}
    inputs = {}
    for name, values in graph.inputs.items():
        for axis, symbol in enumerate(graph.symbols.get(name, [])):
            if symbol and (size := values.shape[axis]):
                other = g.one_of(
                    size, size + 1, 2 * size, max(size // 2, 1), g.size(300), int(symbol[0] == "s")
                )
                length = lengths.setdefault(size, min(max(other, 0 if may_shrink else size), 6000))
                values = values.take(np.arange(length) % size, axis)
        inputs[name] = nudged(g, values) if name in deciding and g.chance(0.5) else values
    if all(np.array_equal(inputs[name], values) for name, values in graph.inputs.items()):
        return None
    if any(
        symbol and symbol[0] == "s" and not size
        for name, axes in graph.symbols.items()
        for symbol, size in zip(axes, inputs[name].shape, strict=True)
    ):
        return None
    try:
        return replace(graph, inputs=inputs, outputs=settled(replace(graph, inputs=inputs)).outputs)
    except Skip:
        return None


def nudged(g: Draws, values: Array) -> Array:
    if values.dtype.kind != "i" or values.size > 10:
        return np.asarray(g.arrays.permutation(values.ravel()).reshape(values.shape))
    return np.asarray(values + g.integers(0, 1, values.shape, values.dtype) * (np.abs(values) < 10_000))
