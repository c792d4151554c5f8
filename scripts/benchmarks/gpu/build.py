"""A compiled model, in terms that hold for either compiler."""

import math
from collections import Counter
from dataclasses import dataclass

from scripts.benchmarks.gpu.disassembly import Kernel
from scripts.benchmarks.gpu.loops import flow_of
from scripts.benchmarks.gpu.prices import Bill, Gpu, bill_for
from scripts.benchmarks.gpu.walk import issue_counts


@dataclass(frozen=True)
class Dispatch:
    gpu: Gpu
    kernel: Kernel
    workgroups: int
    workgroup: int
    """Its work-items."""

    @property
    def waves_in_workgroup(self) -> int:
        return math.ceil(self.workgroup / self.kernel.lanes)

    @property
    def waves(self) -> int:
        return self.workgroups * self.waves_in_workgroup

    @property
    def bill(self) -> Bill:
        """For one wave, from its start to its end."""
        return bill_for(self.gpu, self.kernel, issue_counts(self.kernel))

    @property
    def loaded_bytes(self) -> Counter[int]:
        return Counter({width: self.waves * count for width, count in self.bill.loaded_bytes.items()})


@dataclass(frozen=True)
class Build:
    dispatches: list[Dispatch]
    scratch_bytes: int
    """The outputs are among them."""
    matrix_flop: int
    """How many of the model's FLOP are in products that use matrix instructions."""

    @property
    def kernels(self) -> set[Kernel]:
        return {dispatch.kernel for dispatch in self.dispatches}

    @property
    def mnemonics(self) -> Counter[str]:
        """Of the code of all kernels, without the padding around it."""
        return Counter(
            kernel.code[position].mnemonic
            for kernel in self.kernels
            for position in flow_of(kernel).successors
        )

    @property
    def issued_instructions(self) -> int:
        return sum(dispatch.waves * issue_counts(dispatch.kernel).total() for dispatch in self.dispatches)

    @property
    def spills(self) -> int:
        return sum(kernel.spills for kernel in self.kernels)

    @property
    def barriers(self) -> int:
        return self.mnemonics["s_barrier"]

    @property
    def load_width(self) -> int:
        """The width that brings the most bytes, so that one wide load among narrow ones does not count."""
        loaded: Counter[int] = sum((dispatch.loaded_bytes for dispatch in self.dispatches), Counter())
        return max(loaded, key=lambda width: (loaded[width], -width))

    @property
    def main(self) -> Dispatch:
        """The one with the most arithmetic, and not one that lays out its operands or gathers its results."""
        return max(self.dispatches, key=lambda it: (it.waves * it.bill.matrix_flop, it.waves * it.bill.flop))
