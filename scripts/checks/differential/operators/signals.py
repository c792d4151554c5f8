"""Signals and text."""

import numpy as np

from scripts.checks.differential.bounds import largest, longest, perturbed, unit
from scripts.checks.differential.builder import Builder, Row
from scripts.checks.differential.exact import exact
from scripts.checks.differential.reference import Call
from scripts.checks.differential.tensors import F32, I32, I64, Tensor, code, rounded


def taper(g: Builder) -> None:
    g.add(
        g.ints(g.size(300) + 1, g.one_of(I32, I64)),
        periodic=g.maybe(0, 1),
        output_datatype=g.maybe(code(F32)),
    )


def mel_weights(g: Builder) -> None:
    sizes = [g.between(2, 9), g.one_of(16, 64, 128), 8000]
    edges = [g.one_of(0, 110), g.one_of(2900, 3700)]
    g.add(*map(g.ints, sizes), *(g.constant(np.array(edge, F32)) for edge in edges))


def dft(g: Builder) -> None:
    parts, shape = g.between(1, 2), g.shape(g.between(2, 3), 300)
    x, axis = g.like(g.dtype(), (*shape, parts)), g.between(1, len(shape) - 1)
    length = g.ints(max(1, shape[axis] + g.between(-2, 3))) if g.chance(0.3) else None
    inverse = g.maybe(0, 1)
    attributes = {"inverse": inverse, "onesided": g.maybe(0, 1) if parts == 1 and not inverse else None}
    if g.opset >= 20:
        g.add(x, length, g.ints(axis), **attributes)
    else:
        g.add(x, length, axis=axis, **attributes)


def stft(g: Builder) -> None:
    dtype, frame = g.dtype(), g.size(17) + 1
    x = g.like(dtype, (g.between(1, 2), frame + g.size(70), 1))
    weights = g.given(g.uniform(0, 1, (frame,), dtype)) if g.chance(0.6) else None
    g.add(x, g.ints(g.between(1, 5)), weights, g.ints(frame), onesided=g.one_of(0, 1))


def tf_idf(g: Builder) -> None:
    singles, pairs = g.some(range(4)), g.some([(a, b) for a in range(3) for b in range(3)])
    least = g.between(1, 2)
    g.add(
        g.given(g.integers(0, 4, g.shape(g.between(1, 2), 100), g.one_of(I32, I64)), 0.2),
        mode=g.one_of("TF", "IDF", "TFIDF"),
        min_gram_length=least,
        max_gram_length=g.between(least, 2),
        max_skip_count=g.between(0, 2),
        ngram_counts=[0, len(singles)],
        ngram_indexes=g.some(range(len(singles) + len(pairs)), 99),
        pool_int64s=[*singles, *(item for pair in pairs for item in pair)],
    )


def table(call: Call) -> list[Tensor]:
    """For weights of up to 1, which ONNX Runtime works out in `f32`."""
    (result,) = call.run([x.values for x in call.operands])
    return [rounded(result, np.full(result.shape, 8 * unit(F32)), call.types[0])]


def spectrum(call: Call) -> float:
    """Every element adds its error to every frequency."""
    return 8 * largest(call) * longest(call)


ROWS = [
    *(Row(f"{name}Window", 17, taper, table, weight=0.3) for name in ("Blackman", "Hamming", "Hann")),
    Row("MelWeightMatrix", 17, mel_weights, table, weight=0.3),
    # ONNX Runtime has the inverse's factor only in `f32`.
    Row(
        "DFT",
        17,
        dft,
        lambda call: perturbed(spectrum, single=call.attribute("inverse") == 1)(call),
        weight=0.7,
    ),
    Row("STFT", 17, stft, perturbed(spectrum), weight=0.7),
    Row("TfIdfVectorizer", 9, tf_idf, exact, weight=0.3),
]
