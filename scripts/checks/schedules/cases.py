"""Programs that reach every schedule, with each type, layout and kind of edge."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scripts.checks.schedules.program import Free, Length, Program, Value, sizes

EIGHT_BIT_FLOATS = ("f8e4m3fn", "f8e4m3fnuz", "f8e5m2", "f8e5m2fnuz")


@dataclass(frozen=True)
class Case:
    name: str
    build: Callable[[Program], list[Value]]
    schedule: str
    """Words that the schedule of one of its kernels must have, on gfx942."""
    is_split: bool
    """Whether a second kernel joins the parts of its sums."""


def case(
    schedule: str,
    build: Callable[..., list[Value]],
    *arguments: object,
    is_split: bool = False,
    **options: object,
) -> Case:
    words = [*map(str, arguments), *(f"{name}={value}" for name, value in options.items())]
    name = " ".join([build.__name__, *words]).replace("Free(value=", "free(").replace(", least=1", "")
    return Case(name, lambda program: build(program, *arguments, **options), schedule, is_split)


def factor(program: Program, dtype: str, dims: list[Length], is_turned: bool) -> Value:
    if not is_turned:
        return program.input(dtype, *dims)
    rank = len(dims)
    stored = program.input(dtype, *dims[:-2], dims[-1], dims[-2])
    return program.transpose(stored, *range(rank - 2), rank - 1, rank - 2)


def product(
    program: Program, dtype: str, lengths: tuple[Length, ...], turned: str = "", siblings: int = 1
) -> list[Value]:
    """Products of one left factor, with a bias and a ReLU. `turned` names those stored transposed."""
    *batch, rows, columns, depth = lengths
    left, results = factor(program, dtype, [*batch, rows, depth], "left" in turned), []
    for _ in range(siblings):
        sums = program.dot(left, factor(program, dtype, [*batch, depth, columns], "right" in turned))
        biased = program.binary("add", sums, program.input(dtype, columns))
        results.append(program.binary("max", biased, program.number(0, dtype)))
    return results


def decoded(program: Program, codes: Value, across: list[Length], is_centred: bool, is_scaled: bool) -> Value:
    """As a quantised factor is, with a zero point and a scale of these lengths."""
    value = program.convert(codes, "f32" if codes.dtype.startswith("f8") else "i32")
    if is_centred:
        value = program.binary("sub", value, program.convert(program.input(codes.dtype, *across), "i32"))
    if is_scaled:
        value = program.binary("mul", program.convert(value, "f32"), program.input("f32", *across))
    return value


def quantised(
    program: Program,
    types: tuple[str, str],
    lengths: tuple[Length, ...],
    centred: str = "",
    scaled: bool = False,
) -> list[Value]:
    rows, columns, depth = lengths
    left = decoded(program, program.input(types[0], rows, depth), [rows, 1], "left" in centred, scaled)
    right = decoded(program, program.input(types[1], depth, columns), [columns], "right" in centred, scaled)
    return [program.dot(left, right)]


def convolution(
    program: Program,
    dtype: str,
    image: tuple[Length, ...],
    filters: tuple[int, ...],
    stride: int = 1,
    pad: int = 0,
) -> list[Value]:
    """In two dimensions. Integers are codes with zero points."""
    x, weights = program.input(dtype, *image), program.input(dtype, *filters)
    if dtype in ("u8", "i8"):
        x, weights = (
            decoded(program, x, [], True, False),
            decoded(program, weights, [filters[0], 1, 1, 1], True, False),
        )
    groups = x.data.shape[1] // filters[1]
    padded = np.pad(x.data, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    windows = sliding_window_view(padded, filters[2:], (2, 3))[:, :, ::stride, ::stride]
    pairs = zip(np.split(windows, groups, 1), np.split(weights.data, groups), strict=True)
    data = np.concatenate([np.einsum("nchwij,mcij->nmhw", *pair, optimize=True) for pair in pairs], 1)
    same = {"strides": [stride] * 2, "dilations": [1, 1], "low": [pad] * 2, "high": [pad] * 2}
    return [program.apply("convolution", data, x, weights, dtype="", groups=groups, **same)]


def softmax(program: Program, scores: Value) -> Value:
    wide, last = program.convert(scores, "f32"), scores.data.ndim - 1
    peaks = program.apply(
        "reduce_max", wide.data.max(last, keepdims=True, initial=-np.inf), wide, axes=[last]
    )
    shifted = program.binary("sub", wide, peaks)
    weights = program.apply("exp", np.exp(shifted.data), shifted)
    return program.convert(program.binary("div", weights, program.reduce("sum", weights, last)), scores.dtype)


def attention(program: Program, dtype: str, lengths: tuple[Length, ...], mask: str = "") -> list[Value]:
    """A mask is `causal`, or `given` and hides all from the first query, whose weights may be `zeroed`."""
    heads, queries, keys, size = lengths
    scores = program.dot(
        program.input(dtype, heads, queries, size), factor(program, dtype, [heads, size, keys], True)
    )
    scores = program.binary("mul", scores, program.number(0.125, dtype))
    if "causal" in mask:
        rows, columns = (
            program.add(f"iota len={program.spell([it])[1:-1]}", "i64", np.arange(*sizes([it])))
            for it in (queries, keys)
        )
        rows = program.reshape(rows, queries, 1)
        visible = program.apply("le", columns.data <= rows.data, columns, rows, dtype="bool")
    elif mask:
        shown = program.random.random(sizes([queries, keys])) < 0.5
        shown[:, : shown.shape[1] // 2], shown[: int(len(shown) > 1)] = False, False
        visible = program.given(shown, "bool", [queries, keys])
    if mask:
        hidden = program.number(-np.inf, dtype)
        scores = program.apply(
            "select", np.where(visible.data, scores.data, -np.inf), visible, scores, hidden
        )
    weights = softmax(program, scores)
    if "zeroed" in mask:
        is_nan = program.apply("ne", np.isnan(weights.data), weights, weights, dtype="bool")
        weights = program.apply(
            "select", np.nan_to_num(weights.data), is_nan, program.number(0, dtype), weights
        )
    return [program.dot(weights, program.input(dtype, heads, keys, size))]


def normalised(program: Program, dtype: str, dims: tuple[Length, ...], axis: int) -> list[Value]:
    """Two reductions, of which the second needs the first, with results for each row and for each element."""
    x = program.input(dtype, *dims)
    shifted = program.binary("sub", x, program.reduce("max", x, axis))
    return [shifted, program.reduce("sum", program.binary("mul", shifted, x), axis)]


def reduction(
    program: Program, dtype: str, op: str, dims: tuple[Length, ...], axes: tuple[int, ...]
) -> list[Value]:
    return [program.reduce(op, program.input(dtype, *dims), *axes)]


def pointwise(program: Program, dtype: str, dims: tuple[Length, Length]) -> list[Value]:
    """Operands that lie in order, repeat along each axis, and lie transposed."""
    total = program.input(dtype, *dims)
    for other in (
        program.input(dtype, dims[1]),
        program.input(dtype, dims[0], 1),
        factor(program, dtype, list(dims), True),
    ):
        total = program.binary("max", total, other)
    return [total]


def products() -> Iterator[Case]:
    on_cores = partial(case, "matrix tiles", product)
    for dtype, turned in itertools.product(("f16", "f32"), ("", "left right")):
        yield on_cores(dtype, (64, 96, 160), turned=turned)
    for dtype in ("f16", "bf16", "f32"):
        yield on_cores(dtype, (37, 53, 75))
    yield on_cores("bf16", (48, 64, 128), turned="right", siblings=3)
    yield on_cores("f16", (Free(70), Free(36), Free(130)))
    yield on_cores("f32", (5, 6, Free(0, least=0)))
    yield on_cores("f32", (3, 20, 24, 8))
    # With free rows, the tile is chosen for 128 of them, and is large if there are many columns.
    yield on_cores("f16", (Free(5), 40_000, 136))
    yield on_cores("f32", (Free(3), 20_000, 40), turned="right")
    yield case("tiles", product, "f64", (37, 52, 40))
    yield case("tiles", product, "i32", (40, 36, 50), turned="right")
    for dtype, turned in itertools.product(("f16", "f32"), ("", "right")):
        yield case("rows", product, dtype, (1, 200, 328), turned=turned, siblings=2)
    yield case("rows", product, "f32", (150, 1, 70))
    yield case("rows", product, "f16", (1, 256, 4096), is_split=True)
    yield case("matrix tiles", product, "f32", (4, 72, 4099), is_split=True)


def quantised_products() -> Iterator[Case]:
    on_codes = partial(case, "_i8, on the factors' codes", quantised)
    yield on_codes(("i8", "i8"), (64, 64, 256))
    yield on_codes(("u8", "i8"), (37, 52, 150), centred="left")
    yield on_codes(("u8", "u8"), (Free(40), 80, 192), centred="left right")
    yield on_codes(("i8", "u8"), (48, 33, 128), centred="left right", scaled=True)
    for dtype in EIGHT_BIT_FLOATS:
        schedule = "8, on the factors' codes" if dtype.endswith("fnuz") else "matrix tiles"
        yield case(schedule, quantised, (dtype, dtype), (40, 48, 144), scaled=dtype.startswith("f8e4"))


def convolutions() -> Iterator[Case]:
    yield case("matrix tiles", convolution, "f16", (2, 16, 12, 16), (24, 16, 3, 3), pad=1)
    yield case("matrix tiles", convolution, "f32", (2, 40, 6, 6), (32, 40, 1, 1))
    yield case(
        "matrix tiles", convolution, "bf16", (1, 6, Free(15), Free(17)), (16, 3, 5, 3), stride=2, pad=2
    )
    yield case("on the factors' codes", convolution, "u8", (1, 12, 9, 8), (20, 12, 3, 3), pad=1)
    yield case("rows", convolution, "f16", (2, 6, 12, 16), (6, 1, 3, 3), pad=1)
    yield case("rows", convolution, "f32", (1, 4, 9, 18), (8, 1, 3, 3), stride=2)


def attentions() -> Iterator[Case]:
    fused = partial(case, "attention", attention)
    for dtype in ("f16", "bf16", "f32"):
        yield fused(dtype, (2, 80, 160, 64))
    yield fused("f16", (2, 150, 150, 40), mask="causal")
    yield fused("f32", (3, Free(37), Free(131), 32), mask="causal")
    yield fused("f32", (1, 20, 140, 5), mask="given")
    yield fused("f16", (2, 33, 200, 128), mask="given zeroed")
    yield fused("f32", (1, 17, 70, 256))
    yield fused("f32", (2, 5, Free(0, least=0), 16))
    yield case("on one part of the keys", attention, "f16", (3, 1, Free(700), 64), mask="given")
    yield case("on one part of the keys", attention, "f32", (2, 3, 1024, 32), mask="given zeroed")


def rows() -> Iterator[Case]:
    for dtype, length in [("f32", 768), ("f16", 100), ("f64", 45), ("i8", 136), ("i64", Free(333))]:
        yield case("combined within the wave", normalised, dtype, (13, length), 1)
    yield case("then through LDS", normalised, "f32", (3, 10_000), 1)
    yield case("through shared memory", normalised, "f32", (2, 500, 24), 1)
    yield case("through shared memory", normalised, "bf16", (1000, 3), 0)
    yield case("1 work-item a row", normalised, "f32", (300, 12), 1)
    yield case("rows", reduction, "f16", "sum", (1 << 19,), (0,), is_split=True)
    yield case("rows", reduction, "f32", "min", (2, 300_007), (1,), is_split=True)
    yield case("rows", reduction, "i32", "sum", (30_000, 2, 12), (0, 1), is_split=True)
    for dtype, dims in [("f16", (24, 40)), ("f32", (Free(7), 12)), ("u8", (9, 8)), ("f32", (7, 9))]:
        yield case("elements", pointwise, dtype, dims)


def all_cases() -> list[Case]:
    return [*products(), *quantised_products(), *convolutions(), *attentions(), *rows()]
