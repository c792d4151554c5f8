"""Puts a MIGraphX file together again, from its skeleton and the program's blobs."""

import io

import msgpack

from scripts.reader.container import Refused
from scripts.reader.model import Instruction, Program
from scripts.reader.outline import json_spans, msgpack_spans

PAYLOAD_KEYS = {
    "@literal": ["literal", "data"],
    "hip::hip_copy_literal": ["operator", "literal", "data"],
    "gpu::literal": ["operator", "data", "data"],
    "gpu::code_object": ["operator", "code_object"],
}
BIN_MARKERS = {0xCC: 0xC4, 0xCD: 0xC5, 0xCE: 0xC6}
ARRAY_MARKERS = {0xCD: 0xDC, 0xCE: 0xDD}


def restore_mxr(program: Program) -> bytes:
    skeleton = skeleton_of(program)
    is_json = skeleton.lstrip().startswith(b"{")
    modules = {module.name: module for module in program.modules}
    payloads: dict[int, io.BytesIO] = {}
    parts, copied = [], 0
    for keys, span in json_spans(skeleton) if is_json else msgpack_spans(skeleton):
        match keys:
            case ("modules", str(name), "nodes", int(position), *inner):
                at = modules[name].instructions[position]
            case _:
                continue
        instruction, length = program.instructions[at], skeleton[span]
        is_code = instruction.op == "gpu::code_object"
        is_chunk = not is_json and not is_code and isinstance(inner[-1], int)
        is_payload = (inner[:-1] if is_chunk else inner) == PAYLOAD_KEYS.get(instruction.op)
        if not is_payload or not (length.isdigit() if is_json else length[0] in BIN_MARKERS):
            continue
        if at not in payloads:
            payloads[at] = io.BytesIO(payload_of(instruction))
        parts += [
            skeleton[copied : span.start],
            (as_json if is_json else as_msgpack)(length, payloads[at], is_code),
        ]
        copied = span.stop
    return b"".join([*parts, skeleton[copied:]])


def skeleton_of(program: Program) -> bytes:
    for attachment in program.attachments:
        if (attachment.kind, attachment.name) == ("foreign", "skeleton.mxr"):
            return attachment.blob.read()
    raise Refused("the program holds no MIGraphX file")


def payload_of(instruction: Instruction) -> bytes:
    blob = next(iter(instruction.launch.kernel.code.values())) if instruction.launch else instruction.data
    if blob is None:
        raise Refused(f"the skeleton lacks a payload that its {instruction.op} does not have")
    return blob.read()


def as_msgpack(length: bytes, payload: io.BytesIO, is_code: bool) -> bytes:
    contents = payload.read(msgpack.unpackb(length))
    if is_code:
        return bytes([ARRAY_MARKERS[length[0]]]) + length[1:] + b"".join(map(msgpack.packb, contents))
    return bytes([BIN_MARKERS[length[0]]]) + length[1:] + contents


def as_json(length: bytes, payload: io.BytesIO, is_code: bool) -> bytes:
    numbers = ",".join(map(str, payload.read(int(length))))
    return (f"[{numbers}]" if is_code else f'{{"bytes":[{numbers}]}}').encode()
