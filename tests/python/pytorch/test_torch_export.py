"""frit.load of what torch.export.export and torch.onnx.export return."""

import copy
import io
import pickle

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional
from torch.utils import _pytree as pytree

import frit
from eager import assert_same
from pytorch.networks import NETWORKS

pytestmark = pytest.mark.full


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, y=None):
        return self.function(x) if y is None else self.function(x, y)


def export(function, inputs, shapes=None, **options):
    return torch.export.export(Function(function), inputs, dynamic_shapes=shapes, **options)


def run(model, *inputs):
    names = [info.name for info in model.inputs]
    outputs = model.run(dict(zip(names, pytree.tree_leaves(inputs), strict=True)))
    return [torch.from_numpy(array) for array in outputs.values()]


def assert_agrees(model, function, *inputs):
    assert_same(run(model, *inputs), function(*inputs), strides=False)


def test_a_decoder_compiles_once_for_its_dynamic_sizes():
    network = NETWORKS["llama"]
    module = network.build(num_hidden_layers=1, vocab_size=1000, use_cache=False)
    axes = {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}
    inputs = network.inputs(2, 9)
    program = torch.export.export(module, (), inputs, dynamic_shapes=dict.fromkeys(inputs, axes))
    model = frit.load(program, threads=1)
    for size in [(2, 9), (1, 30), (3, 4)]:
        inputs = network.inputs(*size)
        (logits,) = model.run(inputs).values()
        assert_same(torch.from_numpy(logits), module(**inputs).logits)
    assert model.stats.compilations == 1


@pytest.mark.parametrize("strict", [False, True])
def test_weights_buffers_and_constants_are_copied(strict):
    module = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Upsample(scale_factor=1.5))
    module.append(Function(lambda x: x.flatten(2) * torch.tensor([[1.0], [2], [3], [4]]))).eval()
    module[1].running_var.uniform_(1, 2)
    shapes = [{0: Dim.AUTO, 2: Dim.AUTO, 3: Dim.AUTO}]
    x = torch.randn(2, 3, 9, 8)
    model = frit.load(torch.export.export(module, (x,), dynamic_shapes=shapes, strict=strict))
    original = copy.deepcopy(module)
    module[0].weight.zero_()
    for shape in [(2, 3, 9, 8), (3, 3, 12, 7)]:
        assert_agrees(model, original, torch.randn(shape))


@pytest.mark.parametrize(
    "layer",
    [
        lambda: nn.LSTM(4, 6, 2, batch_first=True, bidirectional=True),
        lambda: nn.GRU(4, 6, 2, bias=False),
        lambda: nn.RNN(4, 6, bidirectional=True),
        lambda: nn.RNN(4, 6, nonlinearity="relu"),
        lambda: nn.TransformerEncoderLayer(4, 2, 8, batch_first=True),
        lambda: nn.RMSNorm(4),
    ],
    ids=["lstm", "gru", "rnn", "rnn with relu", "encoder layer", "rms norm"],
)
def test_a_layer_agrees(layer):
    module, x = layer().eval(), torch.randn(3, 5, 4)
    assert_agrees(frit.load(torch.export.export(module, (x,))), module, x)


@pytest.mark.parametrize(
    ("query", "key", "mask", "options"),
    [
        ((5, 8), (7, 8), (5, 7), {}),
        ((3, 5, 8), (3, 7, 8), (3, 1, 7), {"scale": 0.1}),
        ((2, 4, 5, 8), (2, 2, 7, 8), None, {"is_causal": True, "enable_gqa": True}),
        ((2, 1, 5, 8), (1, 3, 7, 8), (5, 1), {}),
        ((2, 3, 2, 5, 8), (1, 3, 2, 7, 8), (3, 1, 5, 7), {}),
    ],
)
def test_attention_of_any_rank_agrees(query, key, mask, options):
    mask = mask and torch.rand(mask) > 0.4

    def attend(q, k):
        return functional.scaled_dot_product_attention(q, k, k * 2, mask, **options)

    inputs = torch.randn(query), torch.randn(key)
    assert_agrees(frit.load(export(attend, inputs)), attend, *inputs)


def test_ranges_and_derived_sizes_are_checked_by_copies_too():
    def function(x, y):
        return x.reshape(-1, 2).sum(1) + y[1:]

    half = Dim("half", min=3, max=8)
    program = export(function, (torch.randn(8), torch.randn(5)), [{0: 2 * half}, {0: half + 1}])
    loaded = frit.load(program)
    for model in [loaded, copy.copy(loaded), pickle.loads(pickle.dumps(loaded))]:
        assert_agrees(model, function, torch.randn(16), torch.randn(9))
        for sizes, condition in [
            ((4, 3), ">= 3"),
            ((18, 10), "<= 8"),
            ((9, 5), "% 2"),
            ((8, 2), "=="),
        ]:
            with pytest.raises(frit.InputError, match=f"exported for .*{condition}"):
                run(model, *map(torch.randn, sizes))


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("is_saved", [False, True])
def test_a_branch_that_tracing_took_is_checked(strict, is_saved):
    def function(x):
        return x + 1 if x.shape[0] % 3 == 1 else x - 1

    program = export(function, (torch.randn(4),), [{0: Dim.AUTO}], strict=strict)
    if is_saved:
        torch.export.save(program, file := io.BytesIO())
        program = torch.export.load(file)
    model = frit.load(program)
    assert_agrees(model, function, torch.randn(7))
    with pytest.raises(frit.InputError, match=r"exported for shape\['x'\]\[0\] % 3 == 1"):
        run(model, torch.randn(5))


def test_sizes_may_depend_on_data():
    def function(x, y):
        count = y.item()
        torch._check(count >= 0)
        torch._check(count <= 4)
        return x[x > 0] * 2, x.nonzero(), x.flatten()[:count]

    model = frit.load(export(function, (torch.randn(3, 4), torch.tensor(2))))
    for x, count in [(torch.randn(3, 4), 3), (-torch.ones(3, 4), 0)]:
        assert_agrees(model, function, x, torch.tensor(count))
    with pytest.raises(frit.InputError, match="<= 4"):
        run(model, x, torch.tensor(5))


def test_numbers_go_in_and_come_out():
    program = export(
        lambda x, n: (x * n, None, x.shape[0] + n, 7, x),
        (torch.ones(3), 4),
        [{0: Dim.AUTO}, Dim.DYNAMIC],
    )
    outputs = frit.load(program).run({"x": np.ones(2, np.float32), "y": 5})
    assert [array.tolist() for array in outputs.values()] == [[5, 5], 7, 7, [1, 1]]


def test_a_branch_is_decided_by_each_call():
    def function(x):
        return torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x * x.shape[0], (x,))

    model = frit.load(export(function, (torch.ones(3),), [{0: Dim.AUTO}]))
    for x in [torch.ones(4), -torch.ones(5)]:
        assert_same(run(model, x), x.sin() if x.sum() > 0 else x * len(x))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.lgamma() + torch.rand_like(x), "lacks: aten.lgamma.default, aten.rand"),
        (lambda x: x.add_(1) * 2, "writes to 'x'"),
        (nn.BatchNorm1d(3), "writes to 'function.running_mean'"),
        (lambda x: (x.to(torch.complex64) * 2).abs(), "dtype torch.complex64"),
    ],
)
def test_what_frit_cannot_run_is_refused(function, message):
    with pytest.raises(frit.UnsupportedError, match=message):
        frit.load(export(function, (torch.ones(2, 3),)))


def test_a_module_and_a_file_of_pytorchs_are_refused_with_advice(tmp_path):
    with pytest.raises(frit.InputError, match=r"torch\.export\.export"):
        frit.load(nn.Linear(2, 2))
    torch.export.save(export(torch.neg, (torch.ones(2),)), tmp_path / "model.pt2")
    with pytest.raises(frit.UnsupportedError, match=r"torch\.export\.load"):
        frit.load(tmp_path / "model.pt2")


def test_an_onnx_program_loads_and_stays_usable():
    module, x = nn.Sequential(nn.Linear(128, 128), nn.GELU()).eval(), torch.randn(5, 128)
    program = torch.onnx.export(
        module, (x[:2],), dynamic_shapes=[{0: "rows"}], dynamo=True, verbose=False
    )
    first = frit.load(program)
    assert first.inputs[0].shape == ("rows", 128)
    for model in [first, frit.load(program), pickle.loads(pickle.dumps(first))]:
        assert_agrees(model, module, x)


def test_an_interpolation_that_pytorch_decomposes_wrongly_is_refused():
    def scale(x):
        return functional.interpolate(x, scale_factor=1.05, mode="linear")

    image = torch.zeros(1, 3, 4, 4, dtype=torch.uint8)
    with pytest.raises(frit.UnsupportedError, match="uint8"):
        frit.load(export(lambda x: functional.interpolate(x, 7, mode="bilinear"), (image,)))
    with pytest.raises(frit.UnsupportedError, match="ignore the scale"):
        frit.load(export(scale, (torch.randn(1, 2, 10),)))
    model = frit.load(export(scale, (torch.randn(1, 2, 30),), [{2: Dim.DYNAMIC}]))
    assert_agrees(model, scale, torch.randn(1, 2, 20))
    with pytest.raises(frit.InputError, match="exported for"):
        run(model, torch.randn(1, 2, 19))
