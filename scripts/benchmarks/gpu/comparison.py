"""One model, built three ways."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from scripts.benchmarks.gpu import iree, ours
from scripts.benchmarks.gpu.build import Build
from scripts.benchmarks.gpu.prices import Gpu
from scripts.benchmarks.gpu.walk import Uncounted
from scripts.benchmarks.table import KernelRow

Found = TypeVar("Found")


class Builds(NamedTuple):
    ours: Build
    plain: Build
    iree: Build

    def row(
        self,
        work: str,
        cell: Callable[[Build], str],
        goal: str = "",
        is_met: Callable[[], bool] | None = None,
    ) -> KernelRow:
        """What cannot be counted has no figure, and meets no goal."""
        ours, plain, iree = (unless_uncounted(partial(cell, build), "not counted") for build in self)
        return KernelRow(work, ours, plain, iree, goal, unless_uncounted(is_met, False) if is_met else None)


def unless_uncounted(find: Callable[[], Found], otherwise: Found) -> Found:
    try:
        return find()
    except Uncounted as reason:
        print(f"note: {reason}", file=sys.stderr)
        return otherwise


def builds_of(model: Path, gpu: Gpu) -> Builds:
    return Builds(ours.build(model, gpu), ours.build(model, gpu, ours.PLAIN), iree.build(model, gpu))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}{'es' if noun.endswith('ch') else 's'}"


def launches(build: Build) -> str:
    return f"{counted(len(build.dispatches), 'dispatch')}, {build.scratch_bytes / 1e6:.2f} MB"


def instructions(build: Build) -> str:
    return f"{build.mnemonics.total():,}; {build.issued_instructions / 1e6:,.2f} M"
