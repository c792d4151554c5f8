"""Checks mxray on exports from PyTorch: distilgpt2 (by its newer exporter), ViT, a detector and SmolLM2.

Usage: python -m scripts.checks.exports [WORD]...    runs the checks whose names hold any WORD, or all

Not run by CI. Needs torch, torchvision, transformers and onnxscript besides requirements.txt. The first
export of SmolLM2 needs optimum-onnx, and that in 4 bits onnxruntime-genai; each asks for its own
version of transformers.
"""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import torchvision
import transformers

from scripts.checks.models import compiled, outputs_match
from scripts.checks.published import matches, with_fates
from scripts.checks.shapes import expected_outputs, run, worst_error
from scripts.support.common import Checks, Inputs, execute, mxray, records, reference_session, require
from scripts.support.models import FOLDER, Model, image

STACK_TRACE = "pkg.torch.onnx.stack_trace"


class Logits(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """A model with one tensor in and one out."""

    def __init__(self, model: Any, **options: object) -> None:
        super().__init__()
        self.model = model
        self.options = options

    def forward(self, x: Any) -> Any:
        return self.model(x, **self.options).logits


def exported(name: str, load: Callable[[], Logits], inputs: Callable[[int], Inputs], dynamo: bool) -> Model:
    path = FOLDER / name / f"{name}.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        example = inputs(0)
        tensors = tuple(map(torch.from_numpy, example.values()))
        torch.onnx.export(load().eval(), tensors, path, input_names=list(example), dynamo=dynamo)
    return Model(path, inputs)


def distilgpt2() -> Model:
    def load() -> Logits:
        return Logits(transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2"), use_cache=False)

    def tokens(seed: int) -> Inputs:
        return {"input_ids": np.random.default_rng(seed).integers(50000, size=(1, 32))}

    return exported("distilgpt2", load, tokens, dynamo=True)


def vit() -> Model:
    def load() -> Logits:
        return Logits(transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224"))

    return exported("vit", load, lambda seed: {"pixel_values": image(seed)}, dynamo=False)


def trace_ends_in_python() -> str:
    model = distilgpt2()
    node = next(n for n in onnx.load(model.path, load_external_data=False).graph.node if n.op_type == "Tanh")
    stack = next(entry.value for entry in node.metadata_props if entry.key == STACK_TRACE)
    file, line = re.findall(r'File "(.*)", line (\d+)', stack)[-1]
    with compiled(model) as program:
        dispatch = next(
            r for r in records("dump", program, "--symbols") if r["kernel"] and node.name in r["symbols"]
        )
        for question in ("--node", node.name), ("--instruction", str(dispatch["index"])):
            answer = mxray("trace", program, *question)
            require(
                re.search(rf"{re.escape(Path(file).name)}\D+{line}\b", answer),
                f"no {file}:{line} in\n{answer}",
            )
    return f"{node.name} comes from {Path(file).name}:{line}"


def detector() -> Model:
    """SSDLite with seeded weights. Its NonMaxSuppression decides how many boxes come out."""

    def picture(seed: int) -> Inputs:
        return {"images": image(seed)}

    path = FOLDER / "ssdlite.onnx"
    if not path.exists():
        torch.manual_seed(0)
        network = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
            weights=None, weights_backbone=None, num_classes=4, score_thresh=0.4
        )
        # With the statistics of real activations, the scores are far enough apart to have one order.
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1
        batch = torch.from_numpy(np.concatenate([image(seed) for seed in range(8)]))
        network.head(list(network.backbone(network.transform(batch)[0].tensors).values()))
        torch.onnx.export(network.eval(), (batch[:1],), path, input_names=["images"], dynamo=False)
    return Model(path, picture)


SMOLLM2 = "HuggingFaceTB/SmolLM2-135M"
FREE_CACHE = ["--dim=*=1..", "--dim=past_sequence_length=0.."]


def smollm2() -> Model:
    path = FOLDER / "smollm2/model.onnx"
    if not path.exists():
        task = "--task=text-generation-with-past"
        execute("optimum-cli", "export", "onnx", "--model", SMOLLM2, task, path.parent)
    return Model(path, lambda _: {}, FREE_CACHE)


def four_bit_smollm2(exact: bool) -> Model:
    """As it is written, ONNX Runtime may round each product's activations to 8 bits, and does."""
    path = FOLDER / "smollm2_int4/model.onnx"
    if not path.exists():
        options = "-p", "int4", "-e", "cpu", "--extra_options", "hf_token=false"
        builder = "onnxruntime_genai.models.builder"
        execute(sys.executable, "-m", builder, "-m", f"{SMOLLM2}-Instruct", "-o", path.parent, *options)
    if exact:
        model = onnx.load(path, load_external_data=False)
        for attribute in (each for node in model.graph.node for each in node.attribute):
            if attribute.name == "accuracy_level":
                attribute.i = 1
        onnx.save(model, path := path.with_stem("exact"))
    return Model(path, lambda _: {}, [*FREE_CACHE, "--dim=kv_cache_dim=64"])


def generates(source: Callable[[], Model], is_exact: bool = True, steps: int = 20) -> str:
    """One file takes the prompt, and then each token with the cache that it made itself."""
    model = source()
    session = reference_session(model.path)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(model.path.with_name("tokenizer.json"))
    )
    prompt = np.array([tokenizer.encode("A debug symbol is")])
    names = {it.name for it in session.get_inputs()}
    caches = [name for name in names if name.startswith("past_key_values")]

    def generate(step: Callable[[Inputs], Inputs]) -> tuple[list[int], Inputs]:
        tokens, new, cache = [], prompt, {it: np.zeros((1, 3, 0, 64), np.float32) for it in caches}
        for end in range(prompt.size, prompt.size + steps + 1):
            places = {
                "attention_mask": np.ones((1, end), np.int64),
                "position_ids": np.arange(end)[None, -new.size :],
            }
            outputs = step({"input_ids": new, **{it: places[it] for it in names & places.keys()}, **cache})
            new = outputs["logits"][:, -1:].argmax(-1)
            cache = {it: outputs[it.replace("past_key_values", "present")] for it in caches}
            tokens.append(new.item())
        return tokens, outputs

    with with_fates(model) as program:
        ours, last = generate(lambda inputs: run(program, inputs))
    theirs, expected = generate(lambda inputs: expected_outputs(session, inputs))
    require(ours == theirs, f"the tokens are {ours}, not {theirs}")
    error = f"; the last outputs are within {worst_error(last, expected):.1e}" if is_exact else ""
    return f"{tokenizer.decode(ours)!r}{error}"


def main() -> None:
    checks = Checks(sys.argv[1:])
    checks.run("distilgpt2 outputs", outputs_match, distilgpt2)
    checks.run("distilgpt2 trace", trace_ends_in_python)
    checks.run("vit outputs", outputs_match, vit)
    checks.run("detector outputs", matches, detector)
    checks.run("fp32 smollm2", generates, smollm2)
    checks.run("int4 smollm2, exact", generates, lambda: four_bit_smollm2(True))
    checks.run("int4 smollm2, as written", generates, lambda: four_bit_smollm2(False), False)
    checks.finish()


if __name__ == "__main__":
    main()
