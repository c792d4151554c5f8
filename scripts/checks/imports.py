"""Checks that no Rust module is in an import circle.

A module counts together with all that lies inside it, and is compared with its siblings. A name that
a parent passes on leads to the module that defines it. Tests do not count, nor does giving an item of
`compat` its released path.
"""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ModulePath = tuple[str, ...]


def code_of(file: Path) -> str:
    """A file without its comments, its tests, and the released paths of `compat`."""
    code = re.sub(r"//.*", "", file.read_text()).split("#[cfg(test)]\nmod tests {")[0]
    return re.sub(r"pub use (crate::)?compat::[^;]*;", "", code)


def paths_in(tree: str) -> Iterator[ModulePath]:
    """The paths that a `use` names, such as `a::{b, c::d}`."""
    innermost = re.compile(r"([\w:]*)\{([^{}]*)\}")
    tree = re.sub(r"\s+", "", re.sub(r"\s+as\s+\w+", "", tree))
    while innermost.search(tree):
        tree = innermost.sub(
            lambda group: ",".join(group[1] + item for item in group[2].split(",") if item), tree
        )
    return (tuple(part for part in path.split("::") if part != "self") for path in tree.split(","))


class Crate:
    def __init__(self, source: Path) -> None:
        self.code: dict[ModulePath, str] = defaultdict(str)
        for file in sorted(source.rglob("*.rs")):
            parts = file.relative_to(source).with_suffix("").parts
            if "tests" not in parts:
                self.code[parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts] += code_of(file)

    def uses(self, module: ModulePath) -> list[ModulePath]:
        return [path for tree in re.findall(r"\buse ([^;]*);", self.code[module]) for path in paths_in(tree)]

    def mentions(self, module: ModulePath) -> Iterator[ModulePath]:
        """Every path that a module imports or spells out. A glob stands for the words that it could bring."""
        code = self.code[module]
        for path in self.uses(module):
            words = set(re.findall(r"(?<![.:\w])\w+", code)) if path[-1:] == ("*",) else None
            yield from [path] if words is None else [(*path[:-1], word) for word in words]
        yield from (tuple(path.split("::")) for path in re.findall(r"\b(?:crate|super)(?:::\w+)+", code))

    def home(self, module: ModulePath, path: ModulePath) -> ModulePath:
        """The module that defines what a path names, as seen from a module."""
        if not path:
            return module
        first, rest = path[0], path[1:]
        if first in ("crate", "super"):
            return self.home(module[:-1] if first == "super" else (), rest)
        if (*module, first) in self.code:
            return self.home((*module, first), rest)
        passed_on = (use for use in self.uses(module) if use[-1:] == (first,) and use[0] != first)
        return next((self.home(module, (*use, *rest)) for use in passed_on), module)

    def circle(self) -> list[ModulePath] | None:
        needs: dict[ModulePath, set[ModulePath]] = defaultdict(set)
        for module in self.code:
            for home in {self.home(module, path) for path in self.mentions(module)}:
                pairs = enumerate(zip(module, home, strict=False), start=1)
                if depth := next((depth for depth, (ours, theirs) in pairs if ours != theirs), None):
                    needs[module[:depth]].add(home[:depth])
        try:
            graphlib.TopologicalSorter(needs).prepare()
        except graphlib.CycleError as error:
            return list(reversed(error.args[1]))
        return None


def main() -> int:
    sources = sorted(ROOT.glob("*/src"))
    circles = {source: circle for source in sources if (circle := Crate(source).circle())}
    for source, circle in circles.items():
        print(f"{source.parent.name}: {' imports '.join('::'.join(module) for module in circle)}")
    print(f"{len(sources) - len(circles)} passed, {len(circles)} failed")
    return int(bool(circles) or not sources)


if __name__ == "__main__":
    sys.exit(main())
