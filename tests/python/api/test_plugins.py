"""Plugins, built as a user builds them: each by its own CMake project, against the build tree."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import frit
from graphs import parse_with_plugins
from oracles import OPERATOR_TOLERANCES, assert_outputs_match

ROOT = Path(__file__).resolve().parents[3]
CLOSE = OPERATOR_TOLERANCES["float32"]


def build(project, name, *options):
    """Builds in a folder of the build tree, so a later run compiles only what has changed."""
    folder = ROOT / "build" / name
    configure = ["-S", ROOT / project, "-B", folder, "-GNinja", f"-Dfrit_DIR={ROOT / 'build'}"]
    for arguments in ([*configure, *options], ["--build", folder, "--parallel", "2"]):
        result = subprocess.run(["cmake", *arguments], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
    return folder


@pytest.fixture(scope="session")
def example():
    path = build("examples/plugin", "example-plugin") / "libexample.so"
    frit.load_plugin(path)
    return path


@pytest.fixture(scope="session")
def libraries():
    return build("tests/python/api/plugins", "test-plugins", f"-DFRIT_RELEASE={frit.__version__}")


@pytest.fixture(scope="session")
def forms(libraries):
    frit.load_plugin(libraries / "libforms.so")


def normal(*shape, dtype="float32"):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def silu(x, beta=1.0):
    wide = x.astype(np.float64)
    return (wide / (1 + np.exp(-beta * wide))).astype(x.dtype)


def lower_median(x):
    return np.sort(x, axis=-1)[..., (x.shape[-1] - 1) // 2]


def names():
    return [info.full_name for info in frit.operators()]


BLOCK = """(float[n, m] x, float[m] bias) => (float[n, m] y) {
    shifted = Add(x, bias)
    activated = com.example.Silu<beta = 1.5>(shifted)
    y = com.example.Gated(activated, x)
}"""


def test_the_example_runs(example):
    script = ROOT / "examples" / "plugin" / "use_plugin.py"
    environment = {**os.environ, "PYTHONPATH": str(Path(frit.__file__).parents[1])}
    printed = subprocess.check_output([sys.executable, script, example], env=environment, text=True)
    assert printed.splitlines() == [
        "Add, Silu and Mul took 1 launch",
        "They agree with NumPy: True",
        "Medians: [2. 8.]",
    ]


@pytest.mark.usefixtures("example")
def test_operators_in_a_file_fuse_with_their_neighbours_at_any_size(tmp_path):
    path = tmp_path / "block.onnx"
    path.write_bytes(parse_with_plugins(BLOCK))
    model = frit.load(path)
    for rows, columns in [(5, 64), (1, 1), (33, 7)]:
        x, bias = normal(rows, columns), normal(columns)
        y = model.run({"x": x, "bias": bias})["y"]
        np.testing.assert_allclose(y, silu(x + bias, 1.5) * silu(x), **CLOSE)
        assert model.stats.launches == 1
    assert model.stats.compilations == 1


@pytest.mark.usefixtures("example")
def test_the_builder_infers_runs_and_saves_them():
    graph = frit.Graph()
    x = graph.input("x", "float32", ["n", 3, "m"])
    y = frit.ops.median(frit.ops.silu(x, beta=0.5))
    assert (y.dtype, y.shape) == ("float32", ("n", 3))
    graph.output("y", y)
    inputs = {"x": normal(2, 3, 10)}
    built = frit.compile(graph).run(inputs)
    np.testing.assert_allclose(built["y"], lower_median(silu(inputs["x"], 0.5)), **CLOSE)
    np.testing.assert_array_equal(frit.load(graph.to_bytes()).run(inputs)["y"], built["y"])
    saved = onnx.load_from_string(graph.to_bytes())
    assert [(node.domain, node.op_type) for node in saved.graph.node] == [
        ("com.example", "Silu"),
        ("com.example", "Median"),
    ]


@pytest.mark.usefixtures("example")
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_single_call_takes_each_dtype(dtype):
    x = normal(4, 9, dtype=dtype)
    assert_outputs_match({"y": frit.ops.silu(x.T, beta=2)}, {"y": silu(x.T, 2)})


@pytest.mark.usefixtures("example")
def test_a_native_kernel_reads_and_writes_strided_arrays():
    x = normal(11, 6)
    out = np.zeros(12, np.float32)
    frit.ops.median(x.T, out=out[::2])
    np.testing.assert_array_equal(out[::2], np.median(x, axis=0))
    assert not out[1::2].any()
    with pytest.raises(frit.InputError, match="at least one element on its last axis"):
        frit.ops.median(x[:, :0])


@pytest.mark.usefixtures("example")
def test_the_registry_describes_them():
    ways = {name: frit.find_operator(name).way for name in ["silu", "Gated", "com.example.Median"]}
    assert list(ways.values()) == ["lowering", "decomposition", "native"]
    assert "x times the sigmoid" in frit.ops.silu.__doc__


def test_the_command_loads_a_plugin(example, command):
    x, bias = normal(3, 4), normal(4)
    np.save("x.npy", x)
    np.save("bias.npy", bias)
    line = "run model.onnx -i x=x.npy -i bias=bias.npy -o out"
    assert "com.example.Silu" in command(line, parse_with_plugins(BLOCK), status=1).stderr
    # A bare name is a file in this folder, not a library to search for.
    shutil.copy(example, "mine.so")
    command(f"{line} --plugin mine.so")
    np.testing.assert_allclose(np.load("out/y.npy"), silu(x + bias, 1.5) * silu(x), **CLOSE)


def test_loading_again_does_nothing_but_a_copy_is_a_duplicate(example, tmp_path):
    before = names()
    frit.load_plugin(str(example))
    (tmp_path / "link.so").symlink_to(example)
    frit.load_plugin(tmp_path / "link.so")
    with pytest.raises(frit.ModelError, match=r"com\.example\.Silu is there already"):
        frit.load_plugin(shutil.copy(example, tmp_path))
    assert names() == before


def test_another_release_is_refused_before_its_code_runs(libraries):
    message = f"built for Frit 0.0.7, but this is Frit {frit.__version__}"
    with pytest.raises(frit.UnsupportedError, match=message):
        frit.load_plugin(libraries / "libother_release.so")


def test_a_file_that_is_no_plugin_is_refused(example, libraries, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing\.so"):
        frit.load_plugin(tmp_path / "missing.so")
    with pytest.raises(frit.ModelError, match="is a folder"):
        frit.load_plugin(tmp_path)
    with pytest.raises(frit.ModelError, match=r"libno_plugin\.so.*has no FRIT_PLUGIN"):
        frit.load_plugin(libraries / "libno_plugin.so")
    whole = example.read_bytes()
    for contents, problem in [
        (b"", "not a 64-bit shared library"),
        (parse_with_plugins(BLOCK), "not a 64-bit shared library"),
        (whole[: len(whole) // 2], "damaged or cut short"),
    ]:
        (tmp_path / "file.so").write_bytes(contents)
        with pytest.raises(frit.ModelError, match=problem):
            frit.load_plugin(tmp_path / "file.so")


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        ("malformed", "Second gives one name to two"),
        ("throws", "making its definitions failed: no licence"),
        ("org.refused.Sound", "Sound is there already"),
        ("Bare", "Bare needs a domain"),
        ("ai.onnx.Mine", "reserved domain ai.onnx"),
        ("frit.Mine", "reserved domain frit"),
    ],
)
def test_one_faulty_definition_keeps_all_out(libraries, monkeypatch, fault, problem):
    monkeypatch.setenv("FRIT_TEST_FAULT", fault)
    before = names()
    with pytest.raises(frit.ModelError, match=rf"librefused\.so.*{problem}"):
        frit.load_plugin(libraries / "librefused.so")
    assert names() == before


def channel_bias(dtype, shape, layout, bias, device="cpu"):
    graph = frit.Graph()
    y = frit.ops.channel_bias(graph.input("x", dtype, shape, layout), bias)
    graph.output("y", y)
    return y.layout, frit.compile(graph, device=device)


@pytest.mark.usefixtures("forms")
def test_a_row_has_another_layout_for_unknown_sizes():
    x, bias = normal(2, 3, 3, 3), normal(3)
    layout, model = channel_bias("float32", x.shape, "NHWC", bias)
    assert layout == "NHWC"
    np.testing.assert_array_equal(model.run({"x": x})["y"], x + bias)

    layout, model = channel_bias("float32", ["n", 3, 3, 3], "NCHW", bias)
    assert layout == "NCHW"
    np.testing.assert_array_equal(model.run({"x": x})["y"], x + bias[:, None, None])


@pytest.mark.usefixtures("example")
def test_an_elementwise_operator_keeps_the_layout():
    x = frit.Graph().input("x", "float32", [1, 2, 2, 3], "NHWC")
    assert frit.ops.silu(x).layout == "NHWC"


@pytest.mark.usefixtures("forms")
def test_a_row_may_mix_dtypes():
    x, bias = np.arange(8, dtype=np.int32).reshape(1, 2, 2, 2), np.array([-5, 9], np.int8)
    np.testing.assert_array_equal(frit.ops.channel_bias(x, bias), x + bias[:, None, None])


@pytest.mark.usefixtures("forms")
@pytest.mark.parametrize(
    ("dtype", "shape", "layout"),
    [
        ("float32", [2, 3, 3, 3], "NCHW"),
        ("float32", ["n", 3, 3, 3], "NHWC"),
        ("float32", [2, 3], ""),
        ("int32", [2, 3, 3, 3], "NCHW"),  # this row's bias has to be int8
        ("float64", [2, 3, 3, 3], ""),  # that row is for another target
    ],
)
def test_a_call_that_matches_no_row_lists_the_rows(dtype, shape, layout):
    with pytest.raises(frit.UnsupportedError) as raised:
        channel_bias(dtype, shape, layout, np.zeros(3, dtype))
    assert [line.strip() for line in str(raised.value).splitlines()[1:]] == [
        "x: float32 NHWC (NCHW at unknown sizes), bias: float32 -> NHWC (NCHW at unknown sizes)",
        "x: int32 NCHW, bias: int8 -> NCHW on cpu",
        "x: float64, bias: float64 on cuda",
    ]


@pytest.mark.usefixtures("forms")
@pytest.mark.parametrize(
    "dtype", ["float32", "float64"]
)  # a row for any target, and for CUDA alone
def test_a_row_serves_the_gpu(dtype):
    x, bias = normal(2, 3, 3, 3, dtype=dtype), normal(3, dtype=dtype)
    _, model = channel_bias(dtype, x.shape, "NHWC", bias, device="cuda")
    np.testing.assert_array_equal(model.run({"x": x})["y"], x + bias)


@pytest.mark.usefixtures("forms")
def test_a_row_for_the_cpu_alone_is_refused_on_the_gpu():
    x, bias = np.zeros((1, 2, 2, 2), np.int32), np.zeros(2, np.int8)
    with pytest.raises(frit.UnsupportedError, match="none of its rows for the target cuda"):
        channel_bias("int32", x.shape, "NCHW", bias, device="cuda")
    with pytest.raises(frit.UnsupportedError, match="none of its rows for the target cuda"):
        frit.ops.channel_bias(frit.to_device(x, "cuda"), bias)


@pytest.mark.usefixtures("example")
def test_each_way_to_compute_an_operator_runs_on_the_gpu():
    text = """(float[n, 5] x) => (float[n] y) {
        s = com.example.Silu(x) g = com.example.Gated(s, x) y = com.example.Median(g) }"""
    model, x = frit.load(parse_with_plugins(text), device="cuda"), normal(3, 5)
    expected = np.median((x / (1 + np.exp(-x))) ** 2, axis=1)
    np.testing.assert_allclose(model.run({"x": x})["y"], expected, **CLOSE)
    assert model.stats.launches == 2
    assert "copy to the host: float32[n, 5]" in model.explain()


@pytest.mark.usefixtures("forms")
@pytest.mark.parametrize(("op", "is_stored"), [("Twice", False), ("TwiceStored", True)])
def test_a_contiguous_operand_is_put_in_memory_first(op, is_stored):
    text = f"(float[n, m] x) => (float[m, n] y) {{ t = Transpose(x) y = org.test.{op}(t) }}"
    model = frit.load(parse_with_plugins(text))
    x = normal(3, 5)
    np.testing.assert_array_equal(model.run({"x": x})["y"], 2 * x.T)
    stored = "float32[m, n], float32[m, n]" if is_stored else "float32[m, n]"
    assert f"-> {stored}\n" in model.explain()
    np.testing.assert_array_equal(frit.ops.call(op, x.T), 2 * x.T)


@pytest.mark.usefixtures("forms")
def test_what_a_kernel_throws_is_an_input_error_and_the_model_goes_on():
    model = frit.load(
        parse_with_plugins("(int64[n] x) => (int64[n] y) { y = org.test.Positive(x) }")
    )
    with pytest.raises(frit.InputError, match=r"'y'.*kernel of org\.test\.Positive failed: met -4"):
        model.run({"x": np.array([1, -4])})
    np.testing.assert_array_equal(model.run({"x": np.array([1, 4])})["y"], [1, 4])


@pytest.mark.parametrize(
    ("what", "error", "message"),
    [
        ("no message", frit.UnsupportedError, "failed: $"),
        ("no memory", frit.ResourceError, "ran out of memory"),
        ("no file", frit.ModelError, "failed: filesystem error"),
        ("a number", frit.ModelError, "no std::exception"),
        ("what it caught", frit.UnsupportedError, "caught: .*is refused"),
    ],
)
def test_exceptions_cross_between_a_plugin_and_frit(libraries, what, error, message):
    frit.load_plugin(libraries / "libthrowing.so")
    x = frit.Graph().input("x", "float32", [2])
    with pytest.raises(error, match=message):
        frit.ops.call("org.test.Throw", x, what=what)


@pytest.mark.usefixtures("forms")
def test_a_built_in_operator_keeps_its_short_names():
    x = np.array([-1, 2], np.float32)
    np.testing.assert_array_equal(frit.ops.relu(x), [0, 2])
    np.testing.assert_array_equal(frit.ops.call("relu", x), [0, 2])
    np.testing.assert_array_equal(frit.ops.call("org.test.Relu", x), [-2, 4])
