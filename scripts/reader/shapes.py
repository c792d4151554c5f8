"""A tensor's type and layout, and its memory as an array."""

import math
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import msgpack
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TYPES: dict[str, np.dtype[Any]] = {
    "bool": np.dtype(np.bool_),
    **{f"{sign}{8 * size}": np.dtype(f"<{sign}{size}") for sign in "iu" for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "other": np.dtype("V1"),
}


@dataclass(frozen=True)
class Shape:
    type: str
    dims: list[int]
    strides: list[int]
    spelling: str | None = None

    @staticmethod
    def decode(item: bytes) -> "Shape":
        return Shape(*msgpack.unpackb(item))

    @property
    def dtype(self) -> np.dtype[Any]:
        return TYPES[self.type]

    @property
    def size(self) -> int:
        """In bytes."""
        if not self.strides or 0 in self.dims:
            return math.prod(self.dims) * self.dtype.itemsize
        last = sum((dim - 1) * stride for dim, stride in zip(self.dims, self.strides, strict=True))
        return (last + 1) * self.dtype.itemsize

    def view(self, memory: Any) -> Array:
        """The start of a buffer as a tensor of this shape, without a copy."""
        strides = [stride * self.dtype.itemsize for stride in self.strides]
        return np.ndarray(self.dims, self.dtype, memory, strides=strides or None)

    def __str__(self) -> str:
        dims, strides = (",".join(map(str, numbers)) for numbers in (self.dims, self.strides))
        return self.spelling or f"{self.type}[{dims}]" + (f"{{{strides}}}" if strides else "")
