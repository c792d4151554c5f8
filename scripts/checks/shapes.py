"""Checks that one file serves every shape of real models, against ONNX Runtime.

Usage: python -m scripts.checks.shapes [WORD]...    runs the checks whose names hold any WORD, or all
"""

import csv
import itertools
import sys
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

from scripts.checks.models import TOLERANCE, compiled, llvm_accepts
from scripts.support import models
from scripts.support.common import (
    GUARDED,
    MXRAY,
    Argument,
    Array,
    Checks,
    Inputs,
    execute,
    records,
    reference_session,
    require,
)
from scripts.support.models import Model

TARGETS = ("gfx942", "host")


def run(program: Path, inputs: Inputs, *flags: Argument) -> dict[str, Array]:
    arrays: dict[str, Any] = dict(inputs)
    np.savez(given := program.with_name("inputs.npz"), **arrays)
    execute(
        MXRAY,
        "run",
        program,
        "--device=host",
        "--input",
        given,
        "-o",
        made := given.with_stem("outputs"),
        *flags,
        env=GUARDED,
    )
    with np.load(made) as outputs:
        return dict(outputs)


def expected_outputs(session: Any, inputs: Inputs) -> dict[str, Array]:
    return dict(
        zip((output.name for output in session.get_outputs()), session.run(None, inputs), strict=True)
    )


def worst_error(found: Inputs, expected: Inputs) -> float:
    """As a part of each output's largest value."""
    worst = 0.0
    for name, values in expected.items():
        require(found[name].shape == values.shape, f"{name} is {found[name].shape}, not {values.shape}")
        error = float(np.abs(found[name] - values).max(initial=0) / np.abs(values).max(initial=1e-30))
        require(error <= TOLERANCE, f"{name} is off by {error:.1e}")
        worst = max(worst, error)
    return worst


def grids(trace: Path) -> list[list[str]]:
    launches = csv.DictReader(trace.read_text().splitlines())
    return [[launch[key] for key in launch if key.startswith(("Kernel_Name", "Grid"))] for launch in launches]


def require_told(program: Path, trace: Path, shape: tuple[int, int]) -> None:
    """A profile may give ranges, but each end must belong to a shape that launches just the same."""

    def launches_the_same(other: tuple[int, ...]) -> bool:
        run(program, models.sentences(*other), "--profile", trace)
        return grids(trace) == own

    (ran,), own = records("profile", program, trace)[0]["shapes"], grids(trace)
    told = [(dim["min"], dim["max"]) for dim in ran["dims"]]
    alike = [shape, *filter(launches_the_same, set(itertools.product(*told)) - {shape})]
    possible = [(min(sizes), max(sizes)) for sizes in zip(*alike, strict=True)]
    require(told == possible, f"the profile of {shape} tells {told}, where its grids allow {possible}")


def minilm_takes_every_shape() -> str:
    model, errors = models.free_minilm(), []
    session = reference_session(model.path)
    with compiled(model, targets=TARGETS) as program:
        for shape in (1, 1), (1, 128), (3, 77), (8, 33), (1, 512):
            inputs, trace = models.sentences(*shape), program.with_suffix(".csv")
            errors.append(
                worst_error(run(program, inputs, "--profile", trace), expected_outputs(session, inputs))
            )
            require_told(program, trace, shape)
        free = records("info", program)[0]["dispatches"]
    with compiled(models.minilm()) as program:
        fixed = records("info", program)[0]["dispatches"]
    require(free <= fixed, f"{free} dispatches, against {fixed} for one shape")
    return f"{len(errors)} shapes within {max(errors):.1e}, each told by its profile; {free} dispatches"


def whisper_takes_both_branches() -> str:
    """The first step makes the cache, and the second uses it."""
    path = Path(hf_hub_download("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx"))
    session = reference_session(path)
    caches = [it.name for it in session.get_inputs() if it.name.startswith("past_key_values")]
    first = {
        "input_ids": np.array([[50258, 50259, 50359]] * 2),
        "encoder_hidden_states": np.random.default_rng(0).standard_normal((2, 1500, 384), np.float32),
        "use_cache_branch": np.array([False]),
    } | {name: np.zeros((2, 6, 0, 64), np.float32) for name in caches}
    made = expected_outputs(session, first)
    second = first | {"input_ids": made["logits"][:, -1:].argmax(-1), "use_cache_branch": np.array([True])}
    second |= {name: made[name.replace("past_key_values", "present")] for name in caches}
    with compiled(Model(path, lambda _: first, ["--dim=*=0.."]), targets=TARGETS) as program:
        errors = [worst_error(run(program, it), expected_outputs(session, it)) for it in (first, second)]
    return f"{len(made)} outputs within {errors[0]:.1e} without the cache, and {errors[1]:.1e} with it"


def main() -> None:
    checks = Checks(sys.argv[1:])
    checks.run("minilm at every shape", minilm_takes_every_shape)
    for gpu in "gfx942", "gfx1100":
        checks.run(f"minilm code for {gpu}", llvm_accepts, models.free_minilm, gpu)
    checks.run("whisper's merged decoder", whisper_takes_both_branches)
    checks.finish()


if __name__ == "__main__":
    main()
