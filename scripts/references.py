"""Saves every tensor of a model as ONNX Runtime computes it, for `mxray run --expect DIR`.

Needs onnx and onnxruntime, and nothing else from this repository.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--input", action="append", default=[], metavar="NAME=FILE.npy")
    arguments = parser.parse_args()

    model = onnx.load(arguments.model, load_external_data=False)
    inputs = {}
    for binding in arguments.input:
        names = [known.name for known in model.graph.input if binding.startswith(known.name + "=")]
        if not names:
            parser.error(f"{binding} names no input of the model")
        name = max(names, key=len)
        array = np.load(binding[len(name) + 1 :])
        inputs[name] = array.astype(array.dtype.newbyteorder("="))

    outputs = {output.name for output in model.graph.output}
    inner = (name for node in model.graph.node for name in node.output if name and name not in outputs)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner)

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    weights = str(arguments.model.absolute().parent)
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", weights)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    values = session.run(None, inputs)

    arguments.folder.mkdir(parents=True, exist_ok=True)
    index: dict[str, str] = {}
    for number, (output, value) in enumerate(zip(session.get_outputs(), values, strict=True)):
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            index[output.name] = f"{number}.npy"
            np.save(arguments.folder / index[output.name], value)
    (arguments.folder / "index.json").write_text(json.dumps(index, indent=1) + "\n")
    print(f"saved {len(index)} tensors in {arguments.folder}")


if __name__ == "__main__":
    main()
