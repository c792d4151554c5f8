"""Sentence embeddings at several lengths, from one compiled file.

It downloads the model with huggingface_hub, and writes minilm.mxray here.
"""

import re
from pathlib import Path

import mxray
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "A cat sleeps.",
    "The kitten has been taking a long nap on the sofa since lunch.",
    "Markets fell sharply on Monday, after the central bank raised its rates for the third time this year.",
]

model = hf_hub_download(REPOSITORY, "onnx/model.onnx")
mxray.compile(model, "minilm.mxray", dims={"batch_size": 1, "sequence_length": (1, 512)})
session = mxray.InferenceSession("minilm.mxray")
vocabulary = Path(hf_hub_download(REPOSITORY, "vocab.txt")).read_text(encoding="utf-8").split("\n")


def tokenized(sentence: str) -> NDArray[np.int64]:
    """Enough for common words. A real tokenizer also splits the rare ones."""
    words = ["[CLS]", *re.findall(r"\w+|\S", sentence.lower()), "[SEP]"]
    return np.array([[vocabulary.index(word) for word in words]])


def embedding(ids: NDArray[np.int64]) -> NDArray[np.float32]:
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    mean: NDArray[np.float32] = session.run(None, feed)[0][0].mean(axis=0)
    return mean / np.linalg.norm(mean)


tokens = [tokenized(sentence) for sentence in SENTENCES]
for sentence, ids in zip(SENTENCES, tokens, strict=True):
    print(f"{embedding(ids) @ embedding(tokens[0]):6.3f} like the first, {ids.size:2} tokens: {sentence}")
