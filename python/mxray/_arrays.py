"""NumPy's arrays, to and from the native module."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import ml_dtypes
import numpy as np
import numpy.typing as npt

from mxray.errors import InvalidError, UnsupportedError

if TYPE_CHECKING:
    from mxray._native import _Declared, _Feed, _Given

T = TypeVar("T")
Array = npt.NDArray[Any]
ARRAYS = np.ndarray, np.generic
Inputs = Mapping[str, tuple[str | None, bool]]
"""The type of each that is known, and whether it is a sequence."""


class Type(NamedTuple):
    numpy: np.dtype[Any]
    onnx: str
    held_as: str
    """The type that it is handed over in, which differs for one of less than a byte."""


def _types() -> Iterator[tuple[str, Type]]:
    yield "bool", Type(np.dtype(bool), "bool", "bool")
    for bits, sign in itertools.product((2, 4, 8, 16, 32, 64), ("int", "uint")):
        name = f"{sign}{bits}"
        numpy = np.dtype(getattr(ml_dtypes if bits < 8 else np, name))
        yield f"{sign[0]}{bits}", Type(numpy, name, f"{sign[0]}{max(bits, 8)}")
    for bits, name in (16, "float16"), (32, "float"), (64, "double"):
        yield f"f{bits}", Type(np.dtype(f"float{bits}"), name, f"f{bits}")
    for layout in "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz":
        yield f"f8{layout}", Type(np.dtype(f"float8_{layout}"), f"float8{layout}", f"f8{layout}")
    yield "bf16", Type(np.dtype("bfloat16"), "bfloat16", "bf16")
    yield "f8e8m0", Type(np.dtype("float8_e8m0fnu"), "float8e8m0", "f8e8m0")
    yield "f4e2m1", Type(np.dtype("float4_e2m1fn"), "float4e2m1", "f32")


TYPES = dict(_types())
DTYPES = {name: kind.numpy for name, kind in TYPES.items()}
NAMES = {kind.numpy: name for name, kind in TYPES.items() if kind.held_as == name}
WIDER = {kind.numpy: TYPES[kind.held_as].numpy for kind in TYPES.values()}


def is_array(value: object) -> bool:
    return isinstance(value, ARRAYS)


def typed(name: str, value: npt.ArrayLike, element: str | None) -> Array:
    """What is no array yet gets the type `element`."""
    try:
        return np.asarray(value, None if is_array(value) or element is None else TYPES[element].numpy)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidError(f"{name} makes no array: {error}") from None


def given(name: str, value: npt.ArrayLike, element: str | None = None) -> _Given:
    array = value if type(value) is np.ndarray else typed(name, value, element)
    if (own := NAMES.get(array.dtype)) is None:
        wider = WIDER.get(array.dtype if array.dtype.isnative else array.dtype.newbyteorder())
        if wider is None:
            raise UnsupportedError(f"{name} has the type {array.dtype}, which mxray lacks")
        array, own = array.astype(wider), NAMES[wider]
    return own, array.shape, array.tobytes()


def by_name(inputs: list[_Declared]) -> Inputs:
    return {name: (element, is_sequence) for name, element, _, is_sequence, _ in inputs}


def converted(
    feed: Mapping[str, Any], inputs: Inputs, convert: Callable[[str, Any, str | None], T]
) -> list[tuple[str, T | list[T] | None]]:
    """`convert` gets each tensor of a feed, between its input's name and type."""
    if not hasattr(feed, "items"):
        raise TypeError(f"a feed is a dict of arrays by their inputs' names, not {type(feed).__name__}")
    items: list[tuple[str, T | list[T] | None]] = []
    for name, value in feed.items():
        element, is_sequence = inputs.get(name, (None, False))
        if is_sequence and value is not None:
            items.append((name, [convert(name, part, element) for part in value]))
        else:
            items.append((name, None if value is None else convert(name, value, element)))
    return items


def given_feed(feed: Mapping[str, Any], inputs: Inputs) -> _Feed:
    return converted(feed, inputs, given)


def as_inputs(values: Mapping[str, npt.ArrayLike], inputs: Inputs) -> dict[str, Array]:
    """What is no array yet gets the type of its input."""
    return {name: typed(name, value, inputs.get(name, (None,))[0]) for name, value in values.items()}
