"""ONNX's own test runner on `mxray.backend`. Each node test must end as it does in the conformance script."""

import functools
import unittest
import warnings

import mxray
import mxray.backend
import onnx.backend.test
import pytest
from conftest import ROOT

LISTED = dict(
    line.split("\t")[:2] for line in (ROOT / "scripts/checks/conformance.tsv").read_text().splitlines()
)


class Runner(onnx.backend.test.BackendTest):
    @classmethod
    def assert_similar_outputs(cls, ref_outputs, outputs, *arguments, **keywords):
        """ONNX's own takes the length of each tensor in a sequence, and so fails on any scalar."""
        if getattr(ref_outputs, "ndim", None) == 0:
            ref_outputs, outputs = [ref_outputs], [outputs]
        super().assert_similar_outputs(ref_outputs, outputs, *arguments, **keywords)


@functools.cache
def node_tests():
    with warnings.catch_warnings():
        # Some generators overflow or divide by zero on purpose.
        warnings.simplefilter("ignore")
        return Runner(mxray.backend, __name__).test_cases["OnnxBackendNodeModelTest"]


def test_the_list_has_all_of_them():
    assert {
        name.removesuffix("_cpu") for name in vars(node_tests()) if name.endswith("_cpu")
    } == LISTED.keys()


@pytest.mark.filterwarnings("ignore::mxray.Notice")
@pytest.mark.parametrize("name", LISTED)
def test_node(name):
    run = getattr(node_tests()(f"{name}_cpu"), f"{name}_cpu")
    try:
        run()
    except unittest.SkipTest as reason:
        pytest.fail(f"skipped: {reason}")
    except mxray.UnsupportedError:
        assert LISTED[name] == "refused"
    except AssertionError as error:
        assert LISTED[name] in ("rounding", "random") and "Mismatched elements" in str(error)
    else:
        assert LISTED[name] != "refused"
