"""Puts a case through mxray, and says what is wrong."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from scripts.checks.differential import fates
from scripts.checks.differential.cases import Case
from scripts.checks.differential.freeing import RANGES
from scripts.checks.differential.graph import model_proto
from scripts.checks.differential.tensors import BF16, F32, FLOATS, Tensor, distance
from scripts.support.common import GUARDED, MXRAY, Array, scratch_folder

TIMEOUT = 300
NEEDS_FIXED = re.compile(
    r"\b(Attention|\w*Conv\w*|DFT|STFT|GatherND|ScatterND|Squeeze)(?: \(.*: |\) inside )it needs (a|the)"
)
"""The operators of which docs/shapes.md says that some length must be fixed."""
REFUSED = "it needs a fixed length"


@dataclass
class Fault(Exception):
    kind: str
    """What stays the same while the graph shrinks."""
    detail: str


def storable(values: Array) -> Array:
    """A `.npy` file holds `bf16` as `f32`."""
    return values.astype(F32) if values.dtype == BF16 else values


def write(case: Case, folder: Path) -> list[list[str]]:
    """Writes the model and its inputs. Returns the arguments that compile and run it there."""
    (folder / "model.onnx").write_bytes(model_proto(case.graph).SerializeToString())
    axes = [symbol for name in case.graph.inputs for symbol in case.graph.symbols.get(name, []) if symbol]
    dims = [f"--dim={kind}_*={RANGES[kind]}" for kind in sorted({axis.split("_")[0] for axis in axes})]
    commands = [["compile", "model.onnx", "-o", "model.mxray", *case.flags, *dims]]
    for at, graph in enumerate(case.runs()):
        arrays: dict[str, Any] = {name: storable(values) for name, values in graph.inputs.items()}
        np.savez(folder / f"inputs{at}.npz", **arrays)
        commands.append(
            ["run", "model.mxray", "--device=host", f"--input=inputs{at}.npz", f"--output=outputs{at}.npz"]
        )
    return commands


def mxray(arguments: list[str], folder: Path) -> str:
    try:
        done = subprocess.run(
            [MXRAY.resolve(), *arguments],
            capture_output=True,
            text=True,
            cwd=folder,
            env=GUARDED,
            timeout=TIMEOUT,
        )
    except subprocess.TimeoutExpired as expired:
        raise Fault(f"`{arguments[0]}` hangs", f"for {TIMEOUT} s") from expired
    if done.returncode == 4 and (refusal := NEEDS_FIXED.search(done.stderr)):
        raise Fault(REFUSED, refusal[1])
    if done.returncode:
        # The message's last words tell one refusal from another.
        words = " ".join(re.findall(r"\b[a-z]+\b", done.stderr)[-3:])
        raise Fault(f"`{arguments[0]}` gave status {done.returncode} (… {words})", done.stderr.strip())
    return done.stdout


def compare(name: str, expected: Tensor, found: Array) -> None:
    values = storable(expected.values)
    if (found.dtype, found.shape) != (values.dtype, values.shape):
        detail = f"{name} is {found.dtype}{list(found.shape)}, not {values.dtype}{list(values.shape)}"
        raise Fault("an output has the wrong type or shape", detail)
    wrong = distance(found, values) > expected.error
    if expected.verbatim and values.dtype in FLOATS:
        wrong = wrong | ((values == 0) & (np.signbit(found) != np.signbit(values)))
    if wrong.any():
        at = tuple(np.argwhere(wrong)[0])
        first = f"{list(map(int, at))} is {found[at]!s}, not {values[at]!s} ± {expected.error[at]:.2g}"
        raise Fault("an output is wrong", f"{wrong.sum()} of the {wrong.size} elements of {name}; {first}")


def check(case: Case) -> Fault | None:
    with scratch_folder() as folder:
        try:
            for arguments in write(case, folder):
                mxray(arguments, folder)
            for at, graph in enumerate(case.runs()):
                with np.load(folder / f"outputs{at}.npz") as found:
                    for name, expected in graph.outputs.items():
                        compare(name, expected, found[name])
            nodes, instructions = (
                [
                    json.loads(line)
                    for line in mxray(["dump", "model.mxray", view, "--json"], folder).splitlines()
                ]
                for view in ("--nodes", "--symbols")
            )
        except Fault as fault:
            return fault
    return next((Fault(*found) for found in fates.faults(case.graph, nodes, instructions)), None)
