"""Random sizes, shapes and elements, with a liking for those at which code changes its way."""

import math
import random
from collections.abc import Sequence
from typing import Any, TypeVar

import ml_dtypes
import numpy as np

from scripts.checks.differential.tensors import BOOL, FLOATS, SIGNED, DType, Shape, narrowed
from scripts.support.common import Array

T = TypeVar("T")

SMALL = (1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8)
MEDIUM = (9, 11, 13, 15, 16, 16, 17, 31, 32, 32, 33)
"""Around a slab's depth, and the shortest row that work-items share."""
LARGE = (61, 63, 64, 64, 65, 127, 128, 128, 129, 255, 256, 256, 257, 509, 512, 513, 1024, 1025, 1031, 4099)
"""Around a wave, a tile, a workgroup, and a workgroup with four elements for each work-item."""


class Draws:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.arrays = np.random.default_rng(seed)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def one_of(self, *choices: T) -> T:
        return self.random.choice(choices)

    def between(self, least: int, greatest: int) -> int:
        return self.random.randint(least, greatest)

    def maybe(self, *choices: T) -> T | None:
        """One of them, or nothing, which leaves an attribute at its default."""
        return self.one_of(None, *choices)

    def some(self, choices: Sequence[T], least: int = 1) -> list[T]:
        """Some of them, in any order."""
        return self.random.sample(choices, self.between(min(least, len(choices)), len(choices)))

    def size(self, most: int = 5000) -> int:
        sizes = self.random.choices([SMALL, MEDIUM, LARGE], [6, 2, 2])[0]
        return self.random.choice([size for size in sizes if size <= most] or [self.between(1, max(most, 1))])

    def shape(self, rank: int, most: int, empty: bool = False) -> Shape:
        """A shape of up to `most` elements."""
        if rank >= 3 and most >= 4096 and self.chance(0.4):
            # Many rows that are shorter than a vector register. With powers of two, indexing is by masks.
            rows = self.one_of(64, 128, 256, self.one_of(*LARGE[:13]))
            return (*[1] * (rank - 3), self.one_of(2, 3), rows, self.one_of(2, 4, 4, 8, 8))
        sizes: list[int] = []
        for _ in range(rank):
            sizes.append(self.size(most // math.prod(sizes)))
        self.random.shuffle(sizes)
        if empty and rank and self.chance(0.04):
            sizes[self.between(0, rank - 1)] = 0
        return tuple(sizes)

    def narrower(self, shape: Shape) -> Shape:
        """A shape that broadcasts to `shape`."""
        if self.chance(0.25):
            return shape
        if shape and self.chance(0.35):
            # What a reduction over the longest axis leaves.
            axis = shape.index(max(shape))
            return (*shape[:axis], 1, *shape[axis + 1 :])
        dropped = self.between(0, len(shape)) if self.chance(0.3) else 0
        return tuple(1 if self.chance(0.4) else size for size in shape[dropped:])

    def compatible(self, shape: Shape) -> Shape:
        """A shape that broadcasts with `shape`, each perhaps widening the other."""
        room = 8192 // max(math.prod(shape), 1)
        sizes = list(self.narrower(shape))
        if len(sizes) == len(shape) < 5 and self.chance(0.1):
            sizes, shape = [1, *sizes], (1, *shape)
        for at in range(-len(sizes), 0):
            if shape[at] == 1 and self.chance(0.5):
                sizes[at] = self.size(room)
                room //= sizes[at]
        return tuple(sizes)

    def integers(self, least: int, greatest: int, shape: Shape, dtype: DType) -> Array:
        return np.asarray(self.arrays.integers(least, greatest, shape, dtype, endpoint=True))

    def uniform(self, least: float, greatest: float, shape: Shape, dtype: DType) -> Array:
        return narrowed(self.arrays.uniform(least, greatest, shape), dtype)

    def among(self, choices: Sequence[float], shape: Shape, dtype: DType) -> Array:
        return np.asarray(np.array(choices, dtype)[self.arrays.integers(0, len(choices), shape)])

    def elements(self, dtype: DType, shape: Shape) -> Array:
        if dtype == BOOL:
            return np.asarray(self.arrays.random(shape) < self.one_of(0.5, 0.5, 0.5, 0.05, 0.95))
        if self.chance(0.04):
            return np.full(shape, self.one_of(0, 1, 2), dtype)
        return self.floats(dtype, shape) if dtype in FLOATS else self.whole_numbers(dtype, shape)

    def floats(self, dtype: DType, shape: Shape) -> Array:
        normal = self.arrays.normal(size=shape)
        limits: Any = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
        match self.random.choices(["plain", "positive", "halves", "scaled", "spread"], [10, 3, 2, 3, 1])[0]:
            case "plain":
                values = normal
            case "positive":
                values = np.abs(normal) + 0.1
            case "halves":
                values = np.round(normal * 6) / 2
            case "scaled":
                values = normal * self.one_of(1e-4, 0.01, 10, 30, 200, 10_000)
            case _:
                values = normal * 2 ** self.arrays.uniform(limits.minexp, limits.maxexp - 2, shape)
        if self.chance(0.12):
            sizes = [0, 1, np.inf, np.nan, 1e10, limits.max, limits.tiny, limits.smallest_subnormal]
            odd = self.some([sign * float(size) for size in sizes for sign in (1, -1)])[:4]
            values = self.sprinkled(np.asarray(values), odd)
        return narrowed(values, dtype)

    def whole_numbers(self, dtype: DType, shape: Shape) -> Array:
        limits = np.iinfo(dtype)
        most = min(self.one_of(3, 9, 9, 100, 100, 40_000, limits.max), limits.max)
        values = self.integers(-most if dtype in SIGNED else 0, most, shape, dtype)
        odd = [limits.min, limits.min + 1, limits.max, limits.max // 2 + 1, 0]
        return self.sprinkled(values, odd) if self.chance(0.12) else values

    def sprinkled(self, values: Array, odd: Sequence[float]) -> Array:
        """`values`, a few of which are replaced."""
        share = min(0.5, self.one_of(2, 8) / max(values.size, 1))
        return np.where(
            self.arrays.random(values.shape) < share, self.among(odd, values.shape, values.dtype), values
        )
