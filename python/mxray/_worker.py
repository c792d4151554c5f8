"""One of LLVM's worker processes. It is run as a script, and loads nothing but the native module."""

import sys

if __name__ == "__main__":
    sys.path.insert(0, __file__.rpartition("/")[0])
    __import__("_native").serve_if_worker()
