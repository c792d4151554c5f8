import gzip
import pickle
import types
import typing

import mxray
import numpy as np
import onnx
import pandas
import polars
import pytest
from conftest import MODELS, MXR, ROOT, command, inputs, model
from mxray import Record
from onnx import numpy_helper

pytestmark = pytest.mark.filterwarnings("ignore:MIGraphX's symbols", "ignore:.*origins were inferred")
POW = "/encoder/layer.0/attention/output/LayerNorm/Pow"
SEEDS = ROOT / "fuzz/seeds"


def assert_typed(value, hint, place):
    """Every key is an attribute, and holds what its annotation says."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return value is None or assert_typed(value, arguments[0], place)
    if hint is typing.Any:
        return None
    assert isinstance(value, int | float if hint is float else origin or hint), f"{place} is {value!r}"
    if isinstance(value, Record):
        hints = {name.rstrip("_"): it for name, it in typing.get_type_hints(type(value)).items()}
        assert value.keys() <= hints.keys(), place
        for key in hints.keys() - {"_answer"}:
            assert_typed(getattr(value, key), hints[key], f"{type(value).__name__}.{key}")
    elif origin:
        for item in value.values() if origin is dict else value:
            assert_typed(item, arguments[-1], place)
    return None


def assert_same(answer, *arguments, status=0):
    rows = [answer] if isinstance(answer, Record) else answer
    assert list(rows) == command(*arguments, status=status)
    assert len(rows) > 0
    for row in rows:
        assert_typed(row, type(row), type(row).__name__)


@pytest.mark.parametrize(
    "path, onnx_path",
    [
        (ROOT / "fixtures/frozen/v1/control.mxray", None),
        (ROOT / "fixtures/frozen/v2/encoder.mxray", None),
        (MXR / "encoder.gfx942.v8.mxr", None),
        (MXR / "encoder.gfx942.nosym.v8.mxr", MXR / "encoder.onnx"),
        (MXR / "chain.gfx942.dwarf.v8.mxr", MXR / "chain.onnx"),
    ],
    ids=lambda path: path and path.name,
)
def test_rows_are_the_commands_json_with_their_declared_types(path, onnx_path):
    program, file = mxray.open(path, onnx_path), [path, *(["--onnx", onnx_path] if onnx_path else [])]
    assert_same(program.nodes(), "dump", *file, "--nodes")
    assert_same(program.instructions(), "dump", *file, "--symbols")
    assert_same(program.size(), "size", *file)
    assert_same(program.trace("*"), "trace", *file, "--node=*")
    dispatch = next(row for row in program.instructions() if row.kernel)
    index = f"--instruction={dispatch.index}"
    assert_same(program.assembly(instruction=dispatch.index), "dump", *file, "--isa", index)
    assert_same(program.trace(instruction=dispatch.index), "trace", *file, index)
    assert_same(program.trace(pc=f"{dispatch.label}+0"), "trace", *file, f"--pc={dispatch.label}+0")
    assert_same(mxray.open(path).info(), "info", path)


def test_the_other_questions(encoder, encoder_file, tmp_path):
    assert_same(
        encoder.nodes("*/Pow", 23), "dump", encoder_file, "--nodes", "--node=*/Pow", "--instruction=23"
    )
    assert_same(encoder.trace(scratch=0), "trace", encoder_file, "--scratch=0")
    [kernel] = encoder.trace(instruction=encoder.trace(POW)[0].places[0].index)
    assert POW in kernel.symbols and kernel.code.vgprs > 0 and kernel.occupancy.waves > 0
    assert kernel.class_ == getattr(kernel, "class") == kernel["class"] == "kernel"

    other = mxray.compile(MODELS / "encoder.onnx", tmp_path / "other", "gfx942", fuse=False)
    assert_same(encoder.diff(other), "diff", encoder_file, tmp_path / "other", status=1)
    assert encoder.diff(encoder_file) == []

    np.savez(tmp_path / "inputs.npz", **inputs("encoder"))
    times = tmp_path / "times.csv"
    command("run", encoder_file, "--device=host", "--input", tmp_path / "inputs.npz", "--profile", times)
    assert_same(encoder.profile(times), "profile", encoder_file, times)
    command(
        "run",
        encoder_file,
        "--device=host",
        "--input",
        tmp_path / "inputs.npz",
        "--profile",
        tmp_path / "again",
    )
    profiles = f"--profile={times}", f"--profile={tmp_path / 'again'}"
    assert_same(
        encoder.diff(encoder, (times, tmp_path / "again")), "diff", encoder_file, encoder_file, *profiles
    )


@pytest.mark.filterwarnings("ignore::mxray.Notice")
def test_evidence_of_every_kind():
    assert_same(mxray.open(MXR / "encoder.ref.perf.txt").profile(), "profile", MXR / "encoder.ref.perf.txt")
    path, answered = MXR / "loop.gfx942.v8.mxr", set()
    program = mxray.open(path)
    for file in [*SEEDS.glob("*.*"), *SEEDS.glob("logs/*")]:
        is_log = file.parent.name == "logs"
        try:
            answer = program.trace(log=file) if is_log else program.profile(file)
        except mxray.NoMatchError:
            continue
        assert_same(answer, *(["trace", path, "--log"] if is_log else ["profile", path]), file)
        answered.add(is_log)
    assert answered == {True, False}


def test_a_model_opens_from_a_path_a_proto_bytes_or_gzip(tmp_path):
    path = MODELS / "cnn.onnx"
    (tmp_path / "cnn.gz").write_bytes(gzip.compress(path.read_bytes()))
    expected = [node.op_type for node in onnx.load(path).graph.node]
    for file in path, str(path), onnx.load(path), path.read_bytes(), tmp_path / "cnn.gz":
        assert [node.op_type for node in mxray.open(file, arch="gfx1100").nodes()] == expected


def test_rows_are_read_only_as_far_as_they_are_asked_for(encoder_file, tmp_path):
    contents = bytearray(encoder_file.read_bytes())
    contents[contents.rindex(b"\x7fELF\x02\x01\x01\x40") + 100] ^= 1
    (tmp_path / "damaged").write_bytes(contents)
    rows = mxray.open(tmp_path / "damaged").assembly()
    assert next(iter(rows)).offset == 0 and len(rows[:5]) == 5
    for _ in range(2):
        with pytest.raises(mxray.InvalidError, match="damaged"):
            list(rows)


def test_rows_go_into_frames(encoder):
    everything = [encoder.nodes(), encoder.instructions(), encoder.assembly(POW), encoder.size().scopes]
    for rows in everything:
        for frame in pandas.DataFrame(rows), polars.DataFrame(rows), rows.to_pandas(), rows.to_polars():
            assert (len(frame), list(frame.columns)) == (len(rows), list(rows[0]))
    traces = encoder.trace("*")
    assert (
        list(traces.to_polars()["symbol"])
        == list(traces.to_pandas()["symbol"])
        == [it.symbol for it in traces]
    )
    assert "category" in encoder.diff(encoder).to_pandas().columns
    assert pickle.loads(pickle.dumps([traces, encoder.size()])) == [traces, encoder.size()]


def test_things_print_well_and_names_stay_text():
    hostile = model("(float[2] x) => (float[2] y) { y = Exp(x) }")
    hostile.graph.node[0].name = "<script>\x1b[2J"
    program = mxray.open(hostile)
    nodes = program.nodes()
    for thing in nodes, nodes[0], nodes[:1], program.trace("y"), program.size(), program.assembly():
        assert "&lt;script&gt;" in thing._repr_html_() and "<script>" not in thing._repr_html_()
        assert "<script>" in repr(thing) and "\x1b" not in repr(thing)
    assert "gfx942" in repr(program) and "gfx942" in program._repr_html_()


def test_long_answers_print_their_start(encoder):
    assert repr(encoder.nodes()).endswith(f"and {len(encoder.nodes()) - 20} more")
    assert encoder.nodes()._repr_html_().count("<tr>") == 21
    header, *lines = repr(encoder.size().nodes[:3]).splitlines()
    assert [line[header.index("symbol") :].split()[0] for line in lines] == [
        node.symbol for node in encoder.size().nodes[:3]
    ]
    assert len(str(encoder.trace("*"))) > 10 * len(repr(encoder.trace("*")))


def test_an_empty_list_names_nothing(encoder):
    assert encoder.nodes([]) == encoder.instructions(instruction=[]) == encoder.assembly([], []) == []
    assert encoder.nodes(POW, []) == encoder.nodes(POW)


def test_constants_share_the_mapping(encoder, encoder_file):
    weights = {
        it.name: numpy_helper.to_array(it) for it in onnx.load(MODELS / "encoder.onnx").graph.initializer
    }
    shared = weights.keys() & encoder.constants.keys()
    assert len(shared) > 10
    for name in shared:
        np.testing.assert_array_equal(encoder.constants[name], weights[name], strict=True)
    first, again = (encoder.constants[min(shared)] for _ in range(2))
    assert np.shares_memory(first, again) and not first.flags.writeable
    maps = [line.split() for line in open("/proc/self/maps") if str(encoder_file) in line]  # noqa: PTH123, SIM115
    ranges = [range(*(int(end, 16) for end in line[0].split("-"))) for line in maps]
    assert any(first.ctypes.data in mapped for mapped in ranges)
    with pytest.raises(ValueError, match="WRITEABLE"):
        first.flags.writeable = True
    assert "nothing" not in encoder.constants


def test_constants_of_a_migraphx_file():
    program = mxray.open(MXR / "mlp.v8.mxr")
    expected = [numpy_helper.to_array(it) for it in onnx.load(MXR / "mlp.onnx").graph.initializer]
    assert sorted(it.tobytes() for it in program.constants.values()) == sorted(
        it.tobytes() for it in expected
    )
    np.testing.assert_array_equal(program.constants[1], program.constants["@1"])
    assert 1 in program.constants and "@1" in program.constants
    assert not any(it in program.constants for it in (-1, 10**9, "@1000", "", None))


def test_compiling_fixes_some_dimensions_and_frees_others(tmp_path):
    dims = {"batch": 2, "length": (1, 8), "past": (0, None)}
    program = mxray.compile(onnx.load(MODELS / "decoder.onnx"), tmp_path / "out", ["gfx1100", "host"], dims)
    assert program.info().targets == ["gfx1100", "host"]
    assert [(it.name, it.min, it.max) for it in program.info().dims] == [
        ("length", 1, 8),
        ("past", 0, 2**31 - 1),
    ]
    assert program.info().inputs[0].shape == "i64[2,length]"
    assert mxray.open(tmp_path / "out", dims={"length": 3}).info().inputs[0].shape == "i64[2,3]"
    with pytest.warns(mxray.Notice, match=r'free it with dims=\{"batch": \(1, None\)\}') as caught:
        mxray.compile(MODELS / "decoder.onnx", tmp_path / "out", "host", {"length": 1, "past": 1})
    assert caught[0].filename == __file__
