"""A tensor's type and layout, and its memory as an array."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import ml_dtypes
import msgpack
import numpy as np
from numpy.typing import NDArray

from scripts.reader import narrow
from scripts.reader.container import expect
from scripts.reader.counts import Count, evaluate, spell

Array = NDArray[Any]

TYPES: dict[str, np.dtype[Any]] = {
    "bool": np.dtype(np.bool_),
    **{f"{sign}{8 * size}": np.dtype(f"<{sign}{size}") for sign in "iu" for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "other": np.dtype("V1"),
}
NARROW_TYPES: dict[str, np.dtype[Any]] = {
    "i4": np.dtype(ml_dtypes.int4),
    "u4": np.dtype(ml_dtypes.uint4),
    "i2": np.dtype(ml_dtypes.int2),
    "u2": np.dtype(ml_dtypes.uint2),
    "f4e2m1": np.dtype(ml_dtypes.float4_e2m1fn),
    "f8e4m3fn": np.dtype(ml_dtypes.float8_e4m3fn),
    "f8e4m3fnuz": np.dtype(ml_dtypes.float8_e4m3fnuz),
    "f8e5m2": np.dtype(ml_dtypes.float8_e5m2),
    "f8e5m2fnuz": np.dtype(ml_dtypes.float8_e5m2fnuz),
    "f8e8m0": np.dtype(ml_dtypes.float8_e8m0fnu),
}
"""In an array, each element has a byte to itself."""
ALL_TYPES = TYPES | NARROW_TYPES
NAMES = {dtype: name for name, dtype in ALL_TYPES.items()}


def bytes_of(tensor: Array) -> bytes:
    name = NAMES[tensor.dtype]
    return narrow.pack(name, tensor.tobytes()) if name in NARROW_TYPES else tensor.tobytes()


@dataclass(frozen=True)
class Shape:
    type: str
    dims: list[int]
    strides: list[int]
    spelling: str | None = None
    free: list[Count] | None = None

    @staticmethod
    def decode(item: bytes) -> "Shape":
        return Shape(*msgpack.unpackb(item))

    @property
    def dtype(self) -> np.dtype[Any]:
        expect(self.type in ALL_TYPES, f"there is no type {self.type}")
        return ALL_TYPES[self.type]

    @property
    def bits(self) -> int:
        return narrow.BITS.get(self.type) or 8 * self.dtype.itemsize

    @property
    def size(self) -> int:
        """In bytes."""
        span = math.prod(self.dims)
        if self.strides and span:
            span = 1 + sum((dim - 1) * stride for dim, stride in zip(self.dims, self.strides, strict=True))
        return (span * self.bits + 7) // 8

    def in_run(self, variables: Mapping[str, int]) -> "Shape":
        dims = [evaluate(count, variables) for count in self.free or self.dims]
        expect(all(dim <= most for dim, most in zip(dims, self.dims, strict=True)), f"{self} is too large")
        return replace(self, dims=dims, free=None)

    def stored_values(self, data: bytes) -> Array:
        """Every whole element of a blob, as `f64`."""
        if self.type in narrow.BITS:
            return narrow.unpack(self.type, data)
        dtype = TYPES["u8"] if self.type == "bool" else self.dtype
        return np.frombuffer(data, dtype, len(data) // dtype.itemsize).astype(np.float64)

    def values(self, data: bytes) -> Array:
        """The tensor that a blob holds, as `f64`."""
        return replace(self, type="f64").view(self.stored_values(data))

    def view(self, memory: Any) -> Array:
        """The start of a buffer as a tensor of this shape, without a copy unless its elements share bytes."""
        if self.bits < 8:
            memory = narrow.patterns(self.type, memory)
        strides = [stride * self.dtype.itemsize for stride in self.strides]
        return np.ndarray(self.dims, self.dtype, memory, strides=strides or None)

    def text_with(self, lengths: Iterable[str]) -> str:
        strides = ",".join(map(str, self.strides))
        return self.spelling or f"{self.type}[{','.join(lengths)}]" + (f"{{{strides}}}" if strides else "")

    def __str__(self) -> str:
        return self.text_with(map(spell, self.free or self.dims))
