"""Graphs with their input data, and the ONNX models that they stand for."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from scripts.checks.differential.tensors import DType, Tensor, code
from scripts.support.common import Array

if TYPE_CHECKING:
    from scripts.checks.differential.reference import Call

Rule = Callable[["Call"], list[Tensor]]
"""Works out a node's results, and how far from them mxray may be."""

IR_VERSION = 10


@dataclass(frozen=True)
class Node:
    name: str
    op: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    attributes: Mapping[str, Any]
    rule: Rule

    def bodies(self) -> list["Body"]:
        return [value for value in self.attributes.values() if isinstance(value, Body)]

    def reads(self) -> set[str]:
        """Its inputs, and all that the nodes inside it read."""
        return {name for node in nested([self]) for name in node.inputs if name}


@dataclass(frozen=True)
class Body:
    """A subgraph."""

    parameters: Mapping[str, DType]
    nodes: Sequence[Node]
    outputs: Mapping[str, DType]
    scalars: int = 0
    """How many of the first parameters are declared as scalars."""


@dataclass
class Graph:
    opset: int
    inputs: dict[str, Array] = field(default_factory=dict)
    initializers: dict[str, Array] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)
    outputs: dict[str, Tensor] = field(default_factory=dict)
    """What each output must be."""
    symbols: dict[str, list[str | None]] = field(default_factory=dict)
    """For inputs, the names of their free axes."""

    def declared_shape(self, name: str) -> list[int | str]:
        shape = self.inputs[name].shape
        return [symbol or size for size, symbol in zip_longest(shape, self.symbols.get(name, []))]


def nested(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        for body in node.bodies():
            yield from nested(body.nodes)


def needed(nodes: Sequence[Node], outputs: Iterable[str]) -> list[Node]:
    """The nodes that these outputs depend on."""
    wanted, found = set(outputs), []
    for node in reversed(nodes):
        if wanted.intersection(node.outputs):
            wanted |= node.reads()
            found.append(node)
    return found[::-1]


def side_by_side(graphs: Sequence[Graph]) -> Graph:
    """One graph that holds several of one opset, whose names differ."""
    whole = Graph(graphs[0].opset)
    for graph in graphs:
        whole.inputs |= graph.inputs
        whole.initializers |= graph.initializers
        whole.nodes += graph.nodes
        whole.outputs |= graph.outputs
        whole.symbols |= graph.symbols
    return whole


def declared(name: str, dtype: DType, shape: Sequence[int | str] | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, code(dtype), shape)


def attribute_value(name: str, value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return numpy_helper.from_array(value)
    if not isinstance(value, Body):
        return value
    parameters = [
        declared(parameter, dtype, () if at < value.scalars else None)
        for at, (parameter, dtype) in enumerate(value.parameters.items())
    ]
    outputs = [declared(*output) for output in value.outputs.items()]
    return helper.make_graph([node_proto(node) for node in value.nodes], name, parameters, outputs)


def node_proto(node: Node) -> onnx.NodeProto:
    attributes = {name: attribute_value(name, value) for name, value in node.attributes.items()}
    return helper.make_node(node.op, node.inputs, node.outputs, node.name, **attributes)


def model_of(graph: onnx.GraphProto, opset: int) -> onnx.ModelProto:
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=IR_VERSION)


def model_proto(graph: Graph) -> onnx.ModelProto:
    proto = helper.make_graph(
        [node_proto(node) for node in graph.nodes],
        "random",
        [declared(name, values.dtype, graph.declared_shape(name)) for name, values in graph.inputs.items()],
        [declared(name, tensor.values.dtype) for name, tensor in graph.outputs.items()],
        [numpy_helper.from_array(values, name) for name, values in graph.initializers.items()],
    )
    return model_of(proto, graph.opset)


def describe(graph: Graph) -> Iterator[str]:
    """A line for each leaf and node."""
    for name, values in (graph.inputs | graph.initializers).items():
        elements = f" {values.ravel().tolist()}" if values.size <= 8 else ""
        free = f" as {graph.declared_shape(name)}" if any(graph.symbols.get(name, [])) else ""
        yield f"{name}: {values.dtype}{list(values.shape)}{free}{elements}"
    for node in nested(graph.nodes):
        settings = [
            f"{name}={value}" for name, value in node.attributes.items() if not isinstance(value, Body)
        ]
        yield f"{', '.join(node.outputs)} = {node.op}({', '.join([*node.inputs, *settings])})"
