"""The layout of each table's records, and the rows of numbers that they hold."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from scripts.reader.container import BLOB_SECTIONS, Container, expect

NONE = 0xFFFFFFFF

Layout = np.dtype[np.void]
Row = dict[str, Any]
Item = TypeVar("Item")


def layout(u64: str = "", u32: str = "", u16: str = "") -> Layout:
    """A C struct with fields of these names, the widest first. A name ends in `?` if it may be none."""
    widths = {"<u8": u64, "<u4": u32, "<u2": u16}
    return np.dtype([(name, width) for width, names in widths.items() for name in names.split()], align=True)


VERSION_1 = {
    "blobs": layout(u64="offset stored_size size hash_low hash_high checksum planes"),
    "modules": layout(u32="name start end owner?", u16="kind depth"),
    "instructions": layout(
        u32="module op attributes submodules launch? data? operands_end results_end origins_end"
    ),
    "operands": layout(u32="instruction result"),
    "results": layout(u64="scratch", u32="name shape namesakes"),
    "launches": layout(u64="grid", u32="workgroup kernel"),
    "kernels": layout(u32="symbol lines argument_offsets code_end"),
    "kernel_code": layout(u32="target blob"),
    "files": layout(u32="kind name blob"),
    "origins": layout(u32="entity"),
    "uses": layout(u32="id"),
    "entities": layout(
        u32="name op_type domain attributes doc metadata parent? parent_graph input_count ports_end uses_end",
        u16="kind fate",
    ),
    "ports": layout(u32="id?"),
    "tensors": layout(u32="name shape producer? instruction? result"),
    "entity_index": layout(u32="id"),
    "tensor_index": layout(u32="id"),
}
VERSION_2 = VERSION_1 | {
    "results": layout(u64="scratch", u32="name shape namesakes named_by"),
    "origins": layout(u32="entity added_by call_site?", u16="role inferred"),
    "rewrites": layout(u32="pass rule took made"),
    "lives": layout(u32="made_by ended_by? rank past_operands_end"),
    "past_operands": layout(u32="slot instruction result ended_by"),
    "decisions": layout(u32="id?"),
}
VERSION_3 = VERSION_2 | {
    "launch_details": layout(u32="scalars sizings_end"),
    "sizings": layout(u64="greatest_grid", u32="workgroup target grid"),
    "absences": layout(u32="statistics"),
    "kernel_details": layout(u32="schedules_end"),
    "schedules": layout(u32="target name tile details reason"),
}
LAYOUTS = {1: VERSION_1, 2: VERSION_2, 3: VERSION_3}

UNSAID_IN_VERSION_1: dict[str, Row] = {
    "results": {"named_by": 0},
    "origins": {"added_by": 0, "call_site": None, "role": 4, "inferred": 0},
}


def known_sections(version: int) -> set[str]:
    return {*BLOB_SECTIONS, "meta", "strings", *LAYOUTS[version]}


def read_table(container: Container, name: str) -> list[Row]:
    """A table's records, with the fields of the newest version."""
    record, section = LAYOUTS[container.version].get(name), container.sections.get(name)
    if record is None or section is None:
        return []
    records, (distance, count) = section.contents[:-8], struct.unpack("<iI", section.contents[-8:])
    expect(-distance == count * record.itemsize == len(records), f"section {name} is no table")
    unsaid = UNSAID_IN_VERSION_1.get(name, {})
    return [unsaid | row(record, numbers) for numbers in np.frombuffer(records, record).tolist()]


def row(record: Layout, numbers: Sequence[int]) -> Row:
    return {
        field.removesuffix("?"): None if field.endswith("?") and number == NONE else number
        for field, number in zip(record.names or (), numbers, strict=True)
    }


def runs(rows: Sequence[Row], end: str, items: list[Item]) -> Iterator[list[Item]]:
    """For each row, the run of items that its field `end` closes."""
    start = 0
    for closing in rows:
        yield items[start : closing[end]]
        start = closing[end]
