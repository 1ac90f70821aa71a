"""Where a call's inputs and outputs are, and DLPack in both directions."""

import contextlib
import sys
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from cuda_models import NEGATE, SUM_AND_PRODUCT, whole_numbers
from device_arrays import (
    CUDA,
    LEGACY_STREAM,
    Allocation,
    ForeignArray,
    OnSecondGpu,
    call,
    contents,
    get,
    new_stream,
    on_gpu,
)
from dlpack_producers import IS_COPIED, Unversioned, Versioned
from graphs import DTYPES, parse

VIEWS = {
    "dense": lambda x: x,
    "transposed": lambda x: x.T,
    "with gaps and reversed": lambda x: x[::-1, 1::2],
    "broadcast": lambda x: np.broadcast_to(x[1], (3, 6)),
    "empty": lambda x: x[:0],
}


@pytest.fixture(scope="module")
def negate():
    return frit.load(NEGATE, device="cuda")


def test_host_inputs_give_numpy_arrays(negate):
    x = whole_numbers(4, 6)[:, ::2]
    y = negate.run({"x": x})["y"]
    assert isinstance(y, np.ndarray)
    assert_array_equal(y, -x)


def test_a_tensor_too_large_to_stage_goes_there_and_back():
    x = whole_numbers(300, 1000)
    assert_array_equal(frit.to_device(x, "cuda").numpy(), x)


def test_one_input_on_the_gpu_keeps_all_outputs_there():
    a, b = whole_numbers(5), whole_numbers(5, seed=1)
    model = frit.load(SUM_AND_PRODUCT, device="cuda")
    s, p = model.run({"a": a, "b": frit.to_device(b, "cuda")}).values()
    del model
    assert isinstance(s, frit.DeviceArray)
    assert (s.shape, s.dtype, s.device) == ((5,), np.float32, "cuda:0")
    assert repr(s) == "<frit.DeviceArray of float32, shape (5,), on cuda:0>"
    assert_array_equal(s.numpy(), a + b)
    assert_array_equal(np.asarray(p), a * b)


@pytest.mark.parametrize("is_versioned", [True, False])
@pytest.mark.parametrize("view", VIEWS)
def test_an_input_is_read_after_its_producers_work(negate, view, is_versioned):
    x = whole_numbers(4, 6)
    producer = ForeignArray(x, VIEWS[view], is_versioned)
    assert_array_equal(negate.run({"x": producer})["y"].numpy(), -VIEWS[view](x))
    producer.check_released()


def test_bytes_that_start_inside_a_word_are_multiplied():
    text = "(int8[2, 16] a, int8[16, 8] b) => (int32[2, 8] y) { y = MatMulInteger(a, b) }"
    a, b = whole_numbers(33).astype(np.int8), whole_numbers(16, 8).astype(np.int8)
    shifted = ForeignArray(a, lambda whole: whole[1:].reshape(2, 16))
    expected = shifted.array.astype(np.int32) @ b
    y = frit.load(parse(text), device="cuda").run({"a": shifted, "b": b})["y"]
    assert_array_equal(y.numpy(), expected)
    assert_array_equal(frit.ops.call("MatMulInteger", shifted, b).numpy(), expected)


@pytest.mark.parametrize("input_device", ["cpu", "cuda"])
@pytest.mark.parametrize("view", ["dense", "transposed", "with gaps and reversed"])
def test_out_may_be_on_either_side(negate, view, input_device):
    on_host = np.full((4, 6), 9, np.float32)
    foreign = ForeignArray(on_host.copy(), VIEWS[view])
    x = whole_numbers(*foreign.array.shape)
    for out in [VIEWS[view](on_host), foreign]:
        assert negate.run({"x": frit.to_device(x, input_device)}, out={"y": out})["y"] is out
    assert_array_equal(VIEWS[view](on_host), -x)
    assert_array_equal(foreign.whole(), on_host)


def test_out_may_be_the_input(negate):
    x = frit.to_device(whole_numbers(2, 3), "cuda")
    negate.run({"x": x}, out={"y": x})
    assert_array_equal(x.numpy(), -whole_numbers(2, 3))


def test_a_tensor_on_another_device_than_the_models_is_refused(negate):
    x = whole_numbers(2, 3)
    elsewhere = OnSecondGpu(x)
    with pytest.raises(frit.InputError, match="input 'x' is on cuda:1, but the model is on cuda:0"):
        negate.run({"x": elsewhere})
    with pytest.raises(frit.InputError, match="out 'y' is on cuda:1, but the model is on cuda:0"):
        negate.run({"x": x}, out={"y": elsewhere})
    with pytest.raises(frit.InputError, match="input 'x' is on cuda:0, but the model is on cpu"):
        frit.load(NEGATE).run({"x": frit.to_device(x, "cuda")})


@pytest.mark.parametrize("dtype", [None, "float64"])
def test_a_graphs_constant_comes_from_the_host(dtype):
    with pytest.raises(frit.InputError, match="is on cuda:0, but is needed in the CPU's memory"):
        frit.Graph().constant(frit.to_device(whole_numbers(2), "cuda"), dtype)


@pytest.mark.emulator
def test_a_second_gpu_runs_its_own_models():
    x = whole_numbers(2, 3)
    moved = frit.to_device(frit.to_device(x, "cuda:0"), "cuda:1")
    y = frit.load(NEGATE, device="cuda:1").run({"x": moved})["y"]
    assert (y.device, y.__dlpack_device__()) == ("cuda:1", (CUDA, 1))
    assert_array_equal(y.numpy(), -x)


def test_a_call_leaves_the_threads_context_as_it_was(negate):
    before = get("cuCtxGetCurrent")
    negate.run({"x": whole_numbers(2, 3)})
    assert get("cuCtxGetCurrent") == before


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_capsule_describes_the_array(dtype):
    x = whole_numbers(2, 3).astype(dtype)
    capsule = frit.to_device(x, "cuda").__dlpack__(max_version=(1, 0))
    managed, tensor = contents(capsule), contents(capsule).tensor
    code = 4 if x.dtype == ml_dtypes.bfloat16 else {"i": 0, "u": 1, "f": 2, "b": 6}[x.dtype.kind]
    assert (managed.major, managed.flags, tensor.device_type, tensor.device_id) == (1, 0, CUDA, 0)
    assert (tensor.code, tensor.bits, tensor.lanes) == (code, 8 * x.itemsize, 1)
    assert (tensor.shape[: tensor.ndim], tensor.strides[: tensor.ndim]) == ([2, 3], [3, 1])
    copy = Allocation(np.zeros_like(x))
    copy.fill_later(tensor.data + tensor.byte_offset, LEGACY_STREAM)
    assert_array_equal(copy.read(), x)


def test_a_consumer_gets_the_capsule_that_it_asks_for():
    x = whole_numbers(2, 3)
    array = frit.to_device(x, "cuda")
    old, shared = array.__dlpack__(), array.__dlpack__(max_version=(2, 0), copy=False)
    copied = array.__dlpack__(max_version=(1, 0), copy=True)
    assert isinstance(contents(old), Unversioned)
    assert isinstance(contents(shared), Versioned)
    assert contents(old).tensor.data == contents(shared).tensor.data != contents(copied).tensor.data
    assert contents(copied).flags == IS_COPIED
    assert_array_equal(np.from_dlpack(array, device="cpu"), x)
    for refused in [{"dl_device": (1, 0), "copy": False}, {"dl_device": (CUDA, 1)}]:
        with pytest.raises(BufferError):
            array.__dlpack__(**refused)
    with pytest.raises(frit.InputError, match="stream is 0"):
        array.__dlpack__(stream=0)


@pytest.mark.parametrize("kind", ["default", "own", "unnamed", "recorded"])
def test_an_outputs_memory_serves_again_only_after_the_consumers_work(negate, kind):
    x = whole_numbers(4, 6)
    stream = LEGACY_STREAM if kind == "default" else new_stream()
    copy, given = Allocation(np.zeros_like(x)), frit.to_device(x, "cuda")
    other_model, other = frit.load(SUM_AND_PRODUCT, device="cuda"), x.ravel() + 100
    frit.release_idle_memory()
    y = negate.run({"x": given})["y"]
    capsule = y.__dlpack__(stream={"unnamed": -1, "recorded": LEGACY_STREAM}.get(kind, stream))
    if kind == "recorded":
        y.record_stream(stream)
    copy.fill_later(contents(capsule).tensor.data, stream)
    del capsule, y
    # Only the blocks of that call's arena and output are idle, so they take these two inputs.
    assert_array_equal(other_model.run({"a": other, "b": other})["s"], 2 * other)
    assert_array_equal(copy.read(), -x)


@pytest.mark.parametrize("reader", ["model", "direct call", "NonZero", "numpy"])
def test_an_array_is_read_after_its_consumer_has_written_it(negate, reader):
    x = whole_numbers(4, 6)
    read, expected = {
        "model": (lambda a: negate.run({"x": a})["y"].numpy(), -x),
        "direct call": (lambda a: frit.ops.neg(a).numpy(), -x),
        "NonZero": (lambda a: frit.ops.call("NonZero", a).numpy(), np.nonzero(x)),
        "numpy": (lambda a: a.numpy(), x),
    }[reader]
    array, source, stream = frit.to_device(np.ones_like(x), "cuda"), Allocation(x), new_stream()
    read(array)
    capsule = array.__dlpack__(stream=stream)
    with on_gpu():
        call(
            "cuMemcpyDtoDAsync_v2", contents(capsule).tensor.data, source.address, x.nbytes, stream
        )
    assert_array_equal(read(array), expected)


def test_an_array_has_numpys_truth_value_length_and_number():
    zero, half, several = (frit.to_device(np.float32(x), "cuda") for x in [[0], 2.5, [1, 2, 3]])
    assert (bool(zero), bool(half), len(several)) == (False, True, 3)
    assert (float(half), int(half)) == (2.5, 2)
    with pytest.raises(ValueError, match="ambiguous"):
        bool(several)
    for refused in [lambda: len(half), lambda: float(several)]:
        with pytest.raises(TypeError):
            refused()


def test_an_array_that_was_never_constructed_is_refused():
    with pytest.raises(frit.InputError, match="Frit did not make"):
        frit.ops.neg(frit.DeviceArray.__new__(frit.DeviceArray))


def test_a_pytorch_tensor_is_exported_with_its_gpu_current(negate, monkeypatch):
    current = ["another"]

    @contextlib.contextmanager
    def make_current(device):
        current.append(device)
        yield
        current.pop()

    class Tensor(ForeignArray):
        is_cuda, device, requires_grad = True, "its own", False

        def __dlpack__(self, **keywords):
            if self.requires_grad or current[-1] != self.device:
                raise BufferError("cannot export")
            return super().__dlpack__(**keywords)

    torch = SimpleNamespace(Tensor=Tensor, cuda=SimpleNamespace(device=make_current))
    monkeypatch.setitem(sys.modules, "torch", torch)
    x = whole_numbers(2, 3)
    assert_array_equal(negate.run({"x": Tensor(x)})["y"].numpy(), -x)
    Tensor.requires_grad = True
    with pytest.raises(frit.InputError, match="cannot export"):
        negate.run({"x": Tensor(x)})
    assert current == ["another"]


def test_a_call_computes_and_downloads_only_the_outputs_that_it_asks_for():
    a, b = whole_numbers(5), whole_numbers(5, seed=1)
    model = frit.load(SUM_AND_PRODUCT, device="cuda")
    assert_array_equal(model.run({"a": a, "b": b}, ["p"])["p"], a * b, strict=True)
    buffer = np.zeros(5, np.float32)
    model.run({"a": frit.to_device(a, "cuda"), "b": b}, ["p"], out={"p": buffer})
    assert_array_equal(buffer, a * b)
    assert model.run({"a": a, "b": b}, []) == {}
    assert "Add" not in model.explain(["p"])
