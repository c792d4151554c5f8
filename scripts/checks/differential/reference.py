"""Runs graphs through ONNX Runtime a node at a time.

It lacks kernels for many types and drops the casts between nodes, so a whole model would not show what
mxray promises: that each node is computed in `f32` or wider, and rounded once to its type.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from scripts.checks.differential.graph import Graph, Node, declared, model_of, node_proto
from scripts.checks.differential.tensors import (
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    INTEGERS,
    DType,
    Skip,
    Tensor,
    code,
    exactly,
    working_type,
)
from scripts.support.common import Array

Scope = dict[str, Tensor]

MAX_ELEMENTS = 140_000

OPTIONS = onnxruntime.SessionOptions()
OPTIONS.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
OPTIONS.intra_op_num_threads = 1
OPTIONS.enable_cpu_mem_arena = False
OPTIONS.log_severity_level = 4
onnxruntime.set_default_logger_severity(4)


def evaluate(nodes: Iterable[Node], opset: int, scope: Scope) -> Scope:
    """Adds the nodes' results to `scope`."""
    for node in nodes:
        results = node.rule(Call(node, opset, scope))
        if any(result.values.size > MAX_ELEMENTS for result in results):
            raise Skip("too large")
        scope.update(zip(node.outputs, results, strict=True))
    return scope


def tensors(graph: Graph) -> Scope:
    leaves = {name: exactly(values, True) for name, values in (graph.inputs | graph.initializers).items()}
    try:
        return evaluate(graph.nodes, graph.opset, leaves)
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise Skip("its shapes no longer fit") from error


def settled(graph: Graph) -> Graph:
    """The graph without the leaves that nothing reads, and with its outputs worked out anew."""
    scope, read = tensors(graph), set(graph.outputs).union(*(node.reads() for node in graph.nodes))
    return replace(
        graph,
        inputs={name: values for name, values in graph.inputs.items() if name in read},
        initializers={name: values for name, values in graph.initializers.items() if name in read},
        outputs={name: scope[name] for name in graph.outputs},
    )


@dataclass(frozen=True)
class Widened:
    """A node's operands in types that ONNX Runtime has a kernel for, and its results on them."""

    arrays: list[Array]
    errors: list[Array]
    results: list[Array]
    real: DType
    """The type that the floats were given."""
    coarser: DType
    """That type or the one that mxray works in, whichever is less precise."""


class Call:
    """A node with its operands. Those that it omits are left out of every list."""

    def __init__(self, node: Node, opset: int, scope: Scope) -> None:
        self.node, self.opset, self.scope = node, opset, scope
        self.operands = [scope[name] for name in node.inputs if name]
        self.sessions: dict[str, onnxruntime.InferenceSession] = {}

    def attribute(self, name: str, default: Any = None) -> Any:
        return self.node.attributes.get(name, default)

    def changed(self, **attributes: Any) -> "Call":
        node = replace(self.node, attributes={**self.node.attributes, **attributes})
        return Call(node, self.opset, self.scope)

    @cached_property
    def types(self) -> list[DType]:
        """The types of the results, by ONNX's own inference, which also checks the node."""
        types = {
            name: helper.make_tensor_type_proto(code(operand.values.dtype), operand.values.shape)
            for name, operand in zip(filter(None, self.node.inputs), self.operands, strict=True)
        }
        schema = onnx.defs.get_schema(self.node.op, self.opset)
        try:
            inferred = onnx.shape_inference.infer_node_outputs(schema, node_proto(self.node), types)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            raise Skip("not valid ONNX") from error
        # Some old operators have no inference.
        codes = [inferred.get(name, onnx.TypeProto()).tensor_type.elem_type for name in self.node.outputs]
        return [helper.tensor_dtype_to_np_dtype(c) if c else self.operands[0].values.dtype for c in codes]

    def run(self, operands: Sequence[Array | list[Array]]) -> list[Any]:
        """ONNX Runtime's results for other operands, of any types. A list is a sequence."""
        feed = {
            f"in{at}": x if isinstance(x, list) else np.asarray(x, order="C") for at, x in enumerate(operands)
        }
        key = "".join(x.dtype.char for x in feed.values() if not isinstance(x, list))
        if self.node.op in ("Einsum", "Unique") and any(np.size(x) == 0 for x in operands):
            raise Skip("it would end ONNX Runtime's process")
        try:
            if key not in self.sessions:
                self.sessions[key] = onnxruntime.InferenceSession(self.model(feed), OPTIONS)
            return list(self.sessions[key].run(None, feed))
        except Exception as error:  # Its errors have no other base in common.
            raise Skip("ONNX Runtime does not run it") from error

    def model(self, feed: dict[str, Any]) -> bytes:
        names = iter(feed)
        node = replace(self.node, inputs=[name and next(names) for name in self.node.inputs])
        inputs = [
            helper.make_tensor_sequence_value_info(name, code(F32), None)
            if isinstance(x, list)
            else declared(name, x.dtype, x.shape)
            for name, x in feed.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.outputs]
        graph = helper.make_graph([node_proto(node)], "node", inputs, outputs)
        return bytes(model_of(graph, self.opset).SerializeToString())

    def widened(self, reals: Sequence[DType] = (F64, F32), fixed: Sequence[int] = ()) -> Widened:
        """Runs the node in the first of `reals` that has a kernel, or else with wider integers. The operands
        at `fixed` keep their types."""
        own = next((x.values.dtype for x in self.operands if x.values.dtype in FLOATS), F64)
        refusal = Skip("no wider type holds its integers")
        for real, arrays in self.widenings(reals, fixed):
            try:
                results = self.run(arrays)
            except Skip as skip:
                refusal = skip
                continue
            errors = [error_in(array, x) for array, x in zip(arrays, self.operands, strict=True)]
            return Widened(arrays, errors, results, real, F32 if real == F32 else working_type(own))
        raise refusal

    def widenings(self, reals: Sequence[DType], fixed: Sequence[int]) -> Iterator[tuple[DType, list[Array]]]:
        arrays = [operand.values for operand in self.operands]
        free = [at for at in range(len(arrays)) if at not in fixed]
        floats = [at for at in free if arrays[at].dtype in FLOATS]
        for real in reals if floats else reals[:1]:
            yield real, [x.astype(real) if at in floats else x for at, x in enumerate(arrays)]
        if arrays and arrays[0].dtype in INTEGERS and not floats:
            alike = [at for at in free if arrays[at].dtype == arrays[0].dtype]
            for whole in (I64, I32):
                if all(np.array_equal(arrays[at].astype(whole), arrays[at]) for at in alike):
                    yield F64, [x.astype(whole) if at in alike else x for at, x in enumerate(arrays)]


def error_in(array: Array, operand: Tensor) -> Array:
    """An operand's error as `array`, which for `f64` may be in a narrower type."""
    if (operand.values.dtype, array.dtype) != (F64, F32):
        return operand.error
    size, single = np.abs(operand.values), np.finfo(F32)
    fits = (size == 0) | ~np.isfinite(size) | ((size > single.tiny) & (size < single.max))
    kept = ~np.isfinite(size) | ((array == operand.values) & (operand.error == 0))
    return np.where(fits, operand.error + np.where(kept, 0, size * float(single.eps)), np.inf)


def corrected(
    rule: Callable[[Call], list[Tensor]], run: Callable[[Call, list[Any]], Array]
) -> Callable[[Call], list[Tensor]]:
    """A rule for an operator that ONNX Runtime itself gets wrong. `run` gives the result in its place."""

    def with_run(call: Call) -> list[Tensor]:
        class Corrected(Call):
            def run(self, operands: Sequence[Array | list[Array]]) -> list[Any]:
                return [np.asarray(run(call, list(operands)))]

        return rule(Corrected(call.node, call.opset, call.scope))

    return with_run
