"""Runs a program's host kernels in this process, over a scratch arena. That executes the file's code."""

import ctypes
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scripts.reader.container import Refused, expect
from scripts.reader.draws import Draws
from scripts.reader.model import Instruction, Launch, Output, Program
from scripts.reader.shapes import Array, bytes_of
from scripts.reader.variables import Variables
from scripts.reader.walk import parameters, run_module

ENTRY = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_void_p), ctypes.c_uint32, ctypes.c_uint32)


def run_kernels(program: Program, inputs: Sequence[Array], seed: int = 0) -> list[Array]:
    expect("host" in program.meta.targets, "the program has no code for the host")
    variables = Variables(program, inputs)
    ctypes.CDLL("libm.so.6", ctypes.RTLD_GLOBAL)
    with tempfile.TemporaryDirectory(prefix="mxray-") as folder:
        returned = Host(program, variables, Draws(seed), Path(folder)).run(
            0, [memory_of(bytes_of(tensor)) for tensor in inputs]
        )
    return [
        variables.shape(shape).view(memory)
        for (_, shape), memory in zip(program.meta.outputs, returned, strict=True)
    ]


def memory_of(contents: bytes) -> Array:
    """NumPy's own memory is aligned for every type."""
    return np.frombuffer(contents, np.uint8).copy()


class Host:
    """Here a value is its memory, as an array of bytes."""

    def __init__(self, program: Program, variables: Variables, draws: Draws, folder: Path) -> None:
        self.program, self.variables, self.draws, self.folder = program, variables, draws, folder
        # Not zeros, so that a kernel that counts on a cleared arena shows.
        self.arena = np.full(program.meta.scratch_bytes, 0xFF, np.uint8)

    def run(self, module: int, arguments: Sequence[Array]) -> list[Array]:
        return run_module(self.program, module, arguments, self.execute)

    def size(self, result: Output) -> int:
        return self.variables.shape(result.shape).size

    def place(self, result: Output) -> Array:
        if result.shape.free:
            return np.full(self.size(result), 0xFF, np.uint8)
        expect(result.scratch is not None or result.shape.size == 0, f"{result.shape} has no place")
        return self.arena[result.scratch :][: result.shape.size]

    def copied(self, sources: Sequence[Array], targets: Sequence[Output]) -> list[Array]:
        """As if all at once."""
        places = list(map(self.place, targets))
        for source, place in zip([source.copy() for source in sources], places, strict=True):
            place[:] = source
        return places

    def execute(self, instruction: Instruction, operands: list[Array]) -> list[Array]:
        match instruction.op:
            case "parameter" | "reshape":
                return [operands[0][: self.size(instruction.results[0])]]
            case "constant" if instruction.data:
                return [memory_of(instruction.data.read())]
            case "check":
                self.variables.check(instruction)
            case "measure":
                self.variables.measure(instruction, operands[0].view(np.int64))
            case "draw":
                return self.copied([memory_of(self.draws.next(instruction).tobytes())], instruction.results)
            case "dispatch" if instruction.launch:
                results = list(map(self.place, instruction.results))
                self.launch(instruction.launch, operands + results)
                return results
            case "if":
                branch = instruction.submodules[0 if operands[0].any() else 1]
                returned = self.run(branch, self.filled(branch, operands[1:]))
                self.variables.join(instruction, branch)
                return self.copied(returned, instruction.results)
            case "loop":
                return self.loop(instruction, operands)
            case op:
                raise Refused(f"{op} is not compiled to a kernel")
        return []

    def launch(self, launch: Launch, arguments: list[Array]) -> None:
        code = launch.kernel.code["host"]
        path = self.folder / f"{code.hash:x}.so"
        if not path.exists():
            path.write_bytes(code.read())
        entry = ENTRY((f"{launch.kernel.symbol}.launch", ctypes.CDLL(str(path))))
        words = [
            *(argument.ctypes.data for argument in arguments),
            *map(self.variables.value, launch.scalars),
        ]
        sizing = launch.on("host")
        # Last first, to rely on their order being free.
        for workgroup in reversed(range(self.variables.value(sizing.grid) // sizing.workgroup)):
            entry((ctypes.c_void_p * len(words))(*words), workgroup, workgroup + 1)

    def filled(self, branch: int, captures: list[Array]) -> list[Array]:
        """The memory of a branch's parameters, which holds the captures."""
        arguments = []
        for parameter, capture in zip(parameters(self.program, branch), captures, strict=True):
            arguments.append(capture if parameter.scratch is None else self.place(parameter))
            if parameter.scratch is not None:
                arguments[-1][:] = capture
        return arguments

    def loop(self, instruction: Instruction, operands: list[Array]) -> list[Array]:
        (body,), carried, variables = (
            instruction.submodules,
            instruction.attributes["carried"],
            self.variables,
        )
        counter, *own = parameters(self.program, body)[: 2 + carried]
        trips, slices, lengths = operands[0].view(np.int64).item(), list[list[Array]](), []
        first = instruction.operands[2 : 2 + carried]
        variables.carry(instruction, [variables.shape(self.program.output(it).shape).dims for it in first])
        state = self.copied(operands[1 : 2 + carried], own)
        while len(slices) < trips and state[0].any():
            count = self.copied([np.array([len(slices)], np.int64).view(np.uint8)], [counter])
            returned = self.run(body, [*count, *state, *operands[2 + carried :]])
            slices.append([part.copy() for part in returned[1 + carried :]])
            made = variables.returned(body)
            lengths.append(made[1 + carried :])
            variables.carry(instruction, made[1 : 1 + carried])
            state = self.copied(returned[: 1 + carried], own)
        variables.stack(instruction, lengths)
        stacks = [
            memory_of(b"".join(each[at].tobytes() for each in slices))
            for at in range(len(instruction.results) - carried)
        ]
        return self.copied([*state[1:], *stacks], instruction.results)
