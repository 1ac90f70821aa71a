"""Choosing a device, doing without one, and keeping compiled work."""

import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from children import in_cuda_child
from cuda_models import LAYERS, NEGATE, WIDTH, through_layers, whole_numbers
from device_arrays import counter
from graphs import parse

LOOP = parse("""(float[n] x, int64 k) => (float[n] y) <bool yes = {1}, float two = {2}> {
    four = Add(two, two) scaled = Mul(x, four)
    y = Loop(k, yes, scaled) <body = step (int64 i, bool go, float[] a) => (bool on, float[] b) {
        on = Identity(go) b = Neg(a) }> }""")


@pytest.fixture
def no_driver(tmp_path, monkeypatch):
    """Child processes find a libcuda.so.1 that cannot be loaded."""
    (tmp_path / "libcuda.so.1").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "cuda:0 ", "CUDA", 0, None])
def test_an_unknown_device_is_refused(name):
    with pytest.raises(frit.InputError, match="device"):
        frit.load(NEGATE, device=name)


def test_a_gpu_that_the_machine_lacks_is_refused():
    with pytest.raises(frit.ResourceError, match="there is no cuda:99: CUDA has"):
        frit.load(NEGATE, device="cuda:99")


@in_cuda_child
def test_a_machine_with_no_gpu_is_refused():
    os.environ.update(CUDA_VISIBLE_DEVICES="", CUDA_EMULATOR_DEVICES="0")
    with pytest.raises(frit.ResourceError, match=r"CUDA has no GPU to use.*CUDA_ERROR_NO_DEVICE"):
        frit.load(NEGATE, device="cuda")


@pytest.mark.emulator
@in_cuda_child
def test_an_old_gpu_is_refused():
    os.environ["CUDA_EMULATOR_CAPABILITY"] = "75"
    with pytest.raises(frit.UnsupportedError, match="is sm_75, but Frit needs sm_80 or later"):
        frit.load(NEGATE, device="cuda")


@pytest.mark.usefixtures("no_driver")
@in_cuda_child
def test_without_a_driver_a_model_is_only_explained():
    inputs = {"x": whole_numbers(3), "k": 2}
    model = frit.load(LOOP, device="cuda", require_device=False)
    model.prepare(inputs)
    assert "device: cuda:0" in model.explain()
    for use in [
        lambda: frit.load(LOOP, device="cuda"),
        lambda: model.run(inputs),
        lambda: frit.to_device(inputs["x"], "cuda"),
    ]:
        with pytest.raises(frit.ResourceError, match="CUDA needs NVIDIA's driver"):
            use()


@pytest.mark.emulator
@in_cuda_child
def test_a_model_that_does_not_require_its_gpu_uploads_its_weights_at_the_first_call():
    x = whole_numbers(2, WIDTH)
    model = frit.load(LAYERS, device="cuda", require_device=False)
    model.prepare({"x0": x})
    assert "device: cuda:0" in model.explain()
    assert counter("live_device_bytes") == 0
    assert_array_equal(model.run({"x0": x})["x5"], through_layers(x))


@in_cuda_child
def test_the_cpu_does_not_open_the_driver():
    frit.load(NEGATE).run({"x": frit.ops.neg(whole_numbers(2, 3))})
    assert "libcuda" not in Path("/proc/self/maps").read_text()


def test_a_pickle_and_a_compiled_graph_keep_their_device():
    graph = frit.Graph()
    graph.output("y", -graph.input("x", "float32", ["n"]))
    model = pickle.loads(pickle.dumps(frit.compile(graph, device="cuda")))
    x = whole_numbers(3)
    assert_array_equal(model.run({"x": frit.to_device(x, "cuda")})["y"].numpy(), -x)


def test_the_cache_keeps_ptx(tmp_path):
    def entries():
        return {path: path.stat().st_ino for path in tmp_path.rglob("*") if path.is_file()}

    frit.load(NEGATE, device="cuda", cache_dir=tmp_path)
    first = entries()
    assert [b".entry" in path.read_bytes() for path in (tmp_path / "kernels").iterdir()] == [True]
    x = whole_numbers(2, 3)
    assert_array_equal(frit.load(NEGATE, device="cuda", cache_dir=tmp_path).run({"x": x})["y"], -x)
    assert entries() == first


@pytest.mark.usefixtures("no_driver")
def test_the_command_explains_without_a_driver(command):
    assert "device: cuda:0" in command("explain model.onnx --device cuda --dim n=3", LOOP).stdout
    for stage, words in [("decompose", "Mul"), ("kernels", "map"), ("llvm", "nvptx64")]:
        assert words in command(f"explain model.onnx --device cuda --dump {stage}").stdout
    assert ".target sm_80" in command("explain model.onnx --device cuda --dump asm").stdout
    command("explain model.onnx --device cuda --html page.html")
    assert '"timed":false' in Path("page.html").read_text()
    assert "needs NVIDIA's driver" in command("run model.onnx --device cuda", status=1).stderr
    assert "no device 'gpu'" in command("run model.onnx --device gpu", status=2).stderr
    both = command("explain model.onnx --device cuda --cpu native", status=2)
    assert "but the device is cuda:0" in both.stderr


def test_a_folder_that_was_compiled_without_a_driver_serves_only_the_gpu(command):
    with pytest.MonkeyPatch.context() as patch:
        Path("libcuda.so.1").touch()
        patch.setenv("LD_LIBRARY_PATH", str(Path.cwd()))
        result = command("compile model.onnx --device cuda --cache-dir compiled", LAYERS)
    assert result.stdout == "compiled has 1 variant for cuda\n"
    model = frit.load("model.onnx", device="cuda", cache_dir="compiled")
    assert "loaded from a compiled folder, for cuda" in model.explain()
    x = whole_numbers(2, WIDTH)
    assert_array_equal(model.run({"x0": x})["x5"], through_layers(x))
    assert "compiled folder" not in frit.load("model.onnx", cache_dir="compiled").explain()


def test_the_commands_run_on_the_gpu(command):
    x = whole_numbers(2, WIDTH)
    np.save("x.npy", x)
    options = "model.onnx --device cuda -i x0=x.npy"
    command(f"run {options} -o outputs", LAYERS)
    assert_array_equal(np.load("outputs/x5.npy"), through_layers(x))
    assert json.loads(command(f"bench {options} --runs 2 --json").stdout)["launches"] == 5
    profile = json.loads(command(f"profile {options} --runs 1 --json").stdout)
    assert (profile["limits"], sum(row["launches"] for row in profile["kernels"])) == (None, 5)
    assert "limit" not in command(f"profile {options} --runs 1").stdout
    command(f"verify {options}")
    command(f"explain {options} --html page.html")
    assert '"timed":true' in Path("page.html").read_text()
