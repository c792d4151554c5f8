"""The table of whole models in f16."""

import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

from scripts.benchmarks.gpu import ceilings, iree, ours
from scripts.benchmarks.gpu.comparison import builds_of, instructions, launches
from scripts.benchmarks.gpu.flop import flop_of
from scripts.benchmarks.gpu.prices import MI300X
from scripts.benchmarks.measure import LEAST_RUNS, duration
from scripts.benchmarks.table import KernelRow
from scripts.support import halved

Rows = Iterator[KernelRow]


def network(name: str, model: Path) -> Rows:
    builds, flop = builds_of(model, MI300X), flop_of(model)
    yield builds.row(f"{name} in f16: launches and scratch", launches)
    yield builds.row("its instructions: written; issued", instructions)
    yield builds.row("its spills", lambda build: str(build.spills), "none", lambda: builds.ours.spills == 0)
    yield builds.row(
        f"of its {flop / 1e9:.2f} GFLOP, on matrix instructions",
        lambda build: f"{build.matrix_flop / flop:.1%}",
    )
    yield builds.row(
        "with all its instructions", lambda build: str(ceilings.of_everything(build, flop, "f16"))
    )


def compiling(name: str, model: Path, least_lead: int | None = None) -> Rows:
    """`least_lead` is how many times as fast as IREE mxray should be."""
    # In turns, so that a busy spell of the machine falls on all three.
    rounds = [
        (
            ours.compile_seconds(model, MI300X),
            ours.compile_seconds(model, MI300X, ours.PLAIN),
            iree.compile_seconds(model, MI300X),
        )
        for _ in range(LEAST_RUNS)
    ]
    mine, plain, theirs = map(statistics.median, zip(*rounds, strict=True))
    goal, met = (f"1/{least_lead} of IREE's", least_lead * mine <= theirs) if least_lead else ("", None)
    cell = f"{duration(mine)}, 1/{theirs / mine:.1f} of IREE's"
    yield KernelRow(f"compiling {name} in f16", cell, duration(plain), duration(theirs), goal, met)


CASES: dict[str, Callable[[], Rows]] = {
    "minilm": lambda: network("MiniLM", halved.minilm()),
    "minilm-compile": lambda: compiling("MiniLM", halved.minilm(), least_lead=8),
    "resnet50": lambda: network("ResNet-50", halved.resnet50()),
    "resnet50-compile": lambda: compiling("ResNet-50", halved.resnet50()),
}
