"""Each operator on the values at which its meaning is decided.

The reader's interpreter must agree with mxray's kernels, and with the constants that mxray folds.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from scripts.checks.spec.page import operators
from scripts.reader import narrow
from scripts.reader.decode import read_program
from scripts.reader.history import after_pass
from scripts.reader.host import run_kernels
from scripts.reader.interpreter import interpret
from scripts.reader.model import Program
from scripts.reader.primitives import PRIMITIVES
from scripts.reader.shapes import ALL_TYPES, NAMES, NARROW_TYPES, TYPES, Array
from scripts.support.common import mxray, require

WIDE = [name for name in TYPES if name != "other"]
NARROW_INTEGERS = [name for name in NARROW_TYPES if name not in narrow.FLOATS]
FUNCTIONS = ["exp", "expm1", "log", "log1p", "sin", "cos", "atan", "tanh", "erf"]
CLOSE = {"f16": 2**-10, "bf16": 2**-7, "f32": 2**-20, "f64": 2**-40}
"""The relative error that is allowed to those functions and to `pow`."""

MODERATE = [
    0.0,
    -0.0,
    0.1,
    0.5,
    -0.5,
    1,
    -1,
    1.5,
    2.5,
    -2.5,
    3,
    -3,
    300,
    -200.7,
    math.inf,
    -math.inf,
    math.nan,
]
# The last two round to f16 and bf16 in another way directly than through f32.
AWKWARD = [2.0**31, -(2.0**31) - 1, 2.0**63, 2.0**64, 65520, 1 + 2**-11 + 2**-30, 1 + 2**-8 + 2**-30]

INDEXING = """
iota len=5
reshape %x dims=[4,3,5]
transpose %x perm=[2,0,1]
broadcast %fill dims=[2,3]
slice %x starts=[2,1,4] steps=[-1,0,-2] dims=[3,2,3]
slice_at %x, %starts steps=[1,-2,2] dims=[2,2,2]
window %x sizes=[2,2] strides=[2,1] dilations=[1,3]
window %x sizes=[3] strides=[1] dilations=[3]
pad %x, %fill low=[0,1,2] high=[1,0,3] gaps=[2,0,1]
pad %empty, %fill low=[1,1] high=[0,2] gaps=[1,1]
concat %x, %x, %x axis=1
gather %x, %indices axis=1
reduce_sum %x axes=[0,2]
reduce_product %x axes=[1]
reduce_min %x axes=[2]
reduce_max %x axes=[0,1,2]
reduce_sum %empty axes=[1]
reduce_product %empty axes=[1]
reduce_min %empty axes=[1]
reduce_max %empty axes=[1]
dot %x, %matrices
convolution %x, %filters strides=[2] dilations=[2] low=[3] high=[1] groups=2
"""

# In f16 itself, 2048 + 1 is 2048.
HALF_SUMS = """
reduce_sum %row axes=[1]
dot %row, %column
dot %row, %other to=f32
reduce_max %holed axes=[0]
reduce_min %holed axes=[0]
"""

CONTROL = """
%0, %1, %2 = loop %trips, %go, %a, %b, %limit carried=2 : f32[2], f32[2], f32[3,2]
  module swap {
    %i = parameter : i64[]
    %go = parameter : bool[]
    %a = parameter : f32[2]
    %b = parameter : f32[2]
    %limit = parameter : i64[]
    %on = lt %i, %limit
    return %on, %b, %a, %a
  }
%3 = loop %never, %go, %a carried=1 : f32[2]
  module negate {
    %i = parameter : i64[]
    %go = parameter : bool[]
    %a = parameter : f32[2]
    %negated = neg %a
    return %go, %negated
  }
%ones = constant 1.0 : f32[2]
%stop = not %go
%4 = if %stop, %a, %ones : f32[2]
  module then {
    %a = parameter : f32[2]
    %ones = parameter : f32[2]
    return %a
  }
  module else {
    %a = parameter : f32[2]
    %ones = parameter : f32[2]
    return %ones
  }
return %0, %1, %2, %3, %4
"""

MEASURED = """
measure %count variables=[n]
check left=n relation=le right=4 message="too many"
%0 = slice %a starts=["4-n"] steps=[1] dims=[n] : f32[n]
%1 = extents values=["(n-7)/2", "(n-7)%3", "max(n*n,5)"]
return %0, %1
"""

DRAWS = """
%trips = constant 3 : i64[]
%go = constant true : bool[]
%0 = draw stream=0 : u64[]
%1 = draw stream=0 : u64[]
%2 = draw stream=9223372036854775807 : u64[]
%3 = loop %trips, %go carried=0 : u64[3]
  module again {
    %i = parameter : i64[]
    %go = parameter : bool[]
    %key = draw stream=0 : u64[]
    return %go, %key
  }
return %0, %1, %2, %3
"""


@dataclass(frozen=True)
class Case:
    name: str
    inputs: dict[str, Array]
    text: str
    """All of a program but its parameters and variables."""
    variables: str = ""


def each_returned(name: str, inputs: dict[str, Array], lines: list[str]) -> Case:
    text = "".join(f"%{at} = {line}\n" for at, line in enumerate(lines))
    return Case(name, inputs, text + "return " + ", ".join(f"%{at}" for at in range(len(lines))) + "\n")


def cases() -> Iterator[Case]:
    yield from map(pointwise, WIDE)
    yield from map(moving, NARROW_TYPES)
    yield from map(indexing, ["i8", "f32"])
    row = np.array([[2048, 1, 1, 1, 1]], np.float16)
    other, holed = np.full((5, 1), 1.5, TYPES["bf16"]), np.array([1, math.nan, 2], np.float16)
    halves = {"row": row, "column": np.ones_like(row.T), "other": other, "holed": holed}
    yield each_returned("sums of halves", halves, HALF_SUMS.strip().splitlines())
    counts = {"trips": np.array(9), "never": np.array(-1), "limit": np.array(2), "go": np.array(True)}
    yield Case("control", counts | {"a": np.array([1, 2], "f4"), "b": np.array([3, 4], "f4")}, CONTROL)
    inputs = {"count": np.array([2]), "a": np.arange(4, dtype="f4")}
    yield Case("variables", inputs, MEASURED, "variable n min=0 max=9\n")


def pointwise(name: str) -> Case:
    dtype, is_float, is_bool = TYPES[name], name in CLOSE, name == "bool"
    values = edge_values(name)
    a, b = (np.ascontiguousarray(it).ravel() for it in np.meshgrid(values, values))
    inputs = {"a": a, "b": b, "which": np.arange(len(a)) % 3 == 0}
    unary = ["not"] * (not is_float) + ["neg", "abs"] * (not is_bool)
    binary = ["min", "max", "eq", "ne", "lt", "le", "gt", "ge"] + ["and", "or", "xor"] * (not is_float)
    binary += ["add", "sub", "mul", "div", "rem"] * (not is_bool)
    lines = ["select %which, %a, %b", *(f"convert %a to={to}" for to in WIDE if to != name)]
    lines += [f"convert %a to={to}" for to in NARROW_INTEGERS if not is_float]
    if is_float:
        unary += ["floor", "ceil", "round", "sqrt"]
        c, d = np.meshgrid(*[np.array(MODERATE, dtype)] * 2)
        inputs |= {"c": c, "d": d}
        lines += ["pow %c, %d", *(f"{function} %c" for function in FUNCTIONS)]
    elif not is_bool:
        binary += ["pow", "shl", "shr"]
    if not is_bool:
        lines.append(f"bitcast %a to={'u' if name[0] == 'i' else 'i'}{8 * dtype.itemsize}")
    lines += [f"{op} %a" for op in unary] + [f"{op} %a, %b" for op in binary]
    return each_returned(name, inputs, lines)


def moving(name: str) -> Case:
    """A narrow type's every pattern, in tensors whose rows end inside a byte."""

    def counting(*dims: int) -> Array:
        patterns = (np.arange(math.prod(dims)) * 7 + 1) % len(narrow.VALUES[name])
        return patterns.astype(np.uint8).reshape(dims).view(ALL_TYPES[name])

    inputs = indexing("i8").inputs | {
        "a": counting(257),
        "which": np.arange(257) % 3 == 0,
        "x": counting(3, 4, 5),
        "fill": counting(),
        "empty": counting(2, 0),
    }
    lines = [line for line in INDEXING.strip().splitlines() if not line.startswith(("reduce", "dot", "conv"))]
    lines += ["select %which, %a, %fill", *(f"convert %a to={to}" for to in WIDE)]
    lines += [f"convert %a to={to}" for to in NARROW_INTEGERS if name in NARROW_INTEGERS and to != name]
    bits = narrow.BITS | {"u8": 8}
    lines += [f"bitcast %a to={to}" for to in bits if bits[to] == bits[name] and to != name]
    return each_returned(name, inputs, lines)


def edge_values(name: str) -> Array:
    dtype = TYPES[name]
    if name == "bool":
        return np.array([False, True])
    if name in CLOSE:
        with np.errstate(over="ignore"):
            return np.array([*MODERATE, *AWKWARD, *float_limits(dtype)], dtype)
    least, greatest, width = np.iinfo(dtype).min, np.iinfo(dtype).max, 8 * dtype.itemsize
    # The last rounds to bf16 in another way directly than through f32.
    values = [0, 1, 2, 3, -1, -2, -7, width - 1, width, least, least + 1, greatest, 2**30 + 2**22 + 1]
    return np.array([value for value in values if least <= value <= greatest], dtype)


def float_limits(dtype: np.dtype[Any]) -> list[float]:
    """The least positive number and the greatest, whose bits are next to those of zero and of infinity."""
    bits = np.array([0, math.inf], dtype).view(f"i{dtype.itemsize}")
    return list(map(float, (bits + np.array([1, -1], bits.dtype)).view(dtype)))


def indexing(name: str) -> Case:
    def counting(*dims: int) -> Array:
        return (np.arange(math.prod(dims)) * 7 % 23 - 11).reshape(dims).astype(TYPES[name])

    inputs = {
        "x": counting(3, 4, 5),
        "fill": counting(),
        "empty": counting(2, 0),
        "matrices": counting(2, 1, 5, 2),
        "filters": counting(6, 2, 2),
        "starts": np.array([2**63 - 1, -5, 1]),
        "indices": np.array([[0, -1, 3], [4, -5, -128]], np.int8),
    }
    return each_returned(f"indexing and sums of {name}", inputs, INDEXING.strip().splitlines())


def compiled(case: Case, folder: Path, as_constants: bool) -> Program:
    text = case.variables
    for name, tensor in case.inputs.items():
        bits = ", ".join(map(hex, tensor.view(f"u{tensor.itemsize}").ravel().tolist()))
        shape = f"{NAMES[tensor.dtype]}[{','.join(map(str, tensor.shape))}]"
        text += f"%{name} = {f'constant [{bits}]' if as_constants else 'parameter'} : {shape}\n"
    source, path = folder / "case.txt", folder / "case.mxray"
    source.write_text(text + case.text)
    mxray("compile", source, "--arch", "host", "-o", path)
    return read_program(path.read_bytes())


def same_results(case: Case, folder: Path) -> str:
    program, inputs = compiled(case, folder, as_constants=False), list(case.inputs.values())
    written = after_pass(program, 0)
    sources = written.final[written.modules[0].instructions[-1]].operands
    makers = [written.final[source.instruction] for source in sources]
    meant = interpret(written, inputs)
    folded = compiled(case, folder, as_constants=True)
    # What is left to compute would be computed by the reader, and compared with itself.
    left = {it.op for it in folded.final if it.operands} & (PRIMITIVES.keys() - {"reshape", "broadcast"})
    require(not left or len(written.modules) > 1 or case.variables, f"mxray does not fold {sorted(left)}")
    ways = {"the kernel": run_kernels(program, inputs), "folding": interpret(folded, [])}
    for way, results in ways.items():
        for maker, found, wanted in zip(makers, results, meant, strict=True):
            wrong = differences(maker.op, found, wanted)
            at = np.argwhere(wrong)[:3].tolist()
            what = f"{maker.op} {maker.attributes} at {at}"
            require(not at, f"{what}: {way} gives {found[wrong][:3]}, SPEC.md {wanted[wrong][:3]}")
    return f"{len(meant)} results, {sum(result.size for result in meant)} elements"


def same_draws(folder: Path) -> str:
    """The numbers come from the runtime, so here `mxray` runs the program."""
    program, seeds = compiled(Case("draws", {}, DRAWS), folder, as_constants=False), [0, 7, 2**64 - 1]
    for seed in seeds:
        mxray("run", folder / "case.mxray", "--device=host", f"--seed={seed}", "--output-dir", folder)
        found = [np.load(folder / f"{at}.npy").tolist() for at in range(len(program.meta.outputs))]
        for run in (interpret, run_kernels):
            meant = [result.tolist() for result in run(program, [], seed)]
            require(found == meant, f"with the seed {seed} mxray draws {found}, SPEC.md {meant}")
    return f"{len(seeds)} seeds"


def differences(op: str, found: Array, wanted: Array) -> Array:
    name, dtype = NAMES[wanted.dtype], wanted.dtype
    if name in NARROW_TYPES:
        return np.asarray(found.view(np.uint8) != wanted.view(np.uint8))
    if name not in CLOSE:
        return np.asarray(found != wanted)
    found, wanted = found.astype(np.float64), wanted.astype(np.float64)
    if op in [*FUNCTIONS, "pow"]:
        agree = np.isclose(found, wanted, rtol=CLOSE[name], atol=float_limits(dtype)[0])
    else:
        agree = (found == wanted) & (np.signbit(found) == np.signbit(wanted))
    return np.asarray(~(agree | np.isnan(found) & np.isnan(wanted)))


def every_operator_is_tried() -> str:
    tried = {word for case in cases() for word in case.text.split()} | set(DRAWS.split())
    # The compiler makes the first, and the second has no meaning.
    untried = operators() - tried - {"dispatch", "opaque"}
    require(not untried, f"no case has {sorted(untried)}")
    return f"{len(operators() & tried)} operators"
