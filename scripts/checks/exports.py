"""Checks mxray on PyTorch's exports of distilgpt2 (by its newer exporter), ViT (by the older) and SmolLM2.

Usage: python -m scripts.checks.exports [WORD]...    runs the checks whose names hold any WORD, or all

Not run by CI. Needs torch, transformers, onnxscript and optimum-onnx besides requirements.txt.
"""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers

from scripts.checks.models import compiled, outputs_match
from scripts.checks.shapes import TARGETS, expected_outputs, run, worst_error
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


def smollm2_generates(steps: int = 20) -> str:
    """One file takes the prompt, and then each token with the cache that it made itself."""
    name, path = "HuggingFaceTB/SmolLM2-135M", FOLDER / "smollm2/model.onnx"
    if not path.exists():
        execute(
            "optimum-cli", "export", "onnx", "--model", name, "--task=text-generation-with-past", path.parent
        )
    session, tokenizer = reference_session(path), transformers.AutoTokenizer.from_pretrained(path.parent)
    prompt = np.array([tokenizer.encode("A debug symbol is")])
    caches = [it.name for it in session.get_inputs() if it.name.startswith("past_key_values")]

    def generate(step: Callable[[Inputs], Inputs]) -> tuple[list[int], Inputs]:
        tokens, new, cache = [], prompt, {it: np.zeros((1, 3, 0, 64), np.float32) for it in caches}
        for end in range(prompt.size, prompt.size + steps + 1):
            places = {
                "attention_mask": np.ones((1, end), np.int64),
                "position_ids": np.arange(end)[None, -new.size :],
            }
            outputs = step({"input_ids": new, **places, **cache})
            new = outputs["logits"][:, -1:].argmax(-1)
            cache = {it: outputs[it.replace("past_key_values", "present")] for it in caches}
            tokens.append(new.item())
        return tokens, outputs

    with compiled(
        Model(path, lambda _: {}, ["--dim=*=1..", "--dim=past_sequence_length=0.."]), targets=TARGETS
    ) as program:
        ours, last = generate(lambda inputs: run(program, inputs))
    theirs, expected = generate(lambda inputs: expected_outputs(session, inputs))
    require(ours == theirs, f"the tokens are {ours}, not {theirs}")
    return f"{tokenizer.decode(ours)!r}; the last outputs are within {worst_error(last, expected):.1e}"


def main() -> None:
    checks = Checks(sys.argv[1:])
    checks.run("distilgpt2 outputs", outputs_match, distilgpt2)
    checks.run("distilgpt2 trace", trace_ends_in_python)
    checks.run("vit outputs", outputs_match, vit)
    checks.run("smollm2 generation", smollm2_generates)
    checks.finish()


if __name__ == "__main__":
    main()
