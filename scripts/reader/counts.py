"""Lengths, grids and scalars that a run may decide."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from scripts.reader.container import expect

Count = int | str | list[Any]
"""A number, a variable's name, or `[sign, a, b, …]`."""

SIGNS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    "min": min,
    "max": max,
}
PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "%": 2}


def evaluate(count: Count, variables: Mapping[str, int]) -> int:
    if not isinstance(count, list):
        return variables[count] if isinstance(count, str) else count
    sign, (value, *others) = count[0], (evaluate(operand, variables) for operand in count[1:])
    for other in others:
        expect(other > 0 or sign not in ("/", "%"), f"{spell(count)} divides by 0")
        value = SIGNS[sign](value, other)
        expect(0 <= value < 2**64, f"{spell(count)} reaches {value}")
    return value


def spell(count: Count, least_precedence: int = 0) -> str:
    """As the text form has it."""
    if isinstance(count, int):
        return str(count)
    if isinstance(count, str):
        return count if count.replace(".", "_").isidentifier() else f'"{count}"'
    sign, first, *others = count
    if sign not in PRECEDENCE:
        return f"{sign}({','.join(map(spell, count[1:]))})"
    own = PRECEDENCE[sign]
    text: str = sign.join([spell(first, own), *(spell(other, own + 1) for other in others)])
    return f"({text})" if own < least_precedence else text
