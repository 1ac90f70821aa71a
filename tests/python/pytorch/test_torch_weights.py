"""Weights are packed once, and a stale weight never gives an answer."""

import copy
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

from eager import assert_same
from frit._torch import packing, segment, watch

pytestmark = pytest.mark.full

# A layer's weight is marked at this width, and its bias is small enough to be compared.
WIDTH = 96


def network():
    layers = [nn.Linear(WIDTH, WIDTH), nn.BatchNorm1d(WIDTH), nn.Linear(WIDTH, WIDTH)]
    return nn.Sequential(*layers, nn.Tanh(), nn.Linear(WIDTH, WIDTH)).eval()


def agree(compiled, module, calls=1, rows=3):
    for _ in range(calls):
        x = torch.randn(rows, WIDTH, dtype=module[0].weight.dtype)
        assert_same(compiled(x), module(x))


def input_counts(compilations):
    return [len(graph.inputs) for graph, _ in compilations]


def packed():
    return sum(each.program is not None for each in packing.LIVING)


@pytest.fixture
def hashes(monkeypatch):
    sizes = []

    def digest(storage, threads, digest=watch.digest):
        sizes.append(storage.nbytes())
        return digest(storage, threads)

    monkeypatch.setattr(watch, "digest", digest)
    return sizes


def step_an_optimiser(module, **options):
    with torch.enable_grad():
        module(torch.randn(3, WIDTH)).sum().backward()
    torch.optim.AdamW(module.parameters(), lr=0.1, **options).step()


def rearrange(module):
    module[0].weight.data = module[0].weight.data.T


def tie(module):
    module[2].weight = module[0].weight


CHANGES = {
    "in place": lambda m: m[0].weight.add_(1),
    "through data": lambda m: m[0].weight.data.mul_(2),
    "one element": lambda m: m[4].weight.data[-1, -1].add_(5),
    "two rows swapped": lambda m: m[4].weight.data[:2].copy_(m[4].weight[:2].flip(0)),
    "a small weight through data": lambda m: m[4].bias.data.add_(1),
    "a buffer": lambda m: m[1].running_mean.data.add_(1),
    "through NumPy": lambda m: m[0].weight.detach().numpy().fill(0.5),
    "through DLPack": lambda m: torch.from_dlpack(m[0].weight.detach()).neg_(),
    "through the storage": lambda m: m[0].weight.untyped_storage().fill_(0),
    "new data": lambda m: setattr(m[0].weight, "data", torch.randn(WIDTH, WIDTH)),
    "a new parameter": lambda m: setattr(m[0], "weight", nn.Parameter(torch.randn(WIDTH, WIDTH))),
    "other strides": rearrange,
    "tied": tie,
    "a state dict": lambda m: m.load_state_dict(network().state_dict()),
    "an assigned state dict": lambda m: m.load_state_dict(network().state_dict(), assign=True),
    "another dtype": lambda m: m.to(torch.float64),
    "there and back": lambda m: m.half().float(),
    "shared memory": lambda m: m.share_memory()[0].weight.data.neg_(),
    "an optimiser": step_an_optimiser,
    "a fused optimiser": lambda m: step_an_optimiser(m, fused=True),
    "training": lambda m: (m.train()(torch.randn(8, WIDTH) + 3), m.eval()),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_weight_is_used(change):
    module = network()
    compiled = torch.compile(module, backend="frit")
    agree(compiled, module, calls=2)
    for _ in range(3):
        CHANGES[change](module)
        agree(compiled, module, calls=2)


def test_unchanged_weights_are_constants_and_are_not_read_again(compilations, hashes):
    module = network()
    state = module.state_dict()
    compiled = torch.compile(module, backend="frit")
    agree(compiled, module, calls=5)
    assert (input_counts(compilations), len(hashes)) == ([1], 3)
    module[0].weight.data_ptr()
    agree(compiled, module, calls=5)
    assert (input_counts(compilations), len(hashes)) == ([1], 4)
    state["0.weight"].neg_()
    agree(compiled, module)


@pytest.mark.parametrize("export", [torch.Tensor.numpy, np.from_dlpack, torch.from_dlpack])
@pytest.mark.parametrize("is_detached", [False, True])
def test_a_write_through_an_earlier_export_is_seen(export, is_detached):
    module = network().requires_grad_(False)
    array = export(module[0].weight.detach() if is_detached else module[0].weight)
    compiled = torch.compile(module, backend="frit")
    for _ in range(3):
        agree(compiled, module, calls=2)
        array *= -2


@pytest.mark.parametrize("memory", ["NumPy's", "shared", "a file's"])
def test_a_write_to_memory_that_pytorch_does_not_own_is_seen(memory, tmp_path):
    module, array = network(), np.random.default_rng(0).random((WIDTH, WIDTH), np.float32)
    if memory == "a file's":
        array.tofile(tmp_path / "weight")
        array = np.memmap(tmp_path / "weight", np.float32, "c", shape=array.shape)
    module[0].weight.data = torch.from_numpy(array)
    if memory == "shared":
        array = module.share_memory()[0].weight.detach().numpy()
    compiled = torch.compile(module, backend="frit")
    for _ in range(3):
        agree(compiled, module, calls=2)
        array *= -2


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_write_to_a_mapped_file_is_seen(is_shared, tmp_path):
    module, path = network(), tmp_path / "weight"
    torch.rand(WIDTH, WIDTH).numpy().tofile(path)
    weight = torch.from_file(str(path), is_shared, WIDTH * WIDTH)
    module[0].weight.data = weight.view(WIDTH, WIDTH)
    compiled = torch.compile(module, backend="frit")
    for _ in range(3):
        agree(compiled, module, calls=2)
        with path.open("r+b") as file:
            file.write(torch.randn(WIDTH).numpy().tobytes())


def test_the_weights_of_safetensors_are_not_read_again(tmp_path, hashes):
    module = network()
    safetensors.torch.save_file(module.state_dict(), tmp_path / "weights")
    module.load_state_dict(safetensors.torch.load_file(tmp_path / "weights"), assign=True)
    compiled = torch.compile(module, backend="frit")
    agree(compiled, module, calls=5)
    assert len(hashes) == 3
    module[2].weight.data[WIDTH // 2].add_(1)
    agree(compiled, module)


def test_inference_tensors_are_watched():
    with torch.inference_mode():
        module = network()
        compiled = torch.compile(module, backend="frit")
        for _ in range(2):
            agree(compiled, module, calls=2)
            module[0].weight.neg_()


def test_weights_may_be_views_of_one_storage():
    module, flat = network(), torch.randn(3, WIDTH, WIDTH) / WIDTH
    compiled = torch.compile(module, backend="frit")
    for first, second in [(0, 1), (1, 0), (2, 2)]:
        module[0].weight.data, module[2].weight.data = flat[first], flat[second]
        agree(compiled, module)
        flat[second].neg_()
        agree(compiled, module)


def test_instances_share_a_graph_and_each_is_packed_once(compilations):
    modules, graphs = [network() for _ in range(3)], torch._dynamo.utils.counters["stats"]
    before = graphs["unique_graphs"]
    compiled = [torch.compile(module, backend="frit") for module in modules]
    for _ in range(3):
        for pair in zip(compiled, modules, strict=True):
            agree(*pair)
    assert graphs["unique_graphs"] - before == 1
    assert input_counts(compilations) == [1, 1, 1]


def test_every_graph_sees_a_change():
    module = network()
    compiled = torch.compile(module, backend="frit", dynamic=False)
    for _ in range(2):
        for rows in [3, 4]:
            agree(compiled, module, calls=2, rows=rows)
        module[0].weight.data.neg_()


@pytest.mark.parametrize("change", ["through data", "a new parameter"])
def test_a_weight_that_keeps_changing_becomes_an_input(change, compilations):
    module = network()
    compiled = torch.compile(module, backend="frit")
    for _ in range(12):
        agree(compiled, module)
        CHANGES[change](module)
    assert input_counts(compilations) == [1, 1, 2]


def test_a_rare_change_is_packed_again(compilations):
    module, x = network(), torch.randn(3, WIDTH)
    compiled = torch.compile(module, backend="frit")
    for _ in range(3):
        for _ in range(300):
            compiled(x)
        agree(compiled, module)
        module[0].weight.neg_()
    assert input_counts(compilations) == [1, 1, 1]


def test_changes_to_one_weight_after_another_stop_compiling(compilations):
    module = network()
    compiled = torch.compile(module, backend="frit")
    for parameter in 2 * list(module.parameters()):
        agree(compiled, module)
        parameter.data = parameter.data + 0.1
    assert len(compilations) <= 5


def test_short_lived_modules_get_their_own_answers_and_stop_compiling(compilations):
    """The allocator gives each module the addresses of the one before."""
    call = torch.compile(lambda module, x: module(x), backend="frit")
    for _ in range(20):
        module, x = network(), torch.randn(3, WIDTH)
        assert_same(call(module, x), module(x))
        del module
        gc.collect(1)
    assert len(compilations) <= 10


def test_packed_weights_die_with_their_module():
    gc.collect()
    before, first = packed(), network()
    second = copy.deepcopy(first)
    agree(torch.compile(first, backend="frit"), first)
    agree(torch.compile(second, backend="frit"), second)
    assert packed() == before + 2
    del first, second
    gc.collect()
    assert packed() == before


def test_a_graph_for_any_size_frees_the_weights_of_the_first_graph(compilations):
    gc.collect()
    before, module = packed(), network()
    compiled = torch.compile(module, backend="frit")
    for rows in [3, 4, 5, 3, 20]:
        agree(compiled, module, rows=rows)
    assert (len(compilations), packed()) == (2, before + 1)


def test_threads_share_one_packing(compilations):
    module, x = network(), torch.randn(3, WIDTH)
    compiled = torch.compile(module, backend="frit", options={"threads": 1})
    compiled(x)
    module[0].weight.neg_()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(torch.no_grad()(lambda x: compiled(x)), [x] * 16))
    assert_same(results, [module(x)] * 16)
    assert len(compilations) == 2


def test_without_packing_the_weights_are_left_alone(compilations):
    module = network()
    compiled = torch.compile(module, backend="frit", options={"pack_weights": False})
    for _ in range(3):
        agree(compiled, module)
        assert not torch._C._is_cow_tensor(module[0].weight)
        module[0].weight.neg_()
    assert input_counts(compilations) == [11]


@pytest.mark.parametrize(("owner", "step"), [(segment, "compile"), (watch, "digest")])
def test_a_write_while_weights_are_packed_is_seen(owner, step, monkeypatch):
    """As by another thread, which loads new weights while this one serves."""
    module, original = network()[:1], getattr(owner, step)

    def finish_and_write(*arguments, **options):
        result = original(*arguments, **options)
        monkeypatch.setattr(owner, step, original)
        module[0].weight.data.neg_()
        return result

    monkeypatch.setattr(owner, step, finish_and_write)
    compiled = torch.compile(module, backend="frit")
    compiled(torch.randn(3, WIDTH))
    agree(compiled, module, calls=2)


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_write_to_a_mapped_file_that_has_lost_its_path_is_seen(is_replaced, tmp_path):
    module, path = network(), tmp_path / "weight"
    torch.rand(WIDTH, WIDTH).numpy().tofile(path)
    module[0].weight.data = torch.from_file(str(path), False, WIDTH * WIDTH).view(WIDTH, WIDTH)
    compiled = torch.compile(module, backend="frit")
    agree(compiled, module)
    moved = path.rename(tmp_path / "moved")
    if is_replaced:
        path.touch()
    agree(compiled, module)
    with moved.open("r+b") as file:
        file.write(torch.randn(WIDTH).numpy().tobytes())
    agree(compiled, module)
