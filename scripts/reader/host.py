"""Runs a program's host kernels in this process, over a scratch arena. That executes the file's code."""

import ctypes
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scripts.reader.container import Refused, expect
from scripts.reader.model import Instruction, Launch, Output, Program
from scripts.reader.shapes import Array
from scripts.reader.walk import expect_full_stacks, parameters, run_module

ENTRY = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_void_p), ctypes.c_uint32, ctypes.c_uint32)


def run_kernels(program: Program, inputs: Sequence[Array]) -> list[Array]:
    expect("host" in program.meta.targets, "the program has no code for the host")
    expect(not program.meta.variables, "only fixed shapes run here")
    ctypes.CDLL("libm.so.6", ctypes.RTLD_GLOBAL)
    with tempfile.TemporaryDirectory(prefix="mxray-") as folder:
        returned = Host(program, Path(folder)).run(0, [memory_of(tensor.tobytes()) for tensor in inputs])
    return [shape.view(memory) for (_, shape), memory in zip(program.meta.outputs, returned, strict=True)]


def memory_of(contents: bytes) -> Array:
    """NumPy's own memory is aligned for every type."""
    return np.frombuffer(contents, np.uint8).copy()


def copy_at_once(sources: Sequence[Array], targets: Sequence[Array]) -> None:
    for source, target in zip([source.copy() for source in sources], targets, strict=True):
        target[:] = source


class Host:
    """Here a value is its memory, as an array of bytes."""

    def __init__(self, program: Program, folder: Path) -> None:
        self.program, self.folder = program, folder
        # Not zeros, so that a kernel that counts on a cleared arena shows.
        self.arena = np.full(program.meta.scratch_bytes, 0xFF, np.uint8)

    def run(self, module: int, arguments: Sequence[Array]) -> list[Array]:
        return run_module(self.program, module, arguments, self.execute)

    def place(self, result: Output) -> Array:
        expect(result.scratch is not None or result.shape.size == 0, f"{result.shape} has no place")
        return self.arena[result.scratch :][: result.shape.size]

    def execute(self, instruction: Instruction, operands: list[Array]) -> list[Array]:
        match instruction.op:
            case "parameter" | "reshape":
                return [operands[0][: instruction.results[0].shape.size]]
            case "constant" if instruction.data:
                return [memory_of(instruction.data.read())]
        results = [self.place(result) for result in instruction.results]
        match instruction.op:
            case "dispatch" if instruction.launch:
                self.launch(instruction.launch, operands + results)
            case "if":
                branch = instruction.submodules[0 if operands[0].any() else 1]
                copy_at_once(self.run(branch, self.filled(branch, operands[1:])), results)
            case "loop":
                self.loop(instruction, operands, results)
            case op:
                raise Refused(f"{op} is not compiled to a kernel")
        return results

    def launch(self, launch: Launch, arguments: list[Array]) -> None:
        expect(
            not launch.sizings and not launch.scalars, "only a launch of one size and no scalars runs here"
        )
        code = launch.kernel.code["host"]
        path = self.folder / f"{code.hash:x}.so"
        if not path.exists():
            path.write_bytes(code.read())
        entry = ENTRY((f"{launch.kernel.symbol}.launch", ctypes.CDLL(str(path))))
        pointers = (ctypes.c_void_p * len(arguments))(*(argument.ctypes.data for argument in arguments))
        # Last first, to rely on their order being free.
        for workgroup in reversed(range(launch.grid // launch.workgroup)):
            entry(pointers, workgroup, workgroup + 1)

    def filled(self, branch: int, captures: list[Array]) -> list[Array]:
        """The memory of a branch's parameters, which holds the captures."""
        arguments = []
        for parameter, capture in zip(parameters(self.program, branch), captures, strict=True):
            arguments.append(capture if parameter.scratch is None else self.place(parameter))
            if parameter.scratch is not None:
                arguments[-1][:] = capture
        return arguments

    def loop(self, instruction: Instruction, operands: list[Array], results: list[Array]) -> None:
        (body,), carried = instruction.submodules, instruction.attributes["carried"]
        counter, *state = map(self.place, parameters(self.program, body)[: 2 + carried])
        trips, iteration = operands[0].view(np.int64).item(), 0
        copy_at_once(operands[1 : 2 + carried], state)
        while iteration < trips and state[0].any():
            counter.view(np.int64)[0] = iteration
            returned = self.run(body, [counter, *state, *operands[2 + carried :]])
            for part, stack in zip(returned[1 + carried :], results[carried:], strict=True):
                room = stack[iteration * len(part) :][: len(part)]
                room[:] = part[: len(room)]
            copy_at_once(returned[: 1 + carried], state)
            iteration += 1
        expect_full_stacks(instruction, iteration)
        copy_at_once(state[1:], results[:carried])
