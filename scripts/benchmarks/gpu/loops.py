"""A kernel's control flow. Instructions are known by their positions in its code."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from scripts.benchmarks.gpu.disassembly import Instruction, Kernel

Region = frozenset[int]
Edges = Mapping[int, Sequence[int]]


@dataclass(frozen=True)
class Flow:
    successors: Edges
    """Of each instruction that can run. A conditional branch has the next one, and then its destination."""
    loops: Mapping[int, Region]
    """The natural loops, by their first instruction."""


@cache
def flow_of(kernel: Kernel) -> Flow:
    edges = successors_in(kernel.code)
    successors = {position: edges[position] for position in reachable(edges, [0])}
    predecessors: dict[int, list[int]] = {position: [] for position in successors}
    for position, followers in successors.items():
        for follower in followers:
            predecessors[follower].append(position)

    loops = {}
    for head in (position for position, sources in predecessors.items() if len(sources) > 1):
        # An edge closes a loop if its source cannot be reached without passing the head.
        outside = reachable(successors, [0], without=head)
        if latches := [source for source in predecessors[head] if source not in outside]:
            loops[head] = reachable(predecessors, latches, without=head) | {head}
    return Flow(successors, loops)


def successors_in(code: Sequence[Instruction]) -> Edges:
    positions = {instruction.address: position for position, instruction in enumerate(code)}
    edges: dict[int, list[int]] = {}
    for position, instruction in enumerate(code):
        stops = instruction.mnemonic in ("s_branch", "s_endpgm") or position == len(code) - 1
        edges[position] = [] if stops else [position + 1]
        if instruction.destination is not None:
            edges[position].append(positions[instruction.destination])
    return edges


def reachable(edges: Edges, starts: Iterable[int], without: int | None = None) -> Region:
    seen, waiting = set(), list(starts)
    while waiting:
        if (position := waiting.pop()) not in seen and position != without:
            seen.add(position)
            waiting += edges[position]
    return frozenset(seen)
