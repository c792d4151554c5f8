"""Prints each instruction of a .mxray file with its symbols, as `mxray dump --symbols --json` does.

It is a small use of scripts/reader, which follows SPEC.md and shares no code with mxray.

    python scripts/read_symbols.py FILE
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Run by its path, a script does not see the package that it is in.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from scripts.reader.container import Refused
from scripts.reader.decode import read_program
from scripts.reader.model import Program


def read_symbols(program: Program) -> Iterator[dict[str, Any]]:
    for index, instruction in enumerate(program.final):
        yield {
            "module": program.modules[instruction.module].name,
            "index": index,
            "op": instruction.op,
            "kernel": instruction.launch.kernel.symbol if instruction.launch else None,
            "symbols": program.symbols(instruction),
        }


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        for record in read_symbols(read_program(Path(sys.argv[1]).read_bytes())):
            print(json.dumps(record))
    except Refused as reason:
        sys.exit(f"{sys.argv[1]}: {reason}")
