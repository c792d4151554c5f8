"""Reads the kernels of any compiler's code object, with LLVM's tools."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from scripts.support.common import execute

OBJDUMP, READELF = "llvm-objdump-22", "llvm-readelf-22"
LABEL = re.compile(r"[0-9a-f]+ <(?P<symbol>.+)>:")
LINE = re.compile(r"\s+(?P<text>\w.*?)\s*// (?P<address>[0-9A-F]+):")


class Operation(NamedTuple):
    mnemonic: str
    operands: tuple[str, ...]


class Instruction(NamedTuple):
    address: int
    operations: tuple[Operation, ...]
    """One, or the two that RDNA issues together."""

    @property
    def mnemonic(self) -> str:
        return self.operations[0].mnemonic

    @property
    def destination(self) -> int | None:
        """The address that a branch goes to."""
        if not self.mnemonic.startswith(("s_branch", "s_cbranch")):
            return None
        # The operand counts words from the next instruction, and is signed but printed without a sign.
        words = int(self.operations[0].operands[0])
        return self.address + 4 * (1 + (words - 0x10000 if words >= 0x8000 else words))


@dataclass(frozen=True, eq=False)
class Kernel:
    name: str
    code: list[Instruction]
    lanes: int
    workgroup: int
    """The most work-items that a workgroup may have."""
    spills: int


def kernels_in(code_object: Path, arch: str) -> dict[str, Kernel]:
    code = functions_in(code_object, arch)
    kernels = (
        Kernel(
            name=notes["name"],
            code=code[notes["name"]],
            lanes=int(notes["wavefront_size"]),
            workgroup=int(notes["max_flat_workgroup_size"]),
            spills=int(notes["vgpr_spill_count"]) + int(notes["sgpr_spill_count"]),
        )
        for notes in metadata_in(code_object)
    )
    return {kernel.name: kernel for kernel in kernels}


def metadata_in(code_object: Path) -> Iterator[dict[str, str]]:
    """Each kernel's own fields. Those of its arguments are indented further."""
    notes = execute(READELF, "--notes", code_object).stdout
    for entry in re.split(r"^  - (?=\.)", notes, flags=re.MULTILINE)[1:]:
        yield dict(re.findall(r"^(?:    )?\.(\w+): +'?([^'\n]+)", entry, re.MULTILINE))


def functions_in(code_object: Path, arch: str) -> dict[str, list[Instruction]]:
    functions: dict[str, list[Instruction]] = {}
    code: list[Instruction] = []
    for line in execute(OBJDUMP, "--disassemble", f"--mcpu={arch}", code_object).stdout.splitlines():
        if label := LABEL.match(line):
            code = functions[label["symbol"]] = []
        elif found := LINE.match(line):
            code.append(instruction(int(found["address"], 16), found["text"]))
    return functions


def instruction(address: int, text: str) -> Instruction:
    return Instruction(address, tuple(map(operation, text.split(" :: "))))


def operation(text: str) -> Operation:
    mnemonic, _, operands = text.partition(" ")
    return Operation(mnemonic, tuple(operands.split(", ")) if operands else ())
