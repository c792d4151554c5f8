"""What `mxray` itself offers."""

from mxray._comparing import Comparison, compare, reference_tensors
from mxray._onnxruntime import (
    ExecutionMode,
    GraphOptimizationLevel,
    NodeArg,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from mxray._program import Program, compile, open
from mxray._rows import Record, Rows
from mxray._session import InferenceSession
from mxray.errors import (
    Error,
    FailedError,
    InvalidError,
    MissingFileError,
    NoMatchError,
    Notice,
    OutputError,
    UnsupportedError,
    UsageError,
)

__all__ = [
    "Comparison",
    "Error",
    "ExecutionMode",
    "FailedError",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidError",
    "MissingFileError",
    "NoMatchError",
    "NodeArg",
    "Notice",
    "OutputError",
    "Program",
    "Record",
    "Rows",
    "RunOptions",
    "SessionOptions",
    "UnsupportedError",
    "UsageError",
    "compare",
    "compile",
    "get_available_providers",
    "get_device",
    "open",
    "reference_tensors",
    "set_default_logger_severity",
]
