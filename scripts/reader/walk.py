"""Runs a module's instructions in order, whatever stands for a value."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from scripts.reader.container import Refused, expect
from scripts.reader.model import Instruction, Output, Program

Held = TypeVar("Held")


def run_module(
    program: Program,
    module: int,
    arguments: Sequence[Held],
    execute: Callable[[Instruction, list[Held]], list[Held]],
) -> list[Held]:
    """`execute` gives an instruction's results from its operands. A parameter's operand is its argument."""
    expect(program.meta.dialect == "mxray", "only a program of the mxray dialect runs")
    unused = iter(arguments)
    results: dict[int, list[Held]] = {}
    for at in program.modules[module].instructions:
        instruction = program.instructions[at]
        operands = [results[operand.instruction][operand.result] for operand in instruction.operands]
        match instruction.op:
            case "return":
                return operands
            case "opaque":
                raise Refused(f"instruction {at} is opaque")
            case "parameter":
                operands = [next(unused)]
        results[at] = execute(instruction, operands)
    raise Refused(f"module {module} does not return")


def parameters(program: Program, module: int) -> list[Output]:
    instructions = (program.instructions[at] for at in program.modules[module].instructions)
    return [instruction.results[0] for instruction in instructions if instruction.op == "parameter"]
