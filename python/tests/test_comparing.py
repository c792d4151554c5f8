import pickle
import sys

import mxray
import numpy as np
import onnx
import pytest
from conftest import MODELS, command, inputs, model
from onnx import numpy_helper
from test_reading import assert_same

ENCODER = MODELS / "encoder.onnx"


def scaled():
    """The encoder with one weight 2% too large, and the node that reads it."""
    changed = onnx.load(ENCODER)
    node = [node for node in changed.graph.node if node.op_type == "MatMul"][-1]
    [weight] = [it for it in changed.graph.initializer if it.name in node.input]
    weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight) * np.float32(1.02), weight.name))
    return changed, node.name


def test_onnx_runtime_is_the_default_reference():
    comparison = mxray.compare(ENCODER, inputs("encoder"))
    assert comparison.passes and not comparison.causes and len(comparison) > 100
    assert not any(tensor.reference_recomputed for tensor in comparison)
    assert 0 < max(tensor.error for tensor in comparison) < 1e-4
    assert not mxray.compare(ENCODER, inputs("encoder"), tolerance=0).passes


def test_without_it_the_plain_kernels_are(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.warns(mxray.Notice, match="ONNX Runtime is not installed"):
        assert mxray.compare(ENCODER, inputs("encoder")).passes


def test_any_reference_finds_the_cause(encoder_file, tmp_path):
    (changed, node), feed = scaled(), inputs("encoder")
    tensors = mxray.reference_tensors(ENCODER, feed)
    np.savez(tmp_path / "tensors.npz", **tensors)
    for reference in ENCODER, onnx.load(ENCODER), encoder_file, tensors, tmp_path / "tensors.npz":
        comparison = mxray.compare(changed, feed, reference)
        assert not comparison.passes and [cause.symbols for cause in comparison.causes] == [[node]]
    assert repr(comparison).startswith(f"{node} is the first to diverge")
    assert not mxray.compare(changed, feed, ENCODER, ignore=node).causes


def test_rows_are_the_commands(encoder_file, tmp_path):
    onnx.save(scaled()[0], tmp_path / "scaled.onnx")
    np.savez(tmp_path / "inputs.npz", **inputs("encoder"))
    comparison = mxray.compare(tmp_path / "scaled.onnx", inputs("encoder"), encoder_file)
    flags = "--input", tmp_path / "inputs.npz"
    assert_same(comparison, "compare", encoder_file, tmp_path / "scaled.onnx", *flags, status=1)
    np.savez(tmp_path / "tensors.npz", **mxray.reference_tensors(ENCODER, inputs("encoder")))
    command("run", encoder_file, *flags, "--expect", tmp_path / "tensors.npz")


def test_external_data_is_found_beside_the_model(tmp_path):
    onnx.save(onnx.load(ENCODER), tmp_path / "model.onnx", save_as_external_data=True, size_threshold=256)
    assert mxray.compare(tmp_path / "model.onnx", inputs("encoder")).passes


def test_a_program_needs_a_reference(encoder_file):
    with pytest.raises(mxray.UsageError, match="needs a reference"):
        mxray.compare(encoder_file, inputs("encoder"))


def test_a_comparison_is_true_if_it_passes_in_another_process_too():
    failing = mxray.compare(scaled()[0], inputs("encoder"), ENCODER)
    copy = pickle.loads(pickle.dumps(failing))
    assert not failing and not copy and len(copy) > 100
    assert (copy, copy.causes, repr(copy)) == (failing, failing.causes, repr(failing))


def test_both_sides_take_numbers_lists_and_wider_floats():
    scaling = model("""(float16[2] x, float16 scale, int32[1] at) => (float16[1] y) {
        scaled = Mul(x, scale)
        y = Gather(scaled, at)
    }""")
    feed = {"x": np.float32([0.1, 0.7]), "scale": 3}
    assert mxray.compare(scaling, feed, constants={"at": [1]})
    assert mxray.reference_tensors(scaling, {**feed, "at": [1]})["y"] == np.float16(0.7) * 3
