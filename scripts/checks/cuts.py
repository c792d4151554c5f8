"""Holds what `mxray cut` writes to ONNX's checker, and to the whole model's tensors in ONNX Runtime.

Usage: python -m scripts.checks.cuts [WORD]...    runs the checks whose names hold any WORD, or all
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper

from scripts.support import models
from scripts.support.common import (
    Array,
    Checks,
    Inputs,
    mxray,
    records,
    reference_session,
    require,
    scratch_folder,
)

TOLERANCE = 1e-3
"""Of the largest value of each output."""

MINILM_PLACES = {
    "embeddings": ["/embeddings/LayerNorm/*"],
    "softmax": ["/encoder/layer.2/attention/self/Softmax"],
    "reshape": ["/encoder/layer.1/attention/self/Reshape_3"],
    "shapes": ["/encoder/layer.0/attention/self/Shape*", "/encoder/layer.0/attention/self/Concat*"],
    "layer": ["/encoder/layer.5/*"],
    "scattered": ["*/intermediate_act_fn/Erf", "/encoder/layer.3/output/dense/MatMul"],
}

OLD = """
<ir_version: 3, opset_import: ["": 8]>
old (float[2,3] x, float[3] w, float[3] b) => (float[6] y) <float[3] w = {1,2,3}, float[3] b = {4,5,6}> {
    [before] a = Relu(x)
    [folded] v = Neg(w)
    [constant] s = Constant<value = int64[1] {6}>()
    [cut_scale] m = Mul(a, v)
    [cut_shift] n = Add(m, b)
    [cut_reshape] y = Reshape(n, s)
}"""

NESTED = """
<ir_version: 10, opset_import: ["": 21, "local": 1]>
nested (float[2,3] x) => (float[2,3] y, float[2,3] z) <float[3] w = {1,2,3}, int64 trips = {3}> {
    [before] a = Relu(x)
    [sum] total = ReduceSum<keepdims = 0>(a)
    [test] is_set = Cast<to = 9>(total)
    [branch] b = If(is_set) <
        then_branch = taken () => (float[2,3] t) <float[3] inner = {7,8,9}> {
            [inner_first] u = Mul(a, w)
            [inner_second] t = Add(u, inner)
        },
        else_branch = other () => (float[2,3] e) { [inner_other] e = Neg(x) }
    >
    [loop] c = Loop(trips, , b) <
        body = step (int64 i, bool go, float[2,3] v) => (bool on, float[2,3] next) {
            on = Identity(go)
            next = Add(v, a)
        }
    >
    [call] y = local.Outer(c)
    [split] parts = SplitToSequence(c)
    [join] z = ConcatFromSequence<axis = 0>(parts)
    [narrow] half = Cast<to = 16>(a)
    [widen] wide = Cast<to = 1>(half)
}
<domain: "local", opset_import: ["": 21, "local": 1]>
Outer (p) => (q) { r = local.Inner(p) q = Neg(r) }
<domain: "local", opset_import: ["": 21]>
Inner (p) => (q) { k = Constant<value = float[3] {2,3,4}>() q = Mul(p, k) }
<domain: "local", opset_import: ["": 21]>
Unused (p) => (q) { q = Abs(p) }"""

SMALL_PLACES = {
    "old IR": (OLD, ["cut_*"]),
    "captures": (NESTED, ["branch", "loop"]),
    "inside a branch": (NESTED, ["inner_*"]),
    "functions": (NESTED, ["call"]),
    "sequence": (NESTED, ["split", "join"]),
    "bf16": (NESTED, ["widen"]),
}


def whole_values(path: Path, inputs: Inputs, names: Sequence[str]) -> list[Array]:
    """Tensors of the main graph or, of the branch that holds them, what it returns."""
    model = onnx.load(path)
    for node in model.graph.node:
        for branch in (attribute.g for attribute in node.attribute if node.op_type == "If"):
            outer = dict(zip((value.name for value in branch.output), node.output, strict=True))
            names = [outer.get(name, name) for name in names]
    returned = {value.name for value in model.graph.output}
    model.graph.output.extend(helper.make_empty_tensor_value_info(it) for it in set(names) - returned)
    return list(reference_session(model.SerializeToString()).run(names, inputs))


def cut_matches(path: Path, inputs: Inputs, nodes: Sequence[str]) -> str:
    with scratch_folder() as folder:
        np.savez(folder / "whole.npz", allow_pickle=False, **inputs)
        flags = ["--device=host", f"--input={folder}/whole.npz", *(f"--node={node}" for node in nodes)]
        (report,) = records("cut", path, "-o", folder / "cut", *flags)
        model, arrays = (Path(file["path"]) for file in report["files"])
        onnx.checker.check_model(model, full_check=True)
        names = [output["name"] for output in report["outputs"]]
        theirs = reference_session(model).run(names, dict(np.load(arrays)))
        mxray("run", model, "--device=host", "--input", arrays, "-o", folder / "ours.npz")
        ours = dict(np.load(folder / "ours.npz"))
    for name, expected, actual in zip(names, whole_values(path, inputs, names), theirs, strict=True):
        for runner, values in ("ONNX Runtime", actual), ("mxray", ours[name]):
            is_alike = (values.dtype, values.shape) == (expected.dtype, expected.shape)
            is_close = is_alike and np.allclose(values, expected, 0, TOLERANCE * np.abs(expected).max())
            require(is_close, f"{name} differs in {runner}")
    model_bytes, input_bytes = (file["bytes"] for file in report["files"])
    return f"{len(report['nodes'])} nodes in {model_bytes} bytes, with {input_bytes} of inputs"


def of_minilm(source: Callable[[], models.Model], nodes: Sequence[str]) -> str:
    return cut_matches(source().path, models.sentences(2, 8), nodes)


def of_text(text: str, nodes: Sequence[str]) -> str:
    """Every float weight is saved outside the model, so the cut must bring it in."""
    model = onnx.parser.parse_model(text)
    attributes = [attribute for node in model.graph.node for attribute in node.attribute]
    graphs = [model.graph, *(attribute.g for attribute in attributes if attribute.HasField("g"))]
    for tensor in (it for graph in graphs for it in graph.initializer if it.data_type == it.FLOAT):
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name))
    with scratch_folder() as folder:
        onnx.save(model, folder / "model.onnx", save_as_external_data=True, size_threshold=0)
        return cut_matches(folder / "model.onnx", {"x": np.arange(-2, 4, dtype="f").reshape(2, 3)}, nodes)


def main() -> None:
    checks = Checks(sys.argv[1:])
    for name, nodes in MINILM_PLACES.items():
        checks.run(f"minilm {name}", of_minilm, models.minilm, nodes)
    for name, (text, nodes) in SMALL_PLACES.items():
        checks.run(name, of_text, text, nodes)
    checks.finish()


if __name__ == "__main__":
    main()
