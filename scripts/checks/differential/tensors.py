"""Element types, and tensors that know how far a right answer may be from them."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from onnx import helper

from scripts.support.common import Array

DType = np.dtype[Any]
Shape = tuple[int, ...]

BOOL: DType = np.dtype(bool)
SIGNED: tuple[DType, ...] = tuple(np.dtype(f"i{size}") for size in (1, 2, 4, 8))
UNSIGNED: tuple[DType, ...] = tuple(np.dtype(f"u{size}") for size in (1, 2, 4, 8))
FLOATS: tuple[DType, ...] = tuple(map(np.dtype, ("f2", ml_dtypes.bfloat16, "f4", "f8")))
I8, I16, I32, I64 = SIGNED
U8, U16, U32, U64 = UNSIGNED
F16, BF16, F32, F64 = FLOATS
INTEGERS = SIGNED + UNSIGNED
TYPES = (BOOL, *INTEGERS, *FLOATS)


class Skip(Exception):
    """A node has no answer to hold mxray to. The argument says why."""


@dataclass(frozen=True)
class Tensor:
    values: Array
    error: Array
    """How far each element may be off: 0 where it is exact, and infinite where anything is right."""
    verbatim: bool = False
    """Whether it was only ever copied, so that even its zeros have a known sign."""
    pieces: tuple[Shape, ...] | None = None
    """For a sequence, the shapes of the tensors that `values` holds end to end."""

    @property
    def real(self) -> Array:
        return self.values.astype(F64)

    @property
    def unknown(self) -> Array:
        return np.asarray(np.isinf(self.error))


def exactly(values: Array, verbatim: bool = False) -> Tensor:
    return Tensor(values, np.zeros(values.shape), verbatim)


def except_where(unknown: Array, values: Array) -> Tensor:
    return Tensor(values, np.where(np.broadcast_to(unknown, values.shape), np.inf, 0))


def code(dtype: DType) -> int:
    """ONNX's number for a type."""
    return helper.np_dtype_to_tensor_dtype(dtype)


def working_type(dtype: DType) -> DType:
    """What mxray computes a node of this type in."""
    return F64 if dtype == F64 else F32


def narrowed(values: Array, dtype: DType) -> Array:
    return np.asarray(values).astype(working_type(dtype)).astype(dtype)


def distance(a: Array, b: Array) -> Array:
    """0 between equal elements or two NaNs. Integers that differ are infinitely far apart."""
    if a.dtype not in FLOATS:
        return np.where(a == b, 0, np.inf)
    a, b = a.astype(F64), b.astype(F64)
    apart = np.abs(a - b)
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.where(np.isnan(apart), np.inf, apart))


def rounded(result: Array, error: Array, dtype: DType) -> Tensor:
    """Rounds a result once. Where all that is within `error` rounds alike, as is usual in `f16` and `bf16`,
    the element is exact again."""
    result = result.astype(F64)
    values = narrowed(result, dtype)
    below, above = (distance(narrowed(end, dtype), values) for end in (result - error, result + error))
    return Tensor(values, np.where(np.isfinite(error), np.maximum(below, above), np.inf))
