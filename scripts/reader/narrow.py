"""Integers of fewer than 8 bits and floats of fewer than 16: their values and their packing."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Float(NamedTuple):
    """The widths of its fields, its bias, and the patterns that are not finite."""

    sign: int
    exponent: int
    mantissa: int
    bias: int
    nans: tuple[int, ...] = ()
    infinities: tuple[int, ...] = ()

    def values(self) -> list[float]:
        return [self.value(bits) for bits in range(2 ** (self.sign + self.exponent + self.mantissa))]

    def value(self, bits: int) -> float:
        upper, mantissa = divmod(bits, 1 << self.mantissa)
        sign, exponent = divmod(upper, 1 << self.exponent)
        fraction = mantissa / (1 << self.mantissa)
        if bits in self.nans:
            return math.nan
        if bits in self.infinities:
            size = math.inf
        elif exponent == 0 and self.mantissa:
            size = math.ldexp(fraction, 1 - self.bias)
        else:
            size = math.ldexp(1 + fraction, exponent - self.bias)
        return -size if sign else size


FLOATS = {
    "f4e2m1": Float(1, 2, 1, 1),
    "f8e4m3fn": Float(1, 4, 3, 7, (0x7F, 0xFF)),
    "f8e4m3fnuz": Float(1, 4, 3, 8, (0x80,)),
    "f8e5m2": Float(1, 5, 2, 15, (0x7D, 0x7E, 0x7F, 0xFD, 0xFE, 0xFF), (0x7C, 0xFC)),
    "f8e5m2fnuz": Float(1, 5, 2, 16, (0x80,)),
    "f8e8m0": Float(0, 8, 0, 127, (0xFF,)),
}
VALUES: dict[str, list[float]] = {
    "i4": [*range(8), *range(-8, 0)],
    "u4": [*range(16)],
    "i2": [0, 1, -2, -1],
    "u2": [*range(4)],
    **{name: layout.values() for name, layout in FLOATS.items()},
}
"""Of each type, by bit pattern."""

BITS = {name: len(values).bit_length() - 1 for name, values in VALUES.items()}


def patterns(name: str, data: bytes) -> NDArray[np.uint8]:
    """The bits of every element that the bytes have room for."""
    shifted = np.frombuffer(data, np.uint8)[:, None] >> np.arange(0, 8, BITS[name])
    return (shifted.ravel() % len(VALUES[name])).astype(np.uint8)


def unpack(name: str, data: bytes) -> NDArray[np.float64]:
    return np.array(VALUES[name], np.float64)[patterns(name, data)]


def pack(name: str, elements: bytes) -> bytes:
    """From a byte for each element."""
    bits = np.unpackbits(np.frombuffer(elements, np.uint8)[:, None], 1, BITS[name], "little")
    return np.packbits(bits, bitorder="little").tobytes()
