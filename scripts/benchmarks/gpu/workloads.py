"""Models of one operation each, whose kernels the benchmark prices. Every operand is an input."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

ELEMENTS = {"f16": TensorProto.FLOAT16, "f32": TensorProto.FLOAT}


def model(
    element: str,
    inputs: Mapping[str, Sequence[int]],
    nodes: Sequence[onnx.NodeProto],
    output: Sequence[int],
    constants: Sequence[TensorProto] = (),
) -> onnx.ModelProto:
    ins = [helper.make_tensor_value_info(name, ELEMENTS[element], shape) for name, shape in inputs.items()]
    outs = [helper.make_tensor_value_info(nodes[-1].output[0], ELEMENTS[element], output)]
    graph = helper.make_graph(nodes, "main", ins, outs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10)


def product(element: str, rows: int, columns: int, depth: int) -> onnx.ModelProto:
    node = helper.make_node("MatMul", ["a", "b"], ["y"], "product")
    return model(element, {"a": [rows, depth], "b": [depth, columns]}, [node], [rows, columns])


def convolution(channels: int, side: int) -> onnx.ModelProto:
    """3 by 3 in f16, padded to keep the image's size."""
    image = [1, channels, side, side]
    node = helper.make_node("Conv", ["x", "w"], ["y"], "convolution", kernel_shape=[3, 3], pads=[1] * 4)
    return model("f16", {"x": image, "w": [channels, channels, 3, 3]}, [node], image)


def attention(heads: int, length: int, width: int) -> onnx.ModelProto:
    """In f16, and decomposed as exporters write it."""
    shape = [1, heads, length, width]
    nodes = [
        helper.make_node("Transpose", ["k"], ["keys"], "transpose", perm=[0, 1, 3, 2]),
        helper.make_node("MatMul", ["q", "keys"], ["scores"], "score"),
        helper.make_node("Mul", ["scores", "factor"], ["scaled"], "scale"),
        helper.make_node("Softmax", ["scaled"], ["weights"], "softmax", axis=-1),
        helper.make_node("MatMul", ["weights", "v"], ["y"], "mix"),
    ]
    factor = numpy_helper.from_array(np.array(width**-0.5, np.float16), "factor")
    return model("f16", dict.fromkeys("qkv", shape), nodes, shape, [factor])


def layer_norm(rows: int, width: int) -> onnx.ModelProto:
    node = helper.make_node("LayerNormalization", ["x", "scale", "bias"], ["y"], "norm")
    return model("f32", {"x": [rows, width], "scale": [width], "bias": [width]}, [node], [rows, width])


def total(count: int) -> onnx.ModelProto:
    return model("f32", {"x": [count]}, [helper.make_node("ReduceSum", ["x"], ["y"], "sum")], [1])
