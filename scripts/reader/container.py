"""The header, the section table and the page checksums."""

import struct
from dataclasses import dataclass

from xxhash import xxh3_64_intdigest as xxh3

MAGIC = b"\x89MXRAY\r\n"
VERSIONS = (1, 2, 3)
HEADER = struct.Struct("<8sQIIQQ88s")
ENTRY = struct.Struct("<16sQQQQ")
PAGE = 4096
BLOB_SECTIONS = ("code", "attachments", "weights")


class Refused(Exception):
    """The file is damaged, or is not one that SPEC.md describes."""


def expect(holds: bool, complaint: str) -> None:
    if not holds:
        raise Refused(complaint)


@dataclass(frozen=True)
class Section:
    required: bool
    offset: int
    contents: memoryview


@dataclass(frozen=True)
class Container:
    version: int
    writer: str
    sections: dict[str, Section]
    """In the order of the file."""
    table_offset: int
    length: int


def read_container(file: bytes) -> Container:
    expect(file.startswith(MAGIC) and len(file) >= HEADER.size, "this is no program file")
    _, checksum, version, count, length, table_checksum, padded_writer = HEADER.unpack_from(file)
    expect(checksum == xxh3(file[16 : HEADER.size]), "the header is damaged")
    writer = padded_writer.rstrip(b"\0").decode()
    expect(version in VERSIONS, f"version {version}, written by {writer}, is not known")
    table_offset = length - ENTRY.size * count
    table = file[table_offset:]
    expect(length == len(file) and table_checksum == xxh3(table), "the section table is damaged")

    sections, whole = {}, memoryview(file)
    for padded_name, flags, offset, size, seed in ENTRY.iter_unpack(table):
        name, contents = padded_name.rstrip(b"\0").decode(), whole[offset : offset + size]
        if name not in BLOB_SECTIONS:
            expect(pages_match(contents, whole[offset + size :], seed), f"section {name} is damaged")
        sections[name] = Section(bool(flags & 1), offset, contents)
    return Container(version, writer, sections, table_offset, length)


def pages_match(contents: memoryview, checksums: memoryview, seed: int) -> bool:
    pages = [contents[start : start + PAGE] for start in range(0, len(contents), PAGE)]
    found = tuple(xxh3(page, (seed + number) % 2**64) for number, page in enumerate(pages))
    return found == struct.unpack_from(f"<{len(pages)}Q", checksums)
