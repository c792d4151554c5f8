"""Runs a program by the meaning of its primitives, without its machine code."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scripts.reader.container import expect
from scripts.reader.model import Instruction, Program
from scripts.reader.primitives import evaluate
from scripts.reader.shapes import Array
from scripts.reader.walk import expect_full_stacks, parameters, run_module


def interpret(program: Program, inputs: Sequence[Array]) -> list[Array]:
    return Interpreter(program).run(0, inputs)


@dataclass(frozen=True)
class Interpreter:
    program: Program

    def run(self, module: int, arguments: Sequence[Array]) -> list[Array]:
        return run_module(self.program, module, arguments, self.execute)

    def execute(self, instruction: Instruction, operands: list[Array]) -> list[Array]:
        results = self.compute(instruction, operands)
        for found, stated in zip(results, instruction.results, strict=True):
            fits = (found.dtype, list(found.shape)) == (stated.shape.dtype, stated.shape.dims)
            expect(fits, f"{instruction.op} gives {found.dtype}{list(found.shape)}, not {stated.shape}")
        return results

    def compute(self, instruction: Instruction, operands: list[Array]) -> list[Array]:
        match instruction.op:
            case "parameter":
                return operands
            case "constant" if instruction.data:
                return [instruction.results[0].shape.view(instruction.data.read())]
            case "dispatch":
                return self.run(instruction.submodules[0], operands)
            case "if":
                return self.run(instruction.submodules[0 if operands[0].item() else 1], operands[1:])
            case "loop":
                return self.loop(instruction, operands)
        return [evaluate(instruction.op, operands, instruction.attributes, instruction.results[0].shape)]

    def loop(self, instruction: Instruction, operands: list[Array]) -> list[Array]:
        (body,), carried = instruction.submodules, instruction.attributes["carried"]
        trips, state, captures = operands[0], operands[1 : 2 + carried], operands[2 + carried :]
        counter = parameters(self.program, body)[0].shape
        slices: list[list[Array]] = []
        while len(slices) < trips.item() and state[0].item():
            returned = self.run(body, [np.full(counter.dims, len(slices), np.int64), *state, *captures])
            state = returned[: 1 + carried]
            slices.append(returned[1 + carried :])
        expect_full_stacks(instruction, len(slices))
        stacks = [
            np.array([each[at] for each in slices], stack.shape.dtype).reshape(stack.shape.dims)
            for at, stack in enumerate(instruction.results[carried:])
        ]
        return state[1:] + stacks
