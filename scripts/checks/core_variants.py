"""Compares mxray with ONNX Runtime on the basic operators and on control flow.

As operator_variants.py, it covers what ONNX's node tests leave out: older opsets, combinations of
attributes, extreme values, and subgraphs and functions as exporters write them.

    python -m scripts.checks.core_variants ConvTranspose
"""

import sys
from collections.abc import Iterator

import numpy as np
import onnx.parser

from scripts.checks.conformance import Case, argument_parser, check_generated
from scripts.checks.operator_variants import case, combinations, floats, integers, ints, normal
from scripts.support.common import Array, reference_session

EXTREMES = floats(0, -0.0, 1e-20, 1e-4, -0.5, 0.999, 1, -1, 1.001, 2.5, -7, 30, -80, 1e25, np.inf, np.nan)


def pointwise() -> Iterator[Case]:
    functions = "Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Erf Sign Round Reciprocal Softsign Softplus"
    for op in f"{functions} Elu Selu Celu LeakyRelu HardSigmoid Sigmoid Tanh IsNaN IsInf".split():
        yield case(op, 17, [EXTREMES])
    whole, divisors = integers(-9, 10, 40), integers(1, 5, 40) * (2 * integers(0, 2, 40) - 1)
    yield case("Mod", 13, [whole, divisors])
    yield case("Mod", 13, [whole, divisors], fmod=1)
    yield case("Div", 13, [whole, divisors])
    yield case("Pow", 15, [whole, integers(0, 13, 40)])
    yield case("Pow", 15, [normal(40), divisors])
    yield case("Pow", 15, [abs(whole).astype(np.int32), np.full(40, 0.5, np.float32)])
    yield case("Sign", 13, [whole])
    yield case("Clip", 6, [normal(9)], min=-0.5)
    yield case("Clip", 13, [normal(9), np.array(1, np.float32), np.array(-1, np.float32)])
    yield case("Mean", 8, [normal(2, 1), normal(3), normal(1, 1, 1)])
    yield case("PRelu", 9, [normal(2, 3, 4), normal(3, 1)])


def views() -> Iterator[Case]:
    x, far = normal(3, 4, 5), 2**63 - 1
    for more in combinations(start=[0, 2, -2, 9, -9], end=[-far, -2, 3, far - 1], step=[2, -2]):
        yield case("Slice", 13, [x, ints(more["start"]), ints(more["end"]), ints(-1), ints(more["step"])])
    for mode in ("constant", "edge", "reflect", "wrap"):
        yield case("Pad", 19, [x, ints(2, 0, 4, 1, 3, 0)], mode=mode)
        yield case("Pad", 19, [x, ints(2, 1, 1, 2), None, ints(-1, 0)], mode=mode)
    for mode in ("constant", "edge", "reflect"):
        yield case("Pad", 2, [x], pads=[0, -1, 2, 0, 2, -1], mode=mode)
    yield case("Tile", 6, [normal(2, 1, 3), ints(2, 3, 1)])
    yield case("Tile", 13, [x, ints(1, 0, 2)])
    yield case("Expand", 8, [normal(3, 1), ints(2, 1, 4)])
    yield case("Split", 2, [x], 2, axis=1)
    yield case("Split", 18, [x], 3, axis=-1, num_outputs=3)
    yield case("Squeeze", 11, [normal(1, 3, 1)])
    yield case("Flatten", 9, [x], axis=3)
    yield case("Gather", 11, [x, ints(-1, 0, 2, -4).reshape(2, 2).astype(np.int32)], axis=1)
    for mode in ("DCR", "CRD"):
        yield case("DepthToSpace", 11, [normal(2, 18, 2, 3)], blocksize=3, mode=mode)


def reductions() -> Iterator[Case]:
    x = normal(3, 4, 5)
    for op in ("Softmax", "LogSoftmax", "Hardmax"):
        for opset in (7, 11, 13):
            yield case(op, opset, [x])
            yield case(op, opset, [x], axis=0)
    for name in ["Sum", "Prod", "Min", "Max", "Mean", "SumSquare", "L1", "L2", "LogSumExp"]:
        yield case(f"Reduce{name}", 11, [x], axes=[-1, 0], keepdims=0)
        yield case(f"Reduce{name}", 11, [integers(-3, 9, 2, 5, dtype=np.int32)], axes=[1])
    for last in (0, 1):
        yield case("ArgMax", 12, [x.round()], axis=1, select_last_index=last)
        yield case("ArgMin", 12, [integers(0, 2, 3, 300, dtype=np.int32)], axis=-1, select_last_index=last)


def layers() -> Iterator[Case]:
    x, channel = normal(2, 4, 5, 6), normal(4)
    for padding in ("SAME_UPPER", "SAME_LOWER", "VALID"):
        yield case("Conv", 11, [x, normal(6, 2, 2, 3), normal(6)], group=2, strides=[2, 3], auto_pad=padding)
        yield case("ConvTranspose", 11, [x, normal(4, 3, 3, 4)], strides=[2, 3], auto_pad=padding)
    for more in combinations(
        group=[1, 2], pads=[None, [3, 0, 1, 4]], dilations=[None, [2, 1]], output_padding=[None, [1, 2]]
    ):
        yield case("ConvTranspose", 11, [x, normal(4, 2, 2, 3)], strides=[2, 3], **more)
    yield case("ConvTranspose", 11, [x, normal(4, 3, 3, 3), normal(3)], strides=[2, 2], output_shape=[10, 10])
    for more in combinations(transA=[0, 1], transB=[0, 1]):
        yield case("Gemm", 7, [normal(3, 3), normal(3, 3), normal(3, 1)], alpha=0.5, beta=-2.0, **more)
    for left, right in ([(4,), (2, 4, 3)], [(2, 3, 4), (4,)], [(4,), (4,)], [(2, 1, 3, 4), (5, 4, 2)]):
        yield case("MatMul", 9, [normal(*left), normal(*right)])
    yield case("LRN", 1, [x], size=3, alpha=0.7)
    yield case("BatchNormalization", 9, [normal(3, 4), channel, normal(4), normal(4), abs(channel)])
    yield case("InstanceNormalization", 6, [x, channel, normal(4)])
    yield case("GroupNormalization", 21, [x, channel, normal(4)], num_groups=2)
    yield case("LayerNormalization", 17, [x, normal(5, 6)], 3, axis=-2)
    yield case("LpNormalization", 1, [x], axis=1, p=1)


def edges() -> Iterator[Case]:
    far = floats(3, 0, 1e7, 0, 1e8, 0, -1e8, 0).reshape(1, 1, 4, 2)
    # So far out, ONNX Runtime's linear weights of a border do not add up to 1.
    for mode, outside in (("nearest", "border"), ("linear", "zeros")):
        yield case("GridSample", 20, [normal(1, 1, 1, 4), far], mode=mode, padding_mode=outside)
    yield case("Pow", 15, [ints(94906267, -3), np.array(2)])
    yield case("Mod", 13, [floats(1e10, -3e38, 1e-40, 5), floats(3, 7, 3e-42, np.inf)], fmod=1)
    yield case("ConvTranspose", 11, [normal(1, 1, 3), floats(np.inf, 1).reshape(1, 1, 2)], strides=[2])
    yield case("ReduceSum", 13, [normal(2, 3), ints(1, -1)])
    yield case("Squeeze", 13, [normal(2, 1), ints(1, -1)])
    yield case("LayerNormalization", 17, [normal(2, 3), normal(3)], stash_type=0)


def written(name: str, text: str, *inputs: Array) -> Case:
    """A model in ONNX's text syntax."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18, "local": 1]> {name} {text}')
    feeds = {value.name: array for value, array in zip(model.graph.input, inputs, strict=True)}
    data = model.SerializeToString()
    return Case(name, data, feeds, reference_session(data).run(None, feeds), rtol=1e-3, atol=1e-4)


NESTED = """(float[3,4] x, int64 n) => (float[3,4] y) <float[4] w = {1, -2, 3, 0.5}, bool on = {1}> {
    y = Loop(n, on, x) <body = step (int64 i, bool go, float[3,4] v) => (bool more, float[3,4] next) {
        more = Identity(go)
        two = Constant<value_int = 2>()
        rest = Mod(i, two)
        odd = Cast<to = 9>(rest)
        next = If(odd) <
            then_branch = scale () => (float[3,4] a) { a = Mul(v, w) },
            else_branch = mix () => (float[3,4] b) { s = Softmax(v) b = Add(s, x) }>
    }>
}"""
UNTIL = """(float[4] x) => (float[4] y, float[4] z) <float limit = {50}, bool on = {1}> {
    y, z = Loop("", on, x, x) <body = step (int64 i, bool go, float[4] a, float[4] b)
            => (bool more, float[4] kept, float[4] sum) {
        kept = Identity(b)
        sum = Add(a, b)
        size = ReduceL1<keepdims = 0>(sum)
        more = Less(size, limit)
    }>
}"""
GROWING = """(float[1,4] x, int64 n) => (float[?,4] y, float[?,1] peaks) <bool on = {1}> {
    y, peaks = Loop(n, on, x) <body = step (int64 i, bool go, float[?,4] v)
            => (bool more, float[?,4] next, float[1] peak) {
        more = Identity(go)
        last = Gather(v, i)
        row = Mul(last, x)
        next = Concat<axis = 0>(v, row)
        peak = ReduceMax(last)
    }>
}"""
SCAN = """(float[2] s, float[2,5] x, float[5,2] z) => (float[2] y, float[2,5] all) {
    y, all = Scan(s, x, z) <num_scan_inputs = 2, scan_input_axes = [1, 0], scan_input_directions = [1, 0],
        scan_output_axes = [1], scan_output_directions = [1],
        body = step (float[2] h, float[2] a, float[2] b) => (float[2] next, float[2] out) {
            m = Mul(h, a)
            t = Add(m, b)
            next = Tanh(t)
            out = Neg(next)
        }>
}"""
SEQUENCE = """(float[7,2] x) => (float[2,3,2] y) <int64 three = {3}, int64 first = {0}> {
    parts = SplitToSequence(x, three)
    most = SequenceErase(parts)
    head = SequenceAt(most, first)
    rest = SequenceErase(most, first)
    square = Mul(head, head)
    all = SequenceInsert(rest, square)
    y = ConcatFromSequence<axis = 0, new_axis = 1>(all)
}"""
FUNCTIONS = """(float[2,3] x, bool c) => (float[2,3] y) {
    a = local.Block<slope = 0.5>(x, c)
    y = local.Block<slope = 0.1>(a, c)
}
<domain: "local", opset_import: ["": 18, "local": 1]>
Block<slope>(v, c) => (w) {
    w = If(c) <
        then_branch = leak () => (float[2,3] a) { a = local.Leak<rate: float = @slope>(v) },
        else_branch = keep () => (float[2,3] b) { b = Neg(v) }>
}
<domain: "local", opset_import: ["": 18]>
Leak<rate>(v) => (w) { w = LeakyRelu<alpha: float = @rate>(v) }"""


def control() -> Iterator[Case]:
    for trips in (0, 5):
        yield written("nested", NESTED, normal(3, 4), np.array(trips))
    yield written("until", UNTIL, normal(4))
    yield written("growing", GROWING, normal(1, 4), np.array(3))
    yield written("scan", SCAN, normal(2), normal(2, 5), normal(5, 2))
    yield written("sequence", SEQUENCE, normal(7, 2))
    for condition in (True, False):
        yield written("functions", FUNCTIONS, normal(2, 3), np.array(condition))


def main() -> int:
    options = argument_parser(__doc__).parse_args()
    cases = [each for family in (pointwise, views, reductions, layers, edges, control) for each in family()]
    return check_generated(cases, options)


if __name__ == "__main__":
    sys.exit(main())
