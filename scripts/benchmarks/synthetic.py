"""Made-up models and MIGraphX programs of any size, for the benchmark."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import msgpack
import numpy as np
import onnx
from onnx import helper, numpy_helper

from scripts.support.common import ROOT, Array


def weights(seed: int, *shape: int) -> Array:
    """Different for each seed, so that no two are stored as one."""
    return np.random.default_rng(seed).random(shape, np.float32)


def save(
    path: Path,
    inputs: dict[str, list[int]],
    nodes: list[onnx.NodeProto],
    outputs: list[str],
    tensors: Sequence[onnx.TensorProto] = (),
) -> None:
    ins, outs = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, inputs.get(name)) for name in names]
        for names in (inputs, outputs)
    )
    graph = helper.make_graph(nodes, path.stem, ins, outs, tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10), path)


def save_chain(path: Path, width: int, nodes: list[onnx.NodeProto], tensors: list[onnx.TensorProto]) -> None:
    save(path, {nodes[0].input[0]: [1, width]}, nodes, [nodes[-1].output[0]], tensors)


def node(op_type: str, index: int, inputs: Sequence[str], output: str, **attributes: Any) -> onnx.NodeProto:
    """A node in a scope of its own."""
    return helper.make_node(op_type, inputs, [output], f"/step.{index}/{op_type}", **attributes)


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
    nodes = [node(op, index, [f"x{index}"], f"x{index + 1}") for index, op in steps]
    save_chain(path, width, nodes, [])


def duplicates(path: Path, count: int, width: int) -> None:
    """`count` nodes, of which half become one instruction that each of the others reads."""
    nodes = [node("Tanh", index, ["x0"], f"t{index}") for index in range(count // 2)]
    nodes += [node("MatMul", i, [f"x{i}", f"t{i}"], f"x{i + 1}") for i in range(count // 2)]
    save(path, {"x0": [width, width]}, nodes, [nodes[-1].output[0]])


def transposes(path: Path, count: int, width: int) -> None:
    """`count` views in a row, which become one."""
    nodes = [node("Transpose", i, [f"x{i}"], f"x{i + 1}", perm=[1, 2, 0]) for i in range(count)]
    save(path, {"x0": [width, 2, 3]}, nodes, [nodes[-1].output[0]])


def folded(path: Path, count: int, width: int) -> None:
    """`count` nodes that fold into one constant."""
    nodes = [node("Neg", index, [f"w{index}"], f"w{index + 1}") for index in range(count)]
    nodes.append(node("Add", count, ["x", f"w{count}"], "y"))
    save(path, {"x": [1, width]}, nodes, ["y"], [numpy_helper.from_array(weights(0, width), "w0")])


def concat(path: Path, count: int, width: int) -> None:
    """One Concat of `count` inputs."""
    inputs = {f"x{index}": [1, width] for index in range(count)}
    save(path, inputs, [node("Concat", 0, list(inputs), "y", axis=0)], ["y"])


def split(path: Path, count: int, width: int) -> None:
    """One Split into `count` outputs."""
    outputs = [f"y{index}" for index in range(count)]
    save(path, {"x": [count, width]}, [helper.make_node("Split", ["x"], outputs, "/Split")], outputs)


class Migraphx:
    """A version 8 program in the making, whose values are `width` wide."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.nodes: list[dict[str, Any]] = []
        self.real = msgpack.unpackb((ROOT / "fixtures/mxr/encoder.gfx942.v8.mxr").read_bytes())

    def shape(self, rows: int) -> dict[str, Any]:
        extent = {"lens": [rows, self.width], "strides": [self.width, 1], "dyn_strides": []}
        return {"type": "float_type", "sub_shapes": [], "dynamic_dimensions": [], **extent}

    def add(self, name: str, inputs: list[str], rows: int = 1, **fields: object) -> str:
        output, symbols = f"@{len(self.nodes)}", [f"/node.{len(self.nodes)}"]
        start = {"output": output, "name": name, "shape": self.shape(rows), "normalized": False}
        self.nodes.append(start | {"operator": [], "inputs": inputs, "debug_symbols": symbols} | fields)
        return output

    def literal(self, rows: int, **fields: object) -> str:
        data = [weights(len(self.nodes), rows, self.width).tobytes()]
        return self.add("@literal", [], rows, literal={"shape": self.shape(rows), "data": data}, **fields)

    def save(self, path: Path) -> None:
        main = {"name": "main", "nodes": self.nodes}
        path.write_bytes(msgpack.packb(self.real | {"modules": {"main": main}}))


def mxr(path: Path, count: int, width: int) -> None:
    """`count` instructions: a literal, a dot, a real code object, and so on."""
    program = Migraphx(width)
    kernels = cycle(n for n in program.real["modules"]["main"]["nodes"] if n["name"] == "gpu::code_object")
    x = program.add("@param", [], operator={"parameter": "x"})
    while len(program.nodes) < count:
        product = program.add("dot", [x, program.literal(width)])
        x = program.add("gpu::code_object", [product], operator=next(kernels)["operator"])
    program.save(path)


def hub(path: Path, count: int, width: int) -> None:
    """One instruction with `count` symbols and operands, then as many views in a row, each with a user."""
    program = Migraphx(width)
    operands = [program.literal(1, debug_symbols=[]) for _ in range(count)]
    symbols = sorted(f"/part.{index}/Concat" for index in range(count))
    view = whole = program.add("concat", operands, count, debug_symbols=symbols)
    for _ in range(count):
        view = program.add("reshape_lazy", [view], count)
        program.add("add", [whole, view], count)
    program.save(path)
