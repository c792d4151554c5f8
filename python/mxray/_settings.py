"""The files and the keywords that opening, compiling and running share."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, SupportsIndex, TypedDict

import numpy.typing as npt

import mxray._native as native
from mxray._arrays import as_inputs, by_name, given, is_array
from mxray._rows import Record
from mxray.errors import UsageError


class Serializable(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


class Opened(Protocol):
    """A `Program`."""

    def _file(self) -> Path | bytes: ...


Path = str | os.PathLike[str]
File = Path | bytes | Serializable | Opened
Length = int | tuple[int, int | None]
"""A number; or a range with both its ends, of which the second may be `None`."""
Device = Literal["host", "hip"]


class Options(TypedDict, total=False):
    """How to open a file, and how to compile it if it is a model."""

    shapes: Mapping[str, Sequence[Length]]
    """The shapes of inputs."""
    constants: Mapping[str, npt.ArrayLike]
    """Inputs to bind as constants."""
    fuse: bool
    """Without it each node has kernels of its own."""
    optimize: bool
    """Without it every tensor is stored, and LLVM's optimiser is off."""
    plain_kernels: bool
    """No matrix cores, steps across lanes, fused attention or split sums."""
    emulate: str | None
    """A GPU whose schedules the host's code follows."""
    debug_source: Literal["kernel", "ir", "onnx"]
    """The listing that DWARF lines point at."""
    allow_unsupported: bool
    """Keeps unsupported nodes as opaque instructions."""
    weights: Path | None
    """For a program without its weights, a file that holds them."""
    partition: str | None
    """For a model with several EPContext nodes, the one to open."""


def settings(
    file: Path | bytes,
    arch: str | Sequence[str] | None,
    dims: Mapping[str, Length] | None,
    options: Options,
    onnx: Path | None = None,
) -> native.Settings:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(
            f"there is no option {min(unknown)!r}; there are {', '.join(Options.__annotations__)}"
        )
    if not isinstance(onnx, str | os.PathLike | None):
        raise TypeError(f"onnx is the path of a model, not {type(onnx).__name__}")
    rest: dict[str, Any] = dict(options)
    constants = rest.pop("constants", {})
    if not all(map(is_array, constants.values())):
        constants = as_inputs(constants, by_name(native.inputs(file)))
    return native.Settings(
        arch=listed(arch),
        dims=[(name, bounds(name, length)) for name, length in (dims or {}).items()],
        shapes={name: [bounds(name, it) for it in axes] for name, axes in rest.pop("shapes", {}).items()},
        constants={name: given(name, value) for name, value in constants.items()},
        onnx=onnx,
        **rest,
    )


def native_file(file: File) -> Path | bytes:
    if isinstance(file, str | os.PathLike | bytes):
        return file
    if hasattr(file, "_file"):
        return file._file()
    if not hasattr(file, "SerializeToString"):
        raise TypeError(f"expected a path, bytes, a Program or an onnx.ModelProto, not {type(file).__name__}")
    return file.SerializeToString()


def listed(names: str | int | Sequence[str | int] | None) -> list[str]:
    """One, several or none."""
    if names is None:
        return []
    several = [names] if isinstance(names, str | Record) or not isinstance(names, Iterable) else list(names)
    if other := next((type(it) for it in several if not isinstance(it, str | SupportsIndex)), None):
        raise TypeError(f"expected a name or an index, such as a row's symbol, not {other.__name__}")
    return [str(name) for name in several]


def bounds(name: str, length: Length) -> tuple[int, int | None]:
    try:
        least, greatest = length if isinstance(length, tuple | list) else (length, length)
        ends = operator.index(least), None if greatest is None else operator.index(greatest)
        if all(0 <= end < 2**63 for end in ends if end is not None):
            return ends
    except (TypeError, ValueError):
        pass
    raise UsageError(f"a length of {name} is a number from 0 on, or a range such as (1, 512), not {length!r}")
