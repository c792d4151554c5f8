"""If, Loop and Scan, with random bodies. Their rules step through the bodies, so that each node in one is
rounded like any other."""

from collections.abc import Sequence

import numpy as np

from scripts.checks.differential.builder import Builder, Row, Value
from scripts.checks.differential.exact import require_exact
from scripts.checks.differential.graph import Body, Node
from scripts.checks.differential.reference import Call, evaluate
from scripts.checks.differential.tensors import BOOL, I64, Skip, Tensor, code, exactly

MAX_DEPTH = 2


def parameter(g: Builder, first: Tensor) -> Value:
    """A body's parameter, which while the body is built has its value in the first iteration."""
    name = g.name("p")
    g.scope[name] = first
    g.values.append(g.value(name))
    return g.values[-1]


def result_like(g: Builder, x: Value, nodes: Sequence[Node]) -> Value:
    """A new result of the body with the type and shape of `x`, which depends on the body's work if it can."""
    made = {name for node in nodes for name in node.outputs}
    alike = [y for y in g.values if y.name in made and (y.dtype, y.shape) == (x.dtype, x.shape)]
    if alike and g.chance(0.8):
        return g.apply("Identity", alike[-1])
    if g.chance(0.15):
        return g.apply("Identity", x)
    return g.apply(
        "Xor" if x.dtype == BOOL else g.one_of("Add", "Sub", "Mul"), x, g.like(x.dtype, g.narrower(x.shape))
    )


def body(
    parameters: Sequence[Value], nodes: Sequence[Node], outputs: Sequence[Value], scalars: int = 0
) -> Body:
    return Body({x.name: x.dtype for x in parameters}, nodes, {x.name: x.dtype for x in outputs}, scalars)


def conditional(g: Builder) -> None:
    g.require(g.depth < MAX_DEPTH)
    models = g.values[-g.between(1, 2) :] or [g.fresh(g.favourite, g.shape(2, 300))]
    condition, branches = g.like(BOOL, g.one_of((), (1,))), {}
    for name in ("then_branch", "else_branch"):
        with g.subgraph() as nodes:
            g.grow(g.between(0, 2))
            branches[name] = body([], nodes, [result_like(g, x, nodes) for x in models])
    g.node("If", [condition], branches, len(models))


def loop(g: Builder) -> None:
    g.require(g.depth < MAX_DEPTH)
    carried = g.values[-g.between(1, 2) :] or [g.fresh(g.favourite, g.shape(2, 300))]
    stacks = g.chance(0.5)
    # With no iteration, ONNX does not say what shape a scan output has.
    trips = g.given(np.array(g.between(int(stacks), 4)), 1 if stacks else 0.5)
    condition = g.given(np.array(stacks or g.chance(0.9)), 1 if stacks else 0.5)
    with g.subgraph() as nodes:
        firsts = [exactly(np.array(0)), exactly(np.array(True)), *(g.scope[x.name] for x in carried)]
        count, going, *parameters = [parameter(g, first) for first in firsts]
        g.grow(g.between(0, 2))
        if not stacks and g.opset >= 9 and g.chance(0.5):
            outputs = [g.apply("Less", count, g.given(np.array(g.between(0, 3))))]
        else:
            outputs = [g.apply("Identity", going)]
        outputs += [result_like(g, x, nodes) for x in parameters]
        if stacks:
            outputs.append(g.apply("Cast", g.one_of(count, *g.values[-4:]), to=code(parameters[0].dtype)))
        attributes = {"body": body([count, going, *parameters], nodes, outputs, scalars=2)}
    g.node("Loop", [trips, condition, *carried], attributes, len(outputs) - 1)


def scan(g: Builder) -> None:
    g.require(g.depth < MAX_DEPTH)
    x = g.operand(1, 4, most=2000, empty=False)
    axis = min(range(x.rank), key=lambda at: (x.shape[at] == 1, x.shape[at]))
    if x.shape[axis] > 5:
        x, axis = g.fresh(x.dtype, (g.between(1, 4), *x.shape[1:])), 0
    element = part(g.scope[x.name], 0, axis)
    state = g.like(x.dtype, element.values.shape)
    with g.subgraph() as nodes:
        parameters = [parameter(g, g.scope[state.name]), parameter(g, element)]
        total = g.apply("Xor" if x.dtype == BOOL else "Add", *parameters)
        g.grow(g.between(0, 2))
        outputs = [result_like(g, total, nodes), g.apply("Identity", g.one_of(*g.values[-3:]))]
    attributes = {
        "body": body(parameters, nodes, outputs),
        "num_scan_inputs": 1,
        "scan_input_axes": [g.signed(axis, x.rank)],
        "scan_input_directions": g.maybe([0], [1]),
        "scan_output_axes": g.maybe([g.axis(outputs[1].rank + 1)]),
        "scan_output_directions": g.maybe([0], [1]),
    }
    g.node("Scan", [state, x], attributes, 2)


def uneven_branches(g: Builder) -> None:
    g.require(g.depth < MAX_DEPTH)
    x, branches = g.operand(1, most=2000), {}
    for name in ("then_branch", "else_branch"):
        with g.subgraph() as nodes:
            branches[name] = body([], nodes, [g.apply("Concat", *[x] * g.between(1, 3), axis=g.axis(x.rank))])
    g.node("If", [g.like(BOOL, ())], branches, rule=g.row.rule)


def growing_loop(g: Builder) -> None:
    """It may stop early, and stacks its counter."""
    g.require(g.depth < MAX_DEPTH)
    x = g.operand(1, most=500)
    trips, condition = g.given(np.array(g.between(1, 4))), g.given(np.array(True))
    with g.subgraph() as nodes:
        count, going, own = [
            parameter(g, first) for first in (exactly(np.array(0)), exactly(np.array(True)), g.scope[x.name])
        ]
        goes_on = g.apply("Less", count, g.given(np.array(g.between(0, 3))))
        outputs = [
            goes_on,
            g.apply("Concat", own, g.one_of(own, x), axis=g.axis(x.rank)),
            g.apply("Identity", count),
        ]
        attributes = {"body": body([count, going, own], nodes, outputs, scalars=2)}
    g.node("Loop", [trips, condition, x], attributes, 2, g.row.rule)


def part(x: Tensor, index: int, axis: int) -> Tensor:
    return Tensor(np.asarray(x.values.take(index, axis)), np.asarray(x.error.take(index, axis)), x.verbatim)


def stacked(parts: Sequence[Tensor], axis: int) -> Tensor:
    return Tensor(np.stack([x.values for x in parts], axis), np.stack([x.error for x in parts], axis))


def run(call: Call, name: str, arguments: Sequence[Tensor]) -> list[Tensor]:
    subgraph: Body = call.attribute(name)
    scope = call.scope | dict(zip(subgraph.parameters, arguments, strict=True))
    evaluate(subgraph.nodes, call.opset, scope)
    return [scope[output] for output in subgraph.outputs]


def require_same_shapes(these: Sequence[Tensor], those: Sequence[Tensor]) -> None:
    if any(a.values.shape != b.values.shape for a, b in zip(these, those, strict=False)):
        raise Skip("its shapes vary")


def branched(call: Call) -> list[Tensor]:
    require_exact(*call.operands)
    then, otherwise = run(call, "then_branch", []), run(call, "else_branch", [])
    require_same_shapes(then, otherwise)
    return then if call.operands[0].values.all() else otherwise


def taken(call: Call) -> list[Tensor]:
    require_exact(*call.operands)
    return run(call, "then_branch" if call.operands[0].values.all() else "else_branch", [])


def looped(call: Call, may_grow: bool = False) -> list[Tensor]:
    trips, going, *carried = call.operands
    slices = []
    for count in range(int(trips.values)):
        require_exact(going)
        if not going.values:
            break
        going, *results = run(call, "body", [exactly(np.array(count, I64)), going, *carried])
        require_same_shapes([] if may_grow else carried, results)
        carried = results[: len(carried)]
        slices.append(results[len(carried) :])
    return [*carried, *(stacked(parts, 0) for parts in zip(*slices, strict=True))]


def scanned(call: Call) -> list[Tensor]:
    state, x = call.operands
    (axis,), slices = call.attribute("scan_input_axes"), []
    for index in range(x.values.shape[axis])[:: -1 if call.attribute("scan_input_directions") == [1] else 1]:
        results = run(call, "body", [state, part(x, index, axis)])
        require_same_shapes([state], results)
        state = results[0]
        slices.append(results[1])
    order = -1 if call.attribute("scan_output_directions") == [1] else 1
    return [state, stacked(slices[::order], call.attribute("scan_output_axes", [0])[0])]


ROWS = [
    Row("If", 7, conditional, branched, weight=1.5),
    Row("Loop", 7, loop, looped, weight=1.5),
    Row("Scan", 9, scan, scanned),
]
FREE_ROWS = [
    Row("If", 11, uneven_branches, taken, weight=3),
    Row("Loop", 11, growing_loop, lambda call: looped(call, may_grow=True), weight=3),
]
