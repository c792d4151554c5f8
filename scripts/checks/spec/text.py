"""The text form against the reader: only there does mxray print operands, places and call sites."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from scripts.reader.counts import Count, greatest, spell
from scripts.reader.model import Instruction, Launch, Origin, Output, Program, Value
from scripts.support.common import require


def same_text(place: str, printed: str, program: Program) -> None:
    """Quotes are left out on both sides. Attributes and short constants are compared in `trace`."""
    lines = [line.strip() for line in printed.replace('"', "").splitlines()]
    lines = [line for line in lines if not re.match("(dialect|roles|weights) ", line)]
    expected = [*Text(program).variables(), *Text(program).module(0)]
    for line, (pattern, instruction) in zip(lines, expected, strict=False):
        require(
            re.fullmatch(pattern.replace('"', ""), line),
            f"{place}: mxray prints `{line}`, the reader expects `{pattern}`",
        )
        if instruction and (blob := re.search(r" weights#(\d+) ", line)):
            require(instruction.data is program.blobs[int(blob[1])], f"{place}: `{line}` has another blob")
    require(len(lines) == len(expected), f"{place}: mxray has {len(lines)} lines, the reader {len(expected)}")


def listed(opening: str, items: list[str]) -> str:
    return opening + ", ".join(items) if items else ""


def ordinal(earlier: int) -> str:
    return f"~{earlier + 1}" if earlier else ""


@dataclass
class Text:
    program: Program
    namesakes: dict[str, list[int]] = field(default_factory=dict)
    """The entities of each spelling, in the order in which the text names them."""

    def variables(self) -> Iterator[tuple[str, None]]:
        for name, values in self.program.meta.variables.items():
            yield re.escape(f"variable {name} min={values[0]} max={values[-1]}"), None

    def module(self, at: int) -> Iterator[tuple[str, Instruction | None]]:
        module = self.program.modules[at]
        yield re.escape(f"{'body' if module.kind == 'body' else 'module'} {module.name} {{"), None
        for line in module.instructions:
            instruction = self.program.instructions[line]
            middle = " .+" if instruction.attributes or instruction.data else ""
            yield re.escape(self.head(line)) + middle + re.escape(self.tail(instruction)), instruction
            for submodule in instruction.submodules:
                yield from self.module(submodule)
        yield "}", None

    def head(self, at: int) -> str:
        instruction = self.program.instructions[at]
        labels = [self.label(Value(at, result)) for result in range(len(instruction.results))]
        stem = labels[0].removesuffix("#0") if labels else ""
        if len(labels) > 1 and labels == [f"{stem}#{member}" for member in range(len(labels))]:
            labels = [f"{stem}:{len(labels)}"]
        operands = listed(" ", [self.label(operand) for operand in instruction.operands])
        return (f"{', '.join(labels)} = " if labels else "") + instruction.op + operands

    def tail(self, instruction: Instruction) -> str:
        text = listed(" : ", [self.place(result) for result in instruction.results])
        if instruction.launch:
            text += self.launch(instruction.launch)
        return text + listed("  from ", [self.origin(origin, instruction) for origin in instruction.origins])

    def bounded(self, count: Count, most: int) -> str:
        return spell(count) + ("" if greatest(count, self.program.meta.variables) == most else f"<={most}")

    def launch(self, launch: Launch) -> str:
        sizes = [
            f"grid={self.bounded(it.grid, it.greatest_grid)} workgroup={it.workgroup}"
            for it in launch.sizings
        ]
        parts = [f"grid={launch.grid} workgroup={launch.workgroup}"]
        parts += [f"on {it.target or '*'} {size}" for it, size in zip(launch.sizings, sizes, strict=True)]
        for it in launch.sizings[:1]:
            if (it.target, it.greatest_grid, it.workgroup) == (
                "",
                launch.grid,
                launch.workgroup,
            ) and not isinstance(it.grid, int):
                parts[:2] = sizes[:1]
        parts += [f"scalars=[{','.join(map(spell, launch.scalars))}]"] * bool(launch.scalars)
        return f"  launch {launch.kernel.symbol} {' '.join(parts)}"

    def label(self, value: Value) -> str:
        instruction, result = self.program.instructions[value.instruction], self.program.output(value)
        if not result.name:
            position = value.instruction - self.program.modules[instruction.module].instructions.start
            return f"%{position}" + (f"#{value.result}" if len(instruction.results) > 1 else "")
        is_bare = self.program.meta.dialect == "migraphx" and re.fullmatch(r"(\w+:)?@\w+", result.name)
        return ("" if is_bare else "%") + result.name + ordinal(result.namesakes)

    def place(self, result: Output) -> str:
        shape = result.shape
        text = shape.text_with(map(self.bounded, shape.free or shape.dims, shape.dims))
        return text + ("" if result.scratch is None else f" at {result.scratch}")

    def origin(self, origin: Origin, instruction: Instruction) -> str:
        first = next(origin for instruction in self.program.instructions for origin in instruction.origins)
        usual = (
            "unknown" if first.role == "unknown" else "folded" if instruction.op == "constant" else "computes"
        )
        words = ["inferred"] * origin.inferred + [origin.role] * (origin.role != usual)
        words.append(self.entity(origin.entity))
        if origin.call_site is not None:
            words += ["via", self.entity(origin.call_site)]
        return " ".join(words)

    def entity(self, at: int) -> str:
        kind = self.program.entities[at].kind
        spelling = ("" if kind == "node" else f"{kind} ") + self.program.symbol(at)
        named = self.namesakes.setdefault(spelling, [])
        if at not in named:
            named.append(at)
        return spelling + ordinal(named.index(at))
