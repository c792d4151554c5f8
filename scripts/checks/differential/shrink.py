"""Makes a failing graph small: first fewer nodes, then smaller sizes."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from scripts.checks.differential.cases import Case
from scripts.checks.differential.check import Fault, check
from scripts.checks.differential.graph import Graph, needed
from scripts.checks.differential.reference import settled, tensors
from scripts.checks.differential.tensors import I64, Skip
from scripts.support.common import Array

Candidates = Callable[[Graph], Iterator[Graph]]

MAX_TRIES = 200


def shrink(case: Case, fault: Fault) -> tuple[Case, Fault]:
    """Takes each smaller graph that has the same kind of fault."""
    tries = 0
    case = next((one for one in case.each_run() if (found := check(one)) and found.kind == fault.kind), case)
    steps: list[Candidates] = [fewer_outputs, fewer_nodes, smaller_sizes]
    for candidates in steps:
        pending = candidates(case.graph)
        while tries < MAX_TRIES and (graph := next(pending, None)):
            try:
                smaller = replace(case, graph=settled(graph), later=())
            except Skip:
                continue
            tries += 1
            if (found := check(smaller)) and found.kind == fault.kind:
                case, fault, pending = smaller, found, candidates(smaller.graph)
    return case, fault


def fewer_outputs(graph: Graph) -> Iterator[Graph]:
    """No dead nodes; half the outputs; one output fewer; a single result on the way to them."""
    scope, names = tensors(graph), list(graph.outputs)
    half = len(names) // 2
    choices = [names, names[:half], names[half:]]
    choices += [[other for other in names if other != name] for name in names if half > 1]
    choices += [[name] for node in graph.nodes for name in node.outputs if scope[name].pieces is None]
    for kept in filter(None, choices):
        nodes = needed(graph.nodes, kept)
        if (len(nodes), len(kept)) < (len(graph.nodes), len(names)):
            yield replace(graph, nodes=nodes, outputs={name: scope[name] for name in kept})


def fewer_nodes(graph: Graph) -> Iterator[Graph]:
    """An input or an initializer in place of a node."""
    scope = tensors(graph)
    for node in reversed(graph.nodes):
        if any(name in graph.outputs or scope[name].pieces is not None for name in node.outputs):
            continue
        leaves = {name: scope[name].values for name in node.outputs}
        rest = [other for other in graph.nodes if other is not node]
        for nodes in (needed(rest, graph.outputs), rest)[
            : 1 + (len(needed(rest, graph.outputs)) < len(rest))
        ]:
            # Integers may decide a shape.
            if all(values.dtype.kind != "i" for values in leaves.values()) and node.op != "Constant":
                yield replace(graph, nodes=nodes, inputs=graph.inputs | leaves)
            else:
                yield replace(graph, nodes=nodes, initializers=graph.initializers | leaves)


def smaller_sizes(graph: Graph) -> Iterator[Graph]:
    """Every axis of one length cut shorter, at either end."""
    leaves = graph.inputs | graph.initializers
    for size in sorted(
        {size for values in leaves.values() for size in values.shape if size > 1}, reverse=True
    ):
        for length in sorted({1, size // 2, size - 1 if size < 8 else size * 3 // 4}):
            for start in (0, size - length):
                yield replace(
                    graph,
                    inputs={name: cut(x, size, start, length) for name, x in graph.inputs.items()},
                    initializers={
                        name: cut(x, size, start, length) for name, x in graph.initializers.items()
                    },
                )


def cut(values: Array, size: int, start: int, length: int) -> Array:
    if values.dtype == I64 and values.ndim == 1 and len(values) <= 6:
        # It is probably a shape.
        return np.where(values == size, length, values)
    kept = (slice(start, start + length) if own == size else slice(None) for own in values.shape)
    return values[(*kept, ...)].copy()
