"""Prints each instruction of a .mxray file with its symbols, as `mxray dump --symbols --json` does.

It follows SPEC.md and shares no code with mxray, to show that the specification is enough.

    python scripts/read_symbols.py FILE
"""

import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgpack
from xxhash import xxh3_64_intdigest as xxh3

NONE = 0xFFFFFFFF
PAGE = 4096
BLOB_SECTIONS = {"code", "attachments", "weights"}


def check(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} is damaged")


def read_container(file: bytes) -> tuple[int, dict[str, bytes]]:
    """The version, and the checked contents of all sections but those of blobs."""
    magic, checksum, version, count, length, table_checksum = struct.unpack_from("<8sQIIQQ", file)
    check(magic == b"\x89MXRAY\r\n" and checksum == xxh3(file[16:128]), "the header")
    if version not in (1, 2):
        raise ValueError(f"version {version} is not known")
    table = file[length - 48 * count :]
    check(length == len(file) and table_checksum == xxh3(table), "the section table")
    sections = {}
    for padded_name, _flags, offset, size, seed in struct.iter_unpack("<16sQQQQ", table):
        name = padded_name.rstrip(b"\0").decode()
        if name in BLOB_SECTIONS:
            continue
        contents = sections[name] = file[offset : offset + size]
        for page, start in enumerate(range(0, size, PAGE)):
            (stored,) = struct.unpack_from("<Q", file, offset + size + 8 * page)
            check(stored == xxh3(contents[start : start + PAGE], (seed + page) % 2**64), name)
    return version, sections


def read_symbols(file: bytes) -> Iterator[dict[str, Any]]:
    version, sections = read_container(file)

    def table(name: str, layout: str) -> list[tuple[int, ...]]:
        archive = sections.get(name, bytes(8))
        distance, count = struct.unpack("<iI", archive[-8:])
        check(-distance == count * struct.calcsize(layout) == len(archive) - 8, name)
        return list(struct.iter_unpack(layout, archive[:-8]))

    def text(offset: int) -> str:
        (length,) = struct.unpack_from("<I", sections["strings"], offset)
        return sections["strings"][offset + 4 : offset + 4 + length].decode()

    modules = [text(name) for name, *_ in table("modules", "<4I2H")]
    kernels = [text(symbol) for symbol, *_ in table("kernels", "<4I")]
    launched = [kernels[kernel] for *_, kernel in table("launches", "<QII")]
    origins = [entity for entity, *_ in table("origins", "<I" if version == 1 else "<3I2H")]
    entities = enumerate(table("entities", "<11I2H"))
    symbols = [text(name) or f"{text(op_type)}#{index}" for index, (name, op_type, *_) in entities]

    final = table("instructions", "<9I")[: msgpack.unpackb(sections["meta"])["instructions"]]
    start = 0
    for index, (module, op, _, _, launch, _, _, _, end) in enumerate(final):
        yield {
            "module": modules[module],
            "index": index,
            "op": text(op),
            "kernel": None if launch == NONE else launched[launch],
            "symbols": [symbols[entity] for entity in dict.fromkeys(origins[start:end])],
        }
        start = end


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for record in read_symbols(Path(sys.argv[1]).read_bytes()):
        print(json.dumps(record))
