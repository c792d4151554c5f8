"""Models as optimisers, quantisers and hubs give them out, with inputs for them."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from onnx import helper, version_converter

from scripts.support import models
from scripts.support.common import Inputs
from scripts.support.models import FOLDER, Model


def from_minilm(name: str, convert: Callable[[str, str], object]) -> Model:
    original, path = models.minilm(), FOLDER / f"minilm_{name}.onnx"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        convert(str(original.path), str(path))
    return replace(original, path=path)


def fused_minilm() -> Model:
    def convert(source: str, target: str) -> None:
        from onnxruntime.transformers.optimizer import optimize_model

        optimize_model(source, num_heads=12, hidden_size=384, opt_level=0).save_model_to_file(target)

    return from_minilm("fused", convert)


def saved_minilm() -> Model:
    def convert(source: str, target: str) -> None:
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath, options.log_severity_level = target, 3
        onnxruntime.InferenceSession(source, options)

    return from_minilm("saved", convert)


def four_bit_minilm(form: str) -> Model:
    """`form` is QOperator, which writes MatMulNBits, or QDQ, or bnb4."""

    def convert(source: str, target: str) -> None:
        from onnxruntime.quantization import QuantFormat, matmul_bnb4_quantizer, matmul_nbits_quantizer

        logging.disable(logging.INFO)  # They write a line for each node.
        if form == "bnb4":
            quantizer = matmul_bnb4_quantizer.MatMulBnb4Quantizer(onnx.load(source), 1, 64)
        else:
            # ONNX has 4-bit types from opset 21 on.
            model = version_converter.convert_version(onnx.load(source), 21)
            quantizer = matmul_nbits_quantizer.MatMulNBitsQuantizer(
                model, block_size=32, quant_format=QuantFormat[form]
            )
        quantizer.process()
        quantizer.model.save_model_to_file(target)

    return from_minilm(form.lower(), convert)


def piper() -> Model:
    def phonemes(seed: int) -> Inputs:
        ids = np.random.default_rng(seed).integers(3, 120, (1, 24))
        return {"input": ids, "input_lengths": np.array([24]), "scales": np.array([0, 1, 0], np.float32)}

    path = hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    return Model(Path(path), phonemes, ["--dim=batch_size=1", "--dim=phonemes=24"])


def kokoro(file: str) -> Model:
    def phonemes(seed: int) -> Inputs:
        random = np.random.default_rng(seed)
        return {
            "input_ids": np.pad(random.integers(43, 69, (1, 6)), [(0, 0), (1, 1)]),
            "style": random.standard_normal((1, 256), np.float32) / 10,
            "speed": np.ones(1, np.float32),
        }

    path = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", f"onnx/{file}")
    return Model(Path(path), phonemes, ["--dim=sequence_length=8"])


def quantized_whisper_encoder() -> Model:
    def spectrogram(seed: int) -> Inputs:
        return {"input_features": np.random.default_rng(seed).standard_normal((1, 80, 3000), np.float32)}

    path = hf_hub_download("Xenova/whisper-tiny", "onnx/encoder_model_quantized.onnx")
    return Model(Path(path), spectrogram, ["--shape=input_features=1,80,3000"])


def quantized_whisper_decoder() -> Model:
    """The branch of the merged decoder that takes no cache, as a model of its own."""

    def prompt(seed: int) -> Inputs:
        heard = np.random.default_rng(seed).standard_normal((1, 100, 384), np.float32)
        return {"input_ids": np.array([[50258, 50259, 50359, 50363]]), "encoder_hidden_states": heard}

    path = FOLDER / "whisper_decoder.onnx"
    if not path.exists():
        model = onnx.load(hf_hub_download("Xenova/whisper-tiny", "onnx/decoder_model_merged_quantized.onnx"))
        choice = next(node for node in model.graph.node if node.op_type == "If")
        branch = next(attribute.g for attribute in choice.attribute if attribute.name == "else_branch")
        nodes = [*(node for node in model.graph.node if node.op_type != "If"), *branch.node]
        weights = [*model.graph.initializer, *branch.initializer]
        graph = helper.make_graph(nodes, "decoder", model.graph.input[:2], branch.output[:1], weights)
        FOLDER.mkdir(parents=True, exist_ok=True)
        onnx.save(
            helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version), path
        )
    return Model(path, prompt, ["--shape=input_ids=1,4", "--shape=encoder_hidden_states=1,100,384"])
