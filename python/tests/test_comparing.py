import sys

import mxray
import numpy as np
import onnx
import pytest
from conftest import MODELS, command, inputs
from onnx import numpy_helper
from test_reading import assert_same

ENCODER = MODELS / "encoder.onnx"


def scaled():
    """The encoder with one weight 2% too large, and the node that reads it."""
    model = onnx.load(ENCODER)
    node = [node for node in model.graph.node if node.op_type == "MatMul"][-1]
    [weight] = [it for it in model.graph.initializer if it.name in node.input]
    weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight) * np.float32(1.02), weight.name))
    return model, node.name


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
    (model, node), feed = scaled(), inputs("encoder")
    tensors = mxray.reference_tensors(ENCODER, feed)
    np.savez(tmp_path / "tensors.npz", **tensors)
    for reference in ENCODER, onnx.load(ENCODER), encoder_file, tensors, tmp_path / "tensors.npz":
        comparison = mxray.compare(model, feed, reference)
        assert not comparison.passes and [cause.symbols for cause in comparison.causes] == [[node]]
    assert repr(comparison).startswith(f"{node} is the first to diverge")
    assert not mxray.compare(model, feed, ENCODER, ignore=node).causes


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
