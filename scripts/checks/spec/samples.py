"""The files that are checked: the frozen ones, and fresh ones for what those do not hold."""

from collections.abc import Callable
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

from scripts.reader.blobs import CHUNK
from scripts.support.common import ROOT, Argument, mxray

FROZEN = sorted(ROOT.glob("fixtures/frozen/*/*.mxray"))
FREE = ROOT / "format/tests/format/version_3/sample.mxray"
"""Has what the compiler does not write. A test of the format crate makes it, and keeps it current."""
MODELS = sorted(ROOT.glob("fixtures/models/*.onnx"))
MXR_FOLDER = ROOT / "fixtures/mxr"
MXR_FILES = sorted([*MXR_FOLDER.glob("*.mxr"), *MXR_FOLDER.glob("*.json")])


class Samples:
    """Makes each file when it is first asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def make(self, name: str, *command: Argument) -> Path:
        path = self.folder / f"{name}.mxray"
        if not path.exists():
            mxray(*command, "-o", path)
        return path

    def compiled(self, model: Path) -> Path:
        axes = [axis for it in onnx.load(model).graph.input for axis in it.type.tensor_type.shape.dim]
        dims = ["--dim", "*=0..1000"] * any(axis.dim_param for axis in axes)
        return self.make(model.name, "compile", model, "--arch", "host", "--arch", "gfx942", *dims)

    def converted(self, mxr: Path) -> Path:
        return self.make(mxr.name, "migrate", mxr)

    def annotated_model(self) -> Path:
        onnx.save(annotated_model(), path := self.folder / "annotated.onnx")
        return path

    def annotated(self) -> Path:
        flags = ["--arch", "host", "--compress", "--allow-unsupported"]
        return self.make("annotated", "compile", self.annotated_model(), *flags)

    def inferred(self) -> Path:
        mxr, model = MXR_FOLDER / "encoder.gfx942.nosym.v8.mxr", MXR_FOLDER / "encoder.onnx"
        return self.make("inferred", "migrate", mxr, "--onnx", model)

    def without_weights(self, whole: Path) -> Path:
        return self.make(f"{whole.name}.light", "strip", whole, "--only", "weights")

    def odd_weights(self) -> Path:
        onnx.save(odd_weights_model(), path := self.folder / "odd.onnx")
        return self.make("odd", "compile", path, "--arch", "host")

    def to_lose_their_weights(self) -> dict[str, Callable[[], Path]]:
        return {
            "version 1": lambda: ROOT / "fixtures/frozen/v1/encoder.mxray",
            "compressed": self.annotated,
            "odd values": self.odd_weights,
            "narrow types": lambda: FREE,
            "MIGraphX's": self.inferred,
        }

    def of_version_3(self) -> list[Path]:
        """Between them they have every section."""
        return [FREE, self.without_weights(self.annotated())]

    def unlike_the_frozen(self) -> dict[str, Callable[[], Path]]:
        return {
            "large compressed weights, and namesakes": self.annotated,
            "variables, sizings, scalars and narrow types": lambda: FREE,
            "inferred origins": self.inferred,
            "MIGraphX's submodules": lambda: self.converted(MXR_FOLDER / "loop.gfx942.v8.mxr"),
            "MIGraphX's dynamic shapes": lambda: self.converted(MXR_FOLDER / "mlp_dyn.v7.json"),
        }


def annotated_model() -> onnx.ModelProto:
    """Weights of each width that take two chunks, and nodes with every field that an entity has."""
    weights, nodes, outputs = [], [], []
    for dtype in map(np.dtype, ["u1", "f2", "f4", "i8"]):
        count = (CHUNK + 4096) // dtype.itemsize
        # A weight of one value compresses so well that it is padded.
        values = np.full(count, 7) if dtype.itemsize == 1 else np.arange(count) % 251 - 100
        weights.append(numpy_helper.from_array(values.astype(dtype), f"table.{dtype}"))
        nodes.append(helper.make_node("Gather", [weights[-1].name, "at"], [f"picked.{dtype}"], "pick"))
        outputs.append(helper.make_tensor_value_info(f"picked.{dtype}", weights[-1].data_type, [3]))
    nodes.append(helper.make_node("Clip", ["picked.float32", "", "limit"], ["clipped"], doc_string="At most"))
    helper.set_metadata_props(nodes[-1], {"layer": "last"})
    # A pass merges this duplicate, and so adds an origin to an instruction that is already there.
    nodes.append(helper.make_node("Clip", ["picked.float32", "", "limit"], ["again"]))
    nodes.append(
        helper.make_node("Odd", ["clipped", "again"], ["odd"], domain="example", gain=0.1, mode="even")
    )
    outputs.append(helper.make_tensor_value_info("odd", onnx.TensorProto.FLOAT, [3]))
    inputs = [
        helper.make_tensor_value_info("at", onnx.TensorProto.INT64, [3]),
        helper.make_tensor_value_info("limit", onnx.TensorProto.FLOAT, []),
    ]
    graph = helper.make_graph(nodes, "annotated", inputs, [*outputs, outputs[0]], weights)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("example", 1)]
    return helper.make_model(graph, opset_imports=opsets)


def odd_weights_model() -> onnx.ModelProto:
    """Weights at the edges of the statistics: not finite, extreme, all alike, broadcast and just small."""
    ramp = np.arange(-9, 8)
    weights = {
        "holed": np.array([*ramp / 3, -0.0, np.nan, np.inf, -np.inf], np.float32),
        "endless": np.full(17, np.inf, np.float16) * np.where(ramp < 0, -1, 1).astype(np.float16),
        "extreme": ramp * 1.9e307,
        "wide": ramp * 2**59 + 2**35 + 1,
        "brain": (ramp / 7).astype(ml_dtypes.bfloat16),
        "mask": ramp % 3 == 0,
        "alike": np.full(17, 2.5, np.float32),
        "small": ramp[:16].astype(np.float32),
        "row": ramp.astype(np.int32),
    }
    tensors = [numpy_helper.from_array(values, name) for name, values in weights.items()]
    outputs = [helper.make_tensor_value_info(it.name, it.data_type, it.dims) for it in tensors[:-1]]
    outputs.append(helper.make_tensor_value_info("rows", onnx.TensorProto.INT32, [3, 17]))
    tensors.append(numpy_helper.from_array(np.array([3, 17]), "dims"))
    graph = helper.make_graph(
        [helper.make_node("Expand", ["row", "dims"], ["rows"])], "odd", [], outputs, tensors
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
