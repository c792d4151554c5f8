import runpy
import sys

import numpy as np
import onnxruntime
import pytest
from conftest import MXR, ROOT, command


def example(name, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    return runpy.run_path(str(ROOT / f"python/examples/{name}.py"))


@pytest.mark.filterwarnings("ignore::mxray.Notice")
def test_cache_layers(monkeypatch, capsys):
    files = MXR / "encoder.ref.v8.mxr", MXR / "encoder.ref.perf.txt"
    layers = example("cache_layers", monkeypatch, *files)["layers"]
    [profile] = command("profile", *files)
    times = {scope["path"]: scope["time_ns"] for scope in profile["scopes"]}
    assert len(layers) >= 4 and layers["time_ns"].to_dict().items() <= times.items()
    assert layers["time_ns"].idxmax() in capsys.readouterr().out


def test_embeddings(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    names = example("embeddings", monkeypatch)
    assert len({ids.size for ids in names["tokens"]}) == 3
    reference = onnxruntime.InferenceSession(names["model"])
    for ids in names["tokens"]:
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = reference.run(None, feed)[0][0].mean(axis=0)
        np.testing.assert_allclose(names["embedding"](ids), mean / np.linalg.norm(mean), atol=1e-5)
