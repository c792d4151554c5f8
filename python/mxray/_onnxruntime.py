"""The names besides `InferenceSession` that scripts for ONNX Runtime use."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import mxray._native as native
from mxray._arrays import TYPES
from mxray._settings import Path
from mxray.errors import UsageError

if TYPE_CHECKING:
    from mxray._native import _Declared

CPU, GPU = "CPUExecutionProvider", "MIGraphXExecutionProvider"

Provider = str | tuple[str, Mapping[str, Any]]


@dataclass(frozen=True)
class NodeArg:
    """An input or an output."""

    name: str
    type: str
    """Such as `tensor(float)` or `seq(tensor(int64))`."""
    shape: list[int | str | None]
    """For each axis its length, its name or nothing. It is empty if the rank is not known."""

    @classmethod
    def _of(cls, declared: _Declared) -> NodeArg:
        name, element, axes, is_sequence, is_optional = declared
        spelled = f"tensor({TYPES[element].onnx if element in TYPES else 'undefined'})"
        spelled = f"seq({spelled})" if is_sequence else spelled
        return cls(
            name, f"optional({spelled})" if is_optional else spelled, [] if is_sequence else axes or []
        )


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class SessionOptions:
    """Only the threads and the dimensions count. Any other attribute may be set, and has no effect."""

    def __init__(self) -> None:
        self.intra_op_num_threads = 0
        self.inter_op_num_threads = 0
        self.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        self.execution_mode = ExecutionMode.ORT_SEQUENTIAL
        self.log_severity_level = -1
        self._dims: dict[str, int] = {}

    def add_free_dimension_override_by_name(self, name: str, length: int) -> None:
        """Fixes a dimension, if the model has it."""
        self._dims[name] = length

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Has no effect."""

    def _dims_of(self, file: Path | bytes) -> dict[str, int]:
        axes = {axis for port in native.inputs(file) for axis in port[2] or ()} if self._dims else set()
        return {name: length for name, length in self._dims.items() if name in axes}


class RunOptions:
    """Any attribute may be set, and has no effect."""


def get_available_providers() -> list[str]:
    """ONNX Runtime's names for an AMD GPU, if there is one, and for the host."""
    return [GPU, CPU] if native.gpus() else [CPU]


def get_device() -> str:
    return "GPU" if native.gpus() else "CPU"


def set_default_logger_severity(level: int) -> None:
    """Has no effect: mxray's notices are warnings."""


def by_provider(
    providers: Sequence[Provider] | None, options: Sequence[Mapping[str, Any]] | None
) -> dict[str, Mapping[str, Any]]:
    """The options of each, which come beside it or in a list of their own."""
    named = ([providers] if isinstance(providers, str) else providers) or ()
    own = itertools.chain(options or (), itertools.repeat({}))
    return dict((it, other) if isinstance(it, str) else it for it, other in zip(named, own, strict=False))


def gpu_of(providers: Mapping[str, Mapping[str, Any]]) -> int | None:
    """The first `device_id`."""
    number = next((str(it["device_id"]) for it in providers.values() if "device_id" in it), None)
    if number is not None and not number.isdecimal():
        raise UsageError(f"device_id is a number from 0 on, not {number}")
    return None if number is None else int(number)
