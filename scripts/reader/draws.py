"""The random numbers that `draw` gives."""

from collections import Counter

import numpy as np

from scripts.reader.model import Instruction
from scripts.reader.shapes import Array


def mix(state: int) -> int:
    z = (state + 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


class Draws:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.counts = Counter[int]()

    def next(self, instruction: Instruction) -> Array:
        count = self.counts[id(instruction)]
        self.counts[id(instruction)] += 1
        key = mix(mix(mix(self.seed) ^ instruction.attributes["stream"]) ^ count)
        return np.full(instruction.results[0].shape.dims, key, np.uint64)
