"""What the integer instructions compute that compilers use for counters and bounds."""

import operator
import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

MNEMONIC = re.compile(
    r"(?P<unit>[sv])_(dual_)?(?P<name>\w+?)(_nc|_co)?"
    r"_(?P<kind>[biu])(?P<bits>16|32|64)(_[iu](24|32))?(_e32|_e64)?"
)

ARITHMETIC: dict[str, Callable[..., int]] = {
    **dict.fromkeys(["mov", "movk", "readfirstlane"], lambda a: a),
    **dict.fromkeys(["add", "addk", "addc", "add3", "add_co_ci"], lambda *terms: sum(terms)),
    **dict.fromkeys(["sub", "subb", "sub_co_ci"], lambda a, b, borrow=0: a - b - borrow),
    **dict.fromkeys(["subrev", "subbrev"], lambda a, b, borrow=0: b - a - borrow),
    **dict.fromkeys(["mul", "mulk", "mul_lo"], operator.mul),
    "mul_hi": lambda a, b: a * b >> 32,
    "mad": lambda a, b, c: a * b + c,
    "min": min,
    "max": max,
    "med3": lambda *three: sorted(three)[1],
    "cselect": lambda a, b, condition: a if condition else b,
    "cndmask": lambda a, b, mask: b if mask else a,
    "not": operator.invert,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    **dict.fromkeys(["andn2", "and_not1"], lambda a, b: a & ~b),
    **dict.fromkeys(["orn2", "or_not1"], lambda a, b: a | ~b),
    "or3": lambda a, b, c: a | b | c,
    "and_or": lambda a, b, c: a & b | c,
    "lshl": lambda a, b: a << b % 64,
    "lshlrev": lambda a, b: b << a % 64,
    **dict.fromkeys(["lshr", "ashr"], lambda a, b: a >> b % 64),
    **dict.fromkeys(["lshrrev", "ashrrev"], lambda a, b: b >> a % 64),
    **{f"lshl{shift}_add": lambda a, b, shift=shift: (a << shift) + b for shift in range(1, 5)},
    "lshl_add": lambda a, b, c: (a << b % 64) + c,
    "add_lshl": lambda a, b, c: a + b << c % 64,
    "lshl_or": lambda a, b, c: a << b % 64 | c,
    # The scalar form has the field's width in the upper half of its offset.
    "bfe": lambda a, offset, width=0: (a >> offset % 32) % (1 << (width or offset >> 16) % 64),
    **{
        f"{compare}_{relation}": getattr(operator, "ne" if relation == "lg" else relation)
        for compare in ("cmp", "cmpk", "cmpx")
        for relation in ("eq", "ne", "lg", "lt", "le", "gt", "ge")
    },
}


class Integer(NamedTuple):
    name: str
    is_scalar: bool
    kind: str
    """`b` for bits, `i` for signed, `u` for unsigned."""
    bits: int

    def exact(self, sources: list[int]) -> int:
        """The result before it is cut to its register, so that it still shows a carry."""
        values = [self.typed(source, self.bits) for source in sources]
        if self.name.startswith(("movk", "addk", "mulk", "cmpk")):
            values[-1] = self.typed(values[-1], 16)
        return int(ARITHMETIC[self.name.removesuffix("_saveexec")](*values))

    def typed(self, value: int, bits: int) -> int:
        half = 1 << bits - 1 if self.kind == "i" else 0
        return (value + half) % (1 << bits) - half


@cache
def integer_of(mnemonic: str) -> Integer | None:
    """None for any instruction that is not known here."""
    parts = MNEMONIC.fullmatch(mnemonic)
    if not parts or parts["name"].removesuffix("_saveexec") not in ARITHMETIC:
        return None
    if re.match(r"._bfe_i|v_mad_i64", mnemonic):  # These extend signs from another width.
        return None
    return Integer(parts["name"], parts["unit"] == "s", parts["kind"], int(parts["bits"]))
