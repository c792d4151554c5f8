"""Checks that the reader written from SPEC.md and mxray agree on every frozen program file.

python -m scripts.checks.spec [WORD...]
"""

import sys
from pathlib import Path

from scripts.read_symbols import read_symbols
from scripts.support.common import ROOT, Checks, records, require


def same_symbols(program: Path) -> str:
    ours = records("dump", program, "--symbols")
    theirs = list(read_symbols(program.read_bytes()))
    require(len(ours) == len(theirs) > 0, f"mxray has {len(ours)} instructions, the reader {len(theirs)}")
    for dumped, read in zip(ours, theirs, strict=True):
        require(read.items() <= dumped.items(), f"mxray prints {dumped}, the reader {read}")
    return f"{len(ours)} instructions"


if __name__ == "__main__":
    checks = Checks(sys.argv[1:])
    for path in sorted(ROOT.glob("fixtures/**/*.mxray")):
        checks.run(str(path.relative_to(ROOT)), same_symbols, path)
    checks.finish()
