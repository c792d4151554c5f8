import json
import subprocess
import sys
from pathlib import Path

import mxray
import numpy as np
import onnx.parser
import pytest

ROOT = Path(__file__).parents[2]
MODELS, MXR = ROOT / "fixtures/models", ROOT / "fixtures/mxr"


def command(*arguments, status=0):
    """The lines of the command's JSON."""
    line = [sys.executable, "-m", "mxray", *map(str, arguments), "--json"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def python(code, *arguments):
    """What some code prints in an interpreter of its own, which must end well."""
    line = [sys.executable, "-c", f"import mxray, numpy as np, os, sys\n{code}", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def inputs(model):
    files = MODELS.glob(f"{model}.input.*.npy")
    return {file.name.removeprefix(f"{model}.input.").removesuffix(".npy"): np.load(file) for file in files}


def model(text, opset=21):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> test {text}')


@pytest.fixture(scope="session")
def encoder_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("encoder") / "encoder.mxray"
    mxray.compile(MODELS / "encoder.onnx", path, arch=["gfx942", "host"])
    return path


@pytest.fixture
def encoder(encoder_file):
    return mxray.open(encoder_file)
