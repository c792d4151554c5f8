"""Weights, code objects and attachments, raw, compressed or absent."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
import zstandard
from xxhash import xxh3_64_intdigest, xxh3_128_intdigest

from scripts.reader.container import BLOB_SECTIONS, Container, expect
from scripts.reader.tables import Row

CHUNK = 2**20
ABSENT = 2**64 - 1


@dataclass(frozen=True)
class Blob:
    offset: int
    stored: memoryview
    size: int
    hash: int
    checksum: int
    planes: int
    statistics: dict[str, Any]
    """Of an absent one."""

    @property
    def is_absent(self) -> bool:
        return self.planes == ABSENT

    def read(self) -> bytes:
        """The decoded bytes, checked."""
        expect(not self.is_absent, "the file is without its weights")
        if self.planes:
            expect(xxh3_64_intdigest(self.stored) == self.checksum, "a compressed blob is damaged")
            stream = io.BytesIO(self.stored)
            sizes = (min(CHUNK, self.size - start) for start in range(0, self.size, CHUNK))
            contents = b"".join(read_chunk(stream, size, self.planes) for size in sizes)
        else:
            contents = bytes(self.stored)
        expect(xxh3_128_intdigest(contents) == self.hash, "a blob is damaged")
        return contents


def locate_blob(container: Container, row: Row, statistics: dict[str, Any]) -> Blob:
    offset, stored = row["offset"], memoryview(b"")
    for name, section in container.sections.items():
        if name in BLOB_SECTIONS and section.offset <= offset < section.offset + len(section.contents):
            stored = section.contents[offset - section.offset :][: row["stored_size"]]
    expect(len(stored) == row["stored_size"], "a blob lies in no blob section")
    expect(row["planes"] != ABSENT or container.version >= 3, "a blob is absent before version 3")
    whole_hash = row["hash_high"] << 64 | row["hash_low"]
    return Blob(offset, stored, row["size"], whole_hash, row["checksum"], row["planes"], statistics)


def read_chunk(stream: io.BytesIO, size: int, width: int) -> bytes:
    planes = [np.frombuffer(read_plane(stream, size // width), np.uint8) for _ in range(width)]
    elements = np.stack(planes, axis=1).view(f"<u{width}")
    if width > 1:
        elements = elements >> 1 | elements << (8 * width - 1)
    return elements.tobytes()


def read_plane(stream: io.BytesIO, size: int) -> bytes:
    stored = stream.read(int.from_bytes(stream.read(4), "little"))
    return stored if len(stored) == size else zstandard.decompress(stored, size)
