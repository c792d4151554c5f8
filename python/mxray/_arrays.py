"""NumPy's arrays, to and from the native module."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import ml_dtypes
import numpy as np
import numpy.typing as npt

from mxray.errors import UnsupportedError

if TYPE_CHECKING:
    from mxray._native import _Feed, _Given, _Lent

Array = npt.NDArray[Any]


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
NAMES = {kind.numpy: name for name, kind in TYPES.items() if kind.held_as == name}
WIDER = {kind.numpy: TYPES[kind.held_as].numpy for kind in TYPES.values()}


def given(name: str, value: npt.ArrayLike, element: str | None = None) -> _Given:
    """What is no array yet gets the type `element`."""
    is_typed = isinstance(value, np.ndarray | np.generic) or element is None
    array = np.asarray(value) if is_typed else np.asarray(value, TYPES[str(element)].numpy)
    if (own := NAMES.get(array.dtype)) is None:
        wider = WIDER.get(array.dtype if array.dtype.isnative else array.dtype.newbyteorder())
        if wider is None:
            raise UnsupportedError(f"{name} has the type {array.dtype}, which mxray lacks")
        array, own = array.astype(wider), NAMES[wider]
    return own, array.shape, array.tobytes()


def given_feed(feed: Mapping[str, Any], inputs: Mapping[str, tuple[str | None, bool]]) -> _Feed:
    """`inputs` has the type of each that is known, and whether it is a sequence."""
    items: _Feed = []
    for name, value in feed.items():
        element, is_sequence = inputs.get(name, (None, False))
        if is_sequence and value is not None:
            items.append((name, [given(name, part, element) for part in value]))
        else:
            items.append((name, None if value is None else given(name, value, element)))
    return items


def taken(lent: _Lent) -> Array:
    own, held_as, extents, strides, memory = lent
    dtype = TYPES.get(held_as, TYPES["u8"]).numpy
    steps = None if strides is None else [stride * dtype.itemsize for stride in strides]
    array: Array = np.ndarray(extents, dtype, np.asarray(memory), strides=steps)
    return array if own == held_as else array.astype(TYPES[own].numpy)
