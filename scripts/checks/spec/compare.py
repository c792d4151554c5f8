"""Comparing what mxray prints with what the reader expects of it."""

from typing import Any

from scripts.support.common import require


def same(place: str, printed: Any, read: Any) -> None:
    """They must be equal, but that a printed object may have more keys."""
    if isinstance(printed, dict) and isinstance(read, dict):
        for key, value in read.items():
            require(key in printed, f"{place}: mxray prints no `{key}`")
            same(f"{place}.{key}", printed[key], value)
    elif isinstance(printed, list) and isinstance(read, list):
        require(len(printed) == len(read), f"{place}: mxray has {len(printed)} items, the reader {len(read)}")
        for at, pair in enumerate(zip(printed, read, strict=True)):
            same(f"{place}[{at}]", *pair)
    else:
        require(printed == read, f"{place}: mxray has {printed!r:.200}, the reader {read!r:.200}")
