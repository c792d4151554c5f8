import contextlib
import gc
import os
import random
import shutil
import subprocess
import sys
import warnings

import mxray
import numpy as np
import onnx
import pytest
from conftest import MODELS, MXR, inputs, model, python

CNN = MODELS / "cnn.onnx"
UNKNOWN = model("(string[1] x) => (string[1] y) { y = StringNormalizer(x) }")


@pytest.mark.parametrize(
    "kind, words, attempt",
    [
        (FileNotFoundError, "cannot read nowhere", lambda _: mxray.open("nowhere")),
        (FileNotFoundError, "cannot read nowhere", lambda _: mxray.InferenceSession("nowhere")),
        (FileNotFoundError, "cannot read nowhere", lambda program: program.profile("nowhere")),
        (mxray.InvalidError, "is a folder", lambda _: mxray.open(MODELS)),
        (mxray.InvalidError, "model.onnx", lambda _: mxray.InferenceSession(b"no model")),
        (mxray.NoMatchError, "LayerNorm/Pow", lambda program: program.trace("/embeddings/LayerNorm/Pox")),
        (mxray.NoMatchError, "99999", lambda program: program.assembly(instruction=99999)),
        (mxray.NoMatchError, "999999999", lambda program: program.trace(scratch=999999999)),
        (KeyError, "no constant", lambda program: program.constants["input_ids"]),
        (mxray.UsageError, "one of node", lambda program: program.trace()),
        (mxray.UsageError, "name a trace", lambda program: program.profile()),
        (mxray.UsageError, "`dims` names", lambda _: mxray.open(CNN, dims={"other": 1})),
        (mxray.UsageError, "from 0 on", lambda _: mxray.open(CNN, dims={"other": -1})),
        (mxray.UsageError, "device is one of", lambda _: mxray.InferenceSession(CNN, device="tpu")),
        (mxray.UsageError, "missing input image", lambda _: mxray.InferenceSession(CNN).run(None, {})),
        (
            mxray.UsageError,
            "no input named",
            lambda _: mxray.InferenceSession(CNN).run(None, {"x": 1, **inputs("cnn")}),
        ),
        (
            mxray.InvalidError,
            "must be f32",
            lambda _: mxray.InferenceSession(CNN).run(None, {"image": np.ones(2)}),
        ),
        (
            mxray.UnsupportedError,
            "lacks",
            lambda _: mxray.InferenceSession(CNN).run(None, {"image": np.array("a")}),
        ),
        (mxray.UnsupportedError, "string", lambda _: mxray.InferenceSession(UNKNOWN)),
        (mxray.UnsupportedError, "MIGraphX", lambda _: mxray.InferenceSession(MXR / "mlp.v8.mxr")),
        (mxray.UnsupportedError, "gfx9999", lambda _: mxray.open(CNN, arch="gfx9999")),
        (mxray.OutputError, "cannot write", lambda _: mxray.compile(CNN, "/nowhere/out")),
        (TypeError, "no option 'fuze'", lambda _: mxray.open(CNN, fuze=False)),
        (TypeError, "not int", lambda _: mxray.open(3)),
        (TypeError, "path of a model", lambda _: mxray.open(MXR / "mlp.v8.mxr", UNKNOWN)),
        (TypeError, "a row's symbol", lambda program: program.trace(program.nodes()[0])),
        (TypeError, "for a column", lambda program: program.nodes()["symbol"]),
        (TypeError, "sess_options is", lambda _: mxray.InferenceSession(CNN, ["CPUExecutionProvider"])),
        (TypeError, "names is a list", lambda _: mxray.InferenceSession(CNN).run("y", inputs("cnn"))),
        (TypeError, "a feed is a dict", lambda _: mxray.InferenceSession(CNN).run(None, [1])),
        (mxray.InvalidError, "no array", lambda _: mxray.InferenceSession(CNN).run(None, {"image": "a"})),
        (mxray.UsageError, "in no file", lambda _: mxray.InferenceSession(mxray.open(CNN))),
        (mxray.FailedError, "ONNX Runtime cannot", lambda _: mxray.compare(CNN, {})),
    ],
)
def test_an_error_has_its_kind_and_names_its_cause(kind, words, attempt, encoder):
    with pytest.raises(kind, match=words) as caught:
        attempt(encoder)
    assert isinstance(caught.value, mxray.Error | TypeError) and "--" not in str(caught.value)


def test_no_output_replaces_an_input_but_one_may_replace_an_open_program(tmp_path):
    onnx.save(onnx.load(CNN), tmp_path / "model.onnx", save_as_external_data=True, location="data")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for output in before:
        with pytest.raises(mxray.UsageError, match="would replace"):
            mxray.compile(tmp_path / "model.onnx", output, "host")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    first, second = (mxray.compile(CNN, tmp_path / "out", arch) for arch in ("host", "gfx942"))
    assert (first.info().targets, second.info().targets) == (["host"], ["gfx942"])


def test_an_array_outlives_its_program_and_its_file(encoder_file, tmp_path):
    with mxray.open(shutil.copy(encoder_file, tmp_path)) as program:
        arrays, rows = list(program.constants.values()), program.nodes()
    with pytest.raises(mxray.UsageError, match="closed"):
        program.nodes()
    assert rows == mxray.open(encoder_file).nodes()
    del program, rows
    gc.collect()
    (tmp_path / encoder_file.name).unlink()
    for array, expected in zip(arrays, mxray.open(encoder_file).constants.values(), strict=True):
        np.testing.assert_array_equal(array, expected)


@pytest.mark.parametrize("prelude", ["", "import faulthandler; faulthandler.enable()"])
def test_a_file_that_is_truncated_under_an_array_ends_nothing(prelude, encoder_file, tmp_path):
    code = f"""{prelude}
program, session = mxray.open(sys.argv[1]), mxray.InferenceSession(sys.argv[1])
arrays, contents = list(program.constants.values()), open(sys.argv[1], "rb").read()
os.truncate(sys.argv[1], 0)
print(sum(np.count_nonzero(array) for array in arrays))
for is_back in False, True:
    open(sys.argv[1], "wb").write(contents * is_back)
    for attempt in program.size, lambda: session.run(None, {{}}):
        try:
            attempt()
        except mxray.Error as error:
            print(type(error).__name__, "truncated while it was open" in str(error))
print(len(mxray.open(sys.argv[1]).nodes()) > 0)"""
    lines = python(code, shutil.copy(encoder_file, tmp_path)).splitlines()
    # The session lost no page, and so serves again once its file is as it was.
    assert lines == ["0", *["InvalidError True"] * 3, "UsageError False", "True"]


def test_another_librarys_lost_page_is_not_hidden(tmp_path):
    code = """import mmap, mxray, sys
mxray.open(sys.argv[1])
with open(sys.argv[2], "w+b") as file:
    file.truncate(8192)
    pages = mmap.mmap(file.fileno(), 0)
    file.truncate(0)
    pages[5000]"""
    line = [sys.executable, "-X", "faulthandler", "-c", code, MXR / "mlp.v5.mxr", tmp_path / "other"]
    done = subprocess.run(line, capture_output=True, text=True, timeout=60)
    assert done.returncode < 0 and "Bus error" in done.stderr


def test_a_file_that_is_overwritten_is_not_believed_but_a_touch_is_no_harm(encoder_file, tmp_path):
    program = mxray.open(path := shutil.copy(encoder_file, tmp_path))
    os.utime(path, (1, 1))
    assert program.nodes()
    with open(path, "r+b") as file:  # noqa: PTH123
        file.write(b"other")
    with pytest.raises(mxray.InvalidError, match="overwritten while it was open"):
        program.nodes()


@pytest.mark.parametrize("name", ["encoder.mxray", "encoder.gfx942.v8.mxr", "cnn.onnx"])
def test_damage_gives_answers_or_errors_of_its_kinds(name, encoder_file, tmp_path):
    contents = (encoder_file if name == "encoder.mxray" else MXR / name).read_bytes()
    generator, refusals = random.Random(0), 0
    for trial in range(40):
        damaged = bytearray(contents[: generator.randrange(len(contents))] if trial % 4 == 0 else contents)
        for _ in range(8):
            damaged[int(generator.random() ** 3 * len(damaged))] = generator.randrange(256)
        (path := tmp_path / str(trial)).write_bytes(damaged)
        refusals += 1
        with contextlib.suppress(mxray.InvalidError, mxray.UnsupportedError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            program = mxray.open(path)
            repr([program, program.size(), list(program.instructions()), *program.constants.values()])
            refusals -= 1
    assert refusals >= 10
