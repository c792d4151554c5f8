"""Lets `python scripts/differential` find this package, and the scripts beside it."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    from differential.command import main

    main()
