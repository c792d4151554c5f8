"""Finding the node that loses the accuracy."""

from __future__ import annotations

import importlib.util
import os
import pathlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import mxray._native as native
from mxray._arrays import TYPES, Array, Inputs, as_inputs, by_name, converted, given, given_feed, typed
from mxray._onnxruntime import CPU
from mxray._rows import Answer, Report, Rows
from mxray._settings import Device, File, Length, Options, Path, listed, native_file, settings
from mxray.errors import FailedError, UnsupportedError, UsageError, _warn
from mxray.records import ComparedTensor

if TYPE_CHECKING:
    from typing_extensions import Unpack

FOR_BOTH_SIDES = "shapes", "constants"
NUMPYS_OWN = {f"tensor({kind.onnx})" for kind in TYPES.values() if kind.numpy.isbuiltin == 1}


class Comparison(Report[ComparedTensor]):
    """A row for each tensor, in the order of the run. It prints as a report, and is true if it passes."""

    passes: bool
    """Whether no node is past its tolerance, and no output has strayed."""
    causes: Rows[ComparedTensor]
    """The tensors whose own error is past the tolerance, the worst first."""

    def __init__(self, answer: Answer, passes: bool, causes: list[int]) -> None:
        super().__init__(ComparedTensor, answer)
        self.passes, self.causes = passes, Rows(ComparedTensor, iter([[self[at] for at in causes]]))
        self._causes = causes

    def __bool__(self) -> bool:
        return self.passes

    def __reduce__(self) -> tuple[Any, ...]:
        printed = _Printed(self._answer.json(0, 1), self._answer.text(0, 1))
        return Comparison, (printed, self.passes, self._causes)


@dataclass
class _Printed:
    """An answer that can go to another process."""

    lines: str
    report: str
    parts: int = 1

    def json(self, start: int, end: int) -> str:
        return self.lines

    def text(self, start: int, end: int) -> str:
        return self.report


def compare(
    model: File,
    feed: Mapping[str, Any],
    reference: File | Mapping[str, Any] | None = None,
    *,
    device: Device | None = None,
    dims: Mapping[str, Length] | None = None,
    tolerance: float | None = None,
    ignore: str | Sequence[str] | None = None,
    seed: int = 0,
    **options: Unpack[Options],
) -> Comparison:
    """Runs a model or a program, and holds every tensor against a reference.

    **That executes the machine code in a program.**

    The reference is another model or program, saved tensors, or arrays by name. By default it is the same
    model in ONNX Runtime or, if that is not installed, in mxray's plain and unfused kernels on the host.
    """
    if tolerance is not None and not 0 <= tolerance < float("inf"):
        raise UsageError(f"tolerance is a number from 0 on, not {tolerance}")
    model, theirs = native_file(model), Options()
    inputs = by_name(native.inputs(model))
    fed, options["constants"] = given_feed(feed, inputs), as_inputs(options.get("constants", {}), inputs)
    theirs.update({key: value for key, value in options.items() if key in FOR_BOTH_SIDES})  # type: ignore[typeddict-item]
    if reference is None and importlib.util.find_spec("onnxruntime"):
        reference = _in_onnxruntime(model, {**options["constants"], **feed}, inputs)
    elif reference is None:
        _with_all_outputs(model)
        _warn("ONNX Runtime is not installed, so the reference is mxray's own plain kernels on the host")
        reference, theirs["plain_kernels"], theirs["fuse"] = model, True, False
    against = (
        [(name, given(name, value)) for name, value in reference.items()]
        if isinstance(reference, Mapping)
        else native_file(reference)
    )
    found = native.compare(
        (against, model),
        (settings(model, None, dims, theirs), settings(model, None, dims, options)),
        fed,
        device=device,
        tolerance=tolerance,
        ignore=listed(ignore),
        seed=seed,
    )
    return Comparison(*found)


def reference_tensors(model: File, feed: Mapping[str, Any]) -> dict[str, Array]:
    """Every tensor of a model's main graph, as ONNX Runtime computes it on the CPU without optimising.

    `numpy.savez` makes a file of them for the command's `compare` and `run --expect`.
    """
    model = native_file(model)
    return _in_onnxruntime(model, feed, by_name(native.inputs(model)))


def _in_onnxruntime(model: Path | bytes, feed: Mapping[str, Any], inputs: Inputs) -> dict[str, Array]:
    try:
        import onnxruntime
    except ImportError as error:
        raise UnsupportedError(f"this needs ONNX Runtime: pip install onnxruntime ({error})") from None

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    folder = pathlib.Path() if isinstance(model, bytes) else pathlib.Path(model).parent
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.fspath(folder.absolute())
    )
    exposed, feed = _with_all_outputs(model), dict(converted(feed, inputs, _as_declared))
    try:
        session = onnxruntime.InferenceSession(exposed, options, [CPU])
        names = [output.name for output in session.get_outputs() if output.type in NUMPYS_OWN]
        return dict(zip(names, session.run(names, feed), strict=False))
    except Exception as error:  # Its exceptions have no other base in common.
        raise FailedError(f"ONNX Runtime cannot give the reference: {error}") from error


def _as_declared(name: str, value: Any, element: str | None) -> Array:
    """mxray rounds floats to their input's type, where ONNX Runtime would refuse them."""
    array, declared = typed(name, value, element), TYPES[element].numpy if element else None
    is_rounded = declared is not None and declared.kind == array.dtype.kind == "f"
    return array.astype(declared) if is_rounded else array


def _with_all_outputs(model: Path | bytes) -> bytes:
    if (contents := native.with_all_outputs(model)) is None:
        raise UsageError("a compiled program needs a reference, such as its model or that model's tensors")
    return contents
