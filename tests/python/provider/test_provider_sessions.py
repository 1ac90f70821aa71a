"""The provider's options, threads, errors and bound buffers, and a program in C."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as errors

import decoders
import frit
import tiny_transformer
from graphs import Graph, parse
from oracles import MODEL_TOLERANCE, assert_outputs_match, onnx_runtime
from providers import open_session, parts_of, run
from samples import LOOKUP

pytestmark = pytest.mark.provider

ROOT = Path(__file__).resolve().parents[3]
TRANSFORMER = tiny_transformer.build_model().SerializeToString()
SQUARE = "(float[n] x) => (float[n] y) { y = Mul(x, x) }"
SQUARE_IN_BRANCH = """(float[n] x) => (float[n] y) {
    total = ReduceSum<keepdims = 0>(x)
    c = Cast<to = 9>(total)
    y = If(c) <then_branch = a () => (float[n] t) { t = Mul(x, x) },
               else_branch = b () => (float[n] e) { e = Neg(x) }>
}"""
RANDOM_VECTOR = parse("(float[n] x) => (float[n] y) { y = RandomUniformLike(x) }")


def test_frits_options_are_provider_options(tmp_path):
    def draw(**options):
        return run(open_session(RANDOM_VECTOR, **options), {"x": np.zeros(8, np.float32)})["y"]

    passes = "fold-constants,use-tables"
    first = draw(seed=1, cache_dir=tmp_path, disable_passes=passes, flush_subnormals=True)
    assert any(path.is_file() for path in tmp_path.rglob("*"))
    np.testing.assert_array_equal(draw(seed=1), first)
    assert (draw(seed=2) != first).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treads": 1}, "no option 'treads'; the options are threads, "),
        ({"threads": "2x"}, "'threads' cannot be '2x'"),
        ({"optimize": "maybe"}, "'optimize' cannot be 'maybe'"),
        ({"device": "abacus"}, "abacus"),
        ({"disable_passes": "nothing"}, "nothing"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    frit.provider.register()
    with pytest.raises(Exception, match=message):
        onnxruntime.InferenceSession(
            LOOKUP, providers=[(frit.provider.NAME, options)], enable_fallback=False
        )


def test_the_sessions_treatment_of_subnormals_is_followed():
    model = parse("(float[n] x) => (float[n] y) { y = Add(x, x) }")
    x = {"x": np.float32([1e-40])}
    assert run(open_session(model), x)["y"] > 0
    # ONNX Runtime sets the mode of the thread that makes the process's first session, and no other.
    assert run(open_session(model, entries={"session.set_denormal_as_zero": "1"}), x)["y"] == 0


def test_an_initializer_that_the_options_replace_has_its_new_value():
    text = """(float[n] x) => (float[n] y) <float[1] k = {0}, float[1] j = {1}> {
        a = Mul(x, k)
        y = Add(a, j)
    }"""
    frit.provider.register()
    options, value = onnxruntime.SessionOptions(), np.float32([3])
    replacement = onnxruntime.OrtValue.ortvalue_from_numpy(value)
    options.add_initializer("k", replacement)
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = onnxruntime.InferenceSession(
        parse(text), options, [frit.provider.NAME], enable_fallback=False
    )
    assert run(session, {"x": np.float32([2])})["y"] == 7


def test_the_log_says_why_a_node_is_left(capfd):
    graph = Graph()
    model = graph.finish(graph.op("com.microsoft.Inverse", graph.input("x", "float32", [2, 2])))
    frit.provider.register()
    onnxruntime.set_default_logger_severity(1)
    try:
        open_session(model)
    finally:
        onnxruntime.set_default_logger_severity(2)
    assert "Frit leaves 'inverse0' (Inverse): the model needs" in capfd.readouterr().err


def test_a_gpu_takes_and_gives_the_hosts_tensors():
    inputs = tiny_transformer.make_inputs(1, 3)
    session = open_session(TRANSFORMER, device="cuda")
    assert_outputs_match(run(session, inputs), onnx_runtime(TRANSFORMER)(inputs), MODEL_TOLERANCE)


def test_a_failed_call_is_an_error_of_onnx_runtime_and_leaves_the_session_usable():
    session = open_session(LOOKUP)
    with pytest.raises(errors.InvalidArgument, match=r"Frit: .*index"):
        run(session, {"index": np.array([99])})
    np.testing.assert_array_equal(run(session, {"index": np.array([1, 0])})["y"], [20, 10])


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_several_callers_share_the_sessions_threads(threads):
    session, model = open_session(TRANSFORMER, threads, optimize=False), frit.load(TRANSFORMER)
    calls = [tiny_transformer.make_inputs(1 + i % 3, 40 + i) for i in range(24)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda inputs: run(session, inputs), calls))
    for inputs, result in zip(calls, results, strict=True):
        assert_outputs_match(result, model.run(inputs), MODEL_TOLERANCE)


# Prints how many threads have run since the session was made.
BUSY_THREADS = """
import pathlib, sys, time
import tiny_transformer
from providers import open_session

def run_times():
    tasks = pathlib.Path("/proc/self/task").iterdir()
    return {task.name: int((task / "schedstat").read_text().split()[0]) for task in tasks}

session = open_session(tiny_transformer.build_model().SerializeToString(), int(sys.argv[1]))
time.sleep(0.5)
before = run_times()
for _ in range(20):
    session.run(None, tiny_transformer.make_inputs(4, 128))
time.sleep(0.5)
print(sum(total != before.get(task) for task, total in run_times().items()))
"""


@pytest.mark.parametrize("threads", [1, 2])
def test_calls_run_on_the_sessions_threads_alone(threads):
    variables = {"PYTHONPATH": ":".join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    variables |= {"ORT_DISABLE_TELEMETRY": "1", "FRIT_CACHE_DIR": ""}
    line = [sys.executable, "-c", BUSY_THREADS, str(threads)]
    assert int(subprocess.check_output(line, env=variables)) == threads


def test_a_past_may_share_its_buffer_with_the_present():
    model = decoders.with_group_query()
    session, oracle = open_session(model), onnx_runtime(model)
    assert len(parts_of(session)) == 1
    result, *presents = (output.name for output in session.get_outputs())
    buffers = [np.full((1, 2, 12, 16), 7, np.float32) for _ in presents]
    pasts, length = decoders.no_past(), 0
    for count in [5, 1, 1]:
        inputs = decoders.next_inputs(frit.load(model), pasts, count)
        expected, *pasts = oracle(inputs).values()
        binding = session.io_binding()
        for name in inputs.keys() - set(decoders.PASTS):
            binding.bind_cpu_input(name, inputs[name])
        binding.bind_output(result)
        for past, present, buffer in zip(decoders.PASTS, presents, buffers, strict=True):
            value = onnxruntime.OrtValue.ortvalue_from_numpy(buffer)
            binding.bind_ortvalue_input(past, value)
            binding.bind_ortvalue_output(present, value)
        session.run_with_iobinding(binding)
        length += count
        np.testing.assert_allclose(binding.copy_outputs_to_cpu()[0], expected, **MODEL_TOLERANCE)
        for buffer, past in zip(buffers, pasts, strict=True):
            np.testing.assert_allclose(buffer[:, :, :length], past, **MODEL_TOLERANCE)
            # A copy of the cache would have zeros here.
            assert (buffer[:, :, length:] == 7).all()


@pytest.mark.parametrize("text", [SQUARE, SQUARE_IN_BRANCH], ids=["plain", "capturing"])
def test_a_c_program_uses_the_installed_plugin_in_the_oldest_release(text, tmp_path):
    def output(*line):
        return subprocess.check_output(line, cwd=tmp_path, text=True)

    output("cmake", "--install", ROOT / "build", "--prefix", tmp_path / "first")
    (plugin,) = (tmp_path / "first").rename(tmp_path / "moved").rglob("libfrit_provider.so")
    assert "onnxruntime" not in output("readelf", "--dynamic", plugin)
    exported = output("nm", "--dynamic", "--defined-only", "--just-symbols", plugin)
    assert exported.split() == ["CreateEpFactories", "ReleaseEpFactory"]

    prefix = ROOT / "build" / "conda-onnxruntime"
    flags = [f"-I{prefix}/include/onnxruntime/core/session", f"-L{prefix}/lib", "-lonnxruntime"]
    source = ROOT / "examples" / "provider.c"
    output("cc", "-Wall", "-Werror", source, *flags, f"-Wl,-rpath,{prefix}/lib", "-o", "program")
    (tmp_path / "model.onnx").write_bytes(parse(text))
    assert output("./program", plugin, "model.onnx", "2", "-3").split() == ["4", "9"]
    assert frit.provider.NAME in next(tmp_path.glob("profile*.json")).read_text()
