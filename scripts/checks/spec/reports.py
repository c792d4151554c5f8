"""Every section of a file as the reader decodes it, against what mxray's commands print."""

import json
import sys
from pathlib import Path

import onnx

from scripts.checks.spec import expected
from scripts.checks.spec.compare import same
from scripts.checks.spec.text import same_text
from scripts.reader.container import Refused, read_container
from scripts.reader.decode import read_program
from scripts.reader.history import after_pass
from scripts.reader.model import Program
from scripts.support.common import ROOT, execute, mxray, records, require, scratch_folder

OBSTACLE = "mxray.obstacle"


def same_reports(path: Path) -> str:
    program = read_program(path.read_bytes())
    final, nodes = range(program.meta.instructions), range(program.meta.nodes)
    same("info", records("info", path), [expected.info(program)])
    same("size", records("size", path), [expected.size(program)])
    same("symbols", records("dump", path, "--symbols"), [expected.symbols(program, at) for at in final])
    with_parents = [expected.entity(program, at) | {"parent": program.entities[at].parent} for at in nodes]
    same("nodes", records("dump", path, "--nodes"), with_parents)
    same_text("dump", mxray("dump", path), program)
    for check in (same_history, same_instructions, same_stories, same_lines, same_extracts):
        check(path, program)
    hold_stated_rules(program)
    return f"{len(program.container.sections)} sections, {len(program.instructions)} instructions"


def same_history(path: Path, program: Program) -> None:
    for at, name in enumerate(program.meta.passes if program.rewrites else []):
        numbered = f"{name}#{program.meta.passes[: at + 1].count(name)}"
        same_text(f"after {numbered}", mxray("dump", path, "--after", numbered), after_pass(program, at))


def same_instructions(path: Path, program: Program) -> None:
    """A command traces one instruction, so one stands for all that are alike."""
    alike = {
        (it.op, str(it.attributes), it.launch and it.launch.kernel.symbol, it.data and it.data.planes): at
        for at, it in enumerate(program.final)
    }
    for at in alike.values():
        printed = records("trace", path, "--instruction", str(at))
        same(f"instruction {at}", printed, [expected.instruction(program, at)])


def same_stories(path: Path, program: Program) -> None:
    """Every node, and through each index the last name of each kind."""
    nodes = range(program.meta.nodes)
    questions = {"*": list(nodes)} if nodes else {}
    for name in {entity.kind: entity.name for entity in program.entities if entity.name}.values():
        questions[name] = named(program, name)
    for tensor in program.tensors[len(program.tensors) // 2 :][:1]:
        questions[tensor.name] = named(program, tensor.name)
    for question, ids in questions.items():
        printed = records("trace", path, "--node", question)
        same(f"node {question}", printed, [expected.story(program, at) for at in ids])


def named(program: Program, name: str) -> list[int]:
    """The entities of a name and, if none is a node, the producers of the tensors of that name."""
    found = set(program.entities_named(name))
    if all(at >= program.meta.nodes for at in found):
        producers = (program.tensors[at].producer for at in program.tensors_named(name))
        found.update(at for at in producers if at is not None)
    return sorted(found)


def same_lines(path: Path, program: Program) -> None:
    for printed in records("dump", path, "--isa"):
        dispatch = program.instructions[printed["index"]]
        lines = dispatch.launch.kernel.lines if dispatch.launch else []
        pairs = zip(expected.body(program, dispatch), lines, strict=False)
        body = [at for at, line in pairs if line and line == printed["line"]]
        same(f"isa @{printed['index']}+{printed['offset']}", printed["body"], body)


def same_extracts(path: Path, program: Program) -> None:
    files: list[expected.Json] = [
        {"name": attachment.name, "contents": attachment.blob.read()}
        for attachment in program.attachments
        if attachment.kind == "listing"
    ]
    for kernel in program.kernels:
        dispatches = [at for at, it in enumerate(program.final) if it.launch and it.launch.kernel is kernel]
        files += [
            {"kernel": kernel.symbol, "target": target, "dispatches": dispatches, "contents": blob.read()}
            for target, blob in kernel.code.items()
        ]
    if files:
        with scratch_folder() as folder:
            printed = [(file, Path(file["path"])) for file in records("extract", path, "-o", folder)]
            written = [file | {"name": it.name, "contents": it.read_bytes()} for file, it in printed]
        same("extract", written, files)


def hold_stated_rules(program: Program) -> None:
    """No command prints these fields whole, so they are held to what SPEC.md says of them."""
    for at, rewrite in enumerate(program.rewrites):
        took = [id_ for id_, it in enumerate(program.instructions) if it.life.ended_by == at]
        made = [id_ for id_, it in enumerate(program.instructions) if it.life.made_by == at and at > 0]
        require((sorted(rewrite.took), sorted(rewrite.made)) == (took, made), f"rewrite {at} misstates lives")
    for instruction in program.instructions:
        depth = program.modules[instruction.module].depth
        require(all(program.modules[at].depth > depth for at in instruction.submodules), "a depth is too low")
    entity_names, tensor_names = [it.name for it in program.entities], [it.name for it in program.tensors]
    for index, names in ((program.entity_index, entity_names), (program.tensor_index, tensor_names)):
        ordered = sorted((name.encode(), at) for at, name in enumerate(names))
        require(index == [at for _, at in ordered], "an index is not sorted by name")
    parents = {entity.parent for entity in program.entities}
    for at, tensor in enumerate(program.tensors):
        producer = tensor.producer
        is_made = producer is None or producer in parents or at in program.entities[producer].outputs
        require(is_made, f"tensor {at} is no output of its producer")
        if tensor.value and tensor.shape:
            held = program.output(tensor.value).shape
            require(
                (held.type, held.dims) == (tensor.shape.type, tensor.shape.dims), f"tensor {at} is not {held}"
            )
    read_blobs(program)


def read_blobs(program: Program) -> None:
    for blob in program.blobs:
        if not blob.is_absent:
            blob.read()


def same_source(model: Path, path: Path) -> str:
    """No command prints a node's domain, doc and metadata as they are, but the model has them."""
    program, nodes = read_program(path.read_bytes()), onnx.load(model).graph.node
    for node, entity in zip(nodes, program.entities[: program.meta.nodes], strict=True):
        metadata = {entry.key: entry.value for entry in node.metadata_props}
        ports = ["" if at is None else program.tensors[at].name for at in entity.inputs + entity.outputs]
        if entity.fate == "opaque":
            require(entity.metadata.get(OBSTACLE), f"nothing says why {node.op_type} is opaque")
            metadata[OBSTACLE] = entity.metadata[OBSTACLE]
        stated = (node.domain, node.doc_string, metadata, [*node.input, *node.output])
        read = (entity.domain, entity.doc, entity.metadata, ports)
        require(read == stated, f"the model has {stated}, the reader {read}")
    widths = {blob.planes for blob in program.blobs}
    require(widths >= {1, 2, 4, 8}, f"its blobs have only the planes {widths}")
    return f"{len(nodes)} nodes"


def script_prints_symbols(path: Path) -> str:
    lines = execute(sys.executable, ROOT / "scripts/read_symbols.py", path).stdout.splitlines()
    same("symbols", records("dump", path, "--symbols"), [json.loads(line) for line in lines])
    return f"{len(lines)} instructions"


def damage_is_refused(paths: list[Path]) -> str:
    changes = 0
    for path in paths:
        file = path.read_bytes()
        sections = read_container(file).sections
        last_bytes = {name: section.offset + len(section.contents) - 1 for name, section in sections.items()}
        for part, at in {"the header": 40, **last_bytes, "the section table": len(file) - 1}.items():
            changed = file[:at] + bytes([file[at] ^ 1]) + file[at + 1 :]
            require(is_refused(changed), f"the reader takes a changed bit in {part} of {path}")
            changes += 1
    return f"{changes} changed bits are refused"


def is_refused(file: bytes) -> bool:
    try:
        read_blobs(read_program(file))
    except Refused:
        return True
    return False
