"""Lengths, grids and scalars that a run may decide."""

import json
import operator
import re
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
    return value


def greatest(count: Count, variables: Mapping[str, range]) -> int:
    """What the text form takes a count's greatest value to be."""
    return min(max(bounds(count, variables)[1], 0), 2**64 - 1)


def bounds(count: Count, variables: Mapping[str, range]) -> tuple[int, int]:
    if not isinstance(count, list):
        return (variables[count][0], variables[count][-1]) if isinstance(count, str) else (count, count)
    sign, (ends, *others) = count[0], (bounds(operand, variables) for operand in count[1:])
    for other in others:
        corners = [SIGNS[sign](a, max(b, 1) if sign in "/%" else b) for a in ends for b in other]
        is_open = sign == "%" and (ends[0] < ends[1] or other[0] < other[1])
        ends = (0, other[1] - 1) if is_open else (min(corners), max(corners))
    return ends


def parse(text: str) -> Count:
    """A count as an attribute holds it."""
    tokens = re.findall(r'"(?:\\.|[^"])*"|[\w.]+|\S', text)[::-1]

    def chain(precedence: int) -> Count:
        count = chain(precedence + 1) if precedence < 2 else term()
        while tokens and PRECEDENCE.get(tokens[-1]) == precedence:
            count = [tokens.pop(), count, chain(precedence + 1) if precedence < 2 else term()]
        return count

    def term() -> Count:
        token = tokens.pop()
        if token in ("min", "max") and tokens[-1:] == ["("]:
            count: list[Any] = [token]
            while tokens.pop() != ")":
                count.append(chain(1))
            return count
        if token == "(":
            inner = chain(1)
            tokens.pop()
            return inner
        return int(token) if token.isdigit() else json.loads(token) if token[0] == '"' else token

    return chain(1)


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
