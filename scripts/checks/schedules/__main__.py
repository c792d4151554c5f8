"""Runs every schedule, and holds its results to NumPy's in `float64`.

On the host, each program runs with the host's own schedules, the plain ones, and those of each GPU, lane by
lane. Each GPU's own code is compiled and looked at too. With `--gpu`, that code runs on this machine's GPU.

    python -m scripts.checks.schedules attention
"""

import argparse
import os
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from scripts.benchmarks.gpu.disassembly import instruction
from scripts.benchmarks.gpu.loops import reachable, successors_in
from scripts.checks.schedules.cases import Case, all_cases
from scripts.checks.schedules.program import INTEGERS, Program, Value
from scripts.support.common import Array, Checks, mxray, records, require, run_on, scratch_folder

GPUS = ("gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201")
TOLERANCES = {"f16": 2**-9, "bf16": 2**-6, "f32": 2**-17, "f64": 2**-46}
"""As a part of a result's largest value: four roundings of a 16-bit type, and 128 of a wider one."""


def error(found: Array, expected: Value) -> float:
    """As a part of what is allowed."""
    if expected.dtype in INTEGERS:
        return 0 if np.array_equal(found, expected.data.astype(INTEGERS[expected.dtype])) else np.inf
    if found.shape != expected.data.shape or not np.array_equal(np.isnan(found), np.isnan(expected.data)):
        return np.inf
    worst, largest = (np.nanmax(abs(it), initial=0) for it in (found - expected.data, expected.data))
    return float(worst and worst / largest / TOLERANCES[expected.dtype])


def multiplies_in_a_branch(kernel: list[dict[str, Any]]) -> bool:
    """Whether a path leads from an instruction that switches lanes off to a matrix instruction, before they
    are on again."""
    edges = successors_in([instruction(it["offset"], it["asm"]) for it in kernel])

    def where(pattern: str) -> set[int]:
        return {position for position, it in enumerate(kernel) if re.match(pattern, it["asm"])}

    switching_on = where(r"s_(or|mov)_b\d+ exec")
    while_off = {position: [] if position in switching_on else it for position, it in edges.items()}
    return bool(reachable(while_off, where(r"s_and\w*_saveexec|v_cmpx")) & where("v_(wmma|mfma)"))


def check_code(source: Path, case: Case) -> None:
    program = source.with_suffix(".mxray")
    mxray("compile", source, "--arch", ",".join(GPUS), "-o", program)
    dispatches = [it["label"] for it in records("dump", program) if it.get("kernel")]
    for gpu in GPUS:
        traces = [records("trace", program, "--instruction", it, "--arch", gpu)[0] for it in dispatches]
        spills = [it["code"][key] for it in traces for key in ("vgpr_spills", "sgpr_spills", "scratch_bytes")]
        require(not any(spills), f"a kernel spills on {gpu}")
        code = records("dump", program, "--isa", "--arch", gpu)
        for _, kernel in groupby(code, itemgetter("index")):
            is_in_a_branch = multiplies_in_a_branch(list(kernel))
            require(not is_in_a_branch, f"LLVM moved a matrix instruction into a branch on {gpu}")
        if gpu == "gfx942":
            chosen = [f"{it['schedule']['name']}: {it['schedule']['details']}" for it in traces]
            require(any(case.schedule in it for it in chosen), f"no schedule has {case.schedule!r}: {chosen}")
            require(not case.is_split or len(chosen) == 2, f"it is not split in two: {chosen}")


def check(case: Case, on_gpu: bool) -> str:
    program = Program()
    with np.errstate(all="ignore"):
        expected = case.build(program)
    with scratch_folder() as folder:
        source = folder / "case.txt"
        source.write_text(program.text(expected))

        def worst_error(flag: str) -> float:
            found = run_on("hip" if on_gpu else "host", source, program.inputs, *filter(None, [flag]))
            worst = max(error(*pair) for pair in zip(found, expected, strict=True))
            require(worst <= 1, f"with {flag or 'no flag'}, the error is {worst:.3g} of what is allowed")
            return worst

        flags = [""] if on_gpu else ["", "--plain-kernels", *(f"--emulate={gpu}" for gpu in GPUS)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            worst = max(pool.map(worst_error, flags))
        if not on_gpu:
            check_code(source, case)
    return f"{worst:.2f} of the error allowed"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*", help="run only the cases whose names hold one of these")
    parser.add_argument("--gpu", action="store_true", help="run on this machine's GPU, through HIP")
    arguments = parser.parse_args()
    checks = Checks(arguments.words)
    for case in all_cases():
        checks.run(case.name, check, case, arguments.gpu)
    checks.finish()


if __name__ == "__main__":
    main()
