"""Holds a program's fates and origins to docs/compiling.md."""

from collections.abc import Iterator
from typing import Any

from scripts.checks.differential.graph import Graph, needed, nested

Record = dict[str, Any]

FATES = ("kernel", "view", "folded", "merged", "removed")


def faults(graph: Graph, nodes: list[Record], instructions: list[Record]) -> Iterator[tuple[str, str]]:
    """What is wrong in the lines of `dump --nodes` and `dump --symbols`, and where."""
    known = {node.name for node in nested(graph.nodes)}
    live = {node.name for node in nested(needed(graph.nodes, graph.outputs))}
    fates = {node["name"]: node["fate"] for node in nodes}
    working = [line for line in instructions if line["op"] == "dispatch" or line["class"] == "control"]
    at_work = {symbol for line in working for symbol in line["symbols"]}
    for name in sorted(known):
        fate = fates.get(name)
        if fate not in FATES:
            yield "a node has no fate", name
        if fate == "removed" and name in at_work:
            yield "a dispatch names a node that is `removed`", name
        if fate == "kernel" and name not in at_work:
            yield "no dispatch names a node that is `kernel`", name
        if name not in live and (fate == "kernel" or name in at_work):
            yield "a node that no output depends on is at work", name
    naming: dict[int, list[int]] = {}
    for line in instructions:
        for entity in set(line["ids"]):
            naming.setdefault(entity, []).append(line["index"])
    for node in nodes:
        if sorted(node["instructions"]) != naming.get(node["id"], []):
            yield "a node's instructions are not those that name it", node["name"]
    for line in working:
        # A kernel that only copies a tensor to an output is there on that output's behalf.
        if not any(symbol in known or symbol in graph.outputs for symbol in line["symbols"]):
            yield "a dispatch names no node", line["label"]
