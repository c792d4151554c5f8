"""The command's JSON as Python's objects."""

from __future__ import annotations

import html
import json
import typing
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar, overload

if TYPE_CHECKING:
    import pandas
    import polars

SHOWN = 20
"""The rows that are printed, and the parts of an answer."""
SHOWN_CHARACTERS = 100
"""Of a cell."""
AT_ONCE = 256
"""The rows that are read together."""

Json = dict[str, Any]
R = TypeVar("R", bound="Record")


class Answer(Protocol):
    """A report that is printed a part at a time."""

    @property
    def parts(self) -> int: ...
    def json(self, start: int, end: int) -> str: ...
    def text(self, start: int, end: int) -> str: ...


class Record(dict[str, Any]):
    """An object of the command's JSON, whose keys are also its attributes.

    Those that Python reserves end in an underscore, as `pass_` does. One that does not apply is `None`.
    """

    _answer: Answer | None = None
    """The one that it is all of."""

    def __init_subclass__(cls) -> None:
        for name, hint in typing.get_type_hints(cls).items():
            if not hasattr(cls, name):
                read = _attribute(_key(name), hint)
                setattr(cls, _key(name), read)
                setattr(cls, name, read)

    def __repr__(self) -> str:
        if self._answer:
            return self._answer.text(0, 1).rstrip()
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in self.items())})"

    def __reduce__(self) -> tuple[type[Record], tuple[Json]]:
        return type(self), (dict(self),)

    def _repr_html_(self) -> str:
        return _preformatted(repr(self)) if self._answer else _table([self])


class Rows(Sequence[R], Generic[R]):
    """Records that are read as they are asked for."""

    def __init__(self, record: type[R], batches: Iterator[list[Json]]) -> None:
        self._record, self._batches = record, batches
        self._rows: list[R] = []

    @overload
    def __getitem__(self, at: int) -> R: ...
    @overload
    def __getitem__(self, at: slice) -> Rows[R]: ...
    def __getitem__(self, at: int | slice) -> R | Rows[R]:
        if isinstance(at, slice):
            is_from_start = at.stop is not None and min(at.start or 0, at.stop, at.step or 1) >= 0
            return Rows(self._record, iter([list(self._read(at.stop if is_from_start else None)[at])]))
        if isinstance(at, str):
            raise TypeError(f"rows go by position; for a column, use to_pandas()[{at!r}]")
        return self._read(at + 1 if at >= 0 else None)[at]

    def __len__(self) -> int:
        return len(self._read(None))

    def __bool__(self) -> bool:
        return bool(self._read(1))

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, Rows | list) else NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self._record, iter([list(self)]))

    def __repr__(self) -> str:
        return "\n".join([*_aligned(self[:SHOWN]), *self._remark()])

    def _repr_html_(self) -> str:
        return _table(self[:SHOWN]) + "".join(f"<p>{remark}</p>" for remark in self._remark())

    def to_pandas(self) -> pandas.DataFrame:
        """A frame with a column for each key."""
        import pandas

        return pandas.DataFrame(self._columns())

    def to_polars(self) -> polars.DataFrame:
        """A frame with a column for each key."""
        import polars

        return polars.DataFrame(self._columns(), strict=False)

    def _columns(self) -> dict[str, list[Any]]:
        rows = self._read(None)
        keys = _keys_in(rows) or _keys(self._record)
        return {key: [row.get(key) for row in rows] for key in keys}

    def _read(self, count: int | None) -> list[R]:
        """At least so many rows, if there are as many."""
        while (count is None or len(self._rows) < count) and (batch := next(self._batches, None)) is not None:
            self._rows += map(self._record, batch)
        return self._rows

    def _remark(self) -> list[str]:
        return ["(no rows)"] if not self._read(1) else ["…"] if len(self._read(SHOWN + 1)) > SHOWN else []


class Listing(Rows[R]):
    """The rows of an answer that has one for each part. It prints as the command's table."""

    def __init__(self, record: type[R], answer: Answer) -> None:
        super().__init__(record, _Batches(answer, AT_ONCE))
        self._answer = answer

    def __len__(self) -> int:
        return self._answer.parts

    def __repr__(self) -> str:
        return _text(self._answer, SHOWN)


class Report(Rows[R]):
    """The rows of an answer that prints as the command's report, in a notebook too."""

    def __init__(self, record: type[R], answer: Answer) -> None:
        super().__init__(record, _Batches(answer, 1))
        self._answer = answer

    def __repr__(self) -> str:
        return _text(self._answer, 3)

    def __str__(self) -> str:
        return _text(self._answer, self._answer.parts)

    def _repr_html_(self) -> str:
        return _preformatted(repr(self))


class _Batches(Iterator[list[Json]]):
    """Unlike a generator, it fails again after a failure, and does not end there."""

    def __init__(self, answer: Answer, size: int) -> None:
        self._answer, self._size, self._start = answer, size, 0

    def __next__(self) -> list[Json]:
        if self._start >= self._answer.parts:
            raise StopIteration
        lines = self._answer.json(self._start, self._start + self._size)
        self._start += self._size
        return [json.loads(line) for line in lines.split("\n") if line]


def whole(record: type[R], answer: Answer) -> R:
    """The one object of an answer."""
    only = record(json.loads(answer.json(0, 1)))
    only._answer = answer
    return only


def _key(attribute: str) -> str:
    return attribute.removesuffix("_")


def _keys(record: type[Record]) -> dict[str, None]:
    return dict.fromkeys(_key(name) for name in typing.get_type_hints(record) if not name.startswith("_"))


def _attribute(key: str, hint: Any) -> property:
    convert = _converter(hint)
    return property(lambda record: None if (value := record.get(key)) is None else convert(value))


def _converter(hint: Any) -> Callable[[Any], Any]:
    """What gives a JSON value the type of a record, or of rows, where the hint has one."""
    for option in (hint, *typing.get_args(hint)):
        if typing.get_origin(option) is Rows:
            [record] = typing.get_args(option)
            return lambda rows: Rows(record, iter([rows]))
        if typing.get_origin(option) is None and isinstance(option, type) and issubclass(option, Record):
            return option
    return lambda value: value


def _text(answer: Answer, parts: int) -> str:
    more = f"\n… and {answer.parts - parts:,} more" if answer.parts > parts else ""
    return (answer.text(0, parts).rstrip() or "(no rows)") + more


def _preformatted(text: str) -> str:
    return f"<pre>{html.escape(text)}</pre>"


def _keys_in(rows: Sequence[Json]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def _cells(rows: Sequence[Json]) -> list[list[str]]:
    """The keys, and then each row's values."""

    def cell(value: Any) -> str:
        text = ", ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
        text = text if len(text) <= SHOWN_CHARACTERS else text[:SHOWN_CHARACTERS] + "…"
        return "".join(it if it.isprintable() else repr(it)[1:-1] for it in text)

    keys = _keys_in(rows)
    return [keys, *([cell(row.get(key)) for key in keys] for row in rows)] if keys else []


def _aligned(rows: Sequence[Json]) -> list[str]:
    lines = _cells(rows)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def _table(rows: Sequence[Json]) -> str:
    def row(tag: str, line: list[str]) -> str:
        return "".join(f'<{tag} style="text-align: left">{html.escape(cell)}</{tag}>' for cell in line)

    lines = (f"<tr>{row('td' if at else 'th', line)}</tr>" for at, line in enumerate(_cells(rows)))
    return f"<table>{''.join(lines)}</table>"
