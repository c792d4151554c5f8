"""Counts what was really compared, and what was not."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from textwrap import fill

from scripts.checks.differential.cases import Case
from scripts.checks.differential.graph import needed
from scripts.checks.differential.operators import FREE_ROWS, ROWS
from scripts.checks.differential.tensors import TYPES

WIDTH = 110


@dataclass
class Tally:
    flags: Counter[str] = field(default_factory=Counter)
    operators: Counter[str] = field(default_factory=Counter)
    types: Counter[str] = field(default_factory=Counter)
    elements: Counter[str] = field(default_factory=Counter)
    skipped: Counter[tuple[str, str]] = field(default_factory=Counter)
    refused: Counter[str] = field(default_factory=Counter)

    def count(self, case: Case) -> None:
        """A node counts if an output with a defined element depends on it."""
        graph, flags = (
            case.graph,
            [*case.flags, *["free"] * case.is_free, *["further runs"] * len(case.later)],
        )
        self.flags.update(["all", *(flag for flag in flags if flag not in ("--arch", "host"))])
        compared = {name: tensor for name, tensor in graph.outputs.items() if not tensor.unknown.all()}
        self.operators.update(node.op for node in needed(graph.nodes, compared))
        self.types.update(tensor.values.dtype.name for tensor in compared.values())
        for tensor in graph.outputs.values():
            exact, unknown = int((tensor.error == 0).sum()), int(tensor.unknown.sum())
            self.elements.update(exact=exact, bounded=tensor.values.size - exact - unknown, undefined=unknown)

    def add(self, other: "Tally") -> None:
        for counter in fields(self):
            getattr(self, counter.name).update(getattr(other, counter.name))

    def show(self) -> None:
        operators = sorted({row.op for row in ROWS + FREE_ROWS})
        show("graphs", self.flags.most_common())
        show("elements", self.elements.items())
        show("outputs", ((dtype.name, self.types[dtype.name]) for dtype in TYPES))
        show(f"nodes of {len(self.operators)} operators", ((op, self.operators[op]) for op in operators))
        show("graphs refused, since a length must be fixed", self.refused.most_common())
        for reason in sorted({reason for reason, _ in self.skipped}):
            counts = Counter({op: count for (its, op), count in self.skipped.items() if its == reason})
            show(f"{counts.total()} nodes left out because {reason}; most often", counts.most_common(8))


def show(title: str, counts: Iterable[tuple[str, int]]) -> None:
    line = f"{title}: " + ", ".join(f"{name}\N{NO-BREAK SPACE}{count}" for name, count in counts)
    print(fill(line, WIDTH, subsequent_indent="    ").replace("\N{NO-BREAK SPACE}", " "))
