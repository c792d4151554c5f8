"""The string table, and the five ways to read an item of it."""

import struct
from dataclasses import dataclass
from typing import Any

import msgpack

from scripts.reader.counts import Count
from scripts.reader.shapes import Shape


@dataclass(frozen=True)
class Strings:
    table: memoryview

    def item(self, offset: int) -> bytes:
        (length,) = struct.unpack_from("<I", self.table, offset)
        return bytes(self.table[offset + 4 : offset + 4 + length])

    def text(self, offset: int) -> str:
        return self.item(offset).decode()

    def numbers(self, offset: int) -> list[int]:
        return [number for (number,) in struct.iter_unpack("<I", self.item(offset))]

    def attributes(self, offset: int) -> dict[str, Any]:
        item = self.item(offset)
        return msgpack.unpackb(item) if item else {}

    def counts(self, offset: int) -> list[Count]:
        item = self.item(offset)
        return msgpack.unpackb(item) if item else []

    def shape(self, offset: int) -> Shape:
        return Shape.decode(self.item(offset))

    def shape_if_known(self, offset: int) -> Shape | None:
        return self.shape(offset) if self.item(offset) else None
