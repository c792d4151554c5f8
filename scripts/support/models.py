"""The real models that mxray is checked on, with inputs for them. They are kept in target/models."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import numpy_helper

from scripts.support.common import ROOT, Array, Inputs

FOLDER = Path(os.environ.get("MXRAY_MODELS", ROOT / "target/models"))
LIGHT_GRAPHS = [
    *("resnet50", "squeezenet", "densenet121", "shufflenet", "inception_v1", "inception_v2"),
    *("bvlc_alexnet", "zfnet512", "vgg19"),
]
SEQUENCE_LENGTH = 128


@dataclass(frozen=True)
class Model:
    path: Path
    inputs: Callable[[int], Inputs]
    """Makes inputs from a seed."""
    flags: Sequence[str] = ()
    """What `mxray compile` needs to know."""


def minilm(file: str = "model.onnx") -> Model:
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"))
    return Model(path, sentence, ["--dim", "batch_size=1", "--dim", f"sequence_length={SEQUENCE_LENGTH}"])


def free_minilm(longest: int = 512) -> Model:
    return replace(minilm(), flags=["--dim=batch_size=1..8", f"--dim=sequence_length=1..{longest}"])


def quantized_minilm() -> Model:
    return minilm("model_quantized.onnx")


def sentence(seed: int) -> Inputs:
    """Random words, then padding."""
    random = np.random.default_rng(seed)
    mask = (np.arange(SEQUENCE_LENGTH)[None] < random.integers(80, 120)).astype(np.int64)
    ids = random.integers(1000, 30000, mask.shape) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def sentences(batch: int, length: int) -> Inputs:
    """Random words, with more padding in each row."""
    mask = (np.arange(length) < length - np.arange(batch)[:, None]).astype(np.int64)
    ids = np.random.default_rng(0).integers(1000, 30000, mask.shape) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def image(seed: int) -> Array:
    """Coloured quarters with noise. Noise alone averages out, and all such images look alike to a network."""
    random = np.random.default_rng(seed)
    quarters = random.standard_normal((1, 3, 2, 2)).repeat(112, axis=2).repeat(112, axis=3)
    return (quarters + random.standard_normal(quarters.shape) / 2).astype(np.float32)


def light(name: str) -> Model:
    """One of the onnx package's graphs whose weights are ConstantOfShape nodes."""
    path = Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx"
    graph = onnx.load(path).graph
    (data,) = {value.name for value in graph.input} - {tensor.name for tensor in graph.initializer}
    return Model(path, lambda seed: {data: image(seed)})


@cache
def seeded(name: str) -> Model:
    """A light graph with random weights, and with logits as its output."""
    original = light(name)
    path = FOLDER / f"{name}.onnx"
    if not path.exists():
        model = onnx.load(original.path)
        seed_weights(model)
        if (last := model.graph.node[-1]).op_type == "Softmax":
            model.graph.output[0].name = last.input[0]
            model.graph.node.pop()
        FOLDER.mkdir(parents=True, exist_ok=True)
        onnx.save(model, path.with_suffix(".partial"))
        path.with_suffix(".partial").rename(path)
    return Model(path, original.inputs)


def seed_weights(model: onnx.ModelProto) -> None:
    graph = model.graph
    tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    shapes = {name: value.shape for name, value in tensors.items() if value.dtype == np.float32}
    shapes |= {n.output[0]: tuple(tensors[n.input[0]]) for n in graph.node if n.op_type == "ConstantOfShape"}
    nodes = [node for node in graph.node if node.op_type != "ConstantOfShape"]
    uses = {name: (node, position) for node in nodes for position, name in enumerate(node.input)}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        if name in uses:
            node, position = uses[name]
            while node.op_type in ("Unsqueeze", "Reshape"):
                node, position = uses[node.output[0]]
            tensors[name] = weight(random, shape, node.op_type, position)

    seeded_graph = onnx.helper.make_graph(
        nodes,
        graph.name,
        [value for value in graph.input if value.name not in tensors],
        graph.output,
        [numpy_helper.from_array(value, name) for name, value in tensors.items() if name in uses],
    )
    graph.CopyFrom(seeded_graph)
    model.ir_version = 4  # The first in which an initializer need not be an input.


def weight(random: np.random.Generator, shape: Sequence[int], op_type: str, position: int) -> Array:
    """Scaled for its use, so that the input's signal neither fades nor drowns in the biases."""
    noise = random.standard_normal(shape, np.float32)
    if (op_type, position) in (("Conv", 1), ("Gemm", 1)):
        filters = noise.reshape(-1, shape[-1] if op_type == "Gemm" else math.prod(shape[1:]))
        if op_type == "Gemm" or shape[1] > 1:
            # A filter that sums to zero cancels the offset that each ReLU adds whatever the input.
            filters -= filters.mean(axis=1, keepdims=True)
        return noise * np.float32(math.sqrt(2 / filters.shape[1]))
    is_factor = op_type == "Mul" or (op_type == "BatchNormalization" and position in (1, 4))
    return 1 + noise / 10 if is_factor else noise / 50
