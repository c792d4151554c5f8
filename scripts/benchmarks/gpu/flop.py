"""The arithmetic that a model's products need, from its shapes alone."""

import math
from functools import cache
from pathlib import Path

import onnx
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

from scripts.support.common import require


@cache
def products_in(model: Path) -> dict[str, int]:
    """The FLOP of each MatMul, Gemm and Conv, by its name. A multiply-add is two."""
    # ONNX's own inference loses the shapes that a transformer computes for itself.
    graph = SymbolicShapeInference.infer_shapes(onnx.load(model)).graph
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    for value in *graph.input, *graph.value_info, *graph.output:
        shapes[value.name] = [length.dim_value for length in value.type.tensor_type.shape.dim]

    products = {}
    for node in graph.node:
        if node.op_type == "Conv":
            depth = math.prod(shapes[node.input[1]][1:])
        elif node.op_type in ("MatMul", "Gemm"):
            is_transposed = any(attribute.name == "transA" and attribute.i for attribute in node.attribute)
            depth = shapes[node.input[0]][0 if is_transposed else -1]
        else:
            continue
        require(node.name and node.name not in products, f"{model}: a product has no name of its own")
        products[node.name] = 2 * depth * math.prod(shapes[node.output[0]])
        require(products[node.name], f"{model}: the shapes of {node.name} are not known")
    return products


def flop_of(model: Path) -> int:
    return sum(products_in(model).values())
