"""Joins the tables of a file into a program."""

from dataclasses import fields
from typing import Any

import msgpack

from scripts.reader import model
from scripts.reader.blobs import locate_blob
from scripts.reader.container import Container, expect, read_container
from scripts.reader.shapes import Shape
from scripts.reader.strings import Strings
from scripts.reader.tables import Row, known_sections, read_table, runs

NO_SCRATCH = 2**64 - 1
MODULE_KINDS = ("graph", "body")
ATTACHMENT_KINDS = ("listing", "foreign")
ENTITY_KINDS = ("node", "initializer", "input", "output")
FATES = ("kernel", "view", "folded", "merged", "removed", "opaque", "unknown")
ROLES = ("computes", "folded", "inserted", "merged", "unknown")


def read_program(file: bytes) -> model.Program:
    """Checks and decodes all but the blobs, which wait until they are read."""
    container = read_container(file)
    for name, section in container.sections.items():
        is_known = name in known_sections(container.version)
        expect(is_known or not section.required, f"the required section {name} is not known")
    return Decoder(container).program()


def read_meta(contents: memoryview, version: int) -> model.Meta:
    # Maps are read as pairs, since a name may repeat.
    meta = dict(msgpack.unpackb(contents, object_pairs_hook=list))
    for key in ("inputs", "outputs"):
        meta[key] = [(name, Shape.decode(shape)) for name, shape in meta[key]]
    added = meta if version >= 3 else {}
    meta["variables"] = {name: range(least, most + 1) for name, (least, most) in added.get("variables", [])}
    lack = dict(added.get("without_weights", []))
    meta["without_weights"] = (
        model.WithoutWeights(lack["bytes"], lack["version"], lack["compressed"]) if lack else None
    )
    return model.Meta(*(meta[field.name] for field in fields(model.Meta)))


def value_in(row: Row) -> model.Value:
    return model.Value(row["instruction"], row["result"])


class Decoder:
    def __init__(self, container: Container) -> None:
        self.container = container
        self.strings = Strings(container.sections["strings"].contents)
        rows = self.table("blobs")
        kept = [self.strings.attributes(row["statistics"]) for row in self.table("absences")]
        self.blobs = [
            locate_blob(container, *pair) for pair in zip(rows, kept or [{}] * len(rows), strict=True)
        ]

    def table(self, name: str) -> list[Row]:
        return read_table(self.container, name)

    def ids(self, name: str) -> list[Any]:
        return [row["id"] for row in self.table(name)]

    def program(self) -> model.Program:
        kernels = self.kernels()
        return model.Program(
            container=self.container,
            meta=read_meta(self.container.sections["meta"].contents, self.container.version),
            blobs=self.blobs,
            modules=[self.module(row) for row in self.table("modules")],
            instructions=self.instructions(kernels),
            kernels=kernels,
            attachments=[self.attachment(row) for row in self.table("files")],
            entities=self.entities(),
            tensors=[self.tensor(row) for row in self.table("tensors")],
            entity_index=self.ids("entity_index"),
            tensor_index=self.ids("tensor_index"),
            rewrites=[self.rewrite(row) for row in self.table("rewrites")],
        )

    def module(self, row: Row) -> model.Module:
        name, instructions = self.strings.text(row["name"]), range(row["start"], row["end"])
        return model.Module(name, instructions, row["owner"], MODULE_KINDS[row["kind"]], row["depth"])

    def instructions(self, kernels: list[model.Kernel]) -> list[model.Instruction]:
        rows, launches = self.table("instructions"), self.launches(kernels)
        return [
            model.Instruction(
                module=row["module"],
                op=self.strings.text(row["op"]),
                attributes=self.strings.attributes(row["attributes"]),
                submodules=self.strings.numbers(row["submodules"]),
                launch=None if row["launch"] is None else launches[row["launch"]],
                data=None if row["data"] is None else self.blobs[row["data"]],
                operands=[value_in(operand) for operand in operands],
                results=[self.output(result) for result in results],
                origins=[self.origin(origin) for origin in origins],
                life=life,
            )
            for row, operands, results, origins, life in zip(
                rows,
                runs(rows, "operands_end", self.table("operands")),
                runs(rows, "results_end", self.table("results")),
                runs(rows, "origins_end", self.table("origins")),
                self.lives() or [model.Life()] * len(rows),
                strict=True,
            )
        ]

    def launches(self, kernels: list[model.Kernel]) -> list[model.Launch]:
        rows = self.table("launches")
        details = self.table("launch_details") or [{"scalars": 0, "sizings_end": 0}] * len(rows)
        sizings = runs(details, "sizings_end", [self.sizing(row) for row in self.table("sizings")])
        return [
            model.Launch(
                row["grid"],
                row["workgroup"],
                kernels[row["kernel"]],
                own,
                self.strings.counts(detail["scalars"]),
            )
            for row, detail, own in zip(rows, details, sizings, strict=True)
        ]

    def sizing(self, row: Row) -> model.Sizing:
        (grid,) = self.strings.counts(row["grid"])
        return model.Sizing(self.strings.text(row["target"]), grid, row["greatest_grid"], row["workgroup"])

    def output(self, row: Row) -> model.Output:
        scratch = None if row["scratch"] == NO_SCRATCH else row["scratch"]
        name, shape = self.strings.text(row["name"]), self.strings.shape(row["shape"])
        return model.Output(scratch, name, shape, row["namesakes"], row["named_by"])

    def origin(self, row: Row) -> model.Origin:
        role, inferred = ROLES[row["role"]], bool(row["inferred"])
        return model.Origin(row["entity"], row["added_by"], row["call_site"], role, inferred)

    def lives(self) -> list[model.Life]:
        rows = self.table("lives")
        past = [
            model.PastOperand(it["slot"], value_in(it), it["ended_by"]) for it in self.table("past_operands")
        ]
        return [
            model.Life(row["made_by"], row["ended_by"], row["rank"], own)
            for row, own in zip(rows, runs(rows, "past_operands_end", past), strict=True)
        ]

    def kernels(self) -> list[model.Kernel]:
        rows = self.table("kernels")
        details = self.table("kernel_details") or [{"schedules_end": 0}] * len(rows)
        schedules = runs(details, "schedules_end", [self.schedule(row) for row in self.table("schedules")])
        codes = runs(rows, "code_end", self.table("kernel_code"))
        return [
            model.Kernel(
                symbol=self.strings.text(row["symbol"]),
                lines=self.strings.numbers(row["lines"]),
                argument_offsets=self.strings.numbers(row["argument_offsets"]),
                code={self.strings.text(it["target"]): self.blobs[it["blob"]] for it in code},
                schedules=own,
            )
            for row, code, own in zip(rows, codes, schedules, strict=True)
        ]

    def schedule(self, row: Row) -> model.Schedule:
        target, name, details, reason = (
            self.strings.text(row[field]) for field in ("target", "name", "details", "reason")
        )
        counts = self.strings.counts(row["tile"])
        tile = [count for count in counts if isinstance(count, int)]
        expect(len(tile) == len(counts), "a tile is not all integers")
        return model.Schedule(target, name, tile, details, reason)

    def attachment(self, row: Row) -> model.Attachment:
        name = self.strings.text(row["name"])
        return model.Attachment(ATTACHMENT_KINDS[row["kind"]], name, self.blobs[row["blob"]])

    def entities(self) -> list[model.Entity]:
        rows = self.table("entities")
        return [
            model.Entity(
                name=self.strings.text(row["name"]),
                op_type=self.strings.text(row["op_type"]),
                domain=self.strings.text(row["domain"]),
                attributes=self.strings.attributes(row["attributes"]),
                doc=self.strings.text(row["doc"]),
                metadata=self.strings.attributes(row["metadata"]),
                parent=row["parent"],
                parent_graph=self.strings.text(row["parent_graph"]),
                inputs=ports[: row["input_count"]],
                outputs=ports[row["input_count"] :],
                uses=uses,
                kind=ENTITY_KINDS[row["kind"]],
                fate=FATES[row["fate"]],
                decided_by=decided_by,
            )
            for row, ports, uses, decided_by in zip(
                rows,
                runs(rows, "ports_end", self.ids("ports")),
                runs(rows, "uses_end", self.ids("uses")),
                self.ids("decisions") or [None] * len(rows),
                strict=True,
            )
        ]

    def tensor(self, row: Row) -> model.Tensor:
        name, shape = self.strings.text(row["name"]), self.strings.shape_if_known(row["shape"])
        return model.Tensor(
            name, shape, row["producer"], None if row["instruction"] is None else value_in(row)
        )

    def rewrite(self, row: Row) -> model.Rewrite:
        took, made = self.strings.numbers(row["took"]), self.strings.numbers(row["made"])
        return model.Rewrite(row["pass"], self.strings.text(row["rule"]), took, made)
