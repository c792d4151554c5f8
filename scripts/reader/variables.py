"""The values that one run gives a program's variables."""

from collections.abc import Iterable, Sequence
from typing import Any

from scripts.reader.container import expect
from scripts.reader.counts import Count, evaluate, parse
from scripts.reader.model import Instruction, Program
from scripts.reader.shapes import Array, Shape

TEXTS = {"to", "relation", "message"}
"""The attributes whose strings are no counts."""


class Variables:
    def __init__(self, program: Program, inputs: Sequence[Array]) -> None:
        self.program = program
        self.values: dict[str, int] = {}
        self.sets: dict[int, set[str]] = {}
        """By the `id` of each `if` and `loop`."""
        shapes = [shape for _, shape in program.meta.inputs]
        self.bind(shapes, [array.shape for array in inputs], names(shapes))
        self.find_sets(0, names(shapes))

    def find_sets(self, module: int, known: set[str]) -> None:
        for instruction in (
            self.program.instructions[at] for at in self.program.modules[module].instructions
        ):
            if instruction.op == "measure":
                known |= set(map(str, map(parse, instruction.attributes["variables"])))
            elif instruction.op in ("if", "loop"):
                self.sets[id(instruction)] = names(it.shape for it in instruction.results) - known
                known |= self.sets[id(instruction)]
                for submodule in instruction.submodules:
                    self.find_sets(submodule, known)

    def assign(self, name: str, value: int) -> None:
        expect(value in self.program.meta.variables[name], f"{name} is {value}")
        self.values[name] = value

    def bind(self, shapes: Sequence[Shape], lengths: Sequence[Sequence[int]], sets: Iterable[str]) -> None:
        """Values of these lengths take places of these shapes."""
        free = [(shape.free, own) for shape, own in zip(shapes, lengths, strict=True) if shape.free]
        pairs = [pair for counts, own in free for pair in zip(counts, own, strict=True)]
        for count, length in pairs:
            if isinstance(count, str) and count in sets:
                self.assign(count, length)
        expect(all(self.value(count) == length for count, length in pairs), f"the lengths {pairs} disagree")

    def value(self, count: Count) -> int:
        return evaluate(count, self.values)

    def shape(self, shape: Shape) -> Shape:
        return shape.in_run(self.values)

    def attributes(self, instruction: Instruction) -> dict[str, Any]:
        def settled(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(settled, value))
            return self.value(parse(value)) if isinstance(value, str) else value

        return {
            key: value if key in TEXTS else settled(value) for key, value in instruction.attributes.items()
        }

    def check(self, instruction: Instruction) -> None:
        stated = self.attributes(instruction)
        left, right = stated["left"], stated["right"]
        holds = {"eq": left == right, "le": left <= right, "broadcasts": left in (1, right)}
        expect(holds[stated["relation"]], stated["message"])

    def measure(self, instruction: Instruction, values: Array) -> None:
        for name, value in zip(instruction.attributes["variables"], values.tolist(), strict=True):
            self.assign(str(parse(name)), value)

    def returned(self, module: int) -> list[list[int]]:
        """The lengths of what a module has just returned."""
        operands = self.program.instructions[self.program.modules[module].instructions[-1]].operands
        return [self.shape(self.program.output(operand).shape).dims for operand in operands]

    def join(self, branching: Instruction, branch: int) -> None:
        self.bind([it.shape for it in branching.results], self.returned(branch), self.sets[id(branching)])

    def carry(self, loop: Instruction, lengths: Sequence[Sequence[int]]) -> None:
        self.bind([it.shape for it in loop.results[: len(lengths)]], lengths, self.sets[id(loop)])

    def stack(self, loop: Instruction, slices: Sequence[Sequence[Sequence[int]]]) -> None:
        """At the end of a loop, with the lengths of each iteration's slices."""
        stacks = [it.shape for it in loop.results[loop.attributes["carried"] :]]
        for name in names(stacks) & self.sets[id(loop)]:
            self.values.setdefault(name, 0)
        for each in slices or [[self.shape(stack).dims[1:] for stack in stacks]]:
            self.bind(stacks, [[len(slices), *own] for own in each], self.sets[id(loop)])
        lengths = {self.shape(stack).dims[0] for stack in stacks}
        expect(lengths <= {len(slices)}, "a loop's iterations do not fit its stacks")


def names(shapes: Iterable[Shape]) -> set[str]:
    """The variables that are a whole length."""
    return {count for shape in shapes for count in shape.free or [] if isinstance(count, str)}
