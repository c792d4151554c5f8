"""What a seed stands for: a graph, and the flags to compile it with."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from scripts.checks.differential.builder import Builder
from scripts.checks.differential.freeing import freed
from scripts.checks.differential.graph import Graph, side_by_side
from scripts.checks.differential.operators import FREE_ROWS, ROWS

BATCH = 10
"""This many seeds in a row share an opset and flags, so that one model can hold all their graphs."""

OPSETS = (*range(7, 29), 13, 17, 18, 21, 23, 24, 24, 26, 26, 27, 28, 28, 28, 28)
"""ONNX Runtime runs no later one."""
GPUS = ("gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201")


@dataclass(frozen=True)
class Case:
    graph: Graph
    flags: tuple[str, ...]
    later: Sequence[Graph] = ()
    """The same graph on other inputs, for further runs of one program."""
    is_free: bool = False

    def runs(self) -> list[Graph]:
        return [self.graph, *self.later]

    def each_run(self) -> list["Case"]:
        return [Case(graph, self.flags, (), self.is_free) for graph in self.runs()]


def together(cases: Sequence[Case]) -> Case:
    """One case for a batch. A graph with fewer runs than others repeats some."""
    runs = [case.runs() for case in cases]
    first, *later = (side_by_side([own[at % len(own)] for own in runs]) for at in range(max(map(len, runs))))
    return Case(first, cases[0].flags, later, cases[0].is_free)


def generate(seed: int) -> tuple[Case, Counter[tuple[str, str]]]:
    """Also counts the nodes that were taken back, by reason and operator."""
    shared = random.Random(f"batch {seed // BATCH}")
    is_free = seed // BATCH % 3 == 2
    g = Builder(seed, shared.choice(OPSETS), ROWS + FREE_ROWS * is_free)
    flags = shared.choices([(), ("--no-fuse",), ("-O0",)], [17, 2, 1])[0]
    gpu = ("--arch", shared.choice(GPUS)) if shared.random() < 0.1 else ()
    # The host follows a GPU's schedules in half of the optimised programs.
    schedules = shared.choices([(), ("--emulate", shared.choice(GPUS)), ("--plain-kernels",)], [9, 10, 1])[0]
    g.grow(g.between(2, 7))
    graph, *later = freed(g.finish(), seed, may_shrink=not g.needs_elements) if is_free else [g.finish()]
    return Case(graph, ("--arch", "host", *gpu, *flags, *schedules), later, is_free), g.skipped
