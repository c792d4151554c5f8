"""The `mxray` command."""

import signal
import sys

import mxray._native as native


def main() -> int:
    # Python's own handler would wait for the command to return.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return native.command(["mxray", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
