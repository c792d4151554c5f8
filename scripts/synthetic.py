"""Made-up models and MIGraphX programs of any size, for the benchmark."""

from itertools import cycle
from pathlib import Path
from typing import Any

import msgpack
import numpy as np
import onnx
from onnx import helper, numpy_helper

from common import ROOT, Array


def weights(seed: int, *shape: int) -> Array:
    """Different for each seed, so that no two are stored as one."""
    return np.random.default_rng(seed).random(shape, np.float32)


def save_chain(path: Path, width: int, nodes: list[onnx.NodeProto], tensors: list[onnx.TensorProto]) -> None:
    first, last = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, width])
        for name in (nodes[0].input[0], nodes[-1].output[0])
    )
    graph = helper.make_graph(nodes, path.stem, [first], [last], tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10), path)


def layers(path: Path, count: int, width: int) -> None:
    """`count` nodes: MatMul, Add, Relu, and so on."""
    nodes, tensors = [], []
    shapes: dict[str, list[tuple[int, ...]]] = {"MatMul": [(width, width)], "Add": [(width,)], "Relu": []}
    for index, op_type in zip(range(count), cycle(shapes)):
        name = f"/layer.{index // 3}/{op_type}"
        own = [numpy_helper.from_array(weights(index, *shape), f"{name}.weight") for shape in shapes[op_type]]
        nodes.append(
            helper.make_node(op_type, [f"x{index}", *(t.name for t in own)], [f"x{index + 1}"], name)
        )
        tensors += own
    save_chain(path, width, nodes, tensors)


def pointwise(path: Path, count: int, width: int) -> None:
    """`count` nodes that could all fuse into one kernel."""
    steps = zip(range(count), cycle(["Sigmoid", "Neg", "Exp", "Sqrt"]))
    nodes = [
        helper.make_node(op, [f"x{index}"], [f"x{index + 1}"], f"/step.{index}/{op}") for index, op in steps
    ]
    save_chain(path, width, nodes, [])


def mxr(path: Path, count: int, width: int) -> None:
    """A version 8 program of `count` instructions: a literal, a dot, a real code object, and so on."""

    def shape(rows: int) -> dict[str, Any]:
        extent = {"lens": [rows, width], "strides": [width, 1], "dynamic_dimensions": [], "dyn_strides": []}
        return {"type": "float_type", "sub_shapes": [], **extent}

    nodes: list[dict[str, Any]] = []

    def add(name: str, inputs: list[str], rows: int = 1, **fields: object) -> str:
        output = f"@{len(nodes)}"
        start = {"output": output, "name": name, "shape": shape(rows), "normalized": False, "operator": []}
        nodes.append(start | fields | {"inputs": inputs, "debug_symbols": [f"/node.{len(nodes)}"]})
        return output

    real = msgpack.unpackb((ROOT / "fixtures/mxr/encoder.gfx942.v8.mxr").read_bytes())
    kernels = cycle(n for n in real["modules"]["main"]["nodes"] if n["name"] == "gpu::code_object")
    x = add("@param", [], operator={"parameter": "x"})
    while len(nodes) < count:
        literal = {"shape": shape(width), "data": [weights(len(nodes), width, width).tobytes()]}
        product = add("dot", [x, add("@literal", [], width, literal=literal)])
        x = add("gpu::code_object", [product], operator=next(kernels)["operator"])
    path.write_bytes(msgpack.packb(real | {"modules": {"main": {"name": "main", "nodes": nodes}}}))
