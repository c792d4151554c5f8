"""Real models in f16, with fixed shapes and in an opset that other compilers read too."""

from collections.abc import Mapping
from pathlib import Path

import onnx
from onnx import version_converter

from scripts.support import models

OPSET = 17


def minilm() -> Path:
    lengths = {"batch_size": 1, "sequence_length": models.SEQUENCE_LENGTH}
    return converted("minilm", models.minilm().path, lengths)


def resnet50() -> Path:
    return converted("resnet50", models.seeded("resnet50").path, {})


def converted(name: str, source: Path, lengths: Mapping[str, int]) -> Path:
    from onnxruntime.tools.onnx_model_utils import make_dim_param_fixed
    from onnxruntime.transformers.float16 import convert_float_to_float16

    path = models.FOLDER / f"{name}_f16.onnx"
    if not path.exists():
        model = onnx.load(source)
        for dimension, length in lengths.items():
            make_dim_param_fixed(model.graph, dimension, length)
        for index, node in enumerate(model.graph.node):
            node.name = node.name or f"{node.op_type}_{index}"
        model = convert_float_to_float16(version_converter.convert_version(model, OPSET))
        models.FOLDER.mkdir(parents=True, exist_ok=True)
        onnx.save(model, path.with_suffix(".partial"))
        path.with_suffix(".partial").rename(path)
    return path
