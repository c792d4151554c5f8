"""Where each value of a MessagePack or JSON document stands in its bytes."""

import json
import re
from collections.abc import Iterator

import msgpack

Keys = tuple[str | int, ...]
Spans = Iterator[tuple[Keys, slice]]
"""For each value that is no map or array, the keys and positions that lead to it, and its bytes."""

MAPS = {*range(0x80, 0x90), 0xDE, 0xDF}
ARRAYS = {*range(0x90, 0xA0), 0xDC, 0xDD}
MISCOUNTED = re.compile(rb"\xc4\x00(?![\xc4-\xc6])")
"""An empty bin that no other follows."""

JSON_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*"|[][{},:]|[^][{},:"\s]+')


def msgpack_spans(document: bytes) -> Spans:
    unpacker = msgpack.Unpacker(max_buffer_size=len(document), unicode_errors="surrogateescape")
    unpacker.feed(document)

    def value(keys: Keys) -> Spans:
        start = unpacker.tell()
        if document[start] in MAPS:
            for _ in range(unpacker.read_map_header()):
                yield from value((*keys, unpacker.unpack()))
        elif document[start] in ARRAYS:
            count = unpacker.read_array_header()
            for at in range(1 if count == 3 and MISCOUNTED.match(document, unpacker.tell()) else count):
                yield from value((*keys, at))
        else:
            unpacker.skip()
            yield keys, slice(start, unpacker.tell())

    return value(())


def json_spans(document: bytes) -> Spans:
    keys: list[str | int] = []
    wants_key = False
    for token in JSON_TOKEN.finditer(document):
        match token[0]:
            case b"{" | b"[":
                wants_key = token[0] == b"{"
                keys.append("" if wants_key else 0)
            case b"}" | b"]":
                keys.pop()
            case b",":
                wants_key = isinstance(keys[-1], str)
                if isinstance(keys[-1], int):
                    keys[-1] += 1
            case b":":
                wants_key = False
            case text if wants_key:
                keys[-1] = json.loads(text)
            case _:
                yield tuple(keys), slice(*token.span())
