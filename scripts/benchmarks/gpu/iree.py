"""Compiles a model with IREE, and reads what it launches. IREE is only ever run as a command."""

import json
import math
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from scripts.benchmarks.gpu.build import Build, Dispatch
from scripts.benchmarks.gpu.disassembly import Kernel, kernels_in
from scripts.benchmarks.gpu.flop import flop_of
from scripts.benchmarks.gpu.prices import MATRIX, Gpu
from scripts.benchmarks.measure import seconds_of
from scripts.support.common import Argument, Failure, execute, require, scratch_folder

IMPORTER, COMPILER = "iree-import-onnx", "iree-compile"
TARGETS = {"gfx942": "mi300x"}
"""Given a product's name in place of its architecture, IREE also knows how many compute units there are."""


def tool(name: str) -> str:
    if path := shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name):
        return path
    raise Failure(f"{name} is missing: put it on the PATH, or `pip install -r scripts/requirements-iree.txt`")


def version() -> str:
    """Fails unless both tools are there."""
    tool(IMPORTER)
    return execute(tool(COMPILER), "--version").stdout.partition("compiler version")[2].split()[0]


def importing(model: Path, folder: Path) -> list[Argument]:
    return [tool(IMPORTER), model, "-o", folder / "model.mlir"]


def compiling(gpu: Gpu, folder: Path) -> list[Argument]:
    target = ["--iree-hal-target-device=hip", f"--iree-rocm-target={TARGETS.get(gpu.arch, gpu.arch)}"]
    return [tool(COMPILER), folder / "model.mlir", *target, "--iree-opt-level=O3"]


def compile_seconds(model: Path, gpu: Gpu) -> float:
    """From ONNX to a file that can be run, without the reports that `build` asks for."""
    with scratch_folder() as folder:
        imported = seconds_of(*importing(model, folder))
        return imported + seconds_of(*compiling(gpu, folder), "-o", folder / "model.vmfb")


def build(model: Path, gpu: Gpu) -> Build:
    with scratch_folder() as folder:
        execute(*importing(model, folder))
        listing = execute(
            *compiling(gpu, folder),
            "--compile-to=hal",
            "--mlir-elide-elementsattrs-if-larger=8",
            "--mlir-elide-resource-strings-if-larger=8",
            f"--iree-hal-dump-executable-binaries-to={folder}",
            "--iree-scheduling-dump-statistics-format=json",
            f"--iree-scheduling-dump-statistics-file={folder / 'statistics.json'}",
        ).stdout
        totals = json.loads((folder / "statistics.json").read_text())["stream-aggregate"]["execution"]
        kernels: dict[str, Kernel] = {}
        for code_object in folder.glob("*.hsaco"):
            kernels |= kernels_in(code_object, gpu.arch)
    dispatches = [
        Dispatch(gpu, kernels[name], workgroups, kernels[name].workgroup)
        for name, workgroups in launches_in(listing)
    ]
    require(len(dispatches) == totals["dispatch-count"], f"{model}: not all of IREE's dispatches were found")
    matrix_flop = sum(matrix_flop_of(dispatch.kernel) for dispatch in dispatches)
    require(matrix_flop <= flop_of(model), f"{model}: IREE's kernels name more FLOP than the model has")
    return Build(dispatches, totals["transient-memory-size"], matrix_flop)


def launches_in(listing: str) -> Iterator[tuple[str, int]]:
    """The kernel and the workgroups of each dispatch in the HAL dialect."""
    names: dict[str, str] = {}
    for line in listing.splitlines():
        if found := re.search(r"(%\w+) = hal\.executable\.lookup\.function .*::@([^:]+)\) :", line):
            names[found[1]] = found[2]
        elif found := re.search(r"command_buffer\.dispatch<.*\[(%\w+)\] workgroups\(\[(.*?)\]", line):
            # MLIR names a constant after its value.
            counts = [int(count) for count in re.findall(r"%c(\d+)", found[2])]
            require(len(counts) == 3, f"IREE's workgroups are not constants: {found[2]}")
            yield names[found[1]], math.prod(counts)


def matrix_flop_of(kernel: Kernel) -> int:
    """IREE names a kernel after the lengths of its product's loops, as in `matmul_like_128x384x384_f16`."""
    if not any(MATRIX.match(instruction.mnemonic) for instruction in kernel.code):
        return 0
    lengths = re.findall(r"_(\d+(?:x\d+)+)", kernel.name)
    require(lengths, f"{kernel.name} does not tell its size")
    return 2 * math.prod(map(int, lengths[0].split("x")))
