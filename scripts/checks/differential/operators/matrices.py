"""Products of matrices, and determinants."""

import math

import numpy as np

from scripts.checks.differential.bounds import perturbed, summed
from scripts.checks.differential.builder import Builder, Row, Value
from scripts.checks.differential.graph import Rule
from scripts.checks.differential.reference import Call
from scripts.checks.differential.tensors import BF16, F16, F64, FLOATS, Shape, Tensor


def right_shape(g: Builder, x: Value) -> Shape:
    """The shape of a matrix, or a batch of them, that `x` can be multiplied by."""
    depth = x.shape[-1]
    columns = g.size(min(60_000 // max(math.prod(x.shape[:-1]), depth, 1), 300))
    batch = g.narrower(x.shape[:-2]) if g.chance(0.5) else (2,) * (x.rank == 2 and g.chance(0.2))
    return (*batch, depth, columns)


def mat_mul(g: Builder) -> None:
    """Sometimes with siblings, and with what a kernel takes as its epilogue."""
    x = g.operand(1, 4)
    shape = right_shape(g, x) if g.chance(0.9) else x.shape[-1:]
    for _ in range(g.one_of(1, 1, 1, 1, 2, 3)):
        y = g.add(x, g.like(x.dtype, shape))
        if g.chance(0.3):
            g.apply("Add", y, g.like(y.dtype, y.shape[-1:]))


def rounded_before_dividing(softmax: Rule) -> Rule:
    """An online softmax lacks the sum when it rounds a weight to 16 bits. That rounding and the reference's
    are each half a unit."""

    def rule(call: Call) -> list[Tensor]:
        [weights] = softmax(call)
        if weights.values.dtype not in (F16, BF16):
            return [weights]
        least, step = np.spacing(np.array([0, 1], weights.values.dtype)).astype(F64)
        unit = np.maximum(step * weights.real, least)
        return [Tensor(weights.values, weights.error + np.where(weights.real > 0, unit, 0))]

    return rule


def decomposed_attention(g: Builder) -> None:
    """As exporters write it, from products and a softmax."""
    dtype, heads, length, keys = g.dtype(), g.between(1, 3), g.size(70), g.size(140)
    width = g.size(40)
    queries, by_key = (g.given(g.uniform(-1, 1, (heads, rows, width), dtype), 0.1) for rows in (length, keys))
    scores = g.apply("MatMul", queries, g.apply("Transpose", by_key, perm=[0, 2, 1]))
    if g.chance(0.7):
        scores = g.apply(g.one_of("Mul", "Div"), scores, g.constant(np.array(1.5, dtype)))
    if g.chance(0.4):
        scores = g.apply("Add", scores, g.given(g.uniform(-3, 0, g.narrower((heads, length, keys)), dtype)))
    if g.opset >= 9 and g.chance(0.5):
        visible = g.given(np.arange(keys) <= np.arange(length)[:, None] * g.between(1, 3))
        scores = g.apply("Where", visible, scores, g.constant(np.array(-np.inf, dtype)))
    values = g.given(g.uniform(-2, 2, (*g.narrower((heads,)), keys, g.size(40)), dtype), 0.1)
    [weights] = g.node("Softmax", [scores], {"axis": 2}, rule=rounded_before_dividing(g.rules["Softmax"]))
    g.apply("MatMul", weights, values)


def gemm(g: Builder) -> None:
    x, flip_a, flip_b = g.operand(2, 2), g.maybe(0, 1), g.maybe(0, 1)
    rows, depth = x.shape[::-1] if flip_a else x.shape
    columns = g.size(min(60_000 // max(rows, depth, 1), 300))
    w = g.like(x.dtype, (columns, depth) if flip_b else (depth, columns))
    bias = g.like(x.dtype, g.narrower((rows, columns))) if g.opset < 11 or g.chance(0.7) else None
    alpha, beta = (g.maybe(1.0, 2.0, -1.0, 0.125, 0.001) if x.dtype.kind not in "iu" else None for _ in "ab")
    g.add(x, w, bias, transA=flip_a, transB=flip_b, alpha=alpha, beta=beta)


EQUATIONS = (
    *("ij->ji", "ij->i", "ijk->kj", "ii->i", "ii->", "...ii->...i", "ij", "ji"),
    *(
        "i,i",
        "i,j->ij",
        "ij,j->i",
        "ij,jk",
        "ij,kj->ik",
        "ij,ij->ij",
        "ij,ij->",
        "bij,bjk->bik",
        "ijk,jl->lik",
    ),
    *("...ij,...jk->...ik", "bhid,bhjd->bhij", "ij,jk,kl->il", "i,ij,j->"),
)


def einsum(g: Builder) -> None:
    equation = g.one_of(*EQUATIONS)
    terms = equation.replace("...", "z").split("->")[0].split(",")
    x = g.operand(len(terms[0]), len(terms[0]), most=2000, empty=False)
    sizes = {letter: g.size(17) for letter in sorted(set("".join(terms)))}
    sizes |= dict(zip(terms[0], x.shape, strict=True)) if len(set(terms[0])) == x.rank else {}
    shapes = [tuple(sizes[letter] for letter in term) for term in terms]
    first = x if x.shape == shapes[0] else g.like(x.dtype, shapes[0])
    g.add(first, *(g.like(x.dtype, shape) for shape in shapes[1:]), equation=equation)


def determinant(g: Builder) -> None:
    size = g.between(1, 5)
    g.add(g.like(g.dtype(), (*g.shape(g.between(0, 2), 20), size, size)))


def depth(call: Call) -> int:
    return int(call.operands[0].values.shape[0 if call.attribute("transA") else -1])


def einsum_terms(call: Call) -> float:
    return float(call.run([np.ones(x.values.shape) for x in call.operands])[0].max(initial=1) + 2)


def hadamard(call: Call) -> float:
    """Elimination errs in proportion to the product of the rows' sizes, however small the determinant is."""
    x = np.abs(call.operands[0].real)
    return float(x.shape[-1] * (x.max((-1, -2)) ** x.shape[-1]).max())


ROWS = [
    Row("MatMul", 7, mat_mul, summed(depth), weight=4),
    Row("MatMul", 7, decomposed_attention, summed(depth), FLOATS, weight=2),
    Row("Gemm", 7, gemm, summed(lambda call: depth(call) + 2), weight=3),
    Row("Einsum", 12, einsum, summed(einsum_terms, tame=slice(None)), weight=2),
    Row("Det", 11, determinant, perturbed(hadamard), weight=0.5),
]
