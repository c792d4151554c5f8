"""Reductions, running totals, ordering and losses."""

import math
from fractions import Fraction

import numpy as np

from scripts.checks.differential.bounds import largest, perturbed, summed
from scripts.checks.differential.builder import Builder, Row
from scripts.checks.differential.exact import ordered, require_exact
from scripts.checks.differential.graph import Rule
from scripts.checks.differential.operators.shapes import with_list
from scripts.checks.differential.reference import Call
from scripts.checks.differential.tensors import F64, FLOATS, I32, I64, Skip, Tensor, exactly


def reduce(g: Builder) -> None:
    since = 13 if g.row.op == "ReduceSum" else 18
    x = g.operand(empty=g.row.op not in ("ReduceMean", "ReduceLogSum"))
    if g.row.op == "ReduceLogSum":
        x = g.apply("Abs", x)
    axes = g.some(range(x.rank))[: g.one_of(1, 1, 2, 5)]
    if axes and g.chance(0.03):
        axes.append(axes[0])
    listed = [g.signed(axis, x.rank) for axis in axes] if g.chance(0.85) else None
    no_op = g.since(since, 1 if g.chance(0.2) else None)
    with_list(g, x, "axes", listed, since, keepdims=g.maybe(0, 1), noop_with_empty_axes=no_op)


def arg_extreme(g: Builder) -> None:
    x = g.operand(1, empty=False)
    last = g.since(12, g.maybe(0, 1))
    g.add(x, axis=g.maybe(g.axis(x.rank), g.axis(x.rank)), keepdims=g.maybe(0, 1), select_last_index=last)


def top_k(g: Builder) -> None:
    x = g.operand(1, most=5000, empty=False)
    axis = g.axis(x.rank)
    k = min(g.one_of(1, 2, 3, 5, 33, 5000), x.shape[axis])
    if g.opset < 10:
        g.node("TopK", [x], {"axis": axis, "k": k}, 2)
    else:
        g.node("TopK", [x, g.ints([k])], {"axis": axis, "largest": g.since(11, g.maybe(0, 1))}, 2)


def running(g: Builder) -> None:
    x = g.operand(1)
    g.add(x, g.ints(g.axis(x.rank), g.one_of(I32, I64)), exclusive=g.maybe(0, 1), reverse=g.maybe(0, 1))


def loss(g: Builder) -> None:
    x = g.operand(2, 4, most=4000, empty=False)
    classes = x.shape[1]
    labels = g.given(g.integers(0, classes - 1, x.shape[:1] + x.shape[2:], g.one_of(I32, I64)))
    weights = g.given(g.uniform(0.1, 2, (classes,), x.dtype)) if g.chance(0.5) else None
    attributes = {"reduction": g.maybe("none", "sum", "mean"), "ignore_index": g.maybe(classes - 1, -100)}
    outputs = g.between(1, 2) if g.row.op == "SoftmaxCrossEntropyLoss" else 1
    g.node(g.row.op, [x, labels, weights], attributes, outputs)


def axis_length(call: Call) -> int:
    return int(call.operands[0].values.shape[int(call.operands[1].values)])


def multiplied(rule: Rule) -> Rule:
    """`rule`, if the factors can be multiplied in any order without leaving the range of `f32`."""

    def guarded(call: Call) -> list[Tensor]:
        x, rest = call.operands[0], [operand.values for operand in call.operands[1:]]
        if x.values.dtype in FLOATS:
            size = np.where(x.real == 0, 1, np.abs(x.real))
            if not (call.run([np.maximum(size, 1 / size), *rest])[0] < 1e30).all():
                raise Skip("a step of its formula may overflow")
        return rule(call)

    return guarded


def averaged(call: Call) -> list[Tensor]:
    """The mean of integers is exact, though their sum may not fit. ONNX Runtime's is not, so it is given
    the upper and lower halves of their bits."""
    x, rest = call.operands[0], [operand.values for operand in call.operands[1:]]
    if x.values.dtype in FLOATS:
        return SUM(call)
    require_exact(x)
    whole = x.values.ravel().astype(object)
    halves = (half.astype(F64).reshape(x.values.shape) for half in (whole >> 32, whole & 0xFFFF_FFFF))
    upper, lower = (call.run([half, *rest])[0] for half in halves)
    count = x.values.size // upper.size
    sums = [(round(a * count) << 32) + round(b * count) for a, b in zip(upper.flat, lower.flat, strict=True)]
    means = [math.trunc(Fraction(total, count)) for total in sums]
    return [exactly(np.array(means, x.values.dtype).reshape(upper.shape))]


FIRST = slice(1)
SUM = summed(data=FIRST)
# The logarithm of a sum near 1 keeps only the sum's absolute error.
LOGARITHM = perturbed(lambda call: 8 + np.sqrt(call.operands[0].values.size))

ROWS = [
    Row("ReduceSum", 7, reduce, SUM, weight=3),
    Row("ReduceMean", 7, reduce, averaged, weight=3),
    *(Row(op, 7, reduce, SUM) for op in ("ReduceL1", "ReduceSumSquare")),
    Row("ReduceL2", 7, reduce, summed(data=FIRST, tame=FIRST)),
    Row("ReduceProd", 7, reduce, multiplied(SUM)),
    *(Row(op, 7, reduce, ordered, weight=2) for op in ("ReduceMin", "ReduceMax")),
    Row("ReduceLogSum", 7, reduce, LOGARITHM, FLOATS),
    # In opset 28 ONNX Runtime falls back on the plain formula, which overflows.
    Row("ReduceLogSumExp", 7, reduce, LOGARITHM, FLOATS, until=27),
    *(Row(op, 7, arg_extreme, ordered, weight=1.5) for op in ("ArgMin", "ArgMax")),
    Row("TopK", 7, top_k, ordered),
    Row("CumSum", 11, running, summed(axis_length, FIRST), weight=2),
    Row("CumProd", 26, running, multiplied(summed(axis_length, FIRST)), weight=2),
    Row("NegativeLogLikelihoodLoss", 12, loss, perturbed(largest)),
    # ONNX Runtime takes the logarithm of a sum that is just above 1.
    Row("SoftmaxCrossEntropyLoss", 12, loss, perturbed(noise=256)),
]
