"""The rows that the benchmark measures, and their Markdown."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    ours: object
    beside: str
    goal: str
    met: bool


class KernelRow(NamedTuple):
    work: str
    ours: object
    plain: object
    iree: object
    goal: str
    met: bool | None
    """None if there is no goal."""


HEADINGS: dict[type, list[str]] = {
    Row: ["work", "mxray", "beside it", "goal", "met"],
    KernelRow: [
        "work; ceilings for one SIMD / the chip",
        "mxray",
        "`--plain-kernels`",
        "IREE",
        "goal",
        "met",
    ],
}
VERDICTS = {True: "yes", False: "**no**", None: ""}


def print_tables(rows: Iterable[Row | KernelRow]) -> None:
    """Prints each row as it comes, and starts a new table where their kind changes."""
    for kind, alike in groupby(rows, type):
        print(f"\n{line(HEADINGS[kind])}\n{'|---' * len(HEADINGS[kind])}|")
        for row in alike:
            print(line([*row[:-1], VERDICTS[row.met]]), flush=True)


def line(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"
