"""Checks mxray on optimised, quantised and text-to-speech models, against ONNX Runtime.

Usage: python -m scripts.checks.published [WORD]...    runs the checks whose names hold any WORD, or all

CI leaves out Whisper and Kokoro, which take minutes and several GB node by node.
"""

import copy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from scripts.checks.models import TOLERANCE, Source, compiled
from scripts.checks.shapes import expected_outputs, run, worst_error
from scripts.support import models, published
from scripts.support.common import Checks, Inputs, records, reference_session, require, scratch_folder
from scripts.support.models import Model

TARGETS = ("gfx942", "gfx1100", "host")


@contextmanager
def with_fates(model: Model) -> Iterator[Path]:
    with compiled(model, targets=TARGETS) as program:
        nodes = records("dump", program, "--nodes")
        require(not (lost := [it["name"] for it in nodes if it["fate"] == "unknown"]), f"no fate: {lost}")
        yield program


def matches(source: Source) -> str:
    model = source()
    inputs = model.inputs(0)
    expected = expected_outputs(reference_session(model.path), inputs)
    with with_fates(model) as program:
        return f"within {worst_error(run(program, inputs), expected):.1e}"


def exact_outputs(model: onnx.ModelProto, inputs: Inputs) -> Inputs:
    """ONNX Runtime's MatMulInteger saturates on processors without VNNI. Its product of `i32` does not."""
    nodes = []
    for node in model.graph.node:
        if node.op_type != "MatMulInteger":
            nodes.append(node)
            continue
        a, b, a_zero, b_zero, left, right = (f"{node.output[0]} ({step})" for step in range(6))
        for given, wide in zip(node.input, (a, b, a_zero, b_zero), strict=True):
            nodes.append(helper.make_node("Cast", [given], [wide], to=onnx.TensorProto.INT32))
        nodes.append(helper.make_node("Sub", [a, a_zero], [left]))
        nodes.append(helper.make_node("Sub", [b, b_zero], [right]))
        nodes.append(helper.make_node("MatMul", [left, right], node.output))
    exact = copy.deepcopy(model)
    del exact.graph.node[:]
    exact.graph.node.extend(nodes)
    return expected_outputs(reference_session(exact.SerializeToString()), inputs)


def every_tensor(model: onnx.ModelProto, inputs: Inputs) -> Inputs:
    del model.graph.output[:]
    made = (name for node in model.graph.node for name in node.output if name)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in made)
    return exact_outputs(model, inputs)


def take_apart(graph: onnx.GraphProto, tensors: Inputs) -> Inputs:
    """Has each node read the reference's values in place of other nodes' results, and gives those to feed."""
    read = set()
    for node in graph.node:
        read |= tensors.keys() & set(node.input)
        node.input[:] = [f"{name} (given)" if name in tensors else name for name in node.input]
    feeds = {}
    for name in sorted(read):
        array, given = tensors[name], f"{name} (given)"
        # What is this small may decide a shape.
        if array.size <= 8:
            graph.initializer.append(numpy_helper.from_array(array, given))
        else:
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(helper.make_tensor_value_info(given, element, array.shape))
            feeds[given] = array
    return feeds


def matches_node_by_node(source: Source) -> str:
    """For a model that amplifies rounding: by quantising activations, or by the sine of a large sum."""
    model = source()
    inputs, whole = model.inputs(0), onnx.load(model.path)
    results = [output.name for output in whole.graph.output]
    expected = every_tensor(whole, inputs)
    with with_fates(model) as program:
        found = run(program, inputs)
    drift = max(relative_error(found[name], expected[name]) for name in results)
    feeds = take_apart(whole.graph, expected)
    alone = run_changed(model, whole, {**inputs, **feeds})
    errors = {name: relative_error(alone[name], values) for name, values in expected.items()}
    wrong = {name: f"{error:.1e}" for name, error in errors.items() if not error <= TOLERANCE}
    require(not wrong, f"{len(wrong)} tensors are off: {wrong}")
    result = f"is {drift:.1e} off" if np.isfinite(drift) else "has another shape"
    return f"{len(errors)} tensors within {max(errors.values()):.1e}; the whole model's result {result}"


def matches_but_for(source: Source, *op_types: str) -> str:
    """The program as it is fused, where only the readers of these operators get the reference's values."""
    model = source()
    inputs, whole = model.inputs(0), onnx.load(model.path)
    cut = [name for node in whole.graph.node if node.op_type in op_types for name in node.output if name]
    results = [output.name for output in whole.graph.output]
    whole.graph.output.extend(onnx.ValueInfoProto(name=name) for name in cut)
    expected = exact_outputs(whole, inputs)
    feeds = take_apart(whole.graph, {name: expected[name] for name in cut})
    found = run_changed(model, whole, {**inputs, **feeds})
    error = worst_error(found, {name: expected[name] for name in results})
    drift = max(relative_error(found[name], expected[name]) for name in cut)
    return f"within {error:.1e}, where its own results of {', '.join(op_types)} are {drift:.1e} off"


def run_changed(model: Model, changed: onnx.ModelProto, inputs: Inputs) -> Inputs:
    del changed.graph.value_info[:]
    with scratch_folder() as folder:
        onnx.save(changed, path := folder / "changed.onnx")
        with compiled(replace(model, path=path), targets=("host",)) as program:
            return run(program, inputs)


def relative_error(found: np.ndarray, expected: np.ndarray) -> float:
    """As a part of the largest finite value."""
    if found.shape != expected.shape:
        return float("inf")
    differs = (found != expected) & ~(np.isnan(found) & np.isnan(expected))
    largest = np.abs(expected[np.isfinite(expected)].astype(float)).max(initial=1e-30)
    return float(np.abs(found[differs].astype(float) - expected[differs]).max(initial=0) / largest)


def stays_packed(source: Source) -> str:
    model = source()
    with compiled(model) as program:
        ratio = program.stat().st_size / model.path.stat().st_size
    require(ratio <= 1.05, finding := f"{ratio:.3f} of the model")
    return finding


def main() -> None:
    checks = Checks(sys.argv[1:])
    checks.run("fused minilm", matches, published.fused_minilm)
    checks.run("saved minilm", matches, published.saved_minilm)
    for form in "QOperator", "QDQ", "bnb4":
        checks.run(f"{form} minilm", matches, partial(published.four_bit_minilm, form))
        checks.run(f"{form} minilm size", stays_packed, partial(published.four_bit_minilm, form))
    checks.run("int8 minilm size", stays_packed, models.quantized_minilm)
    checks.run("piper", matches, published.piper)
    rounders = "DynamicQuantizeLinear", "DynamicQuantizeLSTM"
    amplifying: list[tuple[str, Source, tuple[str, ...]]] = [
        ("whisper encoder", published.quantized_whisper_encoder, rounders[:1]),
        ("whisper decoder", published.quantized_whisper_decoder, rounders[:1]),
        # It takes the angle of each frequency, which rounding decides for the faint ones.
        ("fp32 kokoro", partial(published.kokoro, "model.onnx"), ("STFT",)),
        ("int8 kokoro", partial(published.kokoro, "model_quantized.onnx"), ("STFT", *rounders)),
    ]
    for name, source, op_types in amplifying:
        checks.run(f"{name}, apart", matches_node_by_node, source)
        checks.run(f"{name}, together", matches_but_for, source, *op_types)
    checks.finish()


if __name__ == "__main__":
    main()
