"""What no compiled file has: the values of narrow types, and launches and schedules at their extremes."""

from itertools import pairwise
from pathlib import Path

import ml_dtypes
import numpy as np

from scripts.checks.spec.compare import same
from scripts.reader import narrow
from scripts.reader.counts import evaluate
from scripts.reader.decode import read_program
from scripts.reader.model import Schedule
from scripts.reader.shapes import Array
from scripts.support.common import require

ML_DTYPES = {
    "i4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
    "i2": ml_dtypes.int2,
    "u2": ml_dtypes.uint2,
    "f4e2m1": ml_dtypes.float4_e2m1fn,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "f8e8m0": ml_dtypes.float8_e8m0fnu,
}


def same_narrow_values(path: Path) -> str:
    """The file has every pattern of each type, and in the next constant what mxray reads them as."""
    instructions = read_program(path.read_bytes()).final
    constants = [(it.results[0].shape, it.data.read()) for it in instructions if it.data]
    pairs = {first[0].type: (first, second) for first, second in pairwise(constants)}
    for name, bits in narrow.BITS.items():
        published = np.arange(2**bits, dtype=np.uint8).view(ML_DTYPES[name])
        for whose, (shape, data) in zip(("the reader", "mxray"), pairs[name], strict=True):
            require(shape.size == len(data), f"{shape} has {len(data)} bytes")
            require(spelled(shape.values(data)) == spelled(published), f"{whose} has other values of {name}")
    return f"{len(narrow.BITS)} types, as in ml_dtypes"


def spelled(values: Array) -> list[str]:
    """As text, all NaNs are equal and the two zeros are not."""
    return [repr(float(value)) for value in values]


def same_counts(path: Path) -> str:
    """Against the arithmetic that `format/tests/format/version_3/sample.rs` asks for, done by hand."""
    program = read_program(path.read_bytes())
    run = {"batch": 3, "past length": 40, "step": 13}
    require(all(run[name] in values for name, values in program.meta.variables.items()), "a range is wrong")
    same("x", program.meta.inputs[0][1].in_run(run).dims, [3, 41, 2])
    sized, plain = (it.launch for it in program.final if it.launch)
    same("scalars", [evaluate(count, run) for count in sized.scalars + plain.scalars], [3, 5, 2**40])
    sizings = [sized.on("gfx942"), sized.on("gfx1100"), sized.on("host"), plain.on("gfx942")]
    found = [(evaluate(sizing.grid, run), sizing.workgroup) for sizing in sizings]
    same("grids", found, [(512, 256), (4096, 32), (300, 100), (16384, 64)])
    return f"{len(run)} variables"


def same_schedules(path: Path) -> str:
    """Against those that `format/tests/format/version_3/sample.rs` asks for."""
    (kernel,) = read_program(path.read_bytes()).kernels
    asked = [
        Schedule(
            "gfx942", "matrix tiles", [128, 2**40, 32], "2\N{MULTIPLICATION SIGN}2 waves", "the cheapest"
        ),
        Schedule("host", "elements", [], "", ""),
    ]
    same("schedules", kernel.schedules, asked)
    return f"{len(asked)} schedules"
