"""Compares mxray with ONNX Runtime on ONNX Runtime's own operators.

The models are generated, each of one node, with seeded inputs. An operator that ONNX Runtime runs only
on a GPU gets its answer from the standard operators that its document describes, run by ONNX Runtime.

    python -m scripts.checks.microsoft_variants GroupQueryAttention
"""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from scripts.checks.conformance import Case, argument_parser, check_generated
from scripts.checks.operator_variants import RANDOM, combinations, integers, normal
from scripts.checks.operator_variants import case as standard_case
from scripts.support.common import Array, reference_session

DOMAIN = "com.microsoft"


def case(
    op: str,
    inputs: Sequence[Array | None],
    results: int | Sequence[int] = 1,
    weights: Sequence[int] = (),
    expected: list[Array] | None = None,
    **attributes: Any,
) -> Case:
    """A model of one node. `results` counts or lists its outputs, and `weights` lists its constant inputs."""
    names = ["" if array is None else f"x{index}" for index, array in enumerate(inputs)]
    feeds = {name: np.asarray(array) for name, array in zip(names, inputs, strict=True) if array is not None}
    constants = [numpy_helper.from_array(feeds.pop(names[at]), names[at]) for at in weights if names[at]]
    used = range(results) if isinstance(results, int) else results
    outputs = [f"y{index}" if index in used else "" for index in range(max(used) + 1)]
    domain = "" if op == "SimplifiedLayerNormalization" else DOMAIN
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, domain=domain, **attributes)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs if name],
        constants,
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(DOMAIN, 1)]
    data = helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
    settings = [f"{key}={value}".replace(" ", "") for key, value in attributes.items() if value is not None]
    given = "".join(name[-1:] or "_" for name in names)
    outcome = expected or reference_session(data).run(None, feeds)
    return Case(",".join([op, given, *settings]), data, feeds, outcome, rtol=1e-3, atol=1e-4)


def standard(op: str, *inputs: Array, **attributes: Any) -> Array:
    return standard_case(op, 21, [np.ascontiguousarray(x) for x in inputs], **attributes).outputs[0]


def i32(*values: int) -> Array:
    return np.array(values, np.int32)


def codes(*dims: int, dtype: type = np.uint8) -> Array:
    limits: Any = np.iinfo(dtype)
    return integers(limits.min, limits.max + 1, *dims, dtype=dtype)


def small_codes(*dims: int, dtype: type = np.int8) -> Array:
    """Of seven bits, since ONNX Runtime's products of eight saturate on some processors."""
    return codes(*dims, dtype=dtype) // 2


def scales(*dims: int) -> Array:
    return np.asarray(RANDOM.uniform(0.01, 0.03, dims), np.float32)


def padding_mask(*dims: int) -> Array:
    mask = integers(0, 2, *dims, dtype=np.int32)
    mask[..., 0] = 1
    return mask


def attention() -> Iterator[Case]:
    x, w, b = normal(2, 4, 16), normal(16, 48) / 4, normal(48)
    masks = [None, i32(4, 2), i32(4, 3, 0, 1), padding_mask(2, 4), padding_mask(2, 4, 4)]
    for mask in masks:
        yield case("Attention", [x, w, b, mask], weights=[1, 2], num_heads=2)
    for mask in (None, padding_mask(2, 7)):
        past = [x, w, b, mask, normal(2, 2, 2, 3, 8)]
        yield case("Attention", past, 2, num_heads=2, unidirectional=1, scale=0.3)
        yield case("Attention", past, 2, num_heads=2, mask_filter_value=-2.0)
    yield case("Attention", [x, w, b, None, None, normal(1, 2, 4, 4)], num_heads=2)
    yield case("Attention", [x, w, b], num_heads=2, qkv_hidden_sizes=[12, 12, 24])
    angles = np.outer(np.arange(4), 10_000 ** -(np.arange(4) / 4)).astype(np.float32)
    *turned, values = (part.copy() for part in np.split(x @ w + b, 3, axis=2))
    caches = [np.array([0]), np.cos(angles), np.sin(angles)]
    turned = [case("RotaryEmbedding", [part, *caches]).outputs[0] for part in turned]
    answer = case("MultiHeadAttention", [*turned, values], num_heads=2).outputs
    yield case("Attention", [x, w, b], expected=answer, num_heads=2, do_rotary=1)
    for scale, zero in ((scales(), np.array(3, np.int8)), (scales(48), small_codes(48))):
        quantised = [codes(2, 4, 16), small_codes(16, 48), b, scales() / 4, scale / 4, masks[3]]
        yield case("QAttention", [*quantised, np.array(120, np.uint8), zero], weights=[1], num_heads=2)

    keys, values = normal(2, 5, 16), normal(2, 5, 24)
    for mask in (None, i32(5, 2), padding_mask(2, 5), padding_mask(2, 4, 5)):
        yield case("MultiHeadAttention", [x, keys, values, normal(56), mask], num_heads=2)
    yield case("MultiHeadAttention", [x, keys, values, None, None, normal(2, 1, 4, 5)], num_heads=2)
    yield case("MultiHeadAttention", [x, normal(2, 2, 5, 8), normal(2, 2, 5, 8), b], num_heads=2)
    for causal in (0, 1):
        cached = [
            x,
            normal(2, 4, 16),
            normal(2, 4, 16),
            b,
            None,
            None,
            normal(2, 2, 3, 8),
            normal(2, 2, 3, 8),
        ]
        yield case("MultiHeadAttention", cached, 3, num_heads=2, unidirectional=causal)
    packed = normal(2, 4, 2, 3, 8)
    apart = [packed[:, :, :, part].reshape(2, 4, 16) for part in range(3)]
    answer = case("MultiHeadAttention", apart, num_heads=2).outputs
    yield case("MultiHeadAttention", [packed], expected=answer, num_heads=2)
    yield case("MultiHeadAttention", [apart[0], packed[:, :, :, 1:].copy()], expected=answer, num_heads=2)


def grouped_attention() -> Iterator[Case]:
    heads: dict[str, Any] = {"num_heads": 4, "kv_num_heads": 2}
    angles = normal(16, 8)
    caches = [np.cos(angles), np.sin(angles)]
    # A prompt, a token of two sequences, a second prompt, and a token in a cache with room to spare.
    for batch, new, held, ends in ((2, 4, 0, (4, 4)), (2, 1, 5, (6, 3)), (1, 3, 4, (7,)), (1, 1, 9, (5,))):
        parts = [normal(batch, new, width) for width in (64, 32, 32)]
        past = [normal(batch, 2, held, 16) for _ in range(2)]
        for cache in past:
            for sequence, end in enumerate(ends):
                cache[sequence, :, end - new :] = 0
        rest = [*past, i32(*ends) - 1, np.array(max(ends), np.int32)]
        variants: tuple[dict[str, Any], ...] = (
            {},
            {"local_window_size": 2},
            {"softcap": 1.5, "scale": 0.4},
            {"smooth_softmax": 1},
        )
        for more in variants:
            yield case("GroupQueryAttention", [*parts, *rest], 3, **heads, **more)
        for interleaved in (0, 1):
            packed = [np.concatenate(parts, 2), None, None, *rest, *caches]
            yield case("GroupQueryAttention", packed, 3, do_rotary=1, rotary_interleaved=interleaved, **heads)
        extras = [None, None, None, normal(batch, 1, new, max(ends)), normal(4)]
        yield case("GroupQueryAttention", [*parts, *rest, *extras], 3, softcap=2.0, **heads)
        if held:
            placed = [*parts, *rest, *caches, integers(0, 16, batch, new)]
            yield case("GroupQueryAttention", placed, 3, do_rotary=1, **heads)
    for more in combinations(interleaved=[0, 1], rotary_embedding_dim=[0, 8]):
        narrow = [cache[:, : more["rotary_embedding_dim"] // 2 or 8].copy() for cache in caches]
        yield case("RotaryEmbedding", [normal(2, 3, 32), integers(0, 16, 2, 3), *narrow], num_heads=2, **more)
        yield case("RotaryEmbedding", [normal(2, 2, 3, 16), np.array([5]), *narrow], num_heads=2, **more)
    yield case("RotaryEmbedding", [normal(2, 3, 32), integers(0, 16, 2, 3), *caches])


def normalisations() -> Iterator[Case]:
    x, row = normal(2, 3, 8), normal(8)
    for skip in (normal(2, 3, 8), normal(3, 8)):
        yield case("SkipLayerNormalization", [x, skip, row, normal(8), normal(8)], [0, 3])
        yield case("SkipSimplifiedLayerNormalization", [x, skip, row, normal(8)], [0, 3], epsilon=0.1)
    yield case("SkipLayerNormalization", [x, x, row])
    yield case("SimplifiedLayerNormalization", [x, row], 2)
    ids, tables = integers(0, 9, 2, 3, dtype=np.int32), [normal(9, 8), normal(5, 8)]
    mask = i32(1, 1, 1, 1, 0, 0).reshape(2, 3)
    yield case("EmbedLayerNormalization", [ids, ids % 2, *tables, normal(2, 8), row, normal(8), mask], 3)
    yield case("EmbedLayerNormalization", [ids, None, *tables, None, row, normal(8), None, ids % 5], 2)
    image, beta, bias, skip = normal(2, 3, 4, 8), normal(8), normal(8), normal(2, 8)

    def grouped(x: Array, activation: int) -> Array:
        y = standard("GroupNormalization", x.transpose(0, 3, 1, 2), row, beta, num_groups=2)
        return (y * standard("Sigmoid", y) if activation else y).transpose(0, 2, 3, 1)

    for activation in (0, 1):
        common: dict[str, Any] = {"groups": 2, "activation": activation}
        yield case("GroupNorm", [image, row, beta], expected=[grouped(image, activation)], **common)
        total = image + skip[:, None, None] + bias
        answers = [grouped(total, activation), total]
        yield case("SkipGroupNorm", [image, row, beta, skip, bias], 2, expected=answers, **common)


def fused() -> Iterator[Case]:
    x, bias, w = normal(2, 3, 8), normal(8), normal(8, 8)
    for op, inputs in (("Gelu", [x]), ("FastGelu", [x]), ("FastGelu", [x, bias]), ("BiasGelu", [x, bias])):
        yield case(op, inputs)
    yield case("QuickGelu", [x])
    yield case("QuickGelu", [x], alpha=1.0)
    yield case("BiasAdd", [x, bias, x * 2], expected=[x * 3 + bias])
    value, gate = np.split(x + bias, 2, axis=2)
    yield case("BiasSplitGelu", [x, bias], expected=[value * standard("Gelu", gate)])
    yield case("GemmFastGelu", [x, w, bias], expected=[standard("Gelu", x @ w + bias, approximate="tanh")])
    for flags in combinations(transA=[0, 1], transB=[0, 1], transBatchA=[0, 1], transBatchB=[0, 1]):
        yield case("FusedMatMul", [normal(3, 3, 3, 3), normal(3, 3, 3, 3)], alpha=0.5, **flags)
    yield case("FusedGemm", [x[0], w, bias], activation="Relu", transB=1, beta=2.0)
    yield case("FusedGemm", [x[0], w], activation="HardSigmoid", activation_alpha=0.3, activation_beta=0.4)
    image, kernel = normal(1, 4, 6, 5), normal(8, 2, 3, 3)
    window: dict[str, Any] = {"group": 2, "pads": [1, 1, 1, 1]}
    for name, parameters in (("Relu", None), ("Clip", [-1.0, 2.0]), ("LeakyRelu", [0.2]), ("Tanh", None)):
        inputs = [image, kernel, bias, normal(1, 8, 6, 5)]
        yield case("FusedConv", inputs, activation=name, activation_params=parameters, **window)
    first = (image, kernel, standard("Conv", image, kernel, bias, **window))
    *last, answer = (each.transpose(0, 2, 3, 1).copy() for each in first)
    yield case("NhwcConv", [last[0], last[1], bias], expected=[answer], **window)


def blocks() -> Iterator[Case]:
    for bits in (2, 4, 8):
        for inner, count in ((64, 2), (72, 3)):
            common = [normal(2, 3, inner), codes(5, count, 4 * bits), scales(5 * count)]
            sizes: dict[str, Any] = {"K": inner, "N": 5, "bits": bits, "block_size": 32}
            yield case("MatMulNBits", common, weights=[1, 2], **sizes)
            zeros = codes(5, -(-count * bits // 8))
            yield case("MatMulNBits", [*common, zeros, None, normal(5)], weights=[1, 2, 3], **sizes)
        packing: dict[str, Any] = {"bits": bits, "block_size": 16, "weights": [0, 2, 3]}
        for given in (None, codes(6, bits // 2)):
            inputs = [codes(6, 8 * bits), integers(-6, 6, 2, 3), scales(6, 4), given]
            yield case("GatherBlockQuantized", inputs, **packing)
    common = [normal(3, 64), codes(5, 2, 16), scales(10)]
    sizes = {"K": 64, "N": 5, "block_size": 32}
    yield case("MatMulNBits", [*common, normal(10) + 8], **sizes)
    yield case(
        "MatMulNBits", [*common, None, RANDOM.permutation(np.arange(64, dtype=np.int32) // 32)], **sizes
    )
    for kind in (0, 1):
        inputs = [normal(2, 3, 21), codes(53), scales(7) * 50]
        yield case("MatMulBnb4", inputs, weights=[1, 2], K=21, N=5, block_size=16, quant_type=kind)


def dynamic() -> Iterator[Case]:
    for columns in ((), (5,)):
        b = [small_codes(16, 5), scales(*columns), small_codes(*columns)]
        yield case("DynamicQuantizeMatMul", [normal(2, 3, 16), *b, normal(5)], weights=[1, 2, 3])
        a = [codes(2, 3, 16), scales(), codes()]
        yield case("MatMulIntegerToFloat", [each for pair in zip(a, b, strict=True) for each in pair])
    for direction, each in (("forward", (1,)), ("bidirectional", (2,)), ("bidirectional", (2, 12))):
        count = each[0]
        inputs = [normal(4, 1, 5), small_codes(count, 5, 12), small_codes(count, 3, 12), normal(count, 24)]
        parameters = [scales(*each), np.zeros(each, np.int8), scales(*each), np.zeros(each, np.int8)]
        given = [*inputs, None, normal(count, 1, 3), None, None, *parameters]
        yield case("DynamicQuantizeLSTM", given, 3, weights=[1, 2], hidden_size=3, direction=direction)


def static() -> Iterator[Case]:
    for dtype in (np.uint8, np.int8):

        def grid(dtype: type = dtype) -> list[Array]:
            return [scales(), codes(dtype=dtype)]

        x, y = ([codes(2, 3, 4, 4, dtype=dtype), *grid()] for _ in range(2))
        for op in ("QLinearAdd", "QLinearMul"):
            yield case(op, [*x, codes(4, dtype=dtype), *grid(), *grid()])
        yield case("QLinearSigmoid", [*x, *grid()])
        yield case("QLinearLeakyRelu", [*x, *grid()], alpha=0.3)
        yield case("QLinearConcat", [*grid(), *x, *y], axis=1)
        yield case("QLinearWhere", [normal(4) > 0, *x, *y, *grid()])
        unit: list[Array] = [np.array(1 / 256, np.float32), np.array(np.iinfo(dtype).min, dtype)]
        for opset in (11, 13):
            yield case("QLinearSoftmax", [*x, *unit], axis=2, opset=opset)
        for last in (0, 1):
            yield case("QLinearGlobalAveragePool", [*x, *grid()], channels_last=last)
            window: dict[str, Any] = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "channels_last": last}
            yield case("QLinearAveragePool", [*x, *grid()], **window)
        b = [small_codes(5, 16), scales(5), np.zeros(5, np.int8), integers(-99, 99, 5, dtype=np.int32)]
        for result in ([], [np.array(0.2, np.float32), codes(dtype=dtype)]):
            yield case("QGemm", [codes(3, 16, dtype=dtype), *grid(), *b, *result], transB=1, alpha=0.5)
        kernel = [small_codes(5, 4, 2, 2), scales(5), np.zeros(5, np.int8), np.array(0.2, np.float32), x[2]]
        yield case("QLinearConv", [*x, *kernel], channels_last=1)
        yield case("QuantizeLinear", [normal(2, 3), *grid()])
        yield case("DequantizeLinear", x)


def experts() -> Iterator[Case]:
    x, logits = normal(2, 3, 32), normal(6, 4)
    for more in combinations(activation_type=["relu", "gelu", "silu"], normalize_routing_weights=[0, 1]):
        layers = [normal(4, 16, 32) / 4, normal(4, 16), normal(4, 32, 16) / 4, normal(4, 32)]
        yield case("MoE", [x, logits, *layers], weights=[2, 4], k=2, **more)
    gated: dict[str, Any] = {"activation_type": "swiglu", "swiglu_fusion": 1, "k": 2, "swiglu_limit": 1.5}
    gated |= {"activation_alpha": 1.702, "activation_beta": 1.0}
    yield case("MoE", [x, logits, normal(4, 32, 32) / 4, None, normal(4, 32, 16) / 4], **gated)
    for more in combinations(
        expert_weight_bits=[4, 8], block_size=[None, 16], normalize_routing_weights=[0, 1]
    ):
        bits, each = more["expert_weight_bits"], (2,) if more["block_size"] else ()
        packed, plain = [], []
        for rows in (64, 32):
            whole, scale = (
                integers(0, 2**bits, 4, rows, 32, dtype=np.uint8),
                scales(4, rows, *each) * 4 / bits,
            )
            spread = scale.reshape(4, rows, -1).repeat(more["block_size"] or 32, axis=2)
            plain += [(whole.astype(np.float32) - 2 ** (bits - 1)) * spread, normal(4, rows)]
            packed += [whole if bits == 8 else whole[..., ::2] | whole[..., 1::2] << 4, scale, plain[-1]]
        # ONNX Runtime's QMoE always normalises on a CPU, and is inexact for 8-bit blocks, unlike its MoE.
        normalises = more["normalize_routing_weights"]
        exact = case("MoE", [x, logits, *plain], normalize_routing_weights=normalises, **gated).outputs
        answer = None if normalises and not (bits == 8 and each) else exact
        yield case("QMoE", [x, logits, *packed], weights=[2, 3, 5, 6], expected=answer, **gated, **more)


def main() -> int:
    options = argument_parser(__doc__).parse_args()
    families = (attention, grouped_attention, normalisations, fused, blocks, dynamic, static, experts)
    cases = [each for family in families for each in family()]
    return check_generated(cases, options)


if __name__ == "__main__":
    sys.exit(main())
