"""What the Python package adds. It measures the one that is installed."""

import csv
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mxray
import numpy as np
import onnx
import onnxruntime
from onnx import helper

from scripts.benchmarks.measure import duration, measure
from scripts.benchmarks.table import Row
from scripts.support.common import MXRAY, ROOT, Inputs, execute, scratch_folder

CALLS = 2000
GOAL_MICROSECONDS = 100


def call_microseconds(runtime: Any, path: Path, feed: Inputs) -> float:
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session, times = runtime.InferenceSession(str(path), options, ["CPUExecutionProvider"]), []
    for _ in range(CALLS):
        start = time.perf_counter()
        session.run(None, feed)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def kernel_microseconds(program: Path, feed: Inputs) -> tuple[float, int]:
    """Those of one run, and the number of its dispatches."""
    arrays: dict[str, Any] = dict(feed)
    np.savez(inputs := program.with_suffix(".npz"), **arrays)
    flags = "--device=host", "--threads=1", f"--repeat={CALLS}", "--profile=-"
    launches = list(
        csv.DictReader(execute(MXRAY, "run", program, "--input", inputs, *flags).stdout.splitlines())
    )
    runs = np.reshape([int(it["End_Timestamp"]) - int(it["Start_Timestamp"]) for it in launches], (CALLS, -1))
    return float(np.median(runs.sum(axis=1))) / 1e3, runs.shape[1]


def adds(work: str, model: Path, feed: Inputs) -> Row:
    with scratch_folder() as folder:
        mxray.compile(model, program := folder / "model.mxray", "host")
        whole, (kernels, dispatches) = (
            call_microseconds(mxray, program, feed),
            kernel_microseconds(program, feed),
        )
    theirs = call_microseconds(onnxruntime, model, feed)
    return Row(
        f"what a call adds to its kernels: {work}, {dispatches} dispatch{'es' * (dispatches > 1)}",
        f"{whole - kernels:.0f} µs, of {whole:.0f}",
        f"ONNX Runtime's whole call: {theirs:.0f} µs",
        f"{GOAL_MICROSECONDS} µs",
        whole - kernels < GOAL_MICROSECONDS,
    )


def wide(path: Path, count: int) -> Inputs:
    """Writes a model with as many inputs and outputs as a language model with its cache."""
    inputs, outputs = (
        [helper.make_tensor_value_info(f"{side}{at}", onnx.TensorProto.FLOAT, [64]) for at in range(count)]
        for side in "xy"
    )
    nodes = [helper.make_node("Neg", [x.name], [y.name]) for x, y in zip(inputs, outputs, strict=True)]
    graph, opsets = helper.make_graph(nodes, "wide", inputs, outputs), [helper.make_opsetid("", 21)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return {x.name: np.ones(64, np.float32) for x in inputs}


def python() -> Iterator[Row]:
    for name, work in ("add_exp", "2 inputs, 2 outputs"), ("encoder", "a small transformer"):
        model = ROOT / f"fixtures/models/{name}.onnx"
        feed = {file.name.split(".")[2]: np.load(file) for file in model.parent.glob(f"{name}.input.*.npy")}
        yield adds(work, model, feed)
    with scratch_folder() as folder:
        yield adds("61 inputs, 61 outputs", folder / "wide.onnx", wide(folder / "wide.onnx", 61))
    ours, native = (
        measure(it, "--version").seconds for it in (Path(sys.executable).with_name("mxray"), MXRAY)
    )
    yield Row(
        "starting the wheel's command", duration(ours), f"Cargo's: {duration(native)}", "50 ms", ours <= 0.05
    )
