"""Recurrent layers."""

from scripts.checks.differential.bounds import perturbed
from scripts.checks.differential.builder import Builder, Row, Value
from scripts.checks.differential.tensors import I32

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(g: Builder) -> None:
    op, dtype, direction = g.row.op, g.dtype(), g.maybe("forward", "reverse", "bidirectional")
    steps, batch, width, hidden = g.between(1, 4), g.between(1, 3), g.size(9), g.size(9)
    ways, rows = 2 if direction == "bidirectional" else 1, GATES[op] * hidden

    def moderate(*shape: int, chance: float = 1) -> Value | None:
        return g.given(g.uniform(-1, 1, shape, dtype)) if g.chance(chance) else None

    inputs = [
        moderate(steps, batch, width),
        moderate(ways, rows, width),
        moderate(ways, rows, hidden),
        moderate(ways, 2 * rows, chance=0.6),
        g.given(g.integers(1, steps, (batch,), I32)) if g.chance(0.3) else None,
        moderate(ways, batch, hidden, chance=0.5),
    ]
    attributes = {"hidden_size": hidden, "direction": direction}
    if op == "LSTM":
        inputs += [moderate(ways, batch, hidden, chance=0.5), moderate(ways, 3 * hidden, chance=0.3)]
    if op == "GRU":
        attributes["linear_before_reset"] = g.maybe(0, 1)
    g.node(op, inputs, attributes, g.between(1, 3 if op == "LSTM" else 2))


# States are about 1 in size, and ONNX Runtime approximates the gates' functions.
ROWS = [Row(op, 7, layer, perturbed(lambda _: 16), weight=0.4) for op in GATES]
