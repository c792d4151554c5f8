"""Running a model or a program."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import mxray._native as native
from mxray._arrays import by_name, given_feed
from mxray._onnxruntime import CPU, GPU, NodeArg, Provider, RunOptions, SessionOptions, by_provider, gpu_of
from mxray._settings import Device, File, Length, Options, native_file, settings
from mxray.errors import _warn

if TYPE_CHECKING:
    from typing_extensions import Unpack


class InferenceSession:
    """Runs an ONNX model or a `.mxray` program, as ONNX Runtime's class of this name does.

    **That executes the machine code in a program**, so load only what you trust.

    A model is compiled once for all shapes, or for the ranges in `dims`. It runs on an AMD GPU if there is
    one, unless `device` is `"host"` or the only provider is ONNX Runtime's for the CPU. A provider's
    `device_id` chooses among GPUs.

    `cache` pairs outputs with the inputs that they become, as in `{"present.*": "past_key_values.*"}`. A run
    that leaves those inputs out takes them from the run before, on the device. In the first they are empty.

    `seed` decides random numbers, and `graph` replays a HIP graph while shapes repeat.
    """

    def __init__(
        self,
        path_or_bytes: File,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        device: Device | None = None,
        dims: Mapping[str, Length] | None = None,
        cache: Mapping[str, str] | None = None,
        seed: int = 0,
        graph: bool = False,
        **options: Unpack[Options],
    ) -> None:
        self._options = SessionOptions() if sess_options is None else sess_options
        if not isinstance(self._options, SessionOptions):
            raise TypeError(f"sess_options is an mxray.SessionOptions, not {type(sess_options)}")
        file, asked = native_file(path_or_bytes), by_provider(providers, provider_options)
        self._session = native.Session(
            file,
            settings(file, None, {**self._options._dims_of(file), **(dims or {})}, options),
            device=device or ("host" if asked.keys() == {CPU} else None),
            gpu=gpu_of(asked),
            threads=self._options.intra_op_num_threads,
            cache=list((cache or {}).items()),
            seed=seed,
            graph=graph,
        )
        self._inputs = by_name(self._session.inputs)
        if not device and (first := next(iter(asked), CPU)) != CPU and self._session.target == "host":
            _warn(f"{first} was asked for, but no AMD GPU fits, so this session runs on the host")

    def __repr__(self) -> str:
        sides = [("input ", self.get_inputs()), ("output", self.get_outputs())]
        lines = [f"  {side}  {it.name}  {it.type} {it.shape}" for side, ports in sides for it in ports]
        return "\n".join([f"InferenceSession on {self._session.target}", *lines])

    def run(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The outputs of these names, or with `None` all of them. A name may be any inner tensor's too.

        A sequence is a list of arrays, and an empty optional is `None`. Other threads go on meanwhile, and
        their runs of this session take turns. Ctrl-C stops it after the kernel that is running.
        """
        if isinstance(output_names, str):
            raise TypeError(f"output_names is a list, such as [{output_names!r}], or None")
        names = [] if output_names is None else list(output_names)
        return self._session.run(names, given_feed(input_feed, self._inputs))

    def reset(self) -> None:
        """Empties the cache."""
        self._session.reset()

    def get_inputs(self) -> list[NodeArg]:
        return [NodeArg._of(declared) for declared in self._session.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [NodeArg._of(declared) for declared in self._session.outputs]

    def get_providers(self) -> list[str]:
        """ONNX Runtime's name for where it runs."""
        return [CPU if self._session.target == "host" else GPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {provider: {} for provider in self.get_providers()}

    def get_session_options(self) -> SessionOptions:
        return self._options

    def disable_fallback(self) -> None:
        """Has no effect: a session never changes its device."""
