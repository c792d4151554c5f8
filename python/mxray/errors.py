"""What can go wrong, by kind. The kinds are those of the command's exit statuses."""

import inspect
import warnings


class Error(Exception):
    """Any of mxray's."""


class NoMatchError(Error, LookupError):
    """Nothing is what was asked for."""


class UsageError(Error, ValueError):
    """The request is malformed, or does not fit the input."""


class InvalidError(Error, ValueError):
    """The input is unreadable, damaged or invalid."""


class MissingFileError(InvalidError, FileNotFoundError):
    """The input does not exist."""


class UnsupportedError(Error):
    """The input may be valid, but this version or this machine lacks something."""


class OutputError(Error, OSError):
    """The output could not be written."""


class FailedError(Error, RuntimeError):
    """A device, a tool or mxray itself failed."""


class Notice(UserWarning):
    """Something that the user should know, such as a dimension that was left unset."""


def _warn(message: str) -> None:
    """At the caller's own line."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, Notice, stacklevel=level)
