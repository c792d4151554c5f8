"""Opening and compiling a program, and the questions about it."""

from __future__ import annotations

import functools
import pathlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

import mxray._native as native
import mxray.records as records
from mxray._arrays import Array
from mxray._rows import Listing, Report, Rows, whole
from mxray._settings import File, Length, Options, Path, listed, native_file, settings
from mxray.errors import NoMatchError, UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack

Nodes = str | Sequence[str] | None
Instructions = int | str | Sequence[int | str] | None


def open(
    path: File,
    onnx: Path | None = None,
    *,
    arch: str | Sequence[str] | None = None,
    dims: Mapping[str, Length] | None = None,
    **options: Unpack[Options],
) -> Program:
    """Opens a `.mxray` program, a MIGraphX file or print, or a code object. A model is compiled on the spot.

    `onnx` is the model of a MIGraphX file, for its nodes. `arch` is the target to show. `dims` sets a model's
    dimensions, or shows a program's free ones at some size.
    """
    file = native_file(path)
    return Program(native.Program(file, settings(file, arch, dims, options, onnx)), file)


def compile(
    model: File,
    output: Path,
    arch: str | Sequence[str] | None = None,
    dims: Mapping[str, Length] | None = None,
    *,
    compress: bool = False,
    **options: Unpack[Options],
) -> Program:
    """Compiles a path or an `onnx.ModelProto` to the file `output`, and opens that.

    Without `arch` it is for this machine's GPU or, with none, for gfx942 and the host. In `dims` a number
    fixes a dimension, and a range such as `(1, 512)` or `(0, None)` leaves it for each run to decide.
    """
    file = native_file(model)
    native.compile(file, output, settings(file, arch, dims, options), compress)
    return open(output)


class Program:
    """What `open` gives. Nothing here runs its code.

    A node is named by its name, its `OpType#id`, a tensor's name or a glob, and an instruction by its index
    or its label.
    """

    def __init__(self, opened: native.Program, file: Path | bytes) -> None:
        self._opened: native.Program | None = opened
        self._source = file if isinstance(file, bytes) else pathlib.Path(file).absolute()

    def __enter__(self) -> Program:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return repr(self.info()) if self._opened else "<closed mxray.Program>"

    def _repr_html_(self) -> str | None:
        return self.info()._repr_html_() if self._opened else None

    def close(self) -> None:
        """Lets go of the file. Rows and arrays that it gave stay good, and keep it mapped."""
        self._opened = None

    def info(self) -> records.Info:
        """What the file is, how it was built, and its inputs and outputs."""
        return whole(records.Info, self._native.info())

    def nodes(self, node: Nodes = None, instruction: Instructions = None) -> Rows[records.Node]:
        """The model's nodes with their fates; or just those named, and those of these instructions."""
        return Listing(records.Node, self._native.nodes(_named(node, instruction)))

    def instructions(self, node: Nodes = None, instruction: Instructions = None) -> Rows[records.Instruction]:
        """The instructions with their nodes, kernels' bodies included; or just those that concern these."""
        return Listing(records.Instruction, self._native.instructions(_named(node, instruction)))

    def assembly(
        self, node: Nodes = None, instruction: Instructions = None
    ) -> Rows[records.MachineInstruction]:
        """The machine instructions of each dispatch, or of those that concern these. It needs LLVM."""
        return Report(records.MachineInstruction, self._native.assembly(_named(node, instruction)))

    @overload
    def trace(self, node: str) -> Rows[records.NodeTrace]: ...
    @overload
    def trace(self, *, instruction: int | str) -> Rows[records.InstructionTrace]: ...
    @overload
    def trace(self, *, pc: str) -> Rows[records.AddressTrace]: ...
    @overload
    def trace(self, *, pc: int, load_base: int, kernel: str | None = None) -> Rows[records.AddressTrace]: ...
    @overload
    def trace(self, *, scratch: int) -> Rows[records.ScratchTrace]: ...
    @overload
    def trace(self, *, log: Path) -> Rows[records.Suspect]: ...
    def trace(
        self,
        node: str | None = None,
        *,
        instruction: int | str | None = None,
        pc: int | str | None = None,
        load_base: int | None = None,
        kernel: str | None = None,
        scratch: int | None = None,
        log: Path | None = None,
    ) -> Rows[Any]:
        """Explains one of these, with a row for each match.

        They are some nodes, an instruction, an address (`KERNEL+0x5c`, or an absolute one in a code object at
        `load_base`), a byte of the scratch arena, or the log of a run that crashed, hung or made a NaN.
        """
        if sum(it is not None for it in (node, instruction, pc, scratch, log)) != 1:
            raise UsageError("trace takes one of node, instruction, pc, scratch and log")
        if node is not None:
            return Report(records.NodeTrace, self._native.trace_node(*listed([node])))
        if instruction is not None:
            return Report(records.InstructionTrace, self._native.trace_instruction(*listed([instruction])))
        if scratch is not None:
            return _at_once(Report(records.ScratchTrace, self._native.trace_scratch(scratch)))
        if log is not None:
            return _at_once(Report(records.Suspect, self._native.trace_log(log)))
        if isinstance(pc, str) and load_base is None:
            return _at_once(Report(records.AddressTrace, self._native.trace_offset(pc)))
        if pc is None or isinstance(pc, str) or load_base is None:
            raise UsageError("pc is KERNEL+0xOFFSET, or a number that comes with load_base")
        return _at_once(Report(records.AddressTrace, self._native.trace_loaded(pc, load_base, kernel)))

    def size(self) -> records.Size:
        """Where the file's bytes go, by section, scope and node."""
        return whole(records.Size, self._native.size())

    def diff(self, other: Program | File, profiles: tuple[Path, Path] | None = None) -> Rows[records.Change]:
        """What is different in another build; with a trace of each, also which nodes became slower."""
        theirs = other if isinstance(other, Program) else open(other)
        return Report(records.Change, self._native.diff(theirs._native, profiles))

    def profile(self, *traces: Path, gpu: str | None = None) -> records.Profile:
        """Divides what a profiler wrote of one run among instructions, nodes and scopes.

        A report of `migraphx-driver perf` brings its own times. `gpu` names the one whose peaks count.
        """
        return whole(records.Profile, self._native.profile(traces, gpu))

    @property
    def constants(self) -> Mapping[str, Array]:
        """The weights by name, as read-only arrays that lie in the file's mapping.

        An instruction's index or label is a key too. Those that are compressed, or of less than a byte an
        element, are copies.
        """
        return Constants(self._native)

    def _file(self) -> Path | bytes:
        if not self._native.is_stored:
            raise UsageError("this program is in no file; give its model, or what mxray.compile returns")
        return self._source

    @property
    def _native(self) -> native.Program:
        if self._opened is None:
            raise UsageError("the program is closed")
        return self._opened


class NoSuchConstantError(NoMatchError, KeyError):
    __str__ = NoMatchError.__str__


class Constants(Mapping[str, Array]):
    def __init__(self, program: native.Program) -> None:
        self._program = program

    def __getitem__(self, name: str | int) -> Array:
        try:
            return self._program.constant(name if isinstance(name, str) else self._label(name))
        except NoMatchError as error:
            raise NoSuchConstantError(*error.args) from None

    def __contains__(self, name: object) -> bool:
        return name in self._names or (isinstance(name, str | int) and super().__contains__(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<{len(self)} constants: {', '.join(self._names[:8])}{', …' * (len(self) > 8)}>"

    def _label(self, index: int) -> str:
        """An exporter may call a tensor by a number too."""
        return Listing(records.Instruction, self._program.instructions(([], [str(index)])))[0].label

    @functools.cached_property
    def _names(self) -> list[str]:
        return self._program.constant_names()


def _named(node: Nodes, instruction: Instructions) -> tuple[list[str], list[str]] | None:
    """Empty lists name nothing, and `None` everything."""
    return None if node is None and instruction is None else (listed(node), listed(instruction))


def _at_once(rows: Rows[Any]) -> Rows[Any]:
    """So that a question without an answer fails where it is asked."""
    len(rows)
    return rows
