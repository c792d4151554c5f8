"""What the scripts share: running mxray, running ONNX Runtime, and counting checks."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
MXRAY = Path(os.environ.get("MXRAY", ROOT / "target/release/mxray"))
"""The binary under test."""

GUARDED = {**os.environ, "MXRAY_GUARD_PAGES": "1"}
"""An environment in which a host kernel that goes past a tensor ends the run."""

Array = NDArray[Any]
Inputs = Mapping[str, Array]
Argument = str | Path


class Failure(Exception):
    """A command failed, or a check did not hold."""


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise Failure(complaint)


def execute(*command: Argument, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs a command that must succeed, and captures what it prints."""
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    shown = " ".join(map(str, command))
    require(done.returncode == 0, f"`{shown}` gave status {done.returncode}: {done.stderr.strip()}")
    return done


def mxray(*arguments: Argument) -> str:
    return execute(MXRAY, *arguments).stdout


def records(*arguments: Argument) -> list[dict[str, Any]]:
    """What an mxray command prints with `--json`, one object a line."""
    return [json.loads(line) for line in mxray(*arguments, "--json").splitlines()]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="mxray-") as folder:
        yield Path(folder)


def run_on_host(program: Path, inputs: Inputs, *flags: Argument) -> list[Array]:
    return run_on("host", program, inputs, *flags)


def run_on(device: str, program: Path, inputs: Inputs, *flags: Argument) -> list[Array]:
    """The outputs of a program or a model, as mxray's kernels compute them."""
    with scratch_folder() as folder:
        bindings = []
        for index, (name, value) in enumerate(inputs.items()):
            np.save(folder / f"input{index}.npy", value)
            bindings += ["--input", f"{name}={folder}/input{index}.npy"]
        outputs = folder / "outputs"
        arguments = ["--device", device, *bindings, "--output-dir", str(outputs)]
        execute(MXRAY, "run", program, *arguments, *flags, env=GUARDED)
        return [np.load(path) for path in sorted(outputs.glob("*.npy"), key=lambda path: int(path.stem))]


def reference_session(model: Path | bytes) -> onnxruntime.InferenceSession:
    """ONNX Runtime without its graph rewrites, so that it computes the model as written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options)


class Checks:
    """Runs the checks whose names hold any of these words, or with no word all, and reports each."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = words
        self.passed = self.failed = 0

    def run(self, name: str, check: Callable[..., str], *arguments: object) -> None:
        """`check` returns what it found, or raises `Failure`."""
        if self.words and not any(word in name for word in self.words):
            return
        try:
            print(f"ok      {name}: {check(*arguments)}", flush=True)
            self.passed += 1
        except Failure as failure:
            print(f"FAILED  {name}: {failure}", flush=True)
            self.failed += 1

    def finish(self) -> None:
        print(f"{self.passed} passed, {self.failed} failed")
        sys.exit(self.failed > 0 or self.passed == 0)
