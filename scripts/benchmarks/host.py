"""The time of one run on the host target, beside ONNX Runtime's on the same cores."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from scripts.benchmarks.measure import duration, seconds_of
from scripts.benchmarks.table import Row
from scripts.support import models
from scripts.support.common import MXRAY, Argument, execute, mxray, scratch_folder

CORES, ROUNDS, WARMING_RUNS, TIMED_RUNS = 2, 5, 2, 20

# A process of its own, since a session's threads go on spinning after a run. It prints the seconds of one.
RUN_SESSION = f"""import numpy, onnxruntime, sys, time
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(sys.argv[3])
session, inputs = onnxruntime.InferenceSession(sys.argv[1], options), dict(numpy.load(sys.argv[2]))
for count in {WARMING_RUNS}, {TIMED_RUNS}:
    start = time.perf_counter()
    for _ in range(count):
        session.run(None, inputs)
print((time.perf_counter() - start) / count)"""


@contextmanager
def on_cores(most: int) -> Iterator[int]:
    """Keeps the commands that are started meanwhile on the same cores, and gives their number."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, chosen := sorted(allowed)[:most])
    try:
        yield len(chosen)
    finally:
        os.sched_setaffinity(0, allowed)


def host() -> Iterator[Row]:
    model = models.minilm()
    arrays: dict[str, Any] = dict(model.inputs(0))
    with scratch_folder() as folder, on_cores(CORES) as cores:
        np.savez(inputs := folder / "inputs.npz", **arrays)
        mxray("compile", model.path, *model.flags, "--arch=host", "-o", program := folder / "minilm.mxray")
        run: list[Argument] = [
            MXRAY,
            "run",
            program,
            "--device=host",
            f"--threads={cores}",
            "--input",
            inputs,
        ]
        rounds = [
            (
                seconds_of(*run, f"--repeat={WARMING_RUNS}"),
                seconds_of(*run, f"--repeat={WARMING_RUNS + TIMED_RUNS}"),
                float(execute(sys.executable, "-c", RUN_SESSION, model.path, inputs, str(cores)).stdout),
            )
            for _ in range(ROUNDS)
        ]
    # Other work on the machine only ever adds time. The difference leaves out starting, loading and warming.
    short, long, theirs = map(min, zip(*rounds, strict=True))
    ours = (long - short) / TIMED_RUNS
    yield Row(
        f"a run of MiniLM on the host, 1 by {models.SEQUENCE_LENGTH}, {cores} cores",
        f"{duration(ours)}, {ours / theirs:.1f} times",
        f"ONNX Runtime: {duration(theirs)}",
        "3 times that",
        ours <= 3 * theirs,
    )
