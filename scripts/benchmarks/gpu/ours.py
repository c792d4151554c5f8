"""Compiles a model with mxray, and reads what it launches."""

from pathlib import Path

from scripts.benchmarks.gpu.build import Build, Dispatch
from scripts.benchmarks.gpu.disassembly import kernels_in
from scripts.benchmarks.gpu.flop import products_in
from scripts.benchmarks.gpu.prices import MATRIX, Gpu
from scripts.benchmarks.measure import seconds_of
from scripts.support.common import MXRAY, mxray, records, scratch_folder

PLAIN = "--plain-kernels"


def build(model: Path, gpu: Gpu, *flags: str) -> Build:
    with scratch_folder() as folder:
        program, target = folder / "program.mxray", f"--arch={gpu.arch}"
        mxray("compile", model, target, "-o", program, *flags)
        dispatches = []
        for file in records("extract", program, target, "-o", folder):
            if file["kernel"]:
                kernel = kernels_in(Path(file["path"]), gpu.arch)[file["kernel"]]
                for index in file["dispatches"]:
                    (launch,) = records("trace", program, target, f"--instruction={index}")
                    workgroups = launch["grid"] // launch["workgroup"]
                    dispatches.append(Dispatch(gpu, kernel, workgroups, launch["workgroup"]))
        code = records("dump", program, target, "--isa")
        (info,) = records("info", program)
    on_matrix = {node for line in code if MATRIX.match(line["asm"]) for node in line["symbols"]}
    matrix_flop = sum(flop for node, flop in products_in(model).items() if node in on_matrix)
    return Build(dispatches, info["scratch_bytes"], matrix_flop)


def compile_seconds(model: Path, gpu: Gpu, *flags: str) -> float:
    with scratch_folder() as folder:
        return seconds_of(MXRAY, "compile", model, f"--arch={gpu.arch}", "-o", folder / "out.mxray", *flags)
