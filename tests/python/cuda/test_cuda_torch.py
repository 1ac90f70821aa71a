"""Frit and PyTorch in one process, on each other's tensors and streams.

The bundle of `make gpu-check` names PyTorch's device. Its rehearsal names "cpu", which only proves
these tests themselves."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import frit
from cuda_models import LAYERS, LOOKUP, NEGATE, WIDTH, through_layers, whole_numbers
from frit import ops

DEVICE = os.environ.get("FRIT_TEST_TORCH_DEVICE")
if DEVICE:
    import torch
else:
    torch = pytest.importorskip("torch")
    DEVICE = "cuda"
    if not torch.cuda.is_available():
        pytest.skip("PyTorch finds no GPU", allow_module_level=True)

# torch.cpu has the same functions as torch.cuda, and they do nothing.
backend = torch.get_device_module(DEVICE)
needs_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="needs PyTorch on a GPU")


def tensor(*shape, seed=0):
    return torch.from_numpy(whole_numbers(*shape, seed=seed)).to(DEVICE)


def assert_equal(array, expected):
    """Compares the device and the dtype too."""
    torch.testing.assert_close(torch.from_dlpack(array), expected, rtol=0, atol=0)


def keep_busy():
    """Delays the current stream for some tens of milliseconds, far longer than a call takes."""
    if DEVICE == "cuda":
        torch.cuda._sleep(100_000_000)


def on_stream(kind):
    """PyTorch's other streams do not wait for the default stream, so the GPU is made idle first."""
    backend.synchronize()
    return backend.stream(backend.Stream() if kind == "side" else None)


@pytest.fixture(scope="module")
def negate():
    """Its first call, which loads the kernel and may wait for the whole GPU, is over."""
    model = frit.load(NEGATE, device="cuda")
    model.run({"x": tensor(4, 6)})
    return model


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x,
        lambda x: x.T,
        lambda x: x[1:, 1::2],
        lambda x: x[1].expand(3, 6),
        lambda x: x[:0],
    ],
    ids=["dense", "transposed", "with gaps", "broadcast", "empty"],
)
def test_a_tensor_goes_in_and_a_tensor_comes_out(negate, view):
    x = view(tensor(4, 6))
    assert_equal(negate.run({"x": x})["y"], -x)


@pytest.mark.parametrize(
    "name",
    ["bool", "uint8", "int64", "float16", "float64", pytest.param("bfloat16", marks=needs_gpu)],
)
def test_a_dtype_survives_both_ways(name):
    x = tensor(4, 6).abs().to(getattr(torch, name))
    assert_equal(ops.transpose(x), x.T)


def test_an_output_is_shared_and_outlives_its_model():
    x = tensor(4, 6)
    array = frit.load(NEGATE, device="cuda").run({"x": x})["y"]
    y = torch.from_dlpack(array).add_(1)
    np.testing.assert_array_equal(np.asarray(array), 1 - whole_numbers(4, 6))
    del array
    frit.release_idle_memory("cuda")
    assert_equal(y, 1 - x)


def test_out_is_a_view_of_a_tensor(negate):
    x, whole = tensor(4, 6), torch.zeros(6, 8, device=DEVICE)
    out = whole[:, ::2].T
    assert negate.run({"x": x}, out={"y": out})["y"] is out
    assert_equal(out, -x)
    assert not whole[:, 1::2].any()


@pytest.mark.parametrize("kind", ["default", "side"])
def test_an_input_is_read_after_the_work_on_its_stream(negate, kind):
    source, x = tensor(4, 6), tensor(4, 6, seed=1)
    for call in [lambda: negate.run({"x": x})["y"], lambda: ops.neg(x)] * 2:
        x.zero_()
        with on_stream(kind):
            keep_busy()
            x.copy_(source)
            y = call()
        assert_equal(y, -source)


@pytest.mark.parametrize("kind", ["default", "side"])
def test_an_outputs_memory_serves_again_only_after_pytorchs_work(negate, kind):
    x, copy = tensor(4, 6), tensor(4, 6, seed=1)
    other = whole_numbers(4, 6) + 100
    frit.release_idle_memory("cuda")
    with on_stream(kind):
        y = torch.from_dlpack(negate.run({"x": x})["y"])
        keep_busy()
        copy.copy_(y)
        del y
    # The output's block is the only idle one, so it takes this input.
    np.testing.assert_array_equal(negate.run({"x": other})["y"], -other)
    backend.synchronize()
    assert_equal(copy, -x)


def test_direct_calls_run_on_tensors():
    a, b = tensor(40, 72), tensor(40, 72, seed=1)
    assert_equal(ops.axpy(a, b, alpha=0.5), a + 0.5 * b)
    assert_equal(ops.ones_like(a), torch.ones_like(a))
    assert_equal(ops.matmul(a.half(), b.half().T), (a @ b.T).half())
    assert_equal(ops.histc(a, bins=7, min=-3, max=4), torch.bincount(a.long().flatten() + 3))
    expected = a + b
    ops.add(a, b, out=a)
    assert_equal(a, expected)


def test_threads_take_turns_with_pytorch_on_their_own_streams():
    model = frit.load(LAYERS, device="cuda")

    def work(seed):
        with on_stream("side"):
            for rows in [2, 5] * 4:
                y = model.run({"x0": -tensor(rows, WIDTH, seed=seed)})["x5"]
                expected = through_layers(-whole_numbers(rows, WIDTH, seed=seed))
                np.testing.assert_array_equal((2 * torch.from_dlpack(y)).cpu(), 2 * expected)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_pytorch_goes_on_after_frit_refuses_an_index():
    model, index = frit.load(LOOKUP, device="cuda"), torch.tensor([3], device=DEVICE)
    with pytest.raises(frit.InputError, match="Gather"):
        model.run({"i": index})
    assert_equal(model.run({"i": index - 1})["y"], torch.tensor([30.0], device=DEVICE))


@pytest.mark.skipif(DEVICE == "cpu" or torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_tensor_need_not_be_on_the_current_gpu():
    x = tensor(4, 6).to("cuda:1")
    assert_equal(frit.load(NEGATE, device="cuda:1").run({"x": x})["y"], -x)
    assert torch.cuda.current_device() == 0


class Block(torch.nn.Module):
    """Its first weight is large enough to be hashed and marked on either device."""

    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(512, 32)
        self.convolution = torch.nn.Conv1d(32, 32, 1)
        self.norms = torch.nn.ModuleList([torch.nn.BatchNorm1d(32), torch.nn.RMSNorm(32)])

    def forward(self, ids):
        x = self.norms[0](self.convolution(self.table(ids).mT)).mT
        heads = self.norms[1](x).unflatten(2, (2, 16)).transpose(1, 2).contiguous()
        attend = torch.nn.functional.scaled_dot_product_attention
        heads = attend(heads, heads, heads, is_causal=True)
        return attend(heads, heads, heads, (ids >= 0)[:, None, None]).mT * 2


@pytest.mark.filterwarnings("error:Frit")
@pytest.mark.parametrize("kind", ["default", "side"])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_torch_compile_runs_a_module_whose_weights_change(kind, dtype):
    """PyTorch's own convolution may use TF32, which is as coarse as float16."""
    torch.compiler.reset()
    torch.manual_seed(0)
    module = Block().to(DEVICE, getattr(torch, dtype)).eval()
    options = {"device": "cuda"} if DEVICE == "cpu" else {}
    compiled = torch.compile(module, backend="frit", dynamic=True, options=options)
    with torch.no_grad(), on_stream(kind):
        for length in [5, 9, 7]:
            keep_busy()
            ids = torch.randint(512, (2, length), device=DEVICE)
            torch.testing.assert_close(compiled(ids), module(ids), rtol=2e-2, atol=2e-2)
            module.table.weight.data.neg_()
