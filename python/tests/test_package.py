import subprocess
import sys

import mxray
import mxray.backend
import numpy as np
import pytest
from conftest import MODELS, ROOT, python
from onnx import helper


def test_the_stubs_are_those_of_the_native_module(tmp_path):
    done = subprocess.run([sys.executable, "-m", "mypy.stubtest", "mxray._native"], cwd=tmp_path)
    assert done.returncode == 0


def test_a_type_checker_knows_the_rows(tmp_path):
    code = """import mxray
program = mxray.open("model.mxray", fuse=False)
reveal_type(program.trace(instruction=3)[0].arguments[0].shape)
program.nodes()[0].fates"""
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    revealed, error, _ = done.stdout.splitlines()
    assert revealed.endswith('str"') and 'no attribute "fates"' in error


def test_the_command_does_not_wait_for_numpy():
    line = [sys.executable, "-X", "importtime", "-m", "mxray", "--version"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert done.stdout == f"mxray {mxray.__version__}\n"
    assert "mxray._native" in done.stderr and "numpy" not in done.stderr


def test_the_backend_runs_a_node():
    node = helper.make_node("Split", ["x"], ["first", "second"], num_outputs=2)
    outputs = mxray.backend.run_node(node, [np.arange(4)])
    assert (outputs[0].tolist(), outputs["second"].tolist()) == ([0, 1], [2, 3])


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_examples_run(page, tmp_path):
    blocks = (ROOT / page).read_text().split("```python\n")[1:]
    code = "\n".join(block.partition("```")[0] for block in blocks)
    (tmp_path / "fixtures").symlink_to(MODELS.parent)
    assert "/layer." in python(f"os.chdir(sys.argv[1])\n{code}", tmp_path)
