"""What can be tried of the CUDA path with a PyTorch that has no CUDA.

tests/python/cuda/test_cuda_torch.py has the test with PyTorch's tensors on a GPU.
"""

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

import frit
from device_arrays import counter
from eager import all_in_frit, assert_same
from frit._torch import digest
from frit._torch.partition import Partition
from frit._torch.segment import Settings
from pytorch.networks import NETWORKS, tokens

pytestmark = pytest.mark.full

aten = torch.ops.aten


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_a_decoder_runs_on_the_emulated_gpu(dtype):
    sizes = {"hidden_size": 32, "intermediate_size": 48, "vocab_size": 1000, "num_hidden_layers": 1}
    module = NETWORKS["llama"].build(**sizes, num_attention_heads=2, num_key_value_heads=1)
    compiled = torch.compile(
        module.to(dtype), backend="frit", dynamic=True, options={"device": "cuda"}
    )
    launches = counter("launches")
    with all_in_frit():
        for inputs in [tokens(2, 5), tokens(3, 8)]:
            assert_same(compiled(**inputs).logits, module(**inputs).logits)
    assert counter("launches") > launches
    assert counter("faults") == 0


def test_the_gpu_hashes_as_the_cpu_does():
    words = {"words": torch.randint(2**62, (5000,))}
    on_gpu, on_cpu = (digest._hasher(device, 1).run(words) for device in ["cuda", "cpu"])
    assert on_gpu == on_cpu


def attend(q, k, **options):
    return functional.scaled_dot_product_attention(q, k, -k, scale=0.3, **options)


# An operator that PyTorch picks on CUDA, and what it means. Exporting runs neither.
FORMS = {
    "flash": (
        lambda q, k: aten._scaled_dot_product_flash_attention(q, k, -k, 0.0, True, scale=0.3)[0],
        lambda q, k: attend(q, k, is_causal=True),
    ),
    "efficient": (
        lambda q, k: aten._scaled_dot_product_efficient_attention(q, k, -k, q, False, scale=0.3)[0],
        lambda q, k: attend(q, k, attn_mask=q),
    ),
    "cudnn": (
        lambda q, k: aten._scaled_dot_product_cudnn_attention(q, k, -k, q, False, scale=0.3)[0],
        lambda q, k: attend(q, k, attn_mask=q),
    ),
    "rms norm": (
        lambda q, k: aten._fused_rms_norm(q, [8], k[0, 0, 0], 0.1)[0],
        lambda q, k: functional.rms_norm(q, [8], k[0, 0, 0], 0.1),
    ),
    "batch norm": (
        lambda q, k: aten.cudnn_batch_norm(q, *k[0, 0, :4, :2].abs(), False, 0.1, 0.01)[0],
        lambda q, k: functional.batch_norm(q, *k[0, 0, [2, 3, 0, 1], :2].abs(), eps=0.01),
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_an_operator_of_cudas_has_its_meaning(name):
    class Module(torch.nn.Module):
        def forward(self, q, k):
            return FORMS[name][0](q, k)

    q, k = torch.randn(3, 2, 8, 8), torch.randn(3, 2, 8, 8)
    (result,) = frit.load(torch.export.export(Module(), (q, k))).run({"q": q, "k": k}).values()
    assert_same(torch.from_numpy(result), FORMS[name][1](q, k), strides=False)


def test_each_device_gets_segments_of_its_own():
    def function(x, scale, host):
        moved = aten._to_copy(aten.exp(host), device=x.device)
        return aten.add(aten.mul(x, scale), moved), aten.neg(host)

    with FakeTensorMode():
        inputs = torch.empty(3, device="cuda:0"), torch.empty(()), torch.empty(3)
    partition = Partition(make_fx(function, tracing_mode="fake")(*inputs), [], Settings({}, True))
    calls = [node.target for node in partition.module.graph.nodes]
    devices = [
        str(call.__self__._device) for call in calls if getattr(call, "__name__", 0) == "run"
    ]
    assert (devices, partition.left) == (["cpu", "cuda:0", "cpu"], {})
