"""What mxray must print with `--json`, as docs/json.md says, from what the reader decodes."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from scripts.reader.blobs import Blob
from scripts.reader.counts import spell
from scripts.reader.decode import ROLES
from scripts.reader.model import Entity, Instruction, Origin, Program, Schedule
from scripts.reader.shapes import Shape

Json = dict[str, Any]


def info(program: Program) -> Json:
    meta = program.meta
    return {
        "version": program.container.version,
        "bytes": program.container.length,
        "producer": meta.producer,
        "llvm": meta.llvm or None,
        "targets": meta.targets,
        "options": [{"name": name, "value": value} for name, value in meta.options],
        "model": meta.model_name or None,
        "model_hash": meta.model_hash or None,
        "metadata": dict(meta.model_metadata),
        "inputs": [{"name": name, "shape": str(shape)} for name, shape in meta.inputs],
        "outputs": [{"name": name, "shape": str(shape)} for name, shape in meta.outputs],
        "nodes": meta.nodes,
        "instructions": meta.instructions,
        "dispatches": meta.dispatches,
        "scratch_bytes": meta.scratch_bytes,
        "symbols": symbol_state(program),
        "rewrites": len(program.rewrites),
        "passes": meta.passes,
        "build_id": meta.build_id,
        "dims": [{"name": name, "min": it[0], "max": it[-1]} for name, it in meta.variables.items()],
    }


def symbol_state(program: Program) -> str:
    if program.meta.stripped:
        return "stripped"
    if any(origin.inferred for instruction in program.final for origin in instruction.origins):
        return "inferred"
    return "recorded" if program.entities else "none"


def size(program: Program) -> Json:
    container = program.container
    starts = {name: section.offset for name, section in container.sections.items()}
    starts = {"header": 0, **starts, "section table": container.table_offset}
    lengths = np.diff([*starts.values(), container.length]).tolist()
    constants: dict[int, Json] = {}
    for at, instruction in enumerate(program.final):
        if (blob := instruction.data) and not blob.is_absent:
            constants.setdefault(blob.offset, {"index": at, "bytes": len(blob.stored)})
    return {
        "sections": [{"name": name, "bytes": length} for name, length in zip(starts, lengths, strict=True)],
        "constants": sorted(constants.values(), key=lambda constant: -constant["bytes"]),
    }


def symbols(program: Program, at: int) -> Json:
    instruction = program.instructions[at]
    # Of an entity's origins, one that was recorded is shown, and then that of the first role.
    ranked = sorted(instruction.origins, key=lambda origin: (origin.inferred, ROLES.index(origin.role)))
    entities = list(dict.fromkeys(origin.entity for origin in instruction.origins))
    shown: list[Origin] = [next(it for it in ranked if it.entity == entity) for entity in entities]
    return {
        **heading(program, at),
        "inferred": any(origin.inferred for origin in shown),
        "ids": entities,
        "roles": [origin.role for origin in shown],
    }


def heading(program: Program, at: int) -> Json:
    instruction = program.instructions[at]
    return {
        "index": at,
        "module": program.modules[instruction.module].name,
        "op": instruction.op,
        "kernel": instruction.launch.kernel.symbol if instruction.launch else None,
        "symbols": program.symbols(instruction),
    }


def instruction(program: Program, at: int) -> Json:
    own = program.instructions[at]
    module, launch = program.modules[own.module], own.launch
    target = shown_target(program)
    sizing = launch.on(target) if launch else None
    schedule = launch.kernel.schedule_on(target) if launch else None
    traced = {
        **heading(program, at),
        **rewrite(program, own.life.made_by),
        "dispatch": module.owner if module.kind == "body" else None,
        "attributes": attribute(own.attributes),
        "results": [{"name": result.name or None, "shape": str(result.shape)} for result in own.results],
        "grid": sizing.grid if sizing and isinstance(sizing.grid, int) else None,
        "grid_formula": spell(sizing.grid) if sizing and not isinstance(sizing.grid, int) else None,
        "workgroup": sizing.workgroup if sizing else None,
        "schedule": explanation(schedule) if schedule else None,
        "body": list(body(program, own)),
    }
    if launch and launch.kernel.argument_offsets:
        outputs = [*map(program.output, own.operands), *own.results]
        pairs = zip(outputs, launch.kernel.argument_offsets[: len(outputs)], strict=True)
        traced["arguments"] = [{"shape": str(it.shape), "kernarg_offset": offset} for it, offset in pairs]
    if own.data:
        traced["statistics"] = statistics(own.results[0].shape, own.data)
    return traced


def shown_target(program: Program) -> str:
    """The first GPU or, without one, the first target."""
    targets = program.meta.targets
    return next((target for target in targets if target.startswith("gfx")), targets[0] if targets else "")


def explanation(schedule: Schedule) -> Json:
    details, reason = schedule.details or None, schedule.reason or None
    return {"name": schedule.name, "tile": schedule.tile, "details": details, "reason": reason}


def body(program: Program, dispatch: Instruction) -> range:
    has_body = dispatch.launch and dispatch.submodules
    return program.modules[dispatch.submodules[0]].instructions if has_body else range(0)


def statistics(shape: Shape, blob: Blob) -> Json | None:
    stored = np.array(blob.statistics["range"]) if blob.is_absent else shape.values(blob.read()).ravel()
    finite = stored[np.isfinite(stored)].tolist()
    return {"min": min(finite, default=None), "max": max(finite, default=None)}


def rewrite(program: Program, at: int | None) -> Json:
    if at is None or not program.rewrites:
        return {"pass": None, "rule": None}
    return {"pass": program.meta.passes[program.rewrites[at].pass_index], "rule": program.rewrites[at].rule}


def attribute(value: Any) -> Any:
    match value:
        case dict():
            return {key: attribute(item) for key, item in value.items()}
        case list() | bytes():
            return [attribute(item) for item in value]
        case float() if not math.isfinite(value):
            return "NaN" if math.isnan(value) else str(value)
    return value


def entity(program: Program, at: int) -> Json:
    own = program.entities[at]
    return {
        "id": at,
        "name": own.name,
        "symbol": program.symbol(at),
        "op_type": own.op_type,
        "fate": "outside" if own.is_outside else own.fate,
        "pass": rewrite(program, own.decided_by)["pass"],
        "instructions": [use for use in own.uses if use < program.meta.instructions],
    }


def story(program: Program, at: int) -> Json:
    own = program.entities[at]
    return {
        **entity(program, at),
        "kind": own.kind,
        "attributes": attribute(own.attributes),
        "inputs": [tensor(program, port) for port in own.inputs if port is not None],
        "outputs": [tensor(program, port) for port in own.outputs if port is not None],
        "callers": callers(program, own),
        "extents": own.metadata.get("mxray.extents") if own.fate == "folded" else None,
        "history": history(program, at) if program.rewrites else [],
    }


def tensor(program: Program, at: int) -> Json:
    own = program.tensors[at]
    holder = own.value.instruction if own.value else None
    return {
        "name": own.name,
        "shape": str(own.shape) if own.shape else None,
        "instruction": holder,
        "stored": holder is not None and program.modules[program.instructions[holder].module].kind != "body",
    }


def callers(program: Program, inner: Entity) -> list[Json]:
    if inner.parent is None:
        return []
    caller = {"node": program.symbol(inner.parent), "graph": inner.parent_graph}
    return [caller, *callers(program, program.entities[inner.parent])]


def history(program: Program, at: int) -> list[Json]:
    steps: dict[int, Json] = defaultdict(lambda: {"took": [], "made": []})
    for use in (program.instructions[use] for use in program.entities[at].uses):
        added_by = min(origin.added_by for origin in use.origins if origin.entity == at)
        steps[max(added_by, use.life.made_by)]["made"].append(use.op)
        if use.life.ended_by is not None:
            steps[use.life.ended_by]["took"].append(use.op)
    return [rewrite(program, step) | steps[step] for step in sorted(steps)]
