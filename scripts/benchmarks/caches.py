"""A made-up model, and a folder of MIGraphX programs for it as ONNX Runtime would leave them."""

import shutil
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from scripts.benchmarks.synthetic import Migraphx, node, weights
from scripts.support.common import Array

LAYERS, WIDTH = 12, 1024
"""50 MB of matrices."""
STATUSES = {"ok": 150, "stale": 50}


def matrix(layer: int, width: int) -> Array:
    return weights(2 * layer, width, width) - np.float32(0.5)


def factor(layer: int, width: int) -> Array:
    return weights(2 * layer + 1, width) + np.float32(0.5)


def model(path: Path, layers: int, width: int) -> None:
    """MatMul and Relu layers for any batch. Every second one has a factor for each column."""
    nodes, tensors = [], []
    for at in range(layers):
        tensors.append(numpy_helper.from_array(matrix(at, width), f"matrix{at}"))
        nodes.append(node("MatMul", at, [f"x{at}", f"matrix{at}"], f"product{at}"))
        if at % 2:
            tensors.append(numpy_helper.from_array(factor(at, width), f"factor{at}"))
            nodes.append(node("Mul", at, [f"product{at}", f"factor{at}"], f"scaled{at}"))
        nodes.append(node("Relu", at, nodes[-1].output, f"x{at + 1}"))
    ends = (
        [helper.make_tensor_value_info(f"x{at}", onnx.TensorProto.FLOAT, ["batch", width])]
        for at in (0, layers)
    )
    graph = helper.make_graph(nodes, path.stem, next(ends), next(ends), tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10), path)


def folded(layers: int, width: int) -> list[Array]:
    """As a compiler would store them: with the factors multiplied in, and every third one transposed."""
    scaled = (matrix(at, width) * (factor(at, width) if at % 2 else np.float32(1)) for at in range(layers))
    return [values.T.copy() if at % 3 == 0 else values for at, values in enumerate(scaled)]


def program(path: Path, literals: list[Array], batch: int) -> None:
    """Without symbols, and with a real code object for each layer."""
    built = Migraphx(width := len(literals[0]))
    kernel = next(it for it in built.real["modules"]["main"]["nodes"] if it["name"] == "gpu::code_object")
    x = built.add("@param", [], batch, operator={"parameter": "x0"}, debug_symbols=[])
    for values in literals:
        data = {"shape": built.shape(width), "data": [values.tobytes()]}
        literal = built.add("@literal", [], width, literal=data, debug_symbols=[])
        x = built.add("dot", [x, literal], batch, debug_symbols=[])
        # Only as many as in a real program, so that a deep one stays small.
        if len(built.nodes) < 4 * LAYERS:
            x = built.add("gpu::code_object", [x], batch, operator=kernel["operator"], debug_symbols=[])
        x = built.add("relu", [x], batch, debug_symbols=[])
    built.add("@return", [x], batch, debug_symbols=[])
    built.save(path)


def fleet(place: Path) -> tuple[Path, Path]:
    """The model and the folder: 100 batch sizes, copies of 50 of them, and 50 with a retrained matrix."""
    source, folder, partial = place / "model.onnx", place / "cache", place / "partial"
    if not folder.exists():
        partial.mkdir(parents=True, exist_ok=True)
        model(source, LAYERS, WIDTH)
        literals = folded(LAYERS, WIDTH)
        for at in range(100):
            program(path := partial / f"21000-{at + 1:x}-8e96240bd18e6f87-1.mxr", literals, at + 1)
            if at < 50:
                shutil.copy(path, partial / f"copy-{at}.mxr")
                stale = [
                    matrix(LAYERS + at, WIDTH) if layer == at % LAYERS else it
                    for layer, it in enumerate(literals)
                ]
                program(partial / f"21000-{at + 1:x}-8e96240bd18e6f87-2.mxr", stale, at + 1)
        partial.rename(folder)
    return source, folder


def deep(place: Path, layers: int) -> tuple[Path, Path]:
    """A model of many small matrices, and its program."""
    source, compiled = place / f"deep-{layers}.onnx", place / f"deep-{layers}.mxr"
    if not compiled.exists():
        model(source, layers, 8)
        program(compiled, folded(layers, 8), 1)
    return source, compiled
