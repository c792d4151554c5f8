"""Checks mxray on real models, against ONNX Runtime and LLVM's own tools.

Usage: python -m scripts.checks.models [WORD]...    runs the checks whose names hold any WORD, or all
"""

import filecmp
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from scripts.support import models
from scripts.support.common import (
    Checks,
    execute,
    mxray,
    records,
    reference_session,
    require,
    run_on_host,
    scratch_folder,
)
from scripts.support.models import Model

GPUS = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"]
TOLERANCE = 1e-3
"""Of the largest output value."""
LEAST_SENSITIVITY = 100 * TOLERANCE

Source = Callable[[], Model]
"""Checks take their model from a function, so that only those that run fetch or make one."""


@contextmanager
def compiled(model: Model, *flags: str, targets: tuple[str, ...] = ("gfx942",)) -> Iterator[Path]:
    with scratch_folder() as folder:
        program = folder / "model.mxray"
        mxray("compile", model.path, "-o", program, *(f"--arch={t}" for t in targets), *model.flags, *flags)
        yield program


def outputs_match(source: Source, *flags: str) -> str:
    model = source()
    session = reference_session(model.path)
    inputs = [model.inputs(seed) for seed in (0, 1)]
    expected = np.array([session.run(None, values)[0] for values in inputs])
    with compiled(model, *flags, targets=("gfx942", "host")) as program:
        actual = np.array([run_on_host(program, values)[0] for values in inputs])
    require(actual.shape == expected.shape, f"shape {actual.shape[1:]}, not {expected.shape[1:]}")
    error = max(np.abs(a - e).max() / np.abs(e).max() for a, e in zip(actual, expected, strict=True))
    sensitivity = np.abs(actual[0] - actual[1]).max() / np.abs(expected).max()
    finding = f"error {error:.1e}; another input moves the output by {sensitivity:.2f}"
    require(error <= TOLERANCE and sensitivity >= LEAST_SENSITIVITY, finding)
    return finding


def stays_unexpanded(name: str) -> str:
    """The smallest of these graphs has 4.9 MB of weights, and its file must not hold them."""
    with compiled(models.light(name)) as program:
        stored = sum(path.stat().st_size for path in extracted(program))
        rest = program.stat().st_size - stored
    require(rest < 4e6, f"{rest} bytes besides the code")
    return f"{rest / 1e6:.2f} MB besides the code"


def extracted(program: Path) -> list[Path]:
    folder = program.with_suffix(".extracted")
    mxray("extract", program, "-o", folder)
    objects = sorted(folder.rglob("*.hsaco"))
    require(objects, "no code object was extracted")
    return objects


def llvm_accepts(source: Source, gpu: str) -> str:
    with compiled(source(), targets=(gpu,)) as program:
        objects = extracted(program)
        printed = []
        for tool in "llvm-readelf-22 --notes", "llvm-objdump-22 -dl", "llvm-dwarfdump-22 --verify":
            done = execute(*tool.split(), *objects, cwd=objects[0].parent)
            require(not done.stderr, f"{tool}: {done.stderr}")
            printed.append(done.stdout)
        ours = {row["asm"] for row in records("dump", program, "--isa")}
    notes, assembly, verdicts = printed
    require(notes.count(f"amdgcn-amd-amdhsa--{gpu}") == len(objects), f"not all are for {gpu}")
    require("<unknown>" not in assembly and ".long" not in assembly, "some code does not decode")
    theirs = set(re.findall(r"^\t(.*?) *//", assembly, re.MULTILINE)) - {"s_nop 0", "s_code_end"}
    require(ours - {"s_nop 0"} == theirs, f"`dump --isa` and llvm-objdump differ: {list(ours ^ theirs)[:5]}")
    require(verdicts.count("No errors.") == len(objects) and "warning" not in verdicts, verdicts)
    for listing in assembly.split("file format")[1:]:
        require(re.search(r"^; .*\.txt:\d+", listing, re.MULTILINE), "a kernel has no source lines")
    spills = [int(count) for count in re.findall(r"gpr_spill_count: +(\d+)", notes)]
    require(len(spills) == 2 * len(objects) and not any(spills), f"spills: {[n for n in spills if n]}")
    return f"{len(objects)} code objects, no spills"


def working_nodes(graph: onnx.GraphProto) -> set[str]:
    """The nodes that compute something from the inputs' values, judged from the graph alone."""
    varying = {value.name for value in graph.input}
    working = set()
    for node in graph.node:
        if node.op_type != "Shape" and varying.intersection(node.input):
            varying.update(node.output)
            if node.op_type not in ("Reshape", "Transpose", "Unsqueeze"):
                working.add(node.name)
    return working


def minilm_is_traced() -> str:
    model = models.minilm()
    graph = onnx.load(model.path).graph
    with compiled(model) as program:
        dispatches = [row for row in records("dump", program, "--symbols") if row["kernel"]]
        nodes = records("dump", program, "--nodes")
    require(all(row["symbols"] for row in dispatches), "a kernel names no node")
    working = working_nodes(graph)
    lost = working - {symbol for row in dispatches for symbol in row["symbols"]}
    require(not lost, f"no kernel names {sorted(lost)}")
    require([row["name"] for row in nodes] == [node.name for node in graph.node], "the nodes differ")
    require(all(row["fate"] != "unknown" for row in nodes), "a node has no fate")
    require(len(dispatches) <= 78, f"{len(dispatches)} dispatches")
    return f"{len(dispatches)} dispatches name all {len(working)} working nodes of {len(nodes)}"


def minilm_is_small(limit: float, *flags: str) -> str:
    model = models.minilm()
    with compiled(model, *flags) as program:
        ratio = program.stat().st_size / model.path.stat().st_size
    finding = f"{ratio:.4f} of the model"
    require(ratio <= limit, finding)
    return finding


def minilm_symbols_are_small() -> str:
    """All that `strip` takes: symbols, source graph and history, and the DWARF and listings too."""
    with compiled(models.minilm()) as program:
        mxray("strip", program, "-o", stripped := program.with_suffix(".stripped"))
        share = 1 - stripped.stat().st_size / program.stat().st_size
    finding = f"{share:.2%} of the file"
    require(0 < share < 0.01, finding)
    return finding


def minilm_travels_light() -> str:
    model = models.minilm()
    with compiled(model, targets=("gfx942", "host")) as program:
        light, whole = program.with_suffix(".light"), program.with_suffix(".whole")
        mxray("strip", program, "--only", "weights", "-o", light)
        for source in program, model.path:
            mxray("migrate", light, "--weights", source, "-o", whole)
            require(
                filecmp.cmp(whole, program, shallow=False), f"the weights of {source.name} give another file"
            )
        share = light.stat().st_size / program.stat().st_size
    require(share < 0.01, finding := f"{share:.2%} of the file")
    return finding


def one_changed_value_is_noticed(source: Source) -> str:
    """Without its symbols, a program has only its folded constants to be compared by."""
    model = source()
    edited = onnx.load(model.path)
    edited.doc_string = "The same weights, in a file with another hash."
    matrices = [tensor for tensor in edited.graph.initializer if sum(dim > 1 for dim in tensor.dims) > 1]
    with compiled(model) as program:
        mxray("strip", program, "--in-place")

        def verdicts() -> dict[str, str]:
            onnx.save(edited, path := program.with_suffix(".onnx"))
            return {
                it["name"]: it["verdict"] for it in records("info", program, "--onnx", path)[0]["weights"]
            }

        before, changed = verdicts(), matrices[len(matrices) // 2]
        require(set(before.values()) == {"same"}, f"{Counter(before.values())} in the model's own program")
        values = numpy_helper.to_array(changed).copy()
        values.flat[values.size // 3] += 0.01
        changed.CopyFrom(numpy_helper.from_array(values, changed.name))
        differing = [name for name, verdict in verdicts().items() if verdict == "differs"]
    require(differing == [changed.name], f"{differing} differ, not {changed.name}")
    return f"{len(before)} weights the same, then only {changed.name} differs"


def quantized_output_is_close() -> str:
    """Dynamic quantisation amplifies rounding, so only the direction can be compared."""
    model = models.quantized_minilm()
    inputs = model.inputs(0)
    expected = reference_session(model.path).run(None, inputs)[0].ravel()
    with compiled(model, targets=("gfx942", "host")) as program:
        actual = run_on_host(program, inputs)[0].ravel()
    cosine = actual @ expected / np.linalg.norm(actual) / np.linalg.norm(expected)
    finding = f"cosine similarity {cosine:.4f}"
    require(cosine >= 0.98, finding)
    return finding


def integer_products_are_exact() -> str:
    """Cuts out every MatMulInteger, and feeds it what it gets inside ONNX Runtime."""
    source = models.quantized_minilm()
    model = onnx.load(source.path)
    products = [node for node in model.graph.node if node.op_type == "MatMulInteger"]
    operands = {name for node in products for name in node.input}
    weights = [tensor for tensor in model.graph.initializer if tensor.name in operands]
    fed = sorted(operands - {tensor.name for tensor in weights})
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, fed))
    inputs = dict(
        zip(fed, reference_session(model.SerializeToString()).run(fed, source.inputs(0)), strict=True)
    )

    parameters = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in inputs.items()
    ]
    results = [
        helper.make_tensor_value_info(node.output[0], onnx.TensorProto.INT32, None) for node in products
    ]
    model.graph.CopyFrom(helper.make_graph(products, "products", parameters, results, weights))
    with scratch_folder() as folder:
        onnx.save(model, folder / "products.onnx")
        outputs = run_on_host(folder / "products.onnx", inputs)

    # By the definition: on some CPUs ONNX Runtime's own kernel saturates at 16 bits.
    values = inputs | {tensor.name: numpy_helper.to_array(tensor) for tensor in weights}
    for node, actual in zip(products, outputs, strict=True):
        a, b, a_zero, b_zero = (values[name].astype(np.float64) for name in node.input)
        require(np.array_equal(actual, (a - a_zero) @ (b - b_zero)), f"{node.name} differs")
    return f"{len(products)} products"


def main() -> None:
    checks = Checks(sys.argv[1:])
    sources: dict[str, Source] = {"minilm": models.minilm}
    sources |= {name: partial(models.seeded, name) for name in models.LIGHT_GRAPHS}
    for name, source in sources.items():
        checks.run(f"{name} outputs", outputs_match, source)
        checks.run(f"{name} outputs with --no-fuse", outputs_match, source, "--no-fuse")
    for name in models.LIGHT_GRAPHS:
        checks.run(f"{name} unexpanded", stays_unexpanded, name)
    for name in "minilm", "resnet50", "squeezenet", "densenet121":
        for gpu in GPUS:
            checks.run(f"{name} code for {gpu}", llvm_accepts, sources[name], gpu)
    checks.run("minilm tracing", minilm_is_traced)
    checks.run("minilm size", minilm_is_small, 1.02)
    checks.run("minilm size with --compress", minilm_is_small, 0.86, "--compress")
    checks.run("minilm symbols", minilm_symbols_are_small)
    checks.run("minilm without weights", minilm_travels_light)
    for name in "minilm", "resnet50":
        checks.run(f"{name} against its model", one_changed_value_is_noticed, sources[name])
    checks.run("quantized minilm outputs", quantized_output_is_close)
    checks.run("quantized minilm MatMulInteger", integer_products_are_exact)
    checks.finish()


if __name__ == "__main__":
    main()
