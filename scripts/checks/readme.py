"""Runs every command that the README shows, and compares what it prints with what is shown.

An `sh` block is a list of commands. In a `console` block a command follows `$ `, and its output follows that;
`...` stands for whatever is left out. The commands run in a stand-in for the checkout, and install there.
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from scripts.support.common import ROOT, Checks, execute, require, scratch_folder


def commands(markdown: str) -> Iterator[tuple[str, list[str]]]:
    for kind, block in re.findall(r"^```(sh|console)\n(.*?)^```", markdown, re.MULTILINE | re.DOTALL):
        for entry in re.split(r"^\$ " if kind == "console" else r"\n", block, flags=re.MULTILINE):
            if entry:
                command, *shown = entry.splitlines()
                yield command.split("  #")[0].strip(), shown


def squeezed(text: str) -> str:
    """Columns are aligned with spaces on a terminal, and split by tabs in a pipe."""
    return " ".join(text.split())


def prints(command: str, shown: list[str], folder: Path) -> str:
    environment = os.environ | {
        "CARGO_INSTALL_ROOT": str(folder),
        "CARGO_TARGET_DIR": str(ROOT / "target"),
        "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
    }
    # Cargo would build everything anew under another path.
    where = ROOT if command.startswith("cargo ") else folder
    printed = execute("bash", "-o", "pipefail", "-c", command, cwd=where, env=environment).stdout
    pattern = ".*".join(re.escape(squeezed(part)) for part in "\n".join(shown).split("..."))
    require(not shown or re.fullmatch(pattern, squeezed(printed)), f"it prints\n{printed}")
    return "prints what is shown" if shown else "runs"


def main() -> None:
    checks = Checks(sys.argv[1:])
    run_by_ci = (ROOT / ".ci/run").read_text().splitlines()
    with scratch_folder() as folder:
        (folder / "fixtures").symlink_to(ROOT / "fixtures")
        for command, shown in commands((ROOT / "README.md").read_text()):
            if command not in run_by_ci:
                checks.run(command, prints, command, shown, folder)
    checks.finish()


if __name__ == "__main__":
    main()
