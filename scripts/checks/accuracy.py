"""Checks `mxray compare` and `run`'s checks on MiniLM and, with the word `smollm2`, on SmolLM2.

python -m scripts.checks.accuracy
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from mxray import reference_tensors
from onnx import numpy_helper
from onnxruntime.transformers.onnx_model import OnnxModel

from scripts.support import models
from scripts.support.common import (
    MXRAY,
    Argument,
    Checks,
    Inputs,
    reference_session,
    require,
    scratch_folder,
)

Row = dict[str, Any]
SMOLLM2 = models.FOLDER / "smollm2/model.onnx"
"""As `scripts.checks.exports` makes it."""


def answer(status: int, inputs: Inputs, *arguments: Argument) -> list[Row]:
    with scratch_folder() as folder:
        arrays: dict[str, Any] = dict(inputs)
        np.savez(folder / "inputs.npz", **arrays)
        command = [MXRAY, *arguments, "--device=host", "--input", folder / "inputs.npz", "--json"]
        done = subprocess.run(command, capture_output=True, text=True)
    require(done.returncode == status, f"the status is {done.returncode}, not {status}: {done.stderr}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def in_f16(source: Path, path: Path, keep: list[str]) -> Path:
    model = OnnxModel(onnx.load(source))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True, node_block_list=keep)
    model.topological_sort()
    onnx.save(model.model, path)
    return path


def scaled_weight_is_first(source: Path, inputs: Inputs, name: str) -> str:
    """Its local error must also be what NumPy makes of ONNX Runtime's tensor."""
    model = onnx.load(source)
    node = next(node for node in model.graph.node if node.name == name)
    weight = next(it for it in model.graph.initializer if it.name in node.input)
    weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight) * np.float32(1.02), weight.name))
    model.graph.output.append(onnx.ValueInfoProto(name=node.output[0]))
    sizes = abs(reference_session(model.SerializeToString()).run(node.output, inputs)[0]) / 1.02
    expected = np.sqrt(np.mean((0.02 * sizes / np.maximum(sizes, np.quantile(sizes, 0.75))) ** 2))
    model.graph.output.pop()
    with scratch_folder() as folder:
        onnx.save(model, folder / "scaled.onnx")
        rows = answer(1, inputs, "compare", source, folder / "scaled.onnx")
    first, second = sorted(rows, key=lambda row: -row["local_error"])[:2]
    found = f"{first['symbols']} has {first['local_error']:.2e} (NumPy: {expected:.2e})"
    require(first["symbols"] == [name] and abs(first["local_error"] / expected - 1) < 0.05, found)
    require(not second["cause"], f"{second['symbols']} is blamed too")
    return f"{found}, and the next {second['local_error']:.1e}"


def f16_agrees() -> str:
    model = models.minilm()
    with scratch_folder() as folder:
        rows = answer(0, model.inputs(0), "compare", model.path, in_f16(model.path, folder / "f16.onnx", []))
    return f"{len(rows)} tensors, with local errors up to {max(row['local_error'] for row in rows):.1e}"


def agrees_with_onnx_runtime(model: models.Model) -> str:
    """`reference_tensors` and `run --expect`, together as a user would use them."""
    inputs = model.inputs(0)
    with scratch_folder() as folder:
        tensors: dict[str, Any] = reference_tensors(model.path, inputs)
        np.savez(folder / "saved.npz", **tensors)
        rows = answer(0, inputs, "run", model.path, "--expect", folder / "saved.npz")
    errors = [row["local_error"] for row in rows if row["kind"] == "tensor"]
    require(len(errors) > 300, f"only {len(errors)} tensors were compared")
    return f"{len(errors)} tensors, with local errors up to {max(errors):.1e}"


def wrong_token_is_named() -> str:
    model = models.minilm()
    inputs = model.inputs(0)
    answer(0, inputs, "run", model.path, "--check-indices", "--check-finite", "--check-f16")
    inputs["input_ids"][0, 5] = 999_999
    [found] = answer(1, inputs, "run", model.path, "--check-indices")
    said = found["symbols"], found["value"], found["first"]
    require(said == (["/embeddings/word_embeddings/Gather"], 999_999, [0, 5]), str(said))
    return str(said)


def prompt() -> Inputs:
    ids = np.array([[504, 3575, 282, 4649, 314, 7042, 30, 378]])
    names = [f"past_key_values.{layer}.{part}" for layer in range(30) for part in ("key", "value")]
    cache = {name: np.zeros((1, 3, 0, 64), np.float32) for name in names}
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "position_ids": np.arange(8)[None],
        **cache,
    }


def list_removes_the_overflow() -> str:
    keep = answer(1, prompt(), "run", SMOLLM2, "--check-f16")[0]["node_block_list"]
    with scratch_folder() as folder:
        [found] = answer(1, prompt(), "run", in_f16(SMOLLM2, folder / "f16.onnx", []), "--check-finite")
        mended = in_f16(SMOLLM2, folder / "f16.onnx", keep)
        answer(0, prompt(), "run", mended, "--check-finite")
        # In f16, small errors add up to about the tolerance in one layer's cache.
        rows = answer(0, prompt(), "compare", SMOLLM2, mended, "--ignore=present.*")
    logits = next(row["error"] for row in rows if row["tensor"] == "logits")
    return (
        f"{found['symbols'][0]} overflows; with {len(keep)} nodes in f32, the logits are within {logits:.1e}"
    )


def main() -> None:
    checks, minilm = Checks(sys.argv[1:] or ["minilm"]), models.minilm()
    key = "/encoder/layer.2/attention/self/key/MatMul"
    checks.run("minilm with a scaled weight", scaled_weight_is_first, minilm.path, minilm.inputs(0), key)
    checks.run("minilm in f16", f16_agrees)
    checks.run("minilm against ONNX Runtime", agrees_with_onnx_runtime, minilm)
    checks.run("minilm in int8 against ONNX Runtime", agrees_with_onnx_runtime, models.quantized_minilm())
    checks.run("minilm with a wrong token", wrong_token_is_named)
    down = "/model/layers.11/mlp/down_proj/MatMul"
    checks.run("smollm2 with a scaled weight", scaled_weight_is_first, SMOLLM2, prompt(), down)
    checks.run("smollm2 in f16", list_removes_the_overflow)
    checks.finish()


if __name__ == "__main__":
    main()
