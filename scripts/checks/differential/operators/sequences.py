"""Sequences, each of which is made, changed and read in one go."""

import numpy as np

from scripts.checks.differential.builder import Builder, Row, Value
from scripts.checks.differential.exact import moved, of_shape
from scripts.checks.differential.operators.shapes import cut
from scripts.checks.differential.reference import Call
from scripts.checks.differential.tensors import Tensor, code


def length(g: Builder, sequence: Value) -> int:
    return len(g.scope[sequence.name].pieces or ())


def sequence_of(g: Builder, x: Value, axis: int) -> Value:
    """A sequence of tensors that differ from `x` at most along `axis`."""
    match g.between(0, 2):
        case 0:
            sequence = g.apply(
                "SequenceConstruct", x, *(g.like(x.dtype, x.shape) for _ in range(g.between(0, 2)))
            )
        case 1:
            sequence = g.apply(
                "SplitToSequence", x, g.ints(cut(g, x.shape[axis], g.between(1, 3))), axis=axis
            )
        case _:
            sequence = g.apply("SequenceInsert", g.apply("SequenceEmpty", dtype=code(x.dtype)), x)
    if g.chance(0.5):
        position = g.ints(g.between(-length(g, sequence), length(g, sequence))) if g.chance(0.7) else None
        sequence = g.apply("SequenceInsert", sequence, g.like(x.dtype, x.shape), position)
    if length(g, sequence) > 1 and g.chance(0.5):
        sequence = g.apply(
            "SequenceErase", sequence, g.ints(g.axis(length(g, sequence))) if g.chance(0.7) else None
        )
    return sequence


def use(g: Builder) -> None:
    x = g.operand(1, 4, most=3000, empty=False)
    axis = g.axis(x.rank)
    sequence = sequence_of(g, x, axis)
    match g.between(0, 4):
        case 0:
            g.apply("SequenceLength", sequence)
        case 1 | 2:
            g.apply("SequenceAt", sequence, g.ints(g.axis(length(g, sequence))))
        case _:
            is_even = len(set(g.scope[sequence.name].pieces or ())) == 1
            g.apply("ConcatFromSequence", sequence, axis=axis, new_axis=g.maybe(0, int(is_even)))


def empty(_: Call) -> list[Tensor]:
    return [Tensor(np.zeros(0), np.zeros(0), verbatim=True, pieces=())]


# The rows without a weight are only ever used by the first.
ROWS = [
    Row("SequenceConstruct", 11, use, moved(slice(None)), weight=2),
    Row("SequenceEmpty", 11, use, empty, weight=0),
    Row("SequenceInsert", 11, use, moved(slice(2)), weight=0),
    Row("SequenceLength", 11, use, of_shape, weight=0),
    *(Row(op, 11, use, moved(), weight=0) for op in ("SplitToSequence", "SequenceErase", "SequenceAt")),
    Row("ConcatFromSequence", 11, use, moved(), weight=0),
]
