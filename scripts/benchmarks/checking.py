"""What comparing and checking cost, beside a plain run on the host."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from scripts.benchmarks.measure import measure
from scripts.benchmarks.table import Row
from scripts.support import halved, models
from scripts.support.common import MXRAY, Argument, mxray, scratch_folder


def checking() -> Iterator[Row]:
    model = models.minilm()
    arrays: dict[str, Any] = dict(model.inputs(0))
    with scratch_folder() as folder:
        np.savez(folder / "inputs.npz", **arrays)
        given: list[Argument] = ["--device=host", "--input", folder / "inputs.npz"]
        programs = [folder / "f32.mxray", folder / "f16.mxray"]
        mxray("compile", model.path, *model.flags, "--arch=host", "-o", programs[0])
        mxray("compile", halved.minilm(), "--arch=host", "-o", programs[1])
        plain = measure(MXRAY, "run", programs[0], *given)
        cost = measure(MXRAY, "compare", *programs, *given)
        met = cost.seconds <= 8 * plain.seconds
        yield Row("`compare`, MiniLM in f32 and in f16", cost, f"`run`: {plain}", "8 times its time", met)
        cost = measure(MXRAY, "run", programs[0], "--check-finite", *given)
        met = cost.megabytes <= 1.5 * plain.megabytes
        yield Row("`run --check-finite`, MiniLM", cost, "", "1.5 times its memory", met)
