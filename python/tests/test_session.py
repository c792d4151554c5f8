import concurrent.futures
import signal
import subprocess
import threading

import ml_dtypes
import mxray
import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import MODELS, ROOT, inputs, model, python

DECODER = MODELS / "decoder.onnx"
HIP_DOUBLE = ROOT / "cli/tests/doubles/hip.c"
CACHE = {"present.*": "past.*"}
ENDLESS = """(int64 count, float[1] x) => (float[1] y) {
    yes = Constant<value = bool {1}>()
    y = Loop(count, yes, x)<body = each (int64 i, bool go, float[1] a) => (bool on, float[1] b) {
        on = Identity(go)
        b = %s(a)
    }>
}"""


def assert_close(found, expected):
    assert len(found) == len(expected)
    for ours, theirs in zip(found, expected, strict=True):
        tolerance = 2e-2 if theirs.dtype == np.float16 else 1e-4
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)


def step(batch, length, past):
    random = np.random.default_rng(length)
    cache = {
        f"past.{it}": random.normal(size=(batch, past, 32)).astype(np.float32) for it in ("key", "value")
    }
    return {"tokens": random.integers(20, size=(batch, length)), **cache}


@pytest.mark.parametrize("name", sorted(path.stem for path in MODELS.glob("*.onnx")))
def test_a_script_for_onnx_runtime_needs_only_another_import(name):
    def script(ort):
        options = ort.SessionOptions()
        options.intra_op_num_threads, options.enable_mem_pattern = 1, False
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        session = ort.InferenceSession(str(MODELS / f"{name}.onnx"), options, ["CPUExecutionProvider"])
        ports = [(it.name, it.type, it.shape) for it in session.get_inputs()]
        ports += [(it.name, it.type, len(it.shape)) for it in session.get_outputs()]
        last = session.run([session.get_outputs()[-1].name], inputs(name))
        return (ports, session.get_providers()), session.run(None, inputs(name)) + last

    (ours, found), (theirs, expected) = script(mxray), script(onnxruntime)
    assert ours == theirs
    assert_close(found, expected)
    assert all(it.flags.writeable for it in found)


def test_one_file_takes_any_shape_in_range(tmp_path):
    mxray.compile(DECODER, tmp_path / "out", "host", {"batch": (1, 4), "length": (1, 16), "past": (0, 16)})
    sessions = mxray.InferenceSession(tmp_path / "out"), mxray.InferenceSession(DECODER)
    assert sessions[0].get_inputs()[0] == mxray.NodeArg("tokens", "tensor(int64)", ["batch", "length"])
    for feed in step(1, 1, 0), step(4, 16, 3), step(2, 5, 16):
        for session in sessions:
            assert_close(session.run(None, feed), onnxruntime.InferenceSession(DECODER).run(None, feed))
    for session in sessions[0], mxray.InferenceSession(DECODER, dims={"length": (1, 16)}):
        with pytest.raises(
            mxray.InvalidError, match=r"length is 17, but the program was compiled for 1\.\.16"
        ):
            session.run(None, step(1, 17, 0))


def test_the_cache_starts_empty_and_stays_on_the_device():
    session, reference = mxray.InferenceSession(DECODER, cache=CACHE), onnxruntime.InferenceSession(DECODER)
    for batch in 2, 3:
        feed = step(batch, 5, 0)
        for _ in range(4):
            expected = dict(
                zip((it.name for it in reference.get_outputs()), reference.run(None, feed), strict=True)
            )
            assert_close(session.run(["logits"], {"tokens": feed["tokens"]}), [expected["logits"]])
            with pytest.raises(mxray.InvalidError, match="must be i64"):
                session.run(None, {"tokens": np.float32([[1]])})
            feed = {
                "tokens": expected["next"],
                **{f"past.{it}": expected[f"present.{it}"] for it in ("key", "value")},
            }
        session.reset()


@pytest.mark.parametrize("name", ["encoder", "cnn", "half"])
def test_any_inner_tensor_comes_by_name(name):
    expected = mxray.reference_tensors(MODELS / f"{name}.onnx", inputs(name))
    assert len(expected) == len(onnx.load(MODELS / f"{name}.onnx").graph.node)
    session = mxray.InferenceSession(MODELS / f"{name}.onnx")
    assert_close(session.run(list(expected), inputs(name)), list(expected.values()))


def test_a_compiled_program_gives_what_its_kernels_never_store(encoder, encoder_file):
    expected = mxray.reference_tensors(MODELS / "encoder.onnx", inputs("encoder"))
    tensors = [tensor for node in encoder.trace("*") if node.kind == "node" for tensor in node.outputs]
    held = [tensor for tensor in tensors if tensor.instruction is not None]
    assert sum(not tensor.stored for tensor in held) > 50
    session, names = mxray.InferenceSession(encoder_file), [tensor.name for tensor in held]
    assert_close(session.run(names, inputs("encoder")), [expected[name] for name in names])
    with pytest.raises(mxray.NoMatchError, match="folded or rewritten away"):
        session.run(
            [next(tensor.name for tensor in tensors if tensor.instruction is None)], inputs("encoder")
        )
    with pytest.raises(mxray.NoMatchError, match=names[-1]):
        session.run([names[-1][:-1]], inputs("encoder"))


def test_a_model_that_one_program_cannot_serve_is_compiled_for_its_inputs():
    summing = model("(float[n, m] x, int64[1] axes) => (float[k] y) { y = ReduceSum<keepdims = 0>(x, axes) }")
    with pytest.warns(mxray.Notice, match="each run, .* was refused: add constants="):
        session = mxray.InferenceSession(summing)
    for rows, axis in (2, 0), (2, 1), (3, 1), (2, 0):
        x = np.arange(rows * 4, dtype=np.float32).reshape(rows, 4)
        assert_close(session.run(None, {"x": x, "axes": [axis]}), [x.sum(axis)])


def test_dimensions_may_belie_their_names_and_an_input_may_replace_an_initializer():
    text = """(float[n] a, float[n] b, float[1] c) => (float[m] y) <float[1] c = {7}> {
        y = Concat<axis = 0>(a, b, c)
    }"""
    session = mxray.InferenceSession(model(text))
    assert [it.name for it in session.get_inputs()] == ["a", "b"]
    assert session.run(None, {"a": [1], "b": [2, 3]})[0].tolist() == [1, 2, 3, 7]
    assert session.run(None, {"a": [1], "b": [2], "c": np.float32([5])})[0].tolist() == [1, 2, 5]


@pytest.mark.parametrize("name", ["bfloat16", "float8e4m3fn", "int4", "uint64", "bool"])
def test_arrays_of_any_type_and_layout(name):
    dtype = getattr(ml_dtypes, name.replace("float8", "float8_"), name)
    session = mxray.InferenceSession(model(f"({name}[?, ?] x) => ({name}[?, ?] y) {{ y = Transpose(x) }}"))
    x = np.arange(6).reshape(2, 3).astype(dtype)
    assert session.get_inputs() == [mxray.NodeArg("x", f"tensor({name})", [None, None])]
    for given in x, x.T, x[:, ::-2], x[:0], *([x.astype(">u8")] if name == "uint64" else []):
        [y] = session.run(None, {"x": given})
        assert (y.dtype, y.shape, y.tolist()) == (x.dtype, given.T.shape, given.T.tolist())


def test_threads_share_a_session_and_go_on_while_it_runs():
    session = mxray.InferenceSession(DECODER)
    feeds = [step(2, length, 1) for length in range(1, 30)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for feed, found in zip(feeds, pool.map(lambda feed: session.run(None, feed), feeds), strict=True):
            assert_close(found, session.run(None, feed))


@pytest.mark.parametrize("body", ["Neg", "Identity"])
def test_ctrl_c_stops_a_run_that_another_thread_sends(body):
    """That thread can only run if the GIL is free."""
    session = mxray.InferenceSession(model(ENDLESS % body))
    feed = {"count": 10**9, "x": [1]}
    # A shell's background job starts with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
        session.run(None, feed)
    assert session.run(None, {"count": 2, "x": [3]})[0].tolist() == [3]


def test_a_model_may_be_saved_again_under_its_session(tmp_path):
    onnx.save(onnx.load(MODELS / "cnn.onnx"), tmp_path / "model.onnx")
    session = mxray.InferenceSession(tmp_path / "model.onnx")
    before = session.run(None, inputs("cnn"))
    onnx.save(onnx.load(DECODER), tmp_path / "model.onnx")
    assert_close(session.run(None, inputs("cnn")), before)


def test_a_fork_can_run_compile_and_compare():
    code = """
import multiprocessing
feed, options = {"image": np.load(sys.argv[2])}, mxray.SessionOptions()
options.intra_op_num_threads = 3
session = mxray.InferenceSession(sys.argv[1], options)
def work(_):
    return session.run(None, feed)[0].tobytes(), mxray.compare(sys.argv[1], feed, sys.argv[1]).passes
first = work(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(work, range(2)) == [first, first] == [work(0)] * 2)"""
    assert python(code, MODELS / "cnn.onnx", MODELS / "cnn.input.image.npy") == "True\n"


def test_a_fork_does_not_wait_for_a_run_that_it_lacks():
    code = """
import onnx.parser, threading, time
session = mxray.InferenceSession(onnx.parser.parse_model(sys.argv[1]))
runner = threading.Thread(target=session.run, args=(None, {"count": 2**62, "x": [1]}))
runner.start()
while time.clock_gettime(time.pthread_getcpuclockid(runner.ident)) < 0.1:
    time.sleep(0.01)
if os.fork() == 0:
    for attempt in session.reset, lambda: session.run(None, {"count": 1, "x": [1]}):
        try:
            attempt()
        except mxray.UsageError as error:
            print("forked" in str(error), flush=True)
    os._exit(0)
os.wait()
os._exit(0)"""
    text = onnx.printer.to_text(model(ENDLESS % "Neg"))
    assert python(code, text) == "True\nTrue\n"


def test_the_ports_show_what_was_fixed_and_bound():
    def ports(ort):
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.add_free_dimension_override_by_name("batch", 3)
        options.add_free_dimension_override_by_name("absent", 5)
        session = ort.InferenceSession(DECODER, options)
        assert session.get_session_options().intra_op_num_threads == 1
        return [(it.name, it.shape) for it in session.get_inputs()], session.get_provider_options()

    assert ports(mxray) == ports(onnxruntime)
    adding = model("(float[2] x, float[2] bias) => (float[2] y) { y = Add(x, bias) }")
    session = mxray.InferenceSession(adding, constants={"bias": [1, 2]})
    assert [it.name for it in session.get_inputs()] == ["x"]
    assert session.run({"y": 0}.keys(), {"x": [3, 4]})[0].tolist() == [4, 6]


def test_a_program_that_was_just_compiled_runs(tmp_path):
    program = mxray.compile(MODELS / "cnn.onnx", tmp_path / "out", "host")
    expected = onnxruntime.InferenceSession(MODELS / "cnn.onnx").run(None, inputs("cnn"))
    assert_close(mxray.InferenceSession(program).run(None, inputs("cnn")), expected)
    assert mxray.compare(program, inputs("cnn"), MODELS / "cnn.onnx")


def test_a_gpu_that_is_asked_for_is_used_or_missed_aloud(tmp_path):
    subprocess.run(["cc", "-shared", "-fPIC", HIP_DOUBLE, "-ldl", "-o", tmp_path / "hip"], check=True)
    mxray.compile(MODELS / "cnn.onnx", tmp_path / "out", ["gfx942", "host"], emulate="gfx942")
    code = """
import subprocess, warnings
os.chdir(sys.argv[1])
subprocess.run([sys.executable, "-m", "mxray", "extract", "out", "-o", "kernels"], capture_output=True)
os.environ.update(MXRAY_HIP="./hip", HIP_DOUBLE_GPUS="gfx1100,gfx942")
os.environ.update(HIP_DOUBLE_KERNELS="kernels", HIP_DOUBLE_LOG="log")
warnings.simplefilter("error")
for options in {}, {"device_id": 0}, {"device_id": "1"}, {"device_id": 2}:
    try:
        print(repr(mxray.InferenceSession("out", None, [("ROCMExecutionProvider", options)])).split()[2])
    except (mxray.Notice, mxray.UsageError) as error:
        print(str(error).partition(",")[0])"""
    assert python(code, tmp_path).splitlines() == [
        "gfx942",
        "ROCMExecutionProvider was asked for",
        "gfx942",
        "there is no GPU 2; HIP counts them from 0",
    ]
