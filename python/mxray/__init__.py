"""Traces AMDGPU instructions back to the ONNX nodes that they compute.

`open` reads a program, `compile` makes one, `InferenceSession` runs one as ONNX Runtime would, and `compare`
finds the node that loses the accuracy.
"""

import sys

import mxray._native as _native

__version__ = _native.VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from mxray._api import *  # noqa: F403
else:
    # The command starts here too, and should not wait for NumPy.
    def __getattr__(name):
        from importlib import import_module

        if name in ("backend", "errors", "records"):
            return import_module(f"mxray.{name}")
        api = import_module("mxray._api")
        if name != "__all__" and name not in api.__all__:
            raise AttributeError(f"module 'mxray' has no attribute {name!r}")
        return getattr(api, name)

    def __dir__():
        return [*__getattr__("__all__"), "__version__", "backend", "errors", "records"]


def _set_up() -> None:
    import atexit

    try:
        from mxray_llvm import ROOT
    except ImportError:
        ROOT = None
    _native.set_up(sys.executable, ["-S", __file__.rpartition("/")[0] + "/_worker.py"], ROOT)
    atexit.register(_native.stop_workers)


_set_up()
