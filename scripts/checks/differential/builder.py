"""Grows a random graph. Each node is evaluated as it is added, and taken back if it has no right answer."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import onnx

from scripts.checks.differential.draws import Draws
from scripts.checks.differential.graph import Graph, Node, Rule, nested
from scripts.checks.differential.reference import Scope, evaluate
from scripts.checks.differential.tensors import FLOATS, I64, TYPES, DType, Shape, Skip, code, exactly
from scripts.support.common import Array


@dataclass(frozen=True)
class Value:
    name: str
    dtype: DType
    shape: Shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Row:
    """How to use an operator."""

    op: str
    since: int
    build: Callable[["Builder"], object]
    """Adds a node of it, and any that belong around it."""
    rule: Rule
    types: Sequence[DType] = TYPES
    """Of its first operand, as far as the opset allows them."""
    weight: float = 1
    until: int = 99
    """The last opset in which ONNX Runtime has a kernel for it."""


@cache
def allowed_types(op: str, opset: int, position: int = 0) -> list[DType]:
    schema = onnx.defs.get_schema(op, opset)
    allowed = schema.inputs[position].types if schema.inputs else schema.outputs[0].types
    names = {dtype: onnx.TensorProto.DataType.Name(code(dtype)).lower() for dtype in TYPES}
    return [dtype for dtype in TYPES if f"tensor({names[dtype]})" in allowed]


class Builder(Draws):
    def __init__(self, seed: int, opset: int, rows: Sequence[Row]) -> None:
        super().__init__(seed)
        self.seed, self.opset, self.graph = seed, opset, Graph(opset)
        self.rows = [row for row in rows if row.since <= opset <= row.until]
        self.rules = {row.op: row.rule for row in reversed(self.rows)}
        self.row = self.rows[0]
        self.favourite = self.one_of(*TYPES, *FLOATS * 3)
        self.is_constant = self.chance(0.1)
        """Whether the graph has no inputs, which leaves all of it to `fold`."""
        self.scope: Scope = {}
        self.nodes: list[Node] = []
        self.values: list[Value] = []
        """What later nodes may take as operands."""
        self.depth = self.names = 0
        self.needs_elements = False
        """Whether some row has asked for an operand that is not empty."""
        self.skipped: Counter[tuple[str, str]] = Counter()

    def finish(self) -> Graph:
        """The outputs are a few results that are read and most of the rest, so some nodes are dead."""
        read = {name for node in nested(self.nodes) for name in node.inputs}
        made = [name for node in self.nodes for name in node.outputs if self.scope[name].pieces is None]
        outputs = [name for name in made if self.chance(0.1 if name in read else 0.92) or name == made[-1]]
        outputs += [name for name in self.graph.inputs | self.graph.initializers if self.chance(0.005)]
        return replace(self.graph, nodes=self.nodes, outputs={name: self.scope[name] for name in outputs})

    def grow(self, steps: int) -> None:
        """Uses this many rows."""
        while steps:
            steps -= self.attempt(self.random.choices(self.rows, [row.weight for row in self.rows])[0])

    def attempt(self, row: Row) -> bool:
        outer, self.row = self.row, row
        nodes, values = len(self.nodes), len(self.values)
        leaves = dict(self.graph.inputs), dict(self.graph.initializers)
        try:
            row.build(self)
        except Skip as skip:
            self.skipped[str(skip), row.op] += 1
            del self.nodes[nodes:], self.values[values:]
            self.graph.inputs, self.graph.initializers = leaves
            return False
        finally:
            self.row = outer
        if self.chance(0.05) and not self.nodes[-1].bodies():
            self.duplicate(self.nodes[-1])
        return True

    def duplicate(self, node: Node) -> None:
        twin = replace(node, name=self.name(node.op), outputs=[self.name("t") for _ in node.outputs])
        self.scope.update({new: self.scope[old] for new, old in zip(twin.outputs, node.outputs, strict=True)})
        self.record(twin)

    @contextmanager
    def subgraph(self) -> Iterator[list[Node]]:
        """Collects the nodes that are added meanwhile, whose results the rest of the graph cannot see."""
        outer = self.nodes, self.values
        self.nodes, self.values, self.depth = [], list(self.values), self.depth + 1
        try:
            yield self.nodes
        finally:
            (self.nodes, self.values), self.depth = outer, self.depth - 1

    def name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}_{self.seed}_{self.names}"

    # Nodes.

    def add(self, *inputs: Value | None, **attributes: Any) -> Value:
        """A node of the current row's operator. An attribute that is `None` is left out."""
        return self.node(self.row.op, inputs, attributes, rule=self.row.rule)[0]

    def apply(self, op: str, *inputs: Value | None, **attributes: Any) -> Value:
        return self.node(op, inputs, attributes)[0]

    def node(
        self,
        op: str,
        inputs: Sequence[Value | None],
        attributes: Mapping[str, Any],
        outputs: int = 1,
        rule: Rule | None = None,
    ) -> list[Value]:
        names = [value.name if value else "" for value in inputs]
        while names and not names[-1]:
            names.pop()
        if inputs and inputs[0] and self.scope[names[0]].pieces is None:
            self.require(inputs[0].dtype in allowed_types(op, self.opset))
        given = {name: value for name, value in attributes.items() if value is not None}
        results = [self.name("t") for _ in range(outputs)]
        node = Node(self.name(op), op, names, results, given, rule or self.rules[op])
        first = evaluate([node], self.opset, self.scope)[results[0]]
        if first.unknown.sum() > first.values.size / 2:
            raise Skip("most of its result is undefined")
        if np.isnan(first.real).sum() > first.values.size * 0.6 and self.chance(0.9):
            raise Skip("most of its result is NaN")
        return self.record(node)

    def record(self, node: Node) -> list[Value]:
        self.nodes.append(node)
        results = [self.value(name) for name in node.outputs]
        if node.op != "Constant":
            self.values += [value for value in results if self.scope[value.name].pieces is None]
        return results

    def require(self, holds: object) -> None:
        if not holds:
            raise Skip("not valid ONNX")

    def since(self, opset: int, value: Any) -> Any:
        """An attribute or input that older opsets lack."""
        return value if self.opset >= opset else None

    def axis(self, rank: int) -> int:
        return self.signed(self.between(0, rank - 1), rank)

    def signed(self, index: int, count: int) -> int:
        """An index, which since opset 11 may count from the end."""
        return index - count if self.opset >= 11 and self.chance(0.4) else index

    # Operands.

    def value(self, name: str) -> Value:
        return Value(name, self.scope[name].values.dtype, self.scope[name].values.shape)

    def types(self) -> list[DType]:
        return [dtype for dtype in allowed_types(self.row.op, self.opset) if dtype in self.row.types]

    def dtype(self) -> DType:
        types = self.types()
        return self.favourite if self.favourite in types and self.chance(0.8) else self.one_of(*types)

    def operand(self, least: int = 0, greatest: int = 5, most: int = 20_000, empty: bool = True) -> Value:
        """A first operand for the current row, of a rank in this range and of up to `most` elements. It is
        usually a recent result, cast or reshaped if need be."""
        types, rank = self.types(), min(max(self.one_of(0, 1, 2, 2, 3, 3, 3, 4, 4, 5), least), greatest)
        self.needs_elements |= not empty
        sized = [x for x in self.values if x.size <= most and (x.size or empty)]
        fitting = [x for x in sized if x.dtype in types and least <= x.rank <= greatest]
        if fitting and self.chance(0.85):
            return fitting[-1] if self.chance(0.6) else self.one_of(*fitting)
        if not sized or not sized[-1].size or self.chance(0.5):
            return self.fresh(self.dtype(), self.shape(rank, min(most, self.one_of(300, 4096, most)), empty))
        x = sized[-1] if sized[-1].dtype in types else self.apply("Cast", sized[-1], to=code(self.dtype()))
        if least <= x.rank <= greatest or (rank == 0 and x.size > 1):
            return x if least <= x.rank <= greatest else self.fresh(x.dtype, ())
        return self.apply("Reshape", x, self.ints(self.factors(x.size, rank)))

    def factors(self, size: int, rank: int) -> list[int]:
        sizes, prime = [1] * rank, 2
        while size > 1:
            if size % prime:
                prime += 1
            else:
                sizes[self.between(0, rank - 1)] *= prime
                size //= prime
        return sizes

    def like(self, dtype: DType, shape: Sequence[int]) -> Value:
        """A tensor that is there already, or a new one."""
        alike = [x for x in self.values if (x.dtype, x.shape) == (dtype, tuple(shape))]
        return self.one_of(*alike) if alike and self.chance(0.5) else self.fresh(dtype, shape)

    def partner(self, x: Value, dtype: DType | None = None) -> Value:
        """A tensor that broadcasts with `x`."""
        dtype = x.dtype if dtype is None else dtype
        fitting = [y for y in self.values if y.dtype == dtype and broadcast_size(x.shape, y.shape) <= 20_000]
        if fitting and self.chance(0.35):
            return self.one_of(*fitting)
        return self.fresh(dtype, self.compatible(x.shape))

    def fresh(self, dtype: DType, shape: Sequence[int]) -> Value:
        self.require(math.prod(shape) <= 100_000)
        value = self.given(self.elements(dtype, tuple(shape)), 0.3 if self.values else 0.1)
        self.values.append(value)
        return value

    def given(self, values: Array, constant: float = 0.5) -> Value:
        """An input or, with this probability, a constant."""
        if self.is_constant or self.chance(constant):
            return self.constant(values)
        return self.leaf(self.graph.inputs, "x", values)

    def constant(self, values: Array) -> Value:
        if self.chance(0.15) and values.dtype in allowed_types("Constant", self.opset):
            return self.apply("Constant", value=values)
        return self.leaf(self.graph.initializers, "w", values)

    def ints(self, values: Sequence[int] | int, dtype: DType = I64) -> Value:
        return self.constant(np.array(values, dtype))

    def leaf(self, leaves: dict[str, Array], stem: str, values: Array) -> Value:
        name = self.name(stem)
        leaves[name] = np.asarray(values, order="C")
        self.scope[name] = exactly(leaves[name], verbatim=True)
        return self.value(name)


def broadcast_size(a: Shape, b: Shape) -> float:
    try:
        return math.prod(np.broadcast_shapes(a, b))
    except ValueError:
        return math.inf
