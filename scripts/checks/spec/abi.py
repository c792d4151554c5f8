"""What SPEC.md promises of a GPU's code objects, against what they say of themselves."""

import io
from pathlib import Path

import msgpack
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import NoteSection

from scripts.checks.spec.compare import same
from scripts.reader.decode import read_program
from scripts.reader.model import Launch
from scripts.support.common import require

ABI_OF_CODE_OBJECT_5 = 3


def same_abi(path: Path) -> str:
    program = read_program(path.read_bytes())
    dispatches = [(it.launch, len(it.operands), len(it.results)) for it in program.final if it.launch]
    require(dispatches, "it has no dispatch")
    for launch, operands, results in dispatches:
        for target, blob in launch.kernel.code.items():
            sizing = launch.on(target)
            is_whole = sizing.greatest_grid % sizing.workgroup == 0
            require(is_whole, f"{launch.kernel.symbol} has a part of a workgroup on {target}")
            if target != "host":
                same(
                    launch.kernel.symbol, described(blob.read()), promised(launch, operands, results, target)
                )
    return f"{len(dispatches)} dispatches"


def described(code: bytes) -> dict[str, object]:
    elf = ELFFile(io.BytesIO(code))
    notes = [note for it in elf.iter_sections() if isinstance(it, NoteSection) for note in it.iter_notes()]
    (metadata,) = (msgpack.unpackb(note["n_descdata"]) for note in notes if note["n_name"] == "AMDGPU")
    return {"abi": elf["e_ident"]["EI_ABIVERSION"], **metadata}


def promised(launch: Launch, operands: int, results: int, target: str) -> dict[str, object]:
    offsets, accesses = launch.kernel.argument_offsets, ["read_only"] * operands + ["write_only"] * results
    require(
        len(offsets) == len(accesses) + len(launch.scalars), f"{launch.kernel.symbol} has other arguments"
    )
    kernel = {
        ".name": launch.kernel.symbol,
        ".symbol": f"{launch.kernel.symbol}.kd",
        ".args": [
            {".offset": offset, ".size": 8, ".value_kind": "global_buffer", ".actual_access": access}
            for offset, access in zip(offsets, accesses, strict=False)
        ]
        + [{".offset": offset, ".size": 8, ".value_kind": "by_value"} for offset in offsets[len(accesses) :]],
        ".kernarg_segment_size": max(offsets) + 8,
        ".reqd_workgroup_size": [launch.on(target).workgroup, 1, 1],
        ".uses_dynamic_stack": False,
    }
    # A target that names no feature runs with either setting of each.
    triple = f"amdgcn-amd-amdhsa--{target}"
    return {"abi": ABI_OF_CODE_OBJECT_5, "amdhsa.target": triple, "amdhsa.kernels": [kernel]}
