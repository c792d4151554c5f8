import concurrent.futures
import signal
import threading

import ml_dtypes
import mxray
import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import MODELS, inputs, model, python

DECODER = MODELS / "decoder.onnx"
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
    with pytest.warns(mxray.Notice, match="compiled for the inputs of each run"):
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
    feed = {"count": 2**62, "x": [1]}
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
