"""Whole files put to use by the reader alone: programs run, and MIGraphX's files made again."""

from pathlib import Path

import numpy as np

from scripts.checks.spec.samples import FROZEN, MXR_FILES, Samples
from scripts.reader.decode import read_program
from scripts.reader.history import after_pass
from scripts.reader.host import run_kernels
from scripts.reader.interpreter import interpret
from scripts.reader.model import Program
from scripts.reader.mxr import restore_mxr
from scripts.reader.shapes import Array
from scripts.support.common import require

TOLERANCES = {"float16": 4e-3, "float32": 1e-5}
"""Relative to a tensor's largest element. Other types must be equal."""


def same_outputs(model: Path, made: Samples) -> str:
    """Runs the model, fresh and frozen, against ONNX Runtime's outputs."""
    fresh = read_program(made.compiled(model).read_bytes())
    frozen = [read_program(path.read_bytes()) for path in FROZEN if path.stem != "light"]
    programs = [fresh, *(program for program in frozen if program.meta.model_name == model.name)]
    inputs = [np.load(model.with_suffix(f".input.{name}.npy")) for name, _ in fresh.meta.inputs]
    outputs = [np.load(path) for path in sorted(model.parent.glob(f"{model.stem}.output.*.npy"))]

    stages = {name: after_pass(fresh, at) for at, name in enumerate(fresh.meta.passes)}
    runs = [(f"interpreted after {name}", interpret, it) for name, it in stages.items() if is_whole(it)]
    runs += [("frozen and interpreted", interpret, it) for it in programs[1:]]
    runs += [("by its kernels", run_kernels, it) for it in programs if "host" in it.meta.targets]
    require(is_whole(fresh), "a constant has no data")
    worst = 0.0
    for way, run, program in runs:
        for at, (found, wanted) in enumerate(zip(run(program, inputs), outputs, strict=True)):
            worst = max(worst, error_of(f"output {at}, {way},", found, wanted))
    return f"{len(runs)} runs, within {worst:.1e}"


def is_whole(program: Program) -> bool:
    """Whether it still has the data of all its constants."""
    return all(instruction.data for instruction in program.final if instruction.op == "constant")


def error_of(what: str, found: Array, wanted: Array) -> float:
    require((found.dtype, found.shape) == (wanted.dtype, wanted.shape), f"{what} has another type or shape")
    differing = found != wanted
    difference = np.abs(found[differing].astype(np.float64) - wanted[differing]).max(initial=0)
    error = float(difference / np.abs(wanted[np.isfinite(wanted)].astype(np.float64)).max(initial=1e-30))
    require(error <= TOLERANCES.get(wanted.dtype.name, 0), f"{what} is off by {error:.1e}")
    return error


def same_mxr_files(made: Samples) -> str:
    for mxr in MXR_FILES:
        restored = restore_mxr(read_program(made.converted(mxr).read_bytes()))
        require(restored == mxr.read_bytes(), f"{mxr.name} does not come back byte for byte")
    require(MXR_FILES, "there are no MIGraphX files")
    return f"{len(MXR_FILES)} files come back byte for byte"
