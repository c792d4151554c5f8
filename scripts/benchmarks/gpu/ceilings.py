"""The greatest share of a GPU's peak that some code could reach. Only the FLOP that a model needs count."""

import math
from collections import Counter
from typing import NamedTuple

from scripts.benchmarks.gpu.build import Build, Dispatch
from scripts.benchmarks.gpu.loops import Region, flow_of
from scripts.benchmarks.gpu.prices import Bill, bill_for
from scripts.benchmarks.gpu.walk import Uncounted, issue_counts


class Ceiling(NamedTuple):
    """In percent. Larger tiles raise the first, and lower the second when they leave compute units idle."""

    simd: float
    chip: float

    def __str__(self) -> str:
        return f"{self.simd:.1f} / {self.chip:.1f}%"

    def reaches(self, goal: "Ceiling") -> bool:
        return all(round(ours, 1) >= round(theirs, 1) for ours, theirs in zip(self, goal, strict=True))


def of_hot_loop(build: Build, flop: int, element: str) -> Ceiling:
    """As if all the arithmetic ran at the pace of the main dispatch's hot loop."""
    main = build.main
    bill = hot_bill(main)
    useful_share = flop / issued_flop(build, flop)
    return ceiling([(main, bill)], useful_share * main.waves * bill.flop, element)


def of_everything(build: Build, flop: int, element: str) -> Ceiling:
    """With every instruction of every dispatch paid for, so that moving work elsewhere gains nothing."""
    issued_flop(build, flop)  # Fails if some of the work was missed.
    return ceiling([(dispatch, dispatch.bill) for dispatch in build.dispatches], flop, element)


def issued_flop(build: Build, needed: int) -> int:
    """Padding and repeated work make this more than is needed. Less would be a fault in the counting."""
    matrix = sum(dispatch.waves * dispatch.bill.matrix_flop for dispatch in build.dispatches)
    vector = sum(dispatch.waves * dispatch.bill.vector_flop for dispatch in build.dispatches)
    issued = matrix if matrix >= needed else matrix + vector
    if issued < needed:
        raise Uncounted(f"the model needs {needed:,} FLOP, but only {issued:,} were counted")
    return issued


def hot_bill(dispatch: Dispatch) -> Bill:
    """One trip of the innermost loop with the most arithmetic; or all the kernel, if most lies outside."""
    counts = issue_counts(dispatch.kernel)

    def trip(loop: Region) -> Bill:
        return bill_for(dispatch.gpu, dispatch.kernel, Counter(loop))

    def all_trips(loop: Region) -> Bill:
        return bill_for(dispatch.gpu, dispatch.kernel, {position: counts[position] for position in loop})

    # A loop that only moves data is paid for as a part of the one around it.
    computing = [loop for loop in flow_of(dispatch.kernel).loops.values() if trip(loop).flop]
    innermost = [loop for loop in computing if not any(other < loop for other in computing)]
    hot = max(innermost, key=lambda loop: all_trips(loop).flop, default=None)
    return trip(hot) if hot and 2 * all_trips(hot).flop >= dispatch.bill.flop else dispatch.bill


def ceiling(bills: list[tuple[Dispatch, Bill]], flop: float, element: str) -> Ceiling:
    """For dispatches that run one after another, and do so many useful FLOP in all."""
    gpu = bills[0][0].gpu
    percent_cycles = 100 * flop / gpu.peak[element]
    return Ceiling(
        simd=percent_cycles / sum(busy_cycles(*pair) for pair in bills),
        chip=percent_cycles / sum(elapsed_cycles(*pair) * gpu.compute_units * gpu.simds for pair in bills),
    )


def busy_cycles(dispatch: Dispatch, bill: Bill) -> int:
    """Summed over all waves, when each SIMD has work and so only its share of the LDS."""
    return dispatch.waves * max(bill.simd_cycles, bill.lds_cycles * dispatch.gpu.simds)


def elapsed_cycles(dispatch: Dispatch, bill: Bill) -> int:
    """Of the compute unit that gets the most workgroups when they are dealt out evenly."""
    waves = math.ceil(dispatch.workgroups / dispatch.gpu.compute_units) * dispatch.waves_in_workgroup
    return max(math.ceil(waves / dispatch.gpu.simds) * bill.simd_cycles, waves * bill.lds_cycles)
