"""Follows the registers of a launch's first work-item, as far as its loops need.

A value is None if it comes from memory or from an instruction that is not known. Only one lane is followed,
so a mask of lanes is either full or empty.
"""

import re
from functools import cache

from scripts.benchmarks.gpu.disassembly import Instruction, Operation
from scripts.benchmarks.gpu.integers import Integer, integer_of

Value = int | None
Writes = list[tuple[str, Value]]
WORD = 0xFFFF_FFFF

WRITES_NOTHING = re.compile(r"s_(wait|nop|barrier|delay|clause|setprio|branch)|\w+_(store|write)[_2]")
WRITES_CONDITION = re.compile(r"s_(?!mov|mul|cselect|load|getpc|sext|pack|brev)")
WRITES_CARRY = re.compile(r"v_(\w+_co_|mad_[iu]64|div_scale)")
"""To a second operand."""
PLAIN_OPERAND = re.compile(r"[\w\[\]:]+|-\d+")
"""One without modifiers, and not half of a register."""


@cache
def words_of(operand: str) -> tuple[str, ...]:
    """The 32-bit registers that an operand names, lowest first."""
    if found := re.match(r"([sv])\[(\d+):(\d+)\]", operand):
        return tuple(f"{found[1]}{index}" for index in range(int(found[2]), int(found[3]) + 1))
    if operand in ("vcc", "exec"):
        return f"{operand}_lo", f"{operand}_hi"
    return tuple(re.findall(r"^(?:[sv]\d+|(?:vcc|exec)_(?:lo|hi)|scc)\b", operand))


class Registers:
    def __init__(self, lanes: int) -> None:
        self.exec, self.vcc = ("exec", "vcc") if lanes == 64 else ("exec_lo", "vcc_lo")
        self.all_lanes = (1 << lanes) - 1
        # The ids of the workgroup and the work-item are among those that start as 0.
        self.words: dict[str, Value] = {f"s{index}": 0 for index in range(32)}
        self.words |= {"v0": 0, "exec_lo": WORD, "exec_hi": WORD}

    def read(self, operand: str) -> Value:
        if not (names := words_of(operand)):
            return int(operand, 0) if re.fullmatch(r"-?\d+|0x[0-9a-f]+", operand) else None
        value = 0
        for name in reversed(names):
            if (word := self.words.get(name)) is None:
                return None
            value = value << 32 | word
        return value

    def is_taken(self, branch: Instruction) -> bool | None:
        condition = branch.mnemonic.removeprefix("s_cbranch_")
        value = self.read({"scc": "scc", "vcc": self.vcc, "exe": self.exec}[condition[:3]])
        return None if value is None else bool(value) == condition.endswith(("1", "nz"))

    def execute(self, instruction: Instruction) -> None:
        lane_is_off = self.read(self.exec) == 0
        # Both of a pair read before either writes.
        for operand, value in [write for one in instruction.operations for write in self.writes_of(one)]:
            for index, name in enumerate(words_of(operand)):
                if not (lane_is_off and re.match(r"v\d", name)):
                    self.words[name] = None if value is None else value >> 32 * index & WORD

    def writes_of(self, operation: Operation) -> Writes:
        if not operation.operands or WRITES_NOTHING.match(operation.mnemonic):
            return []
        if (integer := integer_of(operation.mnemonic)) and (sources := self.sources_of(operation, integer)):
            return self.known_writes(operation, integer, integer.exact(sources))
        return self.unknown_writes(operation)

    def sources_of(self, operation: Operation, integer: Integer) -> list[int] | None:
        name, operands = integer.name, [operand.removesuffix(" clamp") for operand in operation.operands]
        if name.startswith("cmp"):
            sources = operands[-2:]
        elif name in ("addk", "mulk"):
            sources = operands
        else:
            sources = operands[2 if WRITES_CARRY.match(operation.mnemonic) else 1 :]
        if integer.is_scalar and name in ("addc", "subb", "cselect"):
            sources.append("scc")
        elif name.endswith("_saveexec"):
            sources.append(self.exec)
        elif name == "cndmask" and len(sources) == 2:
            sources.append(self.vcc)

        values = [value for value in map(self.read, sources) if value is not None]
        if len(values) < len(sources) or not all(map(PLAIN_OPERAND.fullmatch, operands)):
            return None
        if "_co_" in operation.mnemonic and len(values) == 3:
            values[2] = bool(values[2])  # A vector carry comes as a mask.
        return values

    def known_writes(self, operation: Operation, integer: Integer, exact: int) -> Writes:
        mnemonic, operands = operation
        if integer.name.startswith("cmp"):
            if integer.is_scalar:
                return [("scc", exact)]
            mask = self.all_lanes if exact and self.read(self.exec) != 0 else 0
            return [(self.exec if integer.name.startswith("cmpx") else operands[0], mask)]

        greatest = (1 << integer.bits) - 1
        value = min(max(exact, 0), greatest) if operands[-1].endswith(" clamp") else exact & greatest
        writes: Writes = [(operands[0], value)]
        if integer.name.endswith("_saveexec"):
            writes = [(operands[0], self.read(self.exec)), (self.exec, value)]
        if WRITES_CARRY.match(mnemonic):
            writes.append((operands[1], self.all_lanes if exact != value else 0))
        elif WRITES_CONDITION.match(mnemonic):
            is_carry = integer.kind == "u" and integer.name.startswith(("add", "sub"))
            writes.append(
                ("scc", exact != value if is_carry else value != 0 if integer.kind == "b" else None)
            )
        return writes

    def unknown_writes(self, operation: Operation) -> Writes:
        mnemonic, operands = operation
        if mnemonic.startswith(("s_cmp", "s_bitcmp")):
            return [("scc", None)]
        # Where data decides whether the lane enters a conditional part, it does; and after it, it is back.
        if mnemonic.startswith("v_cmpx"):
            return []
        if mnemonic.startswith("s_and_saveexec"):
            return [(operands[0], self.read(self.exec)), ("scc", None)]
        if mnemonic.startswith("s_or_b") and operands[0] == self.exec and self.read(operands[2]):
            return [(self.exec, self.all_lanes), ("scc", 1)]

        lost = list(operands[: 2 if WRITES_CARRY.match(mnemonic) else 1])
        lost += ["scc"] if WRITES_CONDITION.match(mnemonic) else []
        lost += [self.exec] if "saveexec" in mnemonic else []
        return [(operand, None) for operand in lost]
