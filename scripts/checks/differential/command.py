"""Compares mxray with ONNX Runtime on random graphs, and shrinks those that fail.

    python -m scripts.checks.differential --seed 0 --count 20000

A seed alone decides a graph, its data and its flags.
"""

import argparse
import os
import shlex
import shutil
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from scripts.checks.differential.cases import BATCH, Case, generate, together
from scripts.checks.differential.check import REFUSED, Fault, check, storable, write
from scripts.checks.differential.graph import describe
from scripts.checks.differential.shrink import shrink
from scripts.checks.differential.tally import Tally
from scripts.support.common import MXRAY, ROOT


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m scripts.checks.differential",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--seed", type=int, default=0, help="the first graph's seed")
    parser.add_argument("--count", type=int, default=500, help="how many graphs, with seeds in a row")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many processes")
    parser.add_argument("--keep", type=Path, default=ROOT / "target/differential", help="where failures go")
    options = parser.parse_args()

    seeds = range(options.seed, options.seed + options.count)
    batches = [list(batch) for _, batch in groupby(seeds, lambda seed: seed // BATCH)]
    total, failures, start = Tally(), 0, time.monotonic()
    with ProcessPoolExecutor(options.jobs, initializer=allow_odd_numbers) as pool:
        for tally, reports in pool.map(partial(try_batch, keep=options.keep), batches):
            total.add(tally)
            failures += len(reports)
            print("".join(reports), end="", flush=True)
    total.show()
    print(f"{failures} of {len(seeds)} graphs failed, in {time.monotonic() - start:.0f} s")
    sys.exit(failures > 0 or not seeds)


def allow_odd_numbers() -> None:
    """Overflow and NaN are part of the data."""
    np.seterr(all="ignore")
    warnings.simplefilter("ignore", RuntimeWarning)


def try_batch(seeds: list[int], keep: Path) -> tuple[Tally, list[str]]:
    """Tries the graphs as one model, as starting mxray costs more than a graph does, and parts them if it
    fails."""
    tally, cases = Tally(), []
    for seed in seeds:
        case, skipped = generate(seed)
        cases.append(case)
        tally.skipped += skipped
    whole = together(cases)
    shared_fault = check(whole)
    faults = [shared_fault and check(case) for case in cases]
    failures = []
    for seed, case, fault in zip(seeds, cases, faults, strict=True):
        if fault and fault.kind == REFUSED and case.is_free:
            tally.refused[fault.detail] += 1
            continue
        tally.count(case)
        failures += [([seed], case, fault)] if fault else []
    if shared_fault and not any(faults):
        failures.append((seeds, whole, shared_fault))
    return tally, [report(*failure, keep) for failure in failures]


def report(seeds: list[int], case: Case, fault: Fault, keep: Path) -> str:
    """Shrinks a failure, and saves it with the commands that repeat it."""
    case, fault = shrink(case, fault)
    folder = keep / str(seeds[0])
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "expected").mkdir(parents=True)
    commands = [shlex.join([str(MXRAY.resolve()), *arguments]) for arguments in write(case, folder)]
    for at, tensor in enumerate(case.graph.outputs.values()):
        np.save(folder / f"expected/{at}.npy", storable(tensor.values))
        np.save(folder / f"expected/{at}.error.npy", tensor.error)
    lines = [
        f"python -m scripts.checks.differential --seed {seeds[0]} --count {len(seeds)}",
        f"{fault.kind}: {fault.detail}",
        f"opset {case.graph.opset}, {shlex.join(case.flags)}",
        *describe(case.graph),
    ]
    comments = [f"# {line}" for line in "\n".join(lines).splitlines()]
    script = [*comments, 'cd "$(dirname "$0")"', "export MXRAY_GUARD_PAGES=1", *commands]
    (folder / "repeat.sh").write_text("\n".join(script) + "\n")
    return "FAILED  " + "\n        ".join([*lines, f"sh {folder}/repeat.sh"]) + "\n"
