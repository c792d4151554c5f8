import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, final

from typing_extensions import Self

from mxray._arrays import Array

__all__ = [
    "VERSION",
    "Answer",
    "Memory",
    "Program",
    "Session",
    "Settings",
    "command",
    "compare",
    "compile",
    "gpus",
    "inputs",
    "serve_if_worker",
    "set_up",
    "stop_workers",
    "with_all_outputs",
]

_Path: TypeAlias = str | os.PathLike[str]
_File: TypeAlias = _Path | bytes
_Length: TypeAlias = tuple[int, int | None]
_Named: TypeAlias = tuple[Sequence[str], Sequence[str]] | None
_Given: TypeAlias = tuple[str, tuple[int, ...], bytes]
_Feed: TypeAlias = list[tuple[str, _Given | list[_Given] | None]]
_Declared: TypeAlias = tuple[str, str | None, list[int | str | None] | None, bool, bool]

VERSION: str

@final
class Memory:
    @property
    def __array_interface__(self) -> dict[str, Any]: ...

@final
class Answer:
    @property
    def parts(self) -> int: ...
    def json(self, start: int, end: int) -> str: ...
    def text(self, start: int, end: int) -> str: ...

@final
class Settings:
    def __new__(
        cls,
        *,
        arch: Sequence[str],
        dims: Sequence[tuple[str, _Length]],
        shapes: Mapping[str, Sequence[_Length]],
        constants: Mapping[str, _Given],
        onnx: _Path | None = None,
        weights: _Path | None = None,
        partition: str | None = None,
        fuse: bool = True,
        optimize: bool = True,
        plain_kernels: bool = False,
        emulate: str | None = None,
        debug_source: str = "kernel",
        allow_unsupported: bool = False,
    ) -> Self: ...

@final
class Program:
    def __new__(cls, file: _File, settings: Settings) -> Self: ...
    @property
    def is_stored(self) -> bool: ...
    def info(self) -> Answer: ...
    def nodes(self, named: _Named) -> Answer: ...
    def instructions(self, named: _Named) -> Answer: ...
    def assembly(self, named: _Named) -> Answer: ...
    def trace_node(self, name: str) -> Answer: ...
    def trace_instruction(self, label: str) -> Answer: ...
    def trace_offset(self, address: str) -> Answer: ...
    def trace_loaded(self, address: int, base: int, kernel: str | None) -> Answer: ...
    def trace_scratch(self, offset: int) -> Answer: ...
    def trace_log(self, path: _Path) -> Answer: ...
    def size(self) -> Answer: ...
    def diff(self, other: Program, traces: tuple[_Path, _Path] | None) -> Answer: ...
    def profile(self, traces: Sequence[_Path], gpu: str | None) -> Answer: ...
    def constant_names(self) -> list[str]: ...
    def constant(self, name: str) -> Array: ...

@final
class Session:
    def __new__(
        cls,
        file: _File,
        settings: Settings,
        *,
        device: str | None,
        gpu: int | None,
        threads: int,
        cache: Sequence[tuple[str, str]],
        seed: int,
        graph: bool,
    ) -> Self: ...
    @property
    def inputs(self) -> list[_Declared]: ...
    @property
    def outputs(self) -> list[_Declared]: ...
    @property
    def target(self) -> str: ...
    def run(self, names: Sequence[str], feed: _Feed) -> list[Array | list[Array] | None]: ...
    def reset(self) -> None: ...

def set_up(interpreter: _Path, arguments: Sequence[str], llvm: _Path | None) -> None: ...
def serve_if_worker() -> None: ...
def stop_workers() -> None: ...
def command(arguments: Sequence[str]) -> int: ...
def gpus() -> list[str]: ...
def inputs(file: _File) -> list[_Declared]: ...
def compile(model: _File, output: _Path, settings: Settings, compress: bool) -> None: ...
def with_all_outputs(model: _File) -> bytes | None: ...
def compare(
    sides: tuple[_File | Sequence[tuple[str, _Given]], _File],
    settings: tuple[Settings, Settings],
    feed: _Feed,
    *,
    device: str | None,
    tolerance: float | None,
    ignore: Sequence[str],
    seed: int,
) -> tuple[Answer, bool, list[int]]: ...
