"""What the tables of SPEC.md say, against the reader, the files and the list of primitives in the code."""

import math
import re
from pathlib import Path

from scripts.reader import narrow
from scripts.reader.container import read_container
from scripts.reader.primitives import PRIMITIVES
from scripts.reader.tables import LAYOUTS, Layout, known_sections
from scripts.support.common import ROOT, require

PAGE = (ROOT / "SPEC.md").read_text()
RUST_PRIMITIVES = ROOT / "format/src/model/primitive.rs"


def rows(header: str, text: str = PAGE) -> list[list[str]]:
    """The cells of every table whose header starts so."""
    tables = re.findall(rf"^{re.escape(header)}.*\n\|-.*\n((?:\|.*\n)+)", text, re.MULTILINE)
    return [[cell.strip() for cell in row.split("|")[1:-1]] for table in tables for row in table.splitlines()]


def names(header: str) -> set[str]:
    return {name for cells in rows(header) for name in re.findall(r"`(\w+)`", cells[0])}


def operators() -> set[str]:
    return names("| primitive |") | names("| operator | operands |")


def sections(version: int) -> dict[str, str]:
    """The contents of each section that a version has, in order."""
    listed = rows("| name | contents | since |")
    return {name.strip("`"): contents for name, contents, since in listed if int(since[0]) <= version}


def stated_record(name: str, version: int) -> tuple[int, list[tuple[int, str, str]]]:
    """A record's size, and each field's offset, type and name."""
    versions = "|".join([f"in version {version}", *(f"from version {it}" for it in range(1, version + 1))])
    found = re.search(rf"^### `{name}`(?: (?:{versions}))?, (\d+) bytes\n([^#]*(?:#[^#]+)*)", PAGE, re.M)
    require(found, f"SPEC.md has no record {name}")
    size, text = found.groups() if found else ("", "")
    fields = [
        cells for cells in rows("| offset | type |", text) if f"Version {version}: padding" not in cells[3]
    ]
    return int(size), [(int(offset), kind, field.strip("`")) for offset, kind, field, _ in fields]


def read_record(layout: Layout) -> tuple[int, list[tuple[int, str, str]]]:
    fields = (layout.fields or {}).items()
    return layout.itemsize, [(field[1], f"u{8 * field[0].itemsize}", name) for name, field in fields]


def same_records() -> str:
    for version, layouts in LAYOUTS.items():
        stated = sections(version)
        differing = stated.keys() ^ known_sections(version)
        require(not differing, f"version {version}: only SPEC.md or only the reader has {sorted(differing)}")
        for section, layout in layouts.items():
            contents = stated[section]
            if record := re.fullmatch(r"table of `(\w+)`", contents):
                expected = stated_record(record[1], version)
            else:
                expected = 4, [(0, "u32", "id?" if "?" in contents else "id")]
            require(read_record(layout) == expected, f"version {version}: {section} is {expected} in SPEC.md")
    return f"{sum(map(len, LAYOUTS.values()))} tables of {len(LAYOUTS)} versions"


def same_operators() -> str:
    variants = re.findall(r"^    (\w+) = \S+, \w+;$", RUST_PRIMITIVES.read_text(), re.MULTILINE)
    in_code = {re.sub(r"(?<=.)([A-Z])", r"_\1", variant).lower() for variant in variants}
    require(in_code == operators(), f"only SPEC.md or only mxray has {sorted(in_code ^ operators())}")
    differing = names("| primitive |") ^ PRIMITIVES.keys()
    require(not differing, f"only SPEC.md or only the reader has {sorted(differing)}")
    return f"{len(in_code)} operators"


def same_narrow_floats() -> str:
    def patterns(cell: str) -> tuple[int, ...]:
        return tuple(int(bits, 16) for bits in re.findall(r"`(\w+)`", cell))

    stated = {cells[0].strip("`"): cells[1:] for cells in rows("| float | sign |")}
    require(stated.keys() == narrow.FLOATS.keys(), f"SPEC.md has the floats {list(stated)}")
    for name, (*numbers, nans, infinities, greatest) in stated.items():
        layout = (*map(int, numbers), patterns(nans), patterns(infinities))
        require(layout == narrow.FLOATS[name], f"{name} is {layout} in SPEC.md")
        base, _, power = greatest.partition("^")
        found = max(filter(math.isfinite, narrow.VALUES[name]))
        require(int(base) ** int(power or 1) == found, f"the greatest {name} is {found}")
    return f"{len(stated)} types"


def every_section_is_met(files: list[Path]) -> str:
    containers = [read_container(path.read_bytes()) for path in files]
    for version in LAYOUTS:
        stated = list(sections(version))
        held = [list(container.sections) for container in containers if container.version == version]
        unmet = set(stated).difference(*held)
        require(not unmet, f"no file of version {version} has {sorted(unmet)}")
        for order in held:
            require(order == [name for name in stated if name in order], f"a file has the sections {order}")
    return ", ".join(f"{len(sections(version))} in version {version}" for version in LAYOUTS)
