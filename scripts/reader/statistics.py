"""What stands in the place of an absent weight, worked out from its bytes."""

import math
from typing import Any

import numpy as np

from scripts.reader.shapes import Array, Shape

BINS = 32


def statistics(shape: Shape, data: bytes) -> dict[str, Any]:
    if shape.type == "other":
        return {"fingerprint": fingerprint(np.zeros(0))}
    stored = shape.stored_values(data)
    return summary(shape.values(data).ravel()) | {
        "fingerprint": fingerprint(stored[:: max(8 // shape.bits, 1)])
    }


def summary(values: Array) -> dict[str, Any]:
    finite = values[np.isfinite(values)]
    ends = [float(finite.min()), float(finite.max())] if finite.size else []
    least, greatest = ends or (0.0, 0.0)
    bins = (finite / 2 - least / 2) / (greatest / 2 - least / 2 or math.inf) * BINS
    return {
        "count": values.size,
        "nans": int(np.isnan(values).sum()),
        "infinities": int(np.isinf(values).sum()),
        "zeros": int((values == 0).sum()),
        "range": ends,
        "mean": math.fsum(finite / finite.size),
        "histogram": np.bincount(np.minimum(bins.astype(np.int64), BINS - 1), minlength=BINS).tolist(),
    }


def fingerprint(values: Array) -> list[int]:
    with np.errstate(over="ignore"):
        bits = values.astype(np.float32).view(np.uint32).astype(np.uint64)
    mixed = bits * 0x9E3779B1
    folded = mixed % 2**32 ^ mixed >> 32
    high, low = divmod(sum((folded * 0x85EBCA6B >> 16).tolist()), 2**64)
    return [low, high, bits.size, int((bits >= 2**31).sum())]
