"""Counts how often a launch's first wave issues each instruction, by following its loop counters.

That wave stands for all. Where others have less to do, as at a ragged edge, the counts are too high.
"""

from collections import Counter
from functools import cache

from scripts.benchmarks.gpu.disassembly import Kernel
from scripts.benchmarks.gpu.loops import Flow, flow_of, reachable
from scripts.benchmarks.gpu.registers import Registers
from scripts.support.common import Failure

MOST_STEPS = 5_000_000


class Uncounted(Failure):
    """How much work a launch does could not be told."""


@cache
def issue_counts(kernel: Kernel) -> Counter[int]:
    """By position in the code. A loop that cannot be counted is a failure, since a guess could flatter."""
    flow, registers = flow_of(kernel), Registers(kernel.lanes)
    leaves_loop = {
        position
        for loop in flow.loops.values()
        for position in loop
        if not loop.issuperset(flow.successors[position])
    }
    counts: Counter[int] = Counter()
    longer_sides: dict[int, int] = {}
    position = 0
    for _ in range(MOST_STEPS):
        instruction, followers = kernel.code[position], flow.successors[position]
        counts[position] += 1
        if not followers:
            return counts
        if len(followers) == 1:
            registers.execute(instruction)
            position = followers[0]
            continue
        taken = registers.is_taken(instruction)
        if taken is None and position in leaves_loop:
            raise Uncounted(f"{kernel.name}: cannot tell when the loop ends at {instruction.address:#x}")
        # What the first lane skips, another lane of its wave may need.
        if taken is None or ("exec" in instruction.mnemonic and position not in leaves_loop):
            if position not in longer_sides:
                longer_sides[position] = longer_side(flow, position)
            position = longer_sides[position]
        else:
            position = followers[taken]
    raise Uncounted(f"{kernel.name}: has not ended after {MOST_STEPS:,} instructions")


def longer_side(flow: Flow, branch: int) -> int:
    """The side of a branch that has more code ahead of it, in this trip of the loop around it."""
    around = [head for head, loop in flow.loops.items() if branch in loop]
    head = min(around, key=lambda head: len(flow.loops[head]), default=None)
    return max(flow.successors[branch], key=lambda side: len(reachable(flow.successors, [side], head)))
