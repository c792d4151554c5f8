"""Compares mxray with ONNX Runtime on what ONNX's node tests leave out.

Those are older opsets, combinations of attributes, and the sizes at which an operator is lowered
in another way. The models are generated, each of one node, with seeded inputs. Where ONNX Runtime
lacks an operator, the onnx package's reference implementation gives the answer.

    python -m scripts.checks.operator_variants Resize
    python -m scripts.checks.operator_variants --freeze
"""

import itertools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import ml_dtypes
import numpy as np
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from scripts.checks.conformance import Case, argument_parser, check_generated
from scripts.support.common import ROOT, Array, reference_session

RANDOM = np.random.default_rng(0)
RUNTIME_OPSET = 23
"""Models of a later opset go to the reference implementation."""
FROZEN = {
    "average_pool": "AveragePool-10",
    "max_pool": "MaxPool-12,storage_order=1",
    "resize": "Resize-10,mode=nearest",
    "roi_align": "RoiAlign-16,output_height=2,output_width=3,sampling_ratio=0",
    "lstm": "LSTM-14,activations=",
    "qlinear_conv": "QLinearConv-10",
    "scatter": "ScatterND-29,reduction=mean",
    "top_k": "TopK-1,k=40",
    "cumulative": "LogCumSumExp-29",
    "einsum": "Einsum-12,equation=iij,k->kj",
    "attention": "Attention-25,is_causal=1,left_window_size=1",
}
"""The cases that `cargo test` runs from fixtures/operators: the first whose name starts so."""


def normal(*dims: int) -> Array:
    return RANDOM.standard_normal(dims).astype(np.float32)


def integers(low: int, high: int, *dims: int, dtype: type = np.int64) -> Array:
    return RANDOM.integers(low, high, dims).astype(dtype)


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def floats(*values: float) -> Array:
    return np.array(values, np.float32)


def combinations(**choices: Sequence[Any]) -> Iterator[dict[str, Any]]:
    for values in itertools.product(*choices.values()):
        yield dict(zip(choices, values, strict=True))


def case(
    op: str,
    opset: int,
    inputs: Sequence[Array | None],
    results: int = 1,
    expected: list[Array] | None = None,
    **attributes: Any,
) -> Case:
    """A model of one node, with the outputs to expect. `None` omits an input or an attribute."""
    names = ["" if array is None else f"x{index}" for index, array in enumerate(inputs)]
    feeds = {name: array for name, array in zip(names, inputs, strict=True) if array is not None}
    outputs = [f"y{index}" for index in range(results)]
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, **attributes)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    data = model.SerializeToString()
    oracle: Any = reference_session(data) if opset <= RUNTIME_OPSET else ReferenceEvaluator(model)
    expected = expected or oracle.run(None, feeds)
    settings = [f"{key}={value}".replace(" ", "") for key, value in attributes.items() if value is not None]
    return Case(",".join([f"{op}-{opset}", *settings]), data, feeds, expected, rtol=1e-3, atol=1e-4)


def pools() -> Iterator[Case]:
    x = normal(2, 2, 9, 8)
    window: dict[str, Any] = {"kernel_shape": [3, 2], "strides": [2, 3]}
    for more in combinations(pads=[None, [1, 0, 2, 1]], ceil_mode=[0, 1], dilations=[None, [2, 1]]):
        yield case("MaxPool", 12, [x.round()], 2, storage_order=more["ceil_mode"], **window, **more)
        yield case("LpPool", 18, [x], p=3, **window, **more)
        for counted in (0,) if more["ceil_mode"] and more["dilations"] else (0, 1):
            yield case("AveragePool", 19, [x], count_include_pad=counted, **more, **window)
    overhanging: dict[str, Any] = {"pads": [1, 1, 1, 0], "ceil_mode": 1, **window}
    yield case("AveragePool", 10, [normal(1, 2, 8, 6)], count_include_pad=1, **overhanging)
    for padding in ("SAME_UPPER", "SAME_LOWER", "VALID"):
        yield case("MaxPool", 8, [x], 2, auto_pad=padding, **window)
        yield case("AveragePool", 7, [x], auto_pad=padding, **window)
    yield case(
        "MaxPool", 12, [integers(-128, -126, 1, 2, 7, dtype=np.int8)], 2, kernel_shape=[3], pads=[2, 2]
    )
    yield case(
        "MaxUnpool", 9, [normal(1, 2, 2), ints(1, 2, 5, 7).reshape(1, 2, 2)], kernel_shape=[2], strides=[2]
    )


def resizes() -> Iterator[Case]:
    x = normal(1, 2, 7, 6)
    for mode in ("nearest", "linear"):
        yield case("Upsample", 7, [x], mode=mode, scales=[1.0, 1.0, 2.0, 1.5])
        yield case("Upsample", 9, [x, floats(1, 1, 2.5, 3)], mode=mode)
        yield case("Resize", 10, [x, floats(1, 1, 0.6, 1.7)], mode=mode)
    scaled = [x, floats(), floats(1, 1, 0.6, 2.25)]
    for transform in (
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
    ):
        common: dict[str, Any] = {"coordinate_transformation_mode": transform}
        for rounding in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"):
            yield case("Resize", 19, scaled, nearest_mode=rounding, **common)
        yield case("Resize", 19, [x, None, None, ints(1, 2, 1, 11)], mode="linear", **common)
        for exclude in (0, 1):
            yield case("Resize", 19, scaled, mode="cubic", exclude_outside=exclude, **common)
    yield case("Resize", 11, scaled, coordinate_transformation_mode="tf_half_pixel_for_nn")
    yield case("Resize", 18, scaled, mode="linear", antialias=1, exclude_outside=1)
    yield case("Resize", 13, [integers(0, 255, 1, 1, 3, 4, dtype=np.uint8), None, floats(1, 1, 2, 3)])


def samplers() -> Iterator[Case]:
    x, grid = normal(2, 3, 5, 4), normal(2, 4, 3, 2)
    paddings = ["zeros", "border", "reflection"]
    for more in combinations(
        mode=["bilinear", "nearest", "bicubic"], padding_mode=paddings, align_corners=[0, 1]
    ):
        yield case("GridSample", 16, [x, grid], **more)
    yield case("GridSample", 20, [normal(2, 2, 3, 4, 5), normal(2, 2, 3, 2, 3)], padding_mode="reflection")
    regions = [
        normal(2, 3, 9, 8),
        floats(0, 1, 7, 8, 2.5, 2, 3, 2.2, -3, -2, 12, 11).reshape(3, 4),
        ints(1, 0, 1),
    ]
    for more in combinations(sampling_ratio=[0, 2], spatial_scale=[1.0, 0.5]):
        yield case("RoiAlign", 10, regions, output_height=2, output_width=3, **more)
        yield case("RoiAlign", 16, regions, output_height=2, output_width=3, **more)
    yield case("RoiAlign", 16, regions, mode="max", sampling_ratio=2, output_height=2)
    blocks = [normal(2, 12, 12), ints(6, 7), ints(2, 3)]
    yield case("Col2Im", 18, blocks, strides=[2, 2], dilations=[2, 1], pads=[1, 0, 0, 2])
    deformed = [normal(2, 4, 5, 6), normal(6, 2, 2, 3), normal(2, 24, 3, 4), normal(6), normal(2, 12, 3, 4)]
    yield case("DeformConv", 19, deformed, group=2, offset_group=2, strides=[2, 1], pads=[1, 0, 0, 0])


def recurrences() -> Iterator[Case]:
    steps, batch, width, hidden = 4, 3, 2, 5
    for direction, lengths in itertools.product(("forward", "reverse", "bidirectional"), (None, [4, 0, 2])):
        ways = 2 if direction == "bidirectional" else 1
        common: dict[str, Any] = {"hidden_size": hidden, "direction": direction}
        rnn, gru, lstm = (
            [
                normal(steps, batch, width),
                normal(ways, gates * hidden, width),
                normal(ways, gates * hidden, hidden),
                normal(ways, 2 * gates * hidden),
                np.array(lengths, np.int32) if lengths else None,
                normal(ways, batch, hidden),
            ]
            for gates in (1, 3, 4)
        )
        yield case("RNN", 7, rnn, 2, activations=["Relu", "Softsign"][:ways], **common)
        yield case("GRU", 7, gru, 2, clip=0.8, **common)
        yield case("GRU", 14, gru, 2, linear_before_reset=1, **common)
        lstm += [normal(ways, batch, hidden), normal(ways, 3 * hidden)]
        yield case("LSTM", 7, lstm, 3, **common)
        yield case("LSTM", 14, lstm, 3, input_forget=1, clip=0.7, **common)
    functions = ["HardSigmoid", "LeakyRelu", "ScaledTanh", "Sigmoid", "Elu", "Affine"]
    alphas, betas = [0.3, 0.1, 0.9, 0.7, 0.5], [0.4, 0.6, 0.2]
    yield case(
        "LSTM", 14, lstm, 3, activations=functions, activation_alpha=alphas, activation_beta=betas, **common
    )


def quantised() -> Iterator[Case]:
    def codes(*dims: int, dtype: type = np.uint8) -> Array:
        return integers(0, 256, *dims, dtype=dtype)

    scale, x = np.array(0.02, np.float32), normal(3, 5, 2)
    yield case("QuantizeLinear", 10, [x, scale])
    yield case("QuantizeLinear", 13, [x, floats(0.01, 0.5), codes(2, dtype=np.int8)], axis=-1)
    yield case("QuantizeLinear", 21, [x, abs(normal(3, 2, 2)) / 9, codes(3, 2, 2)], block_size=3)
    yield case("DequantizeLinear", 10, [integers(-(2**30), 2**30, 7, dtype=np.int32), scale])
    yield case("DequantizeLinear", 21, [codes(3, 5), normal(3, 3), codes(3, 3)], block_size=2)
    yield case("DynamicQuantizeLinear", 11, [normal(40, 50)], 3)
    yield case("MatMulInteger", 10, [codes(2, 9, 70), codes(70, 5), codes(), codes(5)])
    yield case("MatMulInteger", 10, [codes(70), codes(70, 5)])
    image, kernel = codes(1, 4, 6, 5), codes(6, 2, 3, 3)
    yield case("ConvInteger", 10, [image, kernel, codes(), codes()], group=2, auto_pad="SAME_LOWER")
    bias, output = integers(-999, 999, 6, dtype=np.int32), [np.array(0.3, np.float32), codes()]
    weights = [kernel, abs(normal(6)) / 50, codes()]
    yield case(
        "QLinearConv", 10, [image, scale, codes(), *weights, *output, bias], group=2, pads=[1, 0, 1, 2]
    )
    weights = [codes(8, 3), floats(0.01, 0.02, 0.03), codes(3)]
    yield case("QLinearMatMul", 10, [codes(2, 4, 8), scale, codes(), *weights, *output])


def packed() -> Iterator[Case]:
    blocks = {
        "q4_0": 18,
        "q4_1": 20,
        "q5_0": 22,
        "q5_1": 24,
        "q8_0": 34,
        "q8_1": 36,
        "iq4_nl": 18,
        "mxfp4": 17,
    }
    blocks |= {"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210}
    for name, size in blocks.items():
        shape = [4, 512 if name.endswith("_k") else 64]
        data = integers(0, 256, 8 * size, dtype=np.uint8)
        yield case("DequantizePacked", 29, [data], format=f"gguf:{name}", shape=shape)
    for radix, size in ((3, 39), (7, 2), (256, 7)):
        group: dict[str, Any] = {"radix": radix, "group_size": size, "axis": 0}
        packing = case("Pack", 29, [integers(0, radix, 50, 2, dtype=np.uint8)], output_type=12, **group)
        yield packing
        yield case("Unpack", 29, [packing.outputs[0], np.array(50)], **group)


def indexing() -> Iterator[Case]:
    x = normal(4, 5, 3)
    for axis in (0, 1, -1):
        yield case("GatherElements", 11, [x, integers(-3, 3, 3, 4, 2)], axis=axis)
    for batch in (0, 1):
        yield case("GatherND", 12, [x, integers(-3, 3, 4, 2, 2)], batch_dims=batch)
    for reduction in ("none", "add", "mul", "max", "min"):
        yield case(
            "ScatterElements", 18, [x, integers(-5, 5, 3, 7, 2), normal(3, 7, 2)], axis=1, reduction=reduction
        )
        rows = integers(-4, 4, 2, 3, 2) if reduction != "none" else ints(0, 1, -1, 2, 3, -5).reshape(3, 1, 2)
        yield case("ScatterND", 18, [x, rows, normal(*rows.shape[:2], 3)], reduction=reduction)
        many = [normal(2, 700), integers(-700, 700, 2, 900), normal(2, 900)]
        yield case("ScatterElements", 18, many, axis=1, reduction=reduction)
    wholes = [
        integers(-9, 9, 90, 2, dtype=np.int8),
        integers(-90, 90, 300, 1),
        integers(-99, 99, 300, 2, dtype=np.int8),
    ]
    yield case("ScatterND", 29, wholes, reduction="mean")
    yield case("ScatterND", 11, [x > 0, ints(2, 0).reshape(2, 1), normal(2, 5, 3) > 0])
    yield case("OneHot", 11, [integers(-6, 6, 2, 3), ints(4), floats(-1, 2)], axis=0)
    yield case("ReverseSequence", 10, [x, ints(1, 4, 2, 3, 4)])
    yield case("TopK", 1, [x], 2, k=2, axis=1)
    yield case("TopK", 1, [(normal(45, 2) * 4).round()], 2, k=40, axis=0)
    for length, k in ((9, 9), (700, 1), (50_000, 5), (3000, 300)):
        for largest in (0, 1):
            yield case("TopK", 11, [(normal(2, length) * 30).round(), ints(k)], 2, largest=largest)
    for more in combinations(exclusive=[0, 1], reverse=[0, 1]):
        yield case("CumSum", 14, [integers(-9, 9, 2, 5000, 3), np.array(1)], **more)

    yield case("LogCumSumExp", 29, [np.concatenate([floats(-np.inf), normal(300) * 99, floats(np.inf, 0)])])
    pool: dict[str, Any] = {"pool_int64s": [1, 2, 0, 1, 2, 2, 1, 0, 2], "ngram_counts": [0, 2, 6]}
    pool |= {
        "ngram_indexes": [4, 0, 1, 3, 2],
        "min_gram_length": 1,
        "max_gram_length": 3,
        "max_skip_count": 2,
    }
    for mode in ("TF", "IDF", "TFIDF"):
        yield case(
            "TfIdfVectorizer", 9, [integers(0, 4, 3, 9)], mode=mode, weights=normal(5).tolist(), **pool
        )


def contractions() -> Iterator[Case]:
    equations: dict[str, list[tuple[int, ...]]] = {
        "bhqd,bhkd->bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
        "ij,jk,kl->li": [(2, 3), (3, 4), (4, 5)],
        "...ij,...jk->...ik": [(2, 1, 3, 4), (1, 5, 4, 2)],
        "iij,k->kj": [(3, 3, 2), (4,)],
        "aB,Ba->a": [(2, 3), (3, 2)],
        "ba": [(2, 3)],
        "i,j": [(2,), (3,)],
        "ii": [(4, 4)],
    }
    for equation, shapes in equations.items():
        yield case("Einsum", 12, [normal(*shape) for shape in shapes], equation=equation)
    for size in (1, 3, 6):
        yield case("Det", 11, [normal(4, size, size)])
    for length, inverse in itertools.product((5, 12), (0, 1)):
        yield case("DFT", 17, [normal(2, 8, 3, 2), np.array(length)], inverse=inverse)
    yield case("STFT", 17, [normal(2, 50, 1), np.array(7), normal(12)], onesided=0)
    heads = [normal(2, 4, 3, 8), normal(2, 2, 5, 8), normal(2, 2, 5, 6), normal(3, 5)]
    yield case("Attention", 23, heads, is_causal=1, softcap=2.0)

    cached = [*heads[:3], normal(2, 1, 3, 6) > -1, normal(2, 2, 2, 8), normal(2, 2, 2, 6)]
    for more in combinations(is_causal=[0, 1], left_window_size=[None, 1], qk_matmul_output_mode=[3, 2]):
        yield case("Attention", 25, cached, 4, **more)
    yield case("Attention", 25, [*heads, None, None, ints(2, 5)], right_window_size=1)


def narrow_types() -> Iterator[Case]:
    """Exactly, and on tensors whose rows end inside a byte."""
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    ties = halves[np.isfinite(halves)].astype(np.float32)[::16]
    x = np.concatenate([ties, *(np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf))])
    cases = [case("Cast", 25, [x], to=TensorProto.FLOAT4E2M1)]
    eights = [getattr(TensorProto, f"FLOAT8{name}") for name in ("E4M3FN", "E4M3FNUZ", "E5M2", "E5M2FNUZ")]
    for more in combinations(to=eights, saturate=[0, 1]):
        cases.append(case("Cast", 25, [np.append(x, floats(np.inf, -np.inf, np.nan, 1e38))], **more))
    powers = np.concatenate([np.abs(x), floats(1, 1.2, 1.5, 2, 3) * np.float32(2**-127), floats(1e-44, 3e38)])
    for mode in ("up", "down", "nearest"):
        cases.append(case("Cast", 25, [powers], to=TensorProto.FLOAT8E8M0, round_mode=mode))
    wholes = [TensorProto.INT4, TensorProto.UINT4, TensorProto.INT2, TensorProto.UINT2]
    with np.errstate(invalid="ignore"):
        for each, to in itertools.product((normal(7, 3) * 9, integers(-40, 40, 7, 3)), wholes):
            cases.append(case("Cast", 25, [each], to=to))
    for to, axis in itertools.product([*wholes, *eights], (0, 1)):
        dtype, blocks = helper.tensor_dtype_to_np_dtype(to), [(3, 9), (7, 3)][axis]
        scales = np.exp2(integers(-3, 2, *blocks, dtype=np.float32))
        zeros = integers(0, 2 if to in wholes else 1, *blocks).astype(dtype)
        cases.append(case("QuantizeLinear", 25, [normal(7, 9) * 3, scales, zeros], axis=axis, block_size=3))
        codes = cases[-1].outputs[0]
        cases.append(case("DequantizeLinear", 25, [codes, scales, zeros], axis=axis, block_size=3))
        cases.append(case("Transpose", 25, [codes]) if axis else case("Pad", 25, [codes, ints(1, 0, 1, 2)]))
    # ONNX's reference takes the codes of a QLinearMatMul for integers.
    a, b, zero = (each.astype(ml_dtypes.float8_e4m3fn) for each in (normal(3, 4), normal(4, 2), floats(0)))
    product = case("QuantizeLinear", 25, [a.astype(np.float32) @ b.astype(np.float32), floats(0.5), zero])
    operands = [a, floats(1), zero, b, floats(1), zero, floats(0.5), zero]
    cases.append(case("QLinearMatMul", 25, operands, expected=product.outputs))
    special = floats(0, 1.5, np.nan, np.inf, -np.inf).astype(ml_dtypes.float8_e5m2)
    cases += [case("IsNaN", 25, [special]), case("IsInf", 25, [special], detect_negative=0)]
    cache = normal(2, 5, 3).astype(ml_dtypes.int4)
    cases.append(case("TensorScatter", 25, [cache, cache[:, 3:], ints(1, 2)]))
    return (replace(each, rtol=0, atol=0) for each in cases)


def freeze(cases: Sequence[Case]) -> None:
    folder = ROOT / "fixtures/operators"
    for stem, start in FROZEN.items():
        chosen = next(each for each in cases if each.name.startswith(start))
        (folder / f"{stem}.onnx").write_bytes(chosen.model)
        for name, array in chosen.inputs.items():
            np.save(folder / f"{stem}.input.{name}.npy", array)
        for index, array in enumerate(chosen.outputs):
            np.save(folder / f"{stem}.output.{index}.npy", array)


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("--freeze", action="store_true", help="only write the cases of fixtures/operators")
    options = parser.parse_args()
    families = (
        pools,
        resizes,
        samplers,
        recurrences,
        quantised,
        packed,
        indexing,
        contractions,
        narrow_types,
    )
    cases = [each for family in families for each in family()]
    if options.freeze:
        freeze(cases)
        return 0
    return check_generated(cases, options)


if __name__ == "__main__":
    sys.exit(main())
