"""What a seed stands for: a graph, and the flags to compile it with."""

import random
from collections import Counter
from dataclasses import dataclass

from scripts.checks.differential.builder import Builder
from scripts.checks.differential.graph import Graph
from scripts.checks.differential.operators import ROWS

BATCH = 10
"""This many seeds in a row share an opset and flags, so that one model can hold all their graphs."""

OPSETS = (*range(7, 29), 13, 17, 18, 21, 23, 24, 24, 26, 26, 27, 28, 28, 28, 28)
"""ONNX Runtime runs no later one."""
GPUS = ("gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201")


@dataclass(frozen=True)
class Case:
    graph: Graph
    flags: tuple[str, ...]


def generate(seed: int) -> tuple[Case, Counter[tuple[str, str]]]:
    """Also counts the nodes that were taken back, by reason and operator."""
    shared = random.Random(f"batch {seed // BATCH}")
    g = Builder(seed, shared.choice(OPSETS), ROWS)
    flags = shared.choices([(), ("--no-fuse",), ("-O0",)], [17, 2, 1])[0]
    gpu = ("--arch", shared.choice(GPUS)) if shared.random() < 0.1 else ()
    g.grow(g.between(2, 7))
    return Case(g.finish(), ("--arch", "host", *gpu, *flags)), g.skipped
