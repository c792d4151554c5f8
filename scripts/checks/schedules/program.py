"""Writes a program in the text form, and computes each of its values in NumPy meanwhile."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np

from scripts.support.common import Array

FLOATS: dict[str, Any] = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
}
INTEGERS: dict[str, Any] = {"i8": np.int8, "u8": np.uint8, "i32": np.int32, "i64": np.int64}


@dataclass(frozen=True)
class Free:
    """A length that the program leaves to the run, which gives it this value."""

    value: int
    least: int = 1


Length = int | Free


@dataclass(frozen=True)
class Value:
    """Floats are held as `float64` and never rounded, but for inputs and where a program converts them."""

    label: str
    dtype: str
    data: Array


@dataclass
class Program:
    lines: list[str] = field(default_factory=list)
    inputs: dict[str, Array] = field(default_factory=dict)
    variables: dict[Free, str] = field(default_factory=dict)
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def text(self, results: Sequence[Value]) -> str:
        declared = [f"variable {name} min={free.least} max=100000" for free, name in self.variables.items()]
        return "\n".join([*declared, *self.lines, "return " + ", ".join(value.label for value in results)])

    def spell(self, dims: Sequence[Length]) -> str:
        def name(free: Free) -> str:
            return self.variables.setdefault(free, f"n{len(self.variables)}")

        return "[" + ",".join(name(dim) if isinstance(dim, Free) else str(dim) for dim in dims) + "]"

    def add(self, spelled: str, dtype: str, data: Array) -> Value:
        self.lines.append(f"%v{len(self.lines)} = {spelled}")
        return Value(f"%v{len(self.lines) - 1}", dtype, data)

    def apply(self, op: str, data: Array, *operands: Value, dtype: str = "", **attributes: object) -> Value:
        """A primitive, whose result the caller has worked out."""
        named = "".join(f" {name}={value}" for name, value in attributes.items())
        return self.add(
            f"{op} {', '.join(it.label for it in operands)}{named}", dtype or operands[-1].dtype, data
        )

    def number(self, number: float, dtype: str) -> Value:
        return self.add(f"constant {number} : {dtype}[]", dtype, rounded(np.array(number), dtype))

    def given(self, data: Array, dtype: str, dims: Sequence[Length]) -> Value:
        """An input. One of a type that a .npy file cannot hold comes as its bits."""
        stored = data.astype({**FLOATS, **INTEGERS, "bool": np.bool_}[dtype])
        bits = f"u{8 * stored.itemsize}" if dtype == "bf16" or dtype.startswith("f8") else dtype
        self.inputs[f"v{len(self.lines)}"] = stored if bits == dtype else stored.view(f"u{stored.itemsize}")
        value = self.add(f"parameter : {bits}{self.spell(dims)}", bits, rounded(data, dtype))
        return value if bits == dtype else self.apply("bitcast", value.data, value, dtype=dtype, to=dtype)

    def input(self, dtype: str, *dims: Length) -> Value:
        """Normal floats, or integers of up to 8 bits."""
        if dtype in FLOATS:
            return self.given(self.random.standard_normal(sizes(dims)), dtype, dims)
        least = 0 if dtype == "u8" else -128
        return self.given(self.random.integers(least, least + 256, sizes(dims)), dtype, dims)

    def convert(self, value: Value, to: str) -> Value:
        return (
            value
            if value.dtype == to
            else self.apply("convert", rounded(value.data, to), value, dtype=to, to=to)
        )

    def transpose(self, value: Value, *perm: int) -> Value:
        return self.apply("transpose", value.data.transpose(perm), value, perm=list(perm))

    def reshape(self, value: Value, *dims: Length) -> Value:
        return self.apply("reshape", value.data.reshape(sizes(dims)), value, dims=self.spell(dims))

    def binary(self, op: str, a: Value, b: Value) -> Value:
        function = {
            "add": np.add,
            "sub": np.subtract,
            "mul": np.multiply,
            "div": np.divide,
            "max": np.maximum,
        }[op]
        return self.apply(op, function(a.data, b.data), a, b)

    def reduce(self, op: str, value: Value, *axes: int) -> Value:
        function: Any = {"sum": np.sum, "max": np.max, "min": np.min}[op]
        return self.apply(f"reduce_{op}", function(value.data, axes, keepdims=True), value, axes=list(axes))

    def dot(self, a: Value, b: Value) -> Value:
        return self.apply("dot", a.data @ b.data, a, b)


def sizes(dims: Sequence[Length]) -> list[int]:
    return [dim.value if isinstance(dim, Free) else dim for dim in dims]


def rounded(data: Array, dtype: str) -> Array:
    if dtype in FLOATS:
        return data.astype(FLOATS[dtype]).astype(np.float64)
    return data.astype(np.bool_ if dtype == "bool" else np.int64)
