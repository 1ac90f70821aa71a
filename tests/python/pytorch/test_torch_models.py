"""Whole models match eager PyTorch at several sizes, with no operator left to PyTorch."""

import pytest
import torch
import transformers
from torch import nn
from torch.nn import functional

from eager import all_in_frit, assert_same
from pytorch.networks import NETWORKS, Network, images, tokens

pytestmark = pytest.mark.full

SMALL_VOCABULARY = {"vocab_size": 1000, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
TWO_LAYERS = {"num_hidden_layers": 2, **SMALL_VOCABULARY}
TEXTS = [(2, 16), (3, 77), (5, 9), (1, 40)]
IMAGES = [(2, 64, 96), (3, 75, 58)]

# The layers that are left out would only repeat the others.
CASES = {
    "bert": (TWO_LAYERS, TEXTS),
    "vit": ({"num_hidden_layers": 2}, [(1, 224, 224), (2, 224, 224), (3, 224, 224)]),
    "resnet-50": ({}, [(1, 224, 224), *IMAGES]),
    "whisper-encoder": (
        {"encoder_layers": 2, "decoder_start_token_id": 1, **SMALL_VOCABULARY},
        [(1, 3000), (2, 3000), (3, 3000)],
    ),
    "llama": (TWO_LAYERS, TEXTS),
}

NARROW = {"hidden_size": 32, "num_attention_heads": 4, "intermediate_size": 48, **TWO_LAYERS}
T5 = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 1, "num_heads": 4, **SMALL_VOCABULARY}
OTHERS = {
    "convnext": ("ConvNextV2Model", {"num_stages": 2, "hidden_sizes": [8, 16], "depths": [1, 1]}),
    "swin": ("SwinModel", {"embed_dim": 8, "depths": [2, 1], "num_heads": [2, 2]}),
    "mobilenet": ("MobileNetV1Model", {"depth_multiplier": 0.25, "initializer_range": 0.3}),
    "gpt-2": ("GPT2LMHeadModel", {"n_embd": 32, "n_layer": 1, "n_head": 4, **SMALL_VOCABULARY}),
    "t5": ("T5EncoderModel", T5 | {"is_encoder_decoder": False}),
    "mistral": ("MistralForCausalLM", NARROW | {"num_key_value_heads": 2, "sliding_window": 8}),
    "bert without sdpa": ("BertModel", NARROW | {"attn_implementation": "eager"}),
}


def tensors_of(output):
    """With those of a decoder's cache."""
    cache = output.get("past_key_values")
    layers = [(layer.keys, layer.values) for layer in cache.layers] if cache else []
    return [value for value in output.values() if value is not cache], layers


def assert_agrees(module, calls, **options):
    compiled = torch.compile(module, backend="frit", fullgraph=True, **options)
    with all_in_frit() as targets:
        for inputs in calls:
            assert_same(tensors_of(compiled(**inputs)), tensors_of(module(**inputs)))
    assert targets


@pytest.mark.parametrize("name", CASES)
def test_a_network_agrees_at_several_sizes(name, compilations):
    changes, sizes = CASES[name]
    network = NETWORKS[name]
    assert_agrees(network.build(**changes), [network.inputs(*size) for size in sizes])
    # Dynamo traces for the first size, then for any size, and once more for a new batch of 1.
    assert len(compilations) == (3 if sizes is TEXTS else 2)
    operators = {node.op for node in compilations[1][0].nodes}
    whole = {"resnet-50": {"BatchNormalization"}, "llama": {"Attention"}}
    assert whole.get(name, {"Attention", "LayerNormalization"}) <= operators


@pytest.mark.parametrize("name", OTHERS)
def test_another_architecture_agrees(name):
    architecture, configuration = OTHERS[name]
    if "vocab_size" in configuration:
        inputs, sizes = tokens, [(2, 16), (3, 150)]
    else:
        inputs, sizes = images, [(2, 64, 96), (3, 64, 96)]
    module = Network(architecture, configuration, inputs, sizes[0]).build()
    assert_agrees(module, [inputs(*size) for size in sizes])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("name", ["bert", "llama"])
def test_a_16_bit_network_agrees(name, dtype):
    module = NETWORKS[name].build(**NARROW, num_key_value_heads=2).to(dtype)
    assert_agrees(module, [tokens(3, 20)])


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_generate_gives_the_same_tokens(cache):
    module = NETWORKS["llama"].build(**NARROW, num_key_value_heads=2, initializer_range=0.3)
    inputs = {name: tensor.flip(1) for name, tensor in tokens(2, 8).items()}
    settings = transformers.GenerationConfig(
        max_new_tokens=10,
        cache_implementation=cache,
        output_logits=True,
        return_dict_in_generate=True,
    )
    expected = module.generate(**inputs, generation_config=settings)
    module.forward = torch.compile(module.forward, backend="frit")
    with all_in_frit() as targets, torch.inference_mode():
        actual = module.generate(**inputs, generation_config=settings)
    assert targets
    assert_same([actual.sequences, actual.logits], [expected.sequences, expected.logits])


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.GroupNorm(4, 16), nn.SiLU())
        self.down = nn.Sequential(
            nn.MaxPool2d(2, ceil_mode=True),
            nn.Conv2d(16, 16, 3, padding=1, padding_mode="reflect"),
            nn.InstanceNorm2d(16, affine=True),
            nn.PReLU(16),
        )
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(16, 16, 1), nn.Hardsigmoid())
        self.up = nn.Sequential(nn.ConvTranspose2d(32, 8, 2, stride=2), nn.PixelShuffle(2))

    def forward(self, x):
        skipped = self.first(x)
        y = self.down(skipped)
        y = functional.interpolate(y * self.gate(y), x.shape[2:], mode="bilinear")
        y = self.up(torch.cat([y, skipped], 1))
        return functional.adaptive_avg_pool2d(functional.interpolate(y, scale_factor=1.5), (5, 7))


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_a_u_net_agrees(layout):
    module = UNet().to(memory_format=layout).eval()
    compiled = torch.compile(module, backend="frit", fullgraph=True)
    with all_in_frit():
        for shape in [(2, 3, 16, 20), (3, 3, 23, 17), (4, 3, 30, 30)]:
            x = torch.randn(shape).to(memory_format=layout)
            assert_same(compiled(x), module(x), strides=False)


@pytest.mark.parametrize("is_norm_first", [False, True])
def test_pytorchs_own_transformer_agrees(is_norm_first):
    options = {"batch_first": True, "norm_first": is_norm_first, "activation": "gelu"}
    encoder = nn.TransformerEncoderLayer(16, 4, 24, **options).eval()
    decoder = nn.TransformerDecoderLayer(16, 4, 24, **options).eval()

    def function(x, padding):
        causal = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).triu(1)
        memory = encoder(encoder(x, src_key_padding_mask=padding), causal)
        return decoder(x, memory, causal), encoder.self_attn(x, x, x, padding)

    compiled = torch.compile(function, backend="frit", fullgraph=True)
    with all_in_frit():
        for size in [(2, 6), (3, 9)]:
            inputs = torch.randn(*size, 16), tokens(*size)["attention_mask"] == 0
            assert_same(compiled(*inputs), function(*inputs))


@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU])
def test_a_recurrent_layer_agrees_where_dynamo_traces_it(layer):
    module, x = layer(4, 6, 2, batch_first=True, bidirectional=True).eval(), torch.randn(2, 3, 4)
    with torch._dynamo.config.patch(allow_rnn=True), all_in_frit() as targets:
        compiled = torch.compile(lambda x: module(x), backend="frit", fullgraph=True)
        assert_same(compiled(x), module(x))
    assert targets
