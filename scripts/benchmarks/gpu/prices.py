"""What instructions cost one wave, at the rates that AMD publishes.

Nothing here knows of caches, memory, latency, bank conflicts, waiting at barriers, or the cost of a launch.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from scripts.benchmarks.gpu.disassembly import Kernel
from scripts.support.common import require

LDS_BYTES_A_CYCLE = 128
"""For a whole compute unit."""
QUARTER_RATE = 4
TRANSCENDENTAL = r"v_(exp|log|rcp|rsq|sqrt|sin|cos)_"
MATRIX = re.compile(r"v_(?:mfma|wmma)_[a-z0-9]+_(?P<shape>\d+x\d+x\d+)_?(?:(?P<blocks>\d+)b_)?(?P<type>\w+)")
MEMORY_LOAD = re.compile(r"(global|buffer|flat|scratch)_load")
NEEDS_NO_UNIT = re.compile(
    r"s_(waitcnt|nop|delay_alu|clause|endpgm|setprio|barrier)|(global|buffer|flat|scratch)_(store|atomic)"
)
FLOP_IN_A_LANE = [
    (re.compile(r"v_pk_fmac?_f(16|32)|v_(dual_)?dot2.*f16"), 4),
    (re.compile(r"v_(dual_)?(fma(c|ak|mk)?|ma[cd])_(f16|f32|f64|mix)|v_pk_(add|mul)_f"), 2),
    (re.compile(r"v_(dual_)?(add|mul)_f(16|32|64)"), 1),
]


@dataclass(frozen=True)
class Gpu:
    arch: str
    compute_units: int
    simds: int
    """In a compute unit."""
    lanes_a_cycle: int
    scalar_cycles: int
    peak: Mapping[str, int]
    """FLOP a cycle on one SIMD, by the operands' type."""
    has_matrix_unit: bool
    """Without one, matrix instructions keep the vector unit busy."""
    slow: str
    """Matches the vector instructions that run at a quarter of the rate."""


MI300X = Gpu(
    arch="gfx942",
    compute_units=304,
    simds=4,
    lanes_a_cycle=16,
    scalar_cycles=4,
    peak={"f16": 512, "f32": 64},
    has_matrix_unit=True,
    slow=TRANSCENDENTAL,
)
W7900 = Gpu(
    arch="gfx1100",
    compute_units=96,
    simds=2,
    lanes_a_cycle=32,
    scalar_cycles=1,
    peak={"f16": 256, "f32": 128},
    has_matrix_unit=False,
    slow=rf"{TRANSCENDENTAL}|v_mul_(lo|hi)_[iu]32|v_mad_[iu]64",
)


@dataclass
class Bill:
    """What one wave does, and for how many cycles that keeps each unit busy."""

    matrix_flop: int = 0
    vector_flop: int = 0
    loaded_bytes: Counter[int] = field(default_factory=Counter)
    """From memory, by how many a lane loads at once."""
    matrix_cycles: int = 0
    vector_cycles: int = 0
    scalar_cycles: int = 0
    lds_cycles: int = 0
    """Of the LDS, which the SIMDs of a compute unit share."""

    @property
    def flop(self) -> int:
        """Where matrix instructions multiply, other arithmetic is overhead."""
        return self.matrix_flop or self.vector_flop

    @property
    def simd_cycles(self) -> int:
        """The units are taken to overlap perfectly, so only the busiest counts."""
        return max(self.matrix_cycles, self.vector_cycles, self.scalar_cycles, 1)


def bill_for(gpu: Gpu, kernel: Kernel, counts: Mapping[int, int]) -> Bill:
    """`counts` tells how often the instruction at each position is issued."""
    bill, slot = Bill(), kernel.lanes // gpu.lanes_a_cycle
    for position, count in counts.items():
        instruction = kernel.code[position]
        mnemonic = instruction.mnemonic
        if matrix := MATRIX.match(mnemonic):
            require(matrix["type"] in gpu.peak, f"{mnemonic} has no price")
            flop = 2 * math.prod(map(int, matrix["shape"].split("x"))) * int(matrix["blocks"] or 1)
            cycles = flop // gpu.peak[matrix["type"]]
            bill.matrix_flop += count * flop
            bill.matrix_cycles += count * cycles
            bill.vector_cycles += count * (slot if gpu.has_matrix_unit else cycles)
        elif mnemonic.startswith("v_"):
            flop = sum(flop_in_a_lane(operation.mnemonic) for operation in instruction.operations)
            bill.vector_flop += count * flop * kernel.lanes
            bill.vector_cycles += count * slot * (QUARTER_RATE if re.match(gpu.slow, mnemonic) else 1)
        elif mnemonic.startswith("ds_"):
            # A lane takes a whole bank of four bytes, however few it wants.
            bill.lds_cycles += count * max(bytes_in_a_lane(mnemonic), 4) * kernel.lanes // LDS_BYTES_A_CYCLE
        elif MEMORY_LOAD.match(mnemonic):
            width = bytes_in_a_lane(mnemonic)
            bill.loaded_bytes[width] += count * width * kernel.lanes
        elif not NEEDS_NO_UNIT.match(mnemonic):
            bill.scalar_cycles += count * gpu.scalar_cycles
    return bill


def flop_in_a_lane(mnemonic: str) -> int:
    return next((flop for pattern, flop in FLOP_IN_A_LANE if pattern.match(mnemonic)), 0)


def bytes_in_a_lane(mnemonic: str) -> int:
    """CDNA's loads name their width in words, and RDNA's and the LDS's in bits."""
    if named := re.search(r"(byte|short|dword)(?:x(\d+))?", mnemonic):
        return {"byte": 1, "short": 2, "dword": 4}[named[1]] * int(named[2] or 1)
    bits = re.search(r"_[bfiu](\d+)", mnemonic)
    places = 2 if re.search(r"read2|write2|2addr", mnemonic) else 1
    return places * (int(bits[1]) // 8 if bits else 4)
