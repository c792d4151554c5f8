"""Runs a program by the meaning of its primitives, without its machine code."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scripts.reader.container import expect
from scripts.reader.draws import Draws
from scripts.reader.model import Instruction, Program
from scripts.reader.primitives import evaluate
from scripts.reader.shapes import Array
from scripts.reader.variables import Variables
from scripts.reader.walk import parameters, run_module


def interpret(program: Program, inputs: Sequence[Array], seed: int = 0) -> list[Array]:
    return Interpreter(program, Variables(program, inputs), Draws(seed)).run(0, inputs)


@dataclass(frozen=True)
class Interpreter:
    program: Program
    variables: Variables
    draws: Draws

    def run(self, module: int, arguments: Sequence[Array]) -> list[Array]:
        return run_module(self.program, module, arguments, self.execute)

    def execute(self, instruction: Instruction, operands: list[Array]) -> list[Array]:
        results = self.compute(instruction, operands)
        for found, stated in zip(results, instruction.results, strict=True):
            fits = (found.dtype, list(found.shape)) == (
                stated.shape.dtype,
                self.variables.shape(stated.shape).dims,
            )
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
            case "check":
                self.variables.check(instruction)
                return []
            case "measure":
                self.variables.measure(instruction, operands[0])
                return []
            case "draw":
                return [self.draws.next(instruction)]
            case "if":
                results = self.run(
                    branch := instruction.submodules[0 if operands[0].item() else 1], operands[1:]
                )
                self.variables.join(instruction, branch)
                return results
            case "loop":
                return self.loop(instruction, operands)
        return [
            evaluate(
                instruction.op, operands, self.variables.attributes(instruction), instruction.results[0].shape
            )
        ]

    def loop(self, instruction: Instruction, operands: list[Array]) -> list[Array]:
        (body,), carried = instruction.submodules, instruction.attributes["carried"]
        trips, state, captures = operands[0], operands[1 : 2 + carried], operands[2 + carried :]
        counter = parameters(self.program, body)[0].shape
        slices: list[list[Array]] = []
        self.variables.carry(instruction, [it.shape for it in state[1:]])
        while len(slices) < trips.item() and state[0].item():
            returned = self.run(body, [np.full(counter.dims, len(slices), np.int64), *state, *captures])
            state = returned[: 1 + carried]
            slices.append(returned[1 + carried :])
            self.variables.carry(instruction, [it.shape for it in state[1:]])
        self.variables.stack(instruction, [[it.shape for it in each] for each in slices])
        stacks = [
            np.array([each[at] for each in slices], stack.shape.dtype).reshape(
                self.variables.shape(stack.shape).dims
            )
            for at, stack in enumerate(instruction.results[carried:])
        ]
        return state[1:] + stacks
