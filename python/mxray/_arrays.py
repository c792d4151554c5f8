"""NumPy's arrays, to and from the native module."""

from __future__ import annotations

from collections.abc import Mapping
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
    """For one of less than a byte, the type that it is handed over in."""


TYPES = {
    name: Type(np.dtype(numpy), onnx, held_as or name)
    for name, numpy, onnx, held_as in [
        ("bool", np.bool_, "bool", None),
        *((f"i{bits}", f"int{bits}", f"int{bits}", None) for bits in (8, 16, 32, 64)),
        *((f"u{bits}", f"uint{bits}", f"uint{bits}", None) for bits in (8, 16, 32, 64)),
        *((f"i{bits}", f"int{bits}", f"int{bits}", "i8") for bits in (2, 4)),
        *((f"u{bits}", f"uint{bits}", f"uint{bits}", "u8") for bits in (2, 4)),
        ("f16", np.float16, "float16", None),
        ("f32", np.float32, "float", None),
        ("f64", np.float64, "double", None),
        ("bf16", ml_dtypes.bfloat16, "bfloat16", None),
        ("f4e2m1", ml_dtypes.float4_e2m1fn, "float4e2m1", "f32"),
        ("f8e8m0", ml_dtypes.float8_e8m0fnu, "float8e8m0", None),
        *(
            (f"f8{layout}", f"float8_{layout}", f"float8{layout}", None)
            for layout in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")
        ),
    ]
}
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
